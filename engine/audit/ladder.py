"""The ladder: start from the paper's protocol, and remove one unrealistic advantage at each step."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext, subset_scores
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
    "time": "Split by time within each attack.",
    "given": "Tested on the given test rows.",
    "leave-out": "One group is left out.",
    "prefix": "Trained on the earliest benign rows.",
    "grouped": "Split by entity.",
}


def run_ladder(context: AuditContext) -> Iterator[Step]:
    """Yield each step as it is measured. A step keeps the changes of those before it."""
    dataset, experiment = context.dataset, context.experiment
    if not (dataset.benign and dataset.attack_rows):
        raise NotApplicable("The ladder needs benign rows and attacks in one dataset.")
    identifiers = []
    if "columns" in (experiment.features or ""):
        identifiers = [name for name in dataset.columns("identifier") if name not in experiment.drop]
    drop = (*experiment.drop, *identifiers)

    test = _run(context, protocol="paper", split="random").test
    counts = _counts_at_best_f1(test, test)
    yield Step("the paper's protocol", counts)

    if identifiers:
        test = _run(context, protocol="paper", split="random", drop=drop).test
        yield Step("no identifiers", _counts_at_best_f1(test, test), note=f"Without {join_names(identifiers)}.")
    else:
        yield Step("no identifiers", counts, applies=False, note="The model was given none.")

    seen = int(test.seen.sum())
    counts = _counts_at_best_f1(test, test, unseen_only=True)
    note = f"{seen:,} of {len(test):,} test rows were seen in training."
    yield Step("unseen rows only", counts, applies=seen > 0, note=note)

    split = default_split(dataset, replace(experiment, protocol="sound"), context.job.model)
    if split == "forward":
        split = "time"  # the forward split is the last step
    group = resolved_group(replace(experiment, protocol="sound", split=split), dataset)
    has_group = group not in (None, NO_GROUP)
    if split == "grouped" and not has_group:
        split = "random"  # it would only group duplicates, which the step before has removed
        yield Step("in time order", counts, applies=False, note="The rows have no times.")
    else:
        test = _run(context, protocol="paper", split=split, group=group, drop=drop).test
        note = _SPLIT_NOTES[split]
        if has_group:
            note += f" No {group} is in both training and test."
        name = "in time order" if dataset.time_column and split != "given" else f"the {split} split"
        yield Step(name, _counts_at_best_f1(test, test, unseen_only=True), note=note)

    predictions = _run(context, protocol="sound", split=split, group=group)
    counts = _counts_at_best_f1(predictions.calibration, predictions.test, unseen_only=True)
    note = "Some training rows are held out to set it." + _fallback_note(predictions.calibration)
    yield Step("validated threshold", counts, note=note)
    yield Step("a real base rate", counts, note="Only the reported precision changes.", at_base_rate=True)
    yield _forward_step(context, counts, group)


def _forward_step(context: AuditContext, previous_counts: Counts | None, group: str | None) -> Step:
    name = "forward in time"
    if not context.dataset.time_column:
        return Step(name, previous_counts, applies=False, note="The rows have no times.", at_base_rate=True)
    try:
        predictions = _run(context, protocol="sound", split="forward", group=group)
    except TooLarge:
        raise  # a memory shortage may be temporary, so leave the ladder incomplete
    except Unsuitable as reason:
        return Step(name, None, applies=False, note=str(reason), at_base_rate=True)
    unseen = [
        predictions.classes[label]
        for label in np.unique(predictions.test.labels)
        if not predictions.trained_by_class[label]
    ]
    note = f"Unseen in training: {join_names(unseen)}." if unseen else "Every class was seen in training."
    # In deployment there are no labelled rows of a future attack, so such rows must not set the threshold.
    calibration = predictions.calibration
    if not context.job.model.is_detector:
        calibration = subset_scores(calibration, predictions.trained_by_class[calibration.labels] > 0)
    counts = _counts_at_best_f1(calibration, predictions.test, unseen_only=True)
    return Step(name, counts, note=note + _fallback_note(calibration), at_base_rate=True)


def _fallback_note(calibration: PartScores) -> str:
    """Return a sentence to append if these rows cannot set a threshold, or else an empty string."""
    is_attack = calibration.labels[~calibration.seen] > 0
    if is_attack.any() and not is_attack.all():
        return ""
    return " The validation rows lack a known attack or a benign row, so the model's own decision is used."


def _run(context: AuditContext, split: str, group: str | None = None, **changes: Any) -> Predictions:
    """Return the predictions of a binary variant of the audited run.

    A stored result is reused. A new one is not stored, so that the history lists only the user's own runs.
    """
    fold = context.experiment.fold if split == "leave-out" else 0
    job = context.job_with(
        task="binary", keep=(), hold_out=(), test_on=None, split=split, fold=fold, group=group, **changes
    )
    if job.experiment == context.experiment:
        return context.result.done
    result = store.load_cached(job)
    if result is None:
        _, result = fit_and_score(job)
    return result.done


def _counts_at_best_f1(calibration: PartScores, test: PartScores, *, unseen_only: bool = False) -> Counts | None:
    """Return the test counts at the threshold with the best F1 on the calibration rows.

    If those rows cannot set a threshold, use the model's own decision.
    """
    if unseen_only:
        calibration, test = subset_scores(calibration, ~calibration.seen), subset_scores(test, ~test.seen)
    if not len(test):
        return None
    curve = calibration.curve
    if not curve.has_both_classes or len(curve.thresholds) < 2:
        return test.counts(test.predicted > 0)
    f1 = 2 * curve.tp / (curve.tp + curve.fp + curve.attacks)
    # Skip the last threshold. It flags every row, which also has a high F1 when most rows are attacks.
    best = int(f1[:-1].argmax())
    # Go halfway to the next lower score, so that a new attack may score a little below the weakest known one.
    lowest_flagged, next_lower = curve.thresholds[best : best + 2]
    midpoint = lowest_flagged / 2 + next_lower / 2
    threshold = midpoint if midpoint > next_lower else lowest_flagged
    return test.counts(test.scores >= threshold)
