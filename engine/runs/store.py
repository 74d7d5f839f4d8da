"""Results on disk: one NumPy .npz file each, with a JSON header and plain arrays. Nothing is pickled."""

import json
import os
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from baserate.datasets.errors import InputError
from baserate.datasets.home import results_folder, shared_folders, storing
from baserate.engine.evaluation import evaluate
from baserate.engine.experiment import Experiment
from baserate.engine.job import Job
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.result import OWN_DECISION, Origin, Outcome, Part, Result, Scored, Status
from baserate.engine.tuning.vote import Tuning

FORMAT = 2
AUDIT_SUFFIX = ".audit.json"
_PLAIN = ("id", "status", "params", "seconds", "approximate", "versions", "finished")
_PARTS = ("validation", "test", "repeats", "validation_repeats")
_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, NotImplementedError, zipfile.BadZipFile)


class Unreadable(InputError):
    """A stored result that is damaged, or newer than this release."""


@dataclass(frozen=True)
class Listed:
    """A stored result without its rows."""

    result: Result
    marks: list[str]
    metrics: dict[str, float | None]
    test_rows: str  # runs that were tested on the same rows share it

    @classmethod
    def of(cls, result: Result) -> "Listed":
        metrics = evaluate(result).metrics if result.outcome else {}
        return cls(replace(result, outcome=None, tuning=None), result.marks, metrics, _test_rows(result))


def _test_rows(result: Result) -> str:
    if result.outcome is None:
        return ""
    parts = result.outcome.parts[result.origin.rows * bool(result.test_origin) :]
    is_test = (parts == Part.TEST) | (parts == Part.REPEAT)
    return (result.test_origin or result.origin).fingerprint + xxh3_64_hexdigest(is_test.data)


def unfinished(job: Job, status: Status, reason: str = "") -> Result:
    test_origin = Origin.of(job.test_dataset) if job.test_dataset else None
    return Result(job.id, job.experiment, Origin.of(job.dataset), test_origin, status, reason=reason)


def copies(result_id: str, suffix: str = ".npz") -> list[Path]:
    """Where the file may be: first the user's own place for it, which is the only one ever written."""
    return [folder / f"{result_id}{suffix}" for folder in (results_folder(), *shared_folders("results"))]


def save(result: Result) -> Result:
    """Store a finished run. If that cannot be done, the result says so and is not lost."""
    if result.outcome is None or result.experiment.preview:
        return result
    outcome = result.outcome
    header = {name: getattr(result, name) for name in (*_PLAIN, "features", "notes", "marks")} | {
        "format": FORMAT,
        "experiment": result.experiment.to_json(),
        "origins": [asdict(origin) if origin else None for origin in (result.origin, result.test_origin)],
        "classes": outcome.classes,
        "has_benign": outcome.has_benign,
        "own_rule": outcome.own_rule,
        "metrics": evaluate(result).metrics,
        "test_rows": _test_rows(result),
        "tuning": result.tuning and {"axes": result.tuning.axes, "folds": result.tuning.folds},
    }
    arrays: dict[str, Any] = {"parts": outcome.parts, "labels": outcome.labels}
    arrays |= {"tuning": result.tuning.scores} if result.tuning else {}
    for name in _PARTS:
        rows: ScoredRows = getattr(outcome, name)
        arrays |= {f"{name}.{array}": values for array, values in rows.arrays.items() if values is not None}
    for name, part in (("validation", outcome.validation), ("test", outcome.test)):
        arrays |= {f"{name}.curve.{array}": values for array, values in vars(part.curve).items()}
    if os.path.isfile(path := copies(result.id)[0]) and not _is_whole(path):  # noqa: PTH113 - never raises
        result = replace(result, storage_problem=f"The stored result {result.id} was damaged, so it was run again.")
    try:
        with storing(path) as file:
            np.savez(
                file,
                allow_pickle=False,
                header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                **arrays,
            )
    except OSError as error:
        return replace(result, storage_problem=f"Not stored in {results_folder()}: {error.strerror}.")
    return result


