"""The file format of a stored result: a NumPy .npz with a JSON header and plain arrays. Nothing is pickled.

Every key is written out here, so that renaming a field cannot change the format.
Format 2 adds times, entities, hosts, the scores of repeats and `own_rule` to format 1.
"""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from xxhash import xxh3_64_hexdigest

from baserate.datasets.errors import InputError
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.parts import Part
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import OWN_DECISION, Origin, PartScores, Predictions, Result
from baserate.engine.results.traffic import Traffic
from baserate.engine.results.tuning import Tuning

FORMAT = 2
_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, NotImplementedError, zipfile.BadZipFile)

Arrays = Mapping[str, Any]


class Unreadable(InputError):
    """A stored result that is damaged, or newer than this release."""


@dataclass(frozen=True)
class ResultEntry:
    """A result as a list shows it. What needs its rows is computed beforehand, so the rows need not be read."""

    result: Result
    marks: list[str]
    metrics: dict[str, float | None]
    test_rows: str  # a hash; runs that were tested on the same rows share it
    name: str | None = None  # what the run was called when it was stored

    @classmethod
    def of(cls, result: Result) -> Self:
        metrics = evaluate(result).metrics if result.predictions else {}
        return cls(replace(result, predictions=None, tuning=None), result.marks, metrics, _hash_test_rows(result))


def _hash_test_rows(result: Result) -> str:
    if result.predictions is None:
        return ""
    parts = result.predictions.parts[result.test_offset :]
    is_test = (parts == Part.TEST) | (parts == Part.REPEAT)
    return (result.test_origin or result.origin).fingerprint + xxh3_64_hexdigest(is_test.data)


def write(result: Result, file: BinaryIO) -> None:
    predictions, listed = result.done, ResultEntry.of(result)
    header = {
        "format": FORMAT,
        "id": result.id,
        "status": result.status,
        "experiment": result.experiment.to_json(),
        "origins": [_origin_to_json(result.origin), result.test_origin and _origin_to_json(result.test_origin)],
        "features": result.features,
        "params": result.params,
        "seconds": result.seconds,
        "notes": result.notes,
        "approximate": result.approximate,
        "same_traffic": result.is_same_traffic,
        "versions": result.versions,
        "finished": result.finished,
        "tuning": result.tuning and {"axes": result.tuning.axes, "folds": result.tuning.folds},
        "classes": predictions.classes,
        "has_benign": predictions.has_benign,
        "own_rule": predictions.own_rule,
        "score_kind": predictions.score_kind,
        "marks": listed.marks,
        "metrics": listed.metrics,
        "test_rows": listed.test_rows,
    }
    arrays = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "parts": predictions.parts,
        "labels": predictions.labels,
        "tuning": result.tuning.scores if result.tuning else None,
        **_row_arrays("validation", predictions.validation),
        **_row_arrays("test", predictions.test),
        **_row_arrays("repeats", predictions.repeats),
        **_row_arrays("validation_repeats", predictions.validation_repeats),
        **_curve_arrays("validation", predictions.validation.curve),
        **_curve_arrays("test", predictions.test.curve),
        **(_traffic_arrays(predictions.traffic) if predictions.traffic else {}),
    }
    np.savez(file, allow_pickle=False, **{key: array for key, array in arrays.items() if array is not None})


def read(path: Path, *, with_rows: bool) -> ResultEntry:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] > FORMAT:
                raise Unreadable(f"The result {path.stem} was stored by a newer baserate. Upgrade to open it.")
            result = _result_from(header)
            if with_rows:
                result = replace(
                    result, predictions=_predictions_from(header, arrays), tuning=_tuning_from(header, arrays)
                )
            return ResultEntry(result, header["marks"], header["metrics"], header.get("test_rows", ""))
    except _DAMAGE as error:
        raise Unreadable(f"The stored result {path} is damaged. Running it again replaces it.") from error


def _result_from(header: dict[str, Any]) -> Result:
    origin, test_origin = header["origins"]
    return Result(
        id=header["id"],
        status=header["status"],
        experiment=Experiment.from_json(header["experiment"]),
        origin=_origin_from(origin),
        test_origin=test_origin and _origin_from(test_origin),
        features=tuple(header["features"]),
        params=header["params"],
        seconds=header["seconds"],
        notes=tuple(header["notes"]),
        approximate=header["approximate"],
        is_same_traffic=header.get("same_traffic", False),
        versions=header["versions"],
        finished=header["finished"],
    )


