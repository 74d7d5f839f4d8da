"""Results that an earlier release stored. The files in tests/formats are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from baserate.engine.audit import storage
from baserate.engine.storage import results as store
from baserate.engine.storage.result_format import FORMAT
from helpers import cli, cli_json

FORMATS = Path(__file__).parents[2] / "formats"


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_result_opens_whole(home, tmp_path, version):
    shutil.copytree(FORMATS / version, home / "results")
    then = json.loads((FORMATS / f"{version}.json").read_text())
    (now,) = cli_json("runs", then["id"])
    for name in ("model", "params", "rows", "features", "confusion", "tuning", "finished", "notes"):
        assert now[name] == then[name], name
    assert now["metrics"].items() >= then["metrics"].items()
    assert [point["counts"] for point in now["operating_points"]] == [
        point["counts"] for point in then["operating_points"]
    ]
    if version != "1":  # these need the times, entities and repeats, which format 1 lacks
        assert (now["repeats"], now["group"]) == (then["repeats"], then["group"])
        assert now["all_rows"]["confusion"] == then["all_rows"]["confusion"]
        assert now["decision"]["design_effects"] == pytest.approx(then["decision"]["design_effects"])
    cli("report", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "forward in time" in page and "P10.poisoning" in page and "Why row" in page and "not run" not in page


def stored_keys(folder):
    """Every key of the one result in the folder and of its audit, as a path such as `experiment.data.name`."""

    def paths(value, prefix):
        if isinstance(value, list):
            return {path for each in value for path in paths(each, prefix)}
        if not isinstance(value, dict) or prefix.endswith((".evidence", ".what_if", ".ticks", ".versions")):
            return {prefix}
        return {path for key, each in value.items() for path in paths(each, f"{prefix}.{key}")}

    (result,), (audit,) = folder.glob("*.npz"), folder.glob("*.audit.json")
    with np.load(result) as arrays:
        header = json.loads(arrays["header"].tobytes())
        return {*arrays.files, *paths(header, "header"), *paths(json.loads(audit.read_text()), "audit")}


def test_the_newest_format_is_written_with_every_key_of_its_frozen_example(home):
    shutil.copytree(FORMATS / str(FORMAT), home / "results")
    (listed,) = store.list_stored()[0]
    result = store.load(listed.result.id)
    audit = storage.load_audit(result)
    shutil.rmtree(home / "results")
    store.save(result)
    storage.save(audit)
    assert stored_keys(FORMATS / str(FORMAT)) - stored_keys(home / "results") == set()


def test_views_stored_without_names_keep_the_names_that_they_had(home, tmp_path):
    shutil.copytree(FORMATS / "1", home / "results")
    cli("report", "--out", tmp_path / "a.csv", "--view", "each-column-alone")
    assert "balanced accuracy" in (tmp_path / "a.csv").read_text()