def _read(path: Path, with_rows: bool) -> Listed:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] > FORMAT:
                raise Unreadable(f"The result {path.stem} was stored by a newer baserate. Upgrade to open it.")
            origin, test_origin = header["origins"]
            result = Result(
                experiment=Experiment.from_json(header["experiment"]),
                origin=Origin(**origin),
                test_origin=test_origin and Origin(**test_origin),
                outcome=_outcome(header, arrays) if with_rows else None,
                tuning=Tuning(**header["tuning"], scores=arrays["tuning"]) if with_rows and header["tuning"] else None,
                features=tuple(header["features"]),
                notes=tuple(header["notes"]),
                **{name: header[name] for name in _PLAIN},
            )
            return Listed(result, header["marks"], header["metrics"], header.get("test_rows", ""))
    except _DAMAGE as error:
        raise Unreadable(f"The stored result {path} is damaged. Running it again replaces it.") from error


def _is_whole(path: Path) -> bool:
    try:
        return bool(_read(path, with_rows=True))
    except Unreadable:
        return False


def _outcome(header: dict[str, Any], arrays: Any) -> Outcome:
    """Format 1 holds no times, no entities and no repeats."""

    def rows(part: str) -> ScoredRows:
        optional = {name: arrays.get(f"{part}.{name}") for name in ("times", "entities")}
        names = (field.name for field in fields(ScoredRows) if field.name not in optional)
        return ScoredRows(**{name: arrays[f"{part}.{name}"] for name in names}, **optional)

    def scored(part: str) -> Scored:
        curve = Curve(**{field.name: arrays[f"{part}.curve.{field.name}"] for field in fields(Curve)})
        return Scored(**rows(part).arrays, curve=curve)

    test, has_repeats = scored("test"), header["format"] > 1
    return Outcome(
        classes=tuple(header["classes"]),
        has_benign=header["has_benign"],
        parts=arrays["parts"],
        labels=arrays["labels"],
        validation=scored("validation"),
        test=test,
        repeats=rows("repeats") if has_repeats else test.take(np.arange(0)),
        validation_repeats=rows("validation_repeats") if has_repeats else test.take(np.arange(0)),
        own_rule=header.get("own_rule", OWN_DECISION),
    )


def peek(job: Job, *, with_rows: bool = False) -> Listed | None:
    """The job's stored result. The user's own estimator may have changed since, so it has none."""
    if job.model.is_own:
        return None
    for path in copies(job.id):
        with suppress(Unreadable):
            stored = _read(path, with_rows)
            break
    else:
        return None
    now = unfinished(job, "done")  # the same data may go by another name today
    result = replace(stored.result, experiment=now.experiment, origin=now.origin, test_origin=now.test_origin)
    return replace(stored, result=result)


def recall(job: Job) -> Result | None:
    """One from a shared folder joins the user's own, so that the history and reports have it."""
    stored = peek(job, with_rows=True)
    if stored and shared_folders("results") and not os.path.exists(copies(job.id)[0]):  # noqa: PTH110
        return save(stored.result)
    return stored.result if stored else None


def find(prefix: str) -> Path:
    paths = [path for path in results_folder().glob("*.npz") if prefix and path.stem.startswith(prefix.lower())]
    if len(paths) != 1:
        problem = "More than one stored result begins with" if paths else "No stored result has the id"
        raise InputError(f"{problem} {prefix!r}. `baserate runs` lists them.")
    return paths[0]


def load(prefix: str) -> Result:
    return _read(find(prefix), with_rows=True).result


def delete(prefixes: Iterable[str]) -> list[str]:
    """Deletes nothing unless every id is found."""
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


def listing(page: slice = slice(None)) -> tuple[list[Listed], list[str]]:
    """The results, newest first, and a message for each file that cannot be read."""
    stored, problems = [], []
    for path in sorted(results_folder().glob("*.npz"), key=lambda path: -path.stat().st_mtime_ns)[page]:
        try:
            stored.append(_read(path, with_rows=False))
        except Unreadable as error:
            problems.append(str(error))
    return stored, problems


def newest_comparison() -> list[str]:
    """The ids of the newest result and of the newest of each other model and scaler with its set-up."""
    results = [listed.result for listed in listing()[0]]

    def set_up(result: Result) -> object:
        origins = [origin and origin.fingerprint for origin in (result.origin, result.test_origin)]
        return origins, replace(result.experiment.shared(), data=results[0].experiment.data, test_on=None)

    alike = [result for result in reversed(results) if set_up(result) == set_up(results[0])]
    return list({(result.experiment.model, result.experiment.scaler): result.id for result in alike}.values())