def _tuning_from(header: dict[str, Any], arrays: Arrays) -> Tuning | None:
    stored = header["tuning"]
    return Tuning(stored["axes"], stored["folds"], arrays["tuning"]) if stored else None


def _predictions_from(header: dict[str, Any], arrays: Arrays) -> Predictions:
    test = PartScores(**_rows_from("test", arrays).arrays, curve=_curve_from("test", arrays))
    if header["format"] == 1:
        repeats = validation_repeats = test.take(np.arange(0))
    else:
        repeats, validation_repeats = _rows_from("repeats", arrays), _rows_from("validation_repeats", arrays)
    return Predictions(
        classes=tuple(header["classes"]),
        has_benign=header["has_benign"],
        parts=arrays["parts"],
        labels=arrays["labels"],
        validation=PartScores(**_rows_from("validation", arrays).arrays, curve=_curve_from("validation", arrays)),
        test=test,
        repeats=repeats,
        validation_repeats=validation_repeats,
        own_rule=header.get("own_rule", OWN_DECISION),
        score_kind=header.get("score_kind", "other"),
        traffic=_traffic_from(arrays) if "traffic.hosts" in arrays else None,
    )


def _origin_to_json(origin: Origin) -> dict[str, Any]:
    return {
        "name": origin.name,
        "fingerprint": origin.fingerprint,
        "provenance": origin.provenance,
        "rows": origin.rows,
        "noun": origin.noun,
        "has_labels": origin.has_labels,
    }


def _origin_from(stored: dict[str, Any]) -> Origin:
    identity = (stored[key] for key in ("name", "fingerprint", "provenance", "rows", "noun"))
    return replace(Origin(*identity), has_labels=stored.get("has_labels", True))


def _traffic_arrays(traffic: Traffic) -> Arrays:
    return {
        "traffic.hosts": np.frombuffer(json.dumps(traffic.hosts).encode(), np.uint8),
        "traffic.seconds": np.array([traffic.validation_seconds, traffic.test_seconds]),
        "traffic.other_labels": traffic.other_labels,
        "traffic.other_micros": traffic.other_micros,
    }


def _traffic_from(arrays: Arrays) -> Traffic:
    validation_seconds, test_seconds = arrays["traffic.seconds"].tolist()
    return Traffic(
        hosts=tuple(json.loads(arrays["traffic.hosts"].tobytes())),
        validation_seconds=validation_seconds,
        test_seconds=test_seconds,
        other_labels=arrays["traffic.other_labels"],
        other_micros=arrays["traffic.other_micros"],
    )


def _row_arrays(part: str, rows: ScoredRows) -> Arrays:
    return {
        f"{part}.labels": rows.labels,
        f"{part}.scores": rows.scores,
        f"{part}.predicted": rows.predicted,
        f"{part}.suspected": rows.top_attack,
        f"{part}.groups": rows.groups,
        f"{part}.seen": rows.seen,
        f"{part}.times": rows.times,
        f"{part}.entities": rows.entities,
        f"{part}.pairs": rows.pairs,
    }


def _rows_from(part: str, arrays: Arrays) -> ScoredRows:
    return ScoredRows(
        labels=arrays[f"{part}.labels"],
        scores=arrays[f"{part}.scores"],
        predicted=arrays[f"{part}.predicted"],
        top_attack=arrays[f"{part}.suspected"],
        groups=arrays[f"{part}.groups"],
        seen=arrays[f"{part}.seen"],
        times=arrays.get(f"{part}.times"),
        entities=arrays.get(f"{part}.entities"),
        pairs=arrays.get(f"{part}.pairs"),
    )


def _curve_arrays(part: str, curve: Curve) -> Arrays:
    return {
        f"{part}.curve.thresholds": curve.thresholds,
        f"{part}.curve.caught": curve.tp,
        f"{part}.curve.false": curve.fp,
        f"{part}.curve.areas": curve.areas,
    }


def _curve_from(part: str, arrays: Arrays) -> Curve:
    return Curve(
        thresholds=arrays[f"{part}.curve.thresholds"],
        tp=arrays[f"{part}.curve.caught"],
        fp=arrays[f"{part}.curve.false"],
        areas=arrays[f"{part}.curve.areas"],
    )
