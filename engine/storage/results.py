"""The store of results: one file each, named by the result's id."""

import itertools
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from baserate.datasets.common.hashing import digest
from baserate.datasets.common.paths import results_folder, shared_folders, write_in_home
from baserate.datasets.errors import InputError
from baserate.engine.core.deployment import Deployment
from baserate.engine.models.registry import OTHER_TOOL
from baserate.engine.pipeline.job import Job, unfinished
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.difference import are_comparable
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result, repeat_id
from baserate.engine.storage import result_format
from baserate.engine.storage.result_format import ResultEntry, Unreadable

AUDIT_SUFFIX = ".audit.json"


def candidate_paths(result_id: str, suffix: str = ".npz") -> list[Path]:
    """Return where a result's file may be: in the user's own folder, which alone is written, or in a shared one."""
    return [folder / f"{result_id}{suffix}" for folder in (results_folder(), *shared_folders("results"))]


def save(result: Result) -> Result:
    """Store a finished run and return it. If storing fails, the returned result says why.

    An external model is fitted again each time. With the same scores it keeps its audit, and with other scores
    the earlier result moves to a new id.
    """
    if result.predictions is None or result.experiment.preview:
        return result
    try:
        if os.path.isfile(path := candidate_paths(result.id)[0]):  # noqa: PTH113 - never raises
            result = _replacing(path, result)
        _write(result)
    except OSError as error:
        return replace(result, storage_problem=f"Not stored in {results_folder()}: {error.strerror}.", is_unsaved=True)
    return result


def _write(result: Result) -> None:
    with write_in_home(candidate_paths(result.id)[0]) as file:
        result_format.write(result, file)


def _replacing(path: Path, result: Result) -> Result:
    """Prepare to store a result where one is stored already, and return it as it should be stored."""
    try:
        earlier = result_format.read(path, with_rows=True).result
    except Unreadable:
        return replace(result, storage_problem=f"The stored result {result.id} was damaged, so it was run again.")
    if _have_same_scores(earlier, result):
        return replace(result, finished=earlier.finished)  # an audit belongs to the result that finished then
    new_id = digest(earlier.id, earlier.finished)[:12]
    _move(earlier, new_id)
    if not earlier.experiment.repeat:
        for repeat in load_repeats(earlier)[1:]:
            _move(repeat, repeat_id(new_id, repeat.experiment.repeat))
    problem = f"{result.experiment.model} gave other scores than last time. The earlier result is kept as {new_id}."
    return replace(result, storage_problem=problem)


def _have_same_scores(one: Result, other: Result) -> bool:
    first, second = one.done.test, other.done.test
    return np.array_equal(first.predicted, second.predicted) and np.allclose(first.scores, second.scores, 1e-9, 1e-12)


def _move(result: Result, new_id: str) -> None:
    _write(replace(result, id=new_id))
    with suppress(FileNotFoundError):
        candidate_paths(result.id, AUDIT_SUFFIX)[0].rename(candidate_paths(new_id, AUDIT_SUFFIX)[0])
    candidate_paths(result.id)[0].unlink(missing_ok=True)


def find_stored(job: Job, *, with_rows: bool = False, trust_external: bool = False) -> ResultEntry | None:
    """Return the job's stored result.

    An external model may read a file that its fingerprint does not cover, so its result is used only if trusted.
    """
    if job.model.is_external and not (trust_external and job.experiment.external):
        return None
    for path in candidate_paths(job.id):
        with suppress(Unreadable):
            stored = result_format.read(path, with_rows=with_rows)
            return replace(stored, result=as_result_of(job, stored.result), name=stored.result.experiment.name)
    return None


def as_result_of(job: Job, result: Result) -> Result:
    """Return the result under the job's names, since the same data and run may have gone by others."""
    now = unfinished(job, "done")
    names = (now.experiment, now.origin, now.test_origin)
    if names == (result.experiment, result.origin, result.test_origin):
        return result
    return replace(result, experiment=now.experiment, origin=now.origin, test_origin=now.test_origin)


def load_cached(job: Job, *, trust_external: bool = False) -> Result | None:
    """Return the job's stored result. It is stored again if it has a new name or came from a shared folder."""
    stored = find_stored(job, with_rows=True, trust_external=trust_external)
    if stored is None:
        return None
    is_only_shared = shared_folders("results") and not os.path.exists(candidate_paths(job.id)[0])  # noqa: PTH110
    is_renamed = job.experiment.name not in (None, stored.name)
    return save(stored.result) if is_only_shared or is_renamed else stored.result


