"""Filling one folder with all that a class needs, for them to read and never write."""

import os
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from baserate.cli.commands.fetch import fetch_release
from baserate.cli.output import say
from baserate.cli.waiting import wait_for_audit, wait_for_fits, with_progress_shown
from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.common.paths import downloads_folder, make_world_readable, preparing_shared_home, write_in_home
from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.audit.audit import all_check_codes
from baserate.engine.core.experiment import PROTOCOLS
from baserate.engine.pipeline.job import Job
from baserate.engine.studies.runner import StudyRunner
from baserate.engine.studies.study import StudySettings, find_study
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import Executor
from baserate.tui.tour.stops import STOPS

# The studies that keep what they work out, and the data that each needs.
_STUDIES = {"mirai": "mirai", "label-noise": "drebin215", "vuldeepecker": "vuldeepecker", "authorship": "gcj2017"}
_DATA = (*dict.fromkeys(f"cicids2017/{stop.day}" for stop in STOPS), *_STUDIES.values())


def prepare_folder(folder: Path, data_dir: str | None, config: ExecutorConfig, *, fetch: bool) -> None:
    from_dir = data_dir or os.environ.pop("BASERATE_DATA", None)
    for name in ("BASERATE_SHARED", "BASERATE_DATA"):  # the folder must stand by itself
        os.environ.pop(name, None)
    try:
        with (
            preparing_shared_home(folder),
            closing(config.executor()) as executor,
        ):  # workers must start with the new home
            here = _gather(from_dir, fetch)
            _run_tour(executor)
            for name, data in _STUDIES.items():
                if data in here:
                    say(f"Running the study {name}.")
                    study = find_study(name)
                    list(
                        with_progress_shown(StudyRunner(study, executor).run(StudySettings(Source(""), study.defaults)))
                    )
    except OSError as error:
        raise InputError(f"Cannot fill {folder}: {error.strerror}.") from error
    if absent := [name for name in _DATA if name not in here]:
        say(f"Not here, so simulated or left out: {', '.join(absent)}.")
    print(f"baserate tour --shared {folder}")


def _gather(data_dir: str | None, fetch: bool) -> list[str]:
    """Copy or download the data into the folder, and read it into the cache there. Gives the names that are there."""
    here, shelf = [], DataDirectory(data_dir)
    entries = [entry for entry in CATALOGUE.values() if not entry.release.simulated]
    absent = dict.fromkeys(entry.release for entry in entries if not shelf.has(entry))
    for release in (release for release in absent if fetch and release.downloads):
        try:
            fetch_release(release)
        except InputError as error:  # the rest is still worth having
            say(str(error))
    for entry in entries:
        for path in {member.path for member in shelf.members(entry)} if shelf.has(entry) else ():
            if not (downloads_folder() / path.name).exists():
                with path.open("rb") as original, write_in_home(downloads_folder() / path.name) as copy:
                    shutil.copyfileobj(original, copy)
        if DataDirectory(None).has(entry):
            for member in DataDirectory(None).members(entry):
                make_world_readable(member.path)  # it may have been downloaded or put there before
            say(f"{entry.name}: {len(load(entry.name)):,} rows.")
            here.append(entry.name)
    return here


def _run_tour(executor: Executor) -> None:
    say("Running the tour.")
    jobs: list[Job] = []
    audited: dict[str, Job] = {}
    for stop in STOPS:
        choices = stop.choices(None)
        dataset = load(choices.base.data)
        for protocol in PROTOCOLS:
            jobs += replace(choices, base=replace(choices.base, protocol=protocol)).jobs(dataset, None)
        audited |= {job.id: job for job in choices.jobs(dataset, None) if stop.is_audited}
    results = wait_for_fits(jobs, executor)
    for result in results.values():
        if result.predictions is None or result.storage_problem:
            raise InputError(f"The folder is not complete. {result.reason or result.storage_problem}")
    for job in audited.values():
        audit = wait_for_audit(job, results[job.id], all_check_codes(), executor)
        if audit.missing(all_check_codes(), again=False):
            raise InputError("The folder is not complete: the audit did not finish.")
