"""A result's id changes with whatever decides the result, and with nothing else."""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

from baserate.datasets.common import hashing
from baserate.engine.api import audit, run
from baserate.engine.audit import driver, storage
from baserate.engine.core import versions
from baserate.engine.features.registry import FEATURES
from baserate.engine.models.registry import MODELS
from baserate.engine.workers.executor import InProcess
from helpers import job, saved, table

PRINT_VERSIONS = """
from baserate.engine.core.versions import audit_version, result_version, study_version
print(result_version(), audit_version(), study_version("baserate.engine.studies.mirai"))
"""


@pytest.fixture
def copied_code(tmp_path):
    for package in ("datasets", "engine"):
        folder = Path(find_spec(f"baserate.{package}").origin).parent
        shutil.copytree(folder, tmp_path / "baserate" / package, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def versions_of(folder):
    environment = os.environ | {"PYTHONPATH": str(folder)}
    printed = subprocess.check_output([sys.executable, "-c", PRINT_VERSIONS], env=environment, text=True)
    return dict(zip(("result", "audit", "study"), printed.split(), strict=True))


@pytest.mark.parametrize(
    ("module", "changed"),
    [
        ("baserate.engine.studies.mirai.views", set()),
        ("baserate.engine.studies.android.paper", set()),
        ("baserate.engine.views.leaderboard", set()),
        ("baserate.engine.workers.pool", set()),
        ("baserate.engine.studies.mirai.paper", {"study"}),
        ("baserate.engine.audit.ladder", {"audit"}),
        ("baserate.engine.models.trees.lightgbm_model", {"result", "audit", "study"}),
        ("baserate.engine.pipeline.splits", {"result", "audit", "study"}),
        ("baserate.datasets.readers.labels", {"result", "audit", "study"}),
    ],
)
def test_an_edit_outdates_only_the_work_that_it_can_change(copied_code, module, changed):
    before = versions_of(copied_code)
    with (copied_code / f"{module.replace('.', '/')}.py").open("a") as file:
        file.write("# a comment\n")
    after = versions_of(copied_code)
    assert {name for name in before if before[name] != after[name]} == changed


def test_all_code_that_a_fit_can_reach_is_hashed():
    graph = grimp.build_graph("baserate.engine", "baserate.datasets", cache_dir=None)
    named = [model.estimator for model in MODELS.values()] + [features.encoder for features in FEATURES.values()]
    roots = {
        "baserate.engine.pipeline.execute",
        *(path.partition(":")[0] for path in named if path.startswith("baserate")),
    }
    reached = roots.union(*(graph.find_upstream_modules(root) for root in roots)) - {"baserate.engine"}
    hashed = tuple(f"{name}." for name in ("baserate.datasets", *versions.RESULT_CODE))
    assert len(reached) > 50
    assert [module for module in reached if not f"{module}.".startswith(hashed)] == []


def test_code_that_has_moved_is_an_error():
    with pytest.raises(ModuleNotFoundError, match="no such module"):
        hashing.code_digest("baserate.engine.moved_away")


@pytest.mark.parametrize(
    ("library", "outdated"),
    [
        ("lightgbm", {"lightgbm", "auto"}),
        ("numba", {"lightgbm", "auto", "binlr"}),
        ("polars", {"lightgbm", "auto", "binlr"}),
        ("textual", set()),
    ],
)
def test_an_upgraded_library_outdates_the_fits_that_use_it(tmp_path, monkeypatch, library, outdated):
    path = saved(table(), tmp_path / "a.csv")
    before = {model: job(path, model).id for model in ("lightgbm", "auto", "binlr")}
    monkeypatch.setattr(hashing, "library_version", lambda name: "99" if name == library else metadata.version(name))
    assert {model for model in before if job(path, model).id != before[model]} == outdated


def test_an_audit_by_other_code_still_opens_but_is_not_continued(tmp_path, monkeypatch):
    path = saved(table(), tmp_path / "a.csv")
    audit(path, "stump", fast=True)
    result = run(path, "stump")

    def starting_point():
        return next(driver.run_audit(job(path, "stump"), storage.load_audit(result), [], InProcess(1)))

    assert starting_point().has_results
    monkeypatch.setattr(driver, "audit_version", lambda: "newer")
    assert storage.load_audit(result).has_results and not starting_point().has_results