def _first_repeats() -> list[Path]:
    """Return the files of the results that lists show. A later repeat has its number after a hyphen."""
    return [path for path in results_folder().glob("*.npz") if "-" not in path.stem]


def find(prefix: str) -> Path:
    candidates = results_folder().glob("*-*.npz") if "-" in prefix else _first_repeats()
    paths = [path for path in candidates if prefix and path.stem.startswith(prefix.lower())]
    paths = [path for path in paths if path.stem == prefix] or paths
    if len(paths) != 1:
        problem = "More than one stored result begins with" if paths else "No stored result has the id"
        raise InputError(f"{problem} {prefix!r}. `baserate runs` lists them.")
    return paths[0]


def count_repeats(result: Result) -> int:
    """Return how many repeats of this result are stored in a row, counting itself."""
    if result.experiment.repeat:
        return 1
    return next(repeat for repeat in itertools.count(1) if not _repeat_path(result, repeat).is_file())


def _repeat_path(result: Result, repeat: int) -> Path:
    return candidate_paths(repeat_id(result.id, repeat))[0]


def load_repeats(result: Result) -> tuple[Result, ...]:
    """Return the result, followed by its stored repeats."""
    paths = (_repeat_path(result, repeat) for repeat in range(1, count_repeats(result)))
    return result, *(result_format.read(path, with_rows=True).result for path in paths)


def with_repeats(results: Iterable[Result], deployment: Deployment, rank_by: str | None = None) -> Comparison:
    return Comparison([RepeatedRun(load_repeats(result), deployment) for result in results], rank_by)


def load(prefix: str) -> Result:
    return result_format.read(find(prefix), with_rows=True).result


def delete(prefixes: Iterable[str]) -> list[str]:
    """Delete these results, with their repeats and audits. Nothing is deleted unless every id is found."""
    paths = dict.fromkeys([find(prefix) for prefix in prefixes])
    try:
        for path in paths:
            for each in (path, *path.parent.glob(f"{path.stem}-*.npz")):
                each.unlink(missing_ok=True)
            path.with_suffix(AUDIT_SUFFIX).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot delete {error.filename}: {error.strerror}.") from error
    return [path.stem for path in paths]


def count() -> int:
    return len(_first_repeats())


def list_stored(page: slice = slice(None)) -> tuple[list[ResultEntry], list[str]]:
    """Return the results, newest first, and a message for each file that cannot be read."""
    stored, problems = [], []
    for path in sorted(_first_repeats(), key=lambda path: -path.stat().st_mtime_ns)[page]:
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


def newest_id() -> str:
    newest, _ = list_stored(slice(1))
    if not newest:
        raise InputError("Nothing is stored yet. Run something first.")
    return newest[0].result.id


def newest_comparison() -> list[str]:
    """Return the ids of the newest result for each model and scaler that shares the newest result's set-up.

    Another tool's scores join them if they are for the same test rows.
    """
    results = [listed.result for listed in list_stored()[0]]
    if not results:
        return []
    score_files = [each for each in results if each.experiment.model == OTHER_TOOL and not each.experiment.scores]
    newest = results[0]
    if newest in score_files:
        newest = next((each for each in results if each.features and _share_test_rows(each, newest)), newest)

    def set_up(result: Result) -> object:
        origins = [origin and origin.fingerprint for origin in (result.origin, result.test_origin)]
        return origins, replace(result.experiment.shared(), data=newest.experiment.data, test_on=None)

    alike = [
        result
        for result in reversed(results)
        if set_up(result) == set_up(newest) or (result in score_files and _share_test_rows(newest, result))
    ]
    return list({_choice_of(result): result.id for result in alike}.values())


def _choice_of(result: Result) -> object:
    experiment = result.experiment
    if experiment.model == OTHER_TOOL:
        return experiment.scores or experiment.data
    return experiment.model, experiment.scaler, experiment.name


def _share_test_rows(fitted: Result, scores: Result) -> bool:
    if not fitted.features or fitted.origin.rows != scores.origin.rows:
        return False
    return are_comparable(load(fitted.id), load(scores.id))
