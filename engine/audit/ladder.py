"""The ladder: from the paper's protocol, one advantage taken away at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext, some_of
from baserate.engine.audit.findings import NotApplicable, Step
from baserate.engine.core.experiment import NO_GROUP
from baserate.engine.core.failures import TooLarge, Unsuitable
from baserate.engine.metrics.operating import Counts
from baserate.engine.pipeline.default_split import default_split
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.validation import resolved_group
from baserate.engine.results.result import PartScores, Predictions
from baserate.engine.storage import results as store

_SPLIT_NOTES = {
    "time": "Within each attack.",
    "given": "By the given test rows.",
    "leave-out": "With one group left out.",
    "prefix": "By a clean start.",
    "grouped": "By entity.",
}


def run_ladder(context: AuditContext) -> Iterator[Step]:
    dataset = context.dataset
    if not (dataset.benign and dataset.attack_rows):
        raise NotApplicable("It needs benign rows and attacks in one dataset.")
    reads_columns = "columns" in (context.experiment.features or "")
    identifiers = [
        name for name in dataset.columns("identifier") if reads_columns and name not in context.experiment.drop
    ]
    nameless: dict[str, Any] = {"drop": (*context.experiment.drop, *identifiers)}

    predictions = _run(context, protocol="paper", split="random")
    yield (step := Step("the paper's protocol", _counts(predictions.test, predictions.test)))

    if identifiers:
        predictions = _run(context, protocol="paper", split="random", **nameless)
        yield (
            step := Step(
                "no identifiers",
                _counts(predictions.test, predictions.test),
                note=f"Without {join_names(identifiers)}.",
            )
        )
    else:
        yield Step("no identifiers", step.counts, False, "The model was given none.")

    seen = int(predictions.test.seen.sum())
    note = f"{seen:,} of {len(predictions.test):,} test rows were seen in training."
    yield (step := Step("unseen rows only", _counts(predictions.test, predictions.test, unseen=True), seen > 0, note))

    split = default_split(dataset, replace(context.experiment, protocol="sound"), context.job.model)
    split = "time" if split == "forward" else split  # the last step is forward
    group = resolved_group(replace(context.experiment, protocol="sound", split=split), dataset)
    if split == "grouped" and group in (None, NO_GROUP):
        split = "random"  # repeats are dealt with already
        yield Step("in time order", step.counts, False, "The rows have no times.")
    else:
        predictions = _run(context, protocol="paper", split=split, group=group, **nameless)
        note = _SPLIT_NOTES[split] + ("" if group in (None, NO_GROUP) else f" Each {group} is on one side.")
        name = "in time order" if dataset.time_column and split != "given" else f"the {split} split"
        yield Step(name, _counts(predictions.test, predictions.test, unseen=True), note=note)

    predictions = _run(context, protocol="sound", split=split, group=group)
    counts = _counts(predictions.calibration, predictions.test, unseen=True)
    yield Step(
        "validated threshold",
        counts,
        note="Some training rows are kept back to set it." + _own_decision(predictions.calibration),
    )
    yield Step("a real base rate", counts, note="Only the precision that would be reported moves.", at_base_rate=True)
    yield _forward(context, counts, group)


def _forward(context: AuditContext, before: Counts | None, group: str | None) -> Step:
    name = "forward in time"
    if not context.dataset.time_column:
        return Step(name, before, False, "The rows have no times.", at_base_rate=True)
    try:
        predictions = _run(context, protocol="sound", split="forward", group=group)
    except TooLarge:
        raise
    except Unsuitable as reason:
        return Step(name, None, False, str(reason), at_base_rate=True)
    unseen = [
        predictions.classes[label]
        for label in np.unique(predictions.test.labels)
        if not predictions.trained_by_class[label]
    ]
    note = f"Unseen in training: {join_names(unseen)}." if unseen else "Every class was seen in training."
    # Nobody has labelled rows of an attack that is yet to come, so those cannot set the threshold.
    calibration = predictions.calibration
    if not context.job.model.is_detector:
        calibration = some_of(calibration, predictions.trained_by_class[calibration.labels] > 0)
    note += _own_decision(calibration)
    return Step(name, _counts(calibration, predictions.test, unseen=True), note=note, at_base_rate=True)


def _own_decision(calibration: PartScores) -> str:
    has_both = len(np.unique(calibration.labels[~calibration.seen] > 0)) == 2
    return (
        "" if has_both else " The validation rows lack a known attack or a benign row, so the model decides by itself."
    )


def _run(context: AuditContext, group: str | None = None, **changes: Any) -> Predictions:
    """Not stored: the history is the user's own."""
    fold = context.experiment.fold * (changes["split"] == "leave-out")
    job = context.job_with(task="binary", keep=(), hold_out=(), test_on=None, fold=fold, group=group, **changes)
    return (
        context.result if job.experiment == context.experiment else store.load_cached(job) or fit_and_score(job)[1]
    ).done


def _counts(calibration: PartScores, test: PartScores, *, unseen: bool = False) -> Counts | None:
    """At the threshold with the best F1 on the calibration rows."""
    if unseen:
        calibration, test = (some_of(part, ~part.seen) for part in (calibration, test))
    if not len(test):
        return None
    curve = calibration.curve
    flagged = test.predicted > 0
    if curve.has_both_classes and len(curve.thresholds) > 1:
        # Not the last, which flags every row: where attacks are many, that has a fine F1 too.
        best = int((curve.tp / (curve.tp + curve.fp + curve.attacks))[:-1].argmax())
        # Halfway to the next score down, so that a new attack need not beat the weakest known one.
        lowest, below = curve.thresholds[best : best + 2]
        flagged = test.scores >= (middle if (middle := lowest / 2 + below / 2) > below else lowest)
    return test.counts(flagged)
