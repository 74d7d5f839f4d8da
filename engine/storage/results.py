"""The store of results: one file each, named by the result's id."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from baserate.datasets.common.paths import results_folder, shared_folders, write_in_home
from baserate.datasets.errors import InputError
from baserate.engine.pipeline.job import Job, unfinished
from baserate.engine.results.result import Result
from baserate.engine.storage import result_format
from baserate.engine.storage.result_format import ResultEntry, Unreadable

AUDIT_SUFFIX = ".audit.json"


def candidate_paths(result_id: str, suffix: str = ".npz") -> list[Path]:
    """Return where a result's file may be: in the user's own folder, which alone is written, or in a shared one."""
    return [folder / f"{result_id}{suffix}" for folder in (results_folder(), *shared_folders("results"))]


def save(result: Result) -> Result:
    """Store a finished run and return it. If storing fails, the returned result says why."""
    if result.predictions is None or result.experiment.preview:
        return result
    if os.path.isfile(path := candidate_paths(result.id)[0]) and not _is_readable(path):  # noqa: PTH113 - never raises
        result = replace(result, storage_problem=f"The stored result {result.id} was damaged, so it was run again.")
    try:
        with write_in_home(path) as file:
            result_format.write(result, file)
    except OSError as error:
        return replace(result, storage_problem=f"Not stored in {results_folder()}: {error.strerror}.", is_unsaved=True)
    return result


def _is_readable(path: Path) -> bool:
    try:
        return bool(result_format.read(path, with_rows=True))
    except Unreadable:
        return False


def find_stored(job: Job, *, with_rows: bool = False) -> ResultEntry | None:
    """Return the job's stored result. An external estimator never has one, since its code may have changed."""
    if job.model.is_external:
        return None
    for path in candidate_paths(job.id):
        with suppress(Unreadable):
            stored = result_format.read(path, with_rows=with_rows)
            break
    else:
        return None
    now = unfinished(job, "done")  # the same data may go by another name today
    result = replace(stored.result, experiment=now.experiment, origin=now.origin, test_origin=now.test_origin)
    return replace(stored, result=result)


def load_cached(job: Job) -> Result | None:
    """Return the job's stored result. One from a shared folder is copied, so that the history has it."""
    stored = find_stored(job, with_rows=True)
    if stored and shared_folders("results") and not os.path.exists(candidate_paths(job.id)[0]):  # noqa: PTH110
        return save(stored.result)
    return stored.result if stored else None


def find(prefix: str) -> Path:
    paths = [path for path in results_folder().glob("*.npz") if prefix and path.stem.startswith(prefix.lower())]
    if len(paths) != 1:
        problem = "More than one stored result begins with" if paths else "No stored result has the id"
        raise InputError(f"{problem} {prefix!r}. `baserate runs` lists them.")
    return paths[0]


def load(prefix: str) -> Result:
    return result_format.read(find(prefix), with_rows=True).result


def delete(prefixes: Iterable[str]) -> list[str]:
    """Delete these results and their audits. Nothing is deleted unless every id is found."""
    paths = dict.fromkeys([find(prefix) for prefix in prefixes])
    try:
        for path in paths:
            path.unlink()
            path.with_suffix(AUDIT_SUFFIX).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot delete {error.filename}: {error.strerror}.") from error
    return [path.stem for path in paths]


def count() -> int:
    return len(list(results_folder().glob("*.npz")))


def list_stored(page: slice = slice(None)) -> tuple[list[ResultEntry], list[str]]:
    """Return the results, newest first, and a message for each file that cannot be read."""
    stored, problems = [], []
    for path in sorted(results_folder().glob("*.npz"), key=lambda path: -path.stat().st_mtime_ns)[page]:
        try:
            stored.append(result_format.read(path, with_rows=False))
        except Unreadable as error:
            problems.append(str(error))
    return stored, problems


def on_same_test_rows(result: Result) -> list[ResultEntry]:
    """Return the result, and every stored one that was tested on the same rows."""
    own = ResultEntry.of(result)
    return [
        own,
        *(each for each in list_stored()[0] if each.test_rows == own.test_rows and each.result.id != result.id),
    ]


def newest_comparison() -> list[str]:
    """Return the ids of the newest result for each model and scaler that shares the newest result's set-up."""
    results = [listed.result for listed in list_stored()[0]]

    def set_up(result: Result) -> object:
        origins = [origin and origin.fingerprint for origin in (result.origin, result.test_origin)]
        return origins, replace(result.experiment.shared(), data=results[0].experiment.data, test_on=None)

    alike = [result for result in reversed(results) if set_up(result) == set_up(results[0])]
    return list({(result.experiment.model, result.experiment.scaler): result.id for result in alike}.values())
