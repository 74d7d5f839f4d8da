"""`baserate tour --prepare`: fills one folder with the data and results that a class then shares read-only."""

import os
import shutil
from contextlib import closing
from pathlib import Path

from baserate.cli.commands.fetch import fetch_release
from baserate.cli.output import print_message
from baserate.cli.waiting import show_progress_events, wait_for_audit, wait_for_fits
from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.common.paths import downloads_folder, make_world_readable, preparing_shared_home, write_in_home
from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.audit.audit import all_check_codes
from baserate.engine.core.choices import USUAL_REPEATS
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import PROTOCOLS
from baserate.engine.pipeline.job import Job
from baserate.engine.studies.runner import StudyRunner
from baserate.engine.studies.study import StudySettings, find_study
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import Executor
from baserate.engine.workers.planning import Planner, all_jobs
from baserate.tui.tour.stops import STOPS

# The studies that cache their work, and the dataset that each needs.
_STUDIES = {
    "mirai": "mirai",
    "label-noise": "drebin215",
    "vuldeepecker": "vuldeepecker",
    "authorship": "gcj2017",
    "ageing": "apigraph",
}
_DATA = (*dict.fromkeys(f"cicids2017/{stop.day}" for stop in STOPS), *_STUDIES.values())


def prepare_folder(folder: Path, data_dir: str | None, config: ExecutorConfig, *, fetch: bool) -> None:
    source_dir = data_dir or os.environ.pop("BASERATE_DATA", None)
    for name in ("BASERATE_SHARED", "BASERATE_DATA"):  # the folder must be self-contained
        os.environ.pop(name, None)
    try:
        # In this order, so that the workers inherit the new home.
        with preparing_shared_home(folder), closing(config.executor()) as executor:
            available = _collect_datasets(source_dir, fetch)
            _run_tour(executor)
            for name, data in _STUDIES.items():
                if data in available or name == "ageing":  # the tour shows that on simulated apps too
                    _run_study(name, executor)
    except OSError as error:
        raise InputError(f"Cannot fill {folder}: {error.strerror}.") from error
    if missing := [name for name in _DATA if name not in available]:
        print_message(f"Not found, so simulated or left out: {', '.join(missing)}.")
    print(f"baserate tour --shared {folder}")


def _collect_datasets(data_dir: str | None, fetch: bool) -> list[str]:
    """Copy or download the datasets into the folder and cache them there. Return the names of those available."""
    directory = DataDirectory(data_dir)
    entries = [entry for entry in CATALOGUE.values() if not entry.release.simulated]
    missing_releases = dict.fromkeys(entry.release for entry in entries if not directory.has(entry))
    for release in missing_releases:
        if fetch and release.downloads:
            try:
                fetch_release(release)
            except InputError as error:  # continue with the other datasets
                print_message(str(error))
    available = []
    for entry in entries:
        if directory.has(entry):
            for path in {member.path for member in directory.members(entry)}:
                _copy_to_downloads(path)
        if DataDirectory(None).has(entry):
            for member in DataDirectory(None).members(entry):
                make_world_readable(member.path)  # a file that was already there may be private
            print_message(f"{entry.name}: {len(load(entry.name)):,} rows.")
            available.append(entry.name)
    return available


def _copy_to_downloads(path: Path) -> None:
    target = downloads_folder() / path.name
    if not target.exists():
        with path.open("rb") as original, write_in_home(target) as copy:
            shutil.copyfileobj(original, copy)


def _run_study(name: str, executor: Executor) -> None:
    print_message(f"Running the study {name}.")
    study = find_study(name)
    events = StudyRunner(study, executor).run(StudySettings(Source(""), study.defaults))
    list(show_progress_events(events))  # the pages are discarded; only the cached work matters


def _run_tour(executor: Executor) -> None:
    print_message("Running the tour.")
    jobs: list[Job] = []
    checks: dict[str, tuple[Job, set[str]]] = {}
    planner = Planner(executor)
    for stop in STOPS:
        choices = stop.choices(None)
        for protocol in PROTOCOLS:
            runs = planner.plan(choices.with_values({"protocol": protocol, "repeats": USUAL_REPEATS}), Deployment())
            # The app repeats runs by itself to compare them, and gives every run the fast checks.
            jobs += all_jobs(runs) if len(runs) > 1 else [runs[0].first]
            for run in runs:
                is_full = stop.is_audited and protocol == choices.base.protocol
                checks.setdefault(run.first.id, (run.first, set()))[1].update(all_check_codes(fast_only=not is_full))
    results = wait_for_fits(jobs, executor)
    for result in results.values():
        if result.predictions is None or result.storage_problem:
            raise InputError(f"The folder is not complete. {result.reason or result.storage_problem}")
    for job, codes in checks.values():
        wanted = [code for code in all_check_codes() if code in codes]
        if wait_for_audit(job, results[job.id], wanted, executor).missing(wanted, include_stale=False):
            raise InputError("The folder is not complete: the audit did not finish.")
