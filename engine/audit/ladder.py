"""The ladder: start from the paper's protocol, and remove one unrealistic advantage at each step.

Every step has the same target FPR, so that a change in recall is due to the step alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext, subset_scores
from baserate.engine.audit.findings import ENTITIES, FUTURE, IDENTIFIERS, REPEATS, NotApplicable, Step
from baserate.engine.audit.methods.effects import Outcomes
from baserate.engine.audit.tables import untrained_classes
from baserate.engine.audit.what_ifs import with_split, without_columns
from baserate.engine.core.experiment import NO_GROUP
from baserate.engine.core.failures import TooLarge, Unsuitable
from baserate.engine.pipeline.default_split import default_split
from baserate.engine.pipeline.validation import chosen_columns, resolved_group
from baserate.engine.results.evaluation import Evaluation

_SPLIT_NOTES = {
    "time": "Split by time within each attack.",
    "given": "Tested on the given test rows.",
    "leave-out": "One group is left out.",
    "prefix": "Trained on the earliest benign rows.",
    "grouped": "Split by entity.",
}


@dataclass(frozen=True)
class MeasuredStep:
    """A step, with what it takes to judge whether the audited run owes its score to the advantage that it removes."""

    step: Step
    outcomes: Outcomes | None = None  # by the model's own decision; None if the step changes no fit and no test row
    is_skipped_by_run: bool = False  # the audited run still has this advantage
    cause: str = ""  # as in a Finding
    what_if: dict[str, Any] = field(default_factory=dict)  # the changes that remove the advantage from the run


def run_ladder(context: AuditContext) -> Iterator[MeasuredStep]:
    """Yield each step as it is measured. A step keeps the changes of those before it."""
    dataset, experiment = context.dataset, context.experiment
    if not (dataset.benign and dataset.attack_rows):
        raise NotApplicable("The ladder needs benign rows and attacks in one dataset.")
    identifiers, unusable = _identifiers(context)
    drop = (*experiment.drop, *unusable, *identifiers)
    split, group = _sound_split(context)
    # This step comes fifth, but is run first: its validation rows decide which target all steps can resolve.
    validated = _run(context, protocol="sound", split=split, group=group)
    target = validated.leading_target

    run = _run(context, protocol="paper", split="random", drop=(*experiment.drop, *unusable))
    step = _step("the paper's protocol", run, target)
    yield MeasuredStep(step, Outcomes.of(run))

    if identifiers:
        run = _run(context, protocol="paper", split="random", drop=drop)
        step = _step("no identifiers", run, target, f"Without {join_names(identifiers)}.")
        given = sorted(context.split_data.identifiers)
        yield MeasuredStep(step, Outcomes.of(run), bool(given), IDENTIFIERS, without_columns(context, given))
    else:
        yield MeasuredStep(_not_applied("no identifiers", step, "The model was given none."))

    seen = int(run.test.seen.sum())
    note = f"{seen:,} of {len(run.test):,} test rows duplicate a training row."
    step = replace(_step("unseen rows only", _unseen_only(run), target, note), applies=seen > 0)
    yield MeasuredStep(step, Outcomes.of(run).unseen, bool(context.evaluation.test.seen.any()), REPEATS)

    if split == "random":
        yield MeasuredStep(_not_applied("in time order", step, "The rows have no times."))
    else:
        yield _split_step(context, split, group, drop, target)

    step = _step("validated threshold", _unseen_only(validated), target, "Some training rows are held out to set it.")
    yield MeasuredStep(step, Outcomes.of(validated).unseen)
    step = replace(step, name="a real base rate", note="Only the reported precision changes.", at_base_rate=True)
    yield MeasuredStep(step)
    yield _forward_step(context, step, group, target)


def _identifiers(context: AuditContext) -> tuple[list[str], list[str]]:
    """Return the identifiers that the first step gives the model, and those that it cannot give."""
    experiment, dataset = context.experiment, context.dataset
    if "columns" not in (experiment.features or ""):
        return [], []
    kept = chosen_columns(replace(experiment, protocol="paper", keep=(), group=None), dataset)
    names = [name for name in dataset.columns("identifier") if name in kept]
    # A Pipeline that encodes text by itself has no encoder for a column that its author did not plan for.
    unusable = [name for name in names if context.split_data.keeps_text and name not in context.split_data.table]
    return [name for name in names if name not in unusable], unusable


def _sound_split(context: AuditContext) -> tuple[str, str | None]:
    """Return the split and the group column for the steps from "in time order" to "a real base rate"."""
    experiment = replace(context.experiment, protocol="sound")
    split = default_split(context.dataset, experiment, context.job.model)
    if split == "forward":
        split = "time"  # the forward split is the last step
    group = resolved_group(replace(experiment, split=split), context.dataset)
    if split == "grouped" and group in (None, NO_GROUP):
        split = "random"  # it would only group duplicates, which an earlier step has removed
    return split, group


def _split_step(
    context: AuditContext, split: str, group: str | None, drop: tuple[str, ...], target: float
) -> MeasuredStep:
    run = _run(context, protocol="paper", split=split, group=group, drop=drop)
    note, what_if = _SPLIT_NOTES[split], {"split": split}
    if group not in (None, NO_GROUP):
        note += f" No {group} is in both training and test."
        what_if["group"] = str(group)
    is_in_time = bool(context.dataset.time_column) and split != "given"
    step = _step("in time order" if is_in_time else f"the {split} split", _unseen_only(run), target, note)
    is_skipped = context.experiment.split in ("random", "grouped") and not (
        split == "grouped" and context.experiment.group_column
    )
    cause = FUTURE if is_in_time else ENTITIES
    return MeasuredStep(step, Outcomes.of(run).unseen, is_skipped, cause, what_if)


def _forward_step(context: AuditContext, previous: Step, group: str | None, target: float) -> MeasuredStep:
    name = "forward in time"
    if not context.dataset.time_column:
        return MeasuredStep(_not_applied(name, previous, "The rows have no times."))
    try:
        run = _run(context, protocol="sound", split="forward", group=group)
    except TooLarge:
        raise  # a memory shortage may be temporary, so leave the ladder incomplete
    except Unsuitable as reason:
        return MeasuredStep(replace(_not_applied(name, previous, str(reason)), counts=None))
    unseen = untrained_classes(run)
    note = f"Not in training: {join_names(unseen)}." if unseen else "Every class is in training."
    step = replace(_step(name, _unseen_only(run), target, note), at_base_rate=True)
    # A detector's own split is in time order too.
    is_skipped = context.experiment.split not in ("forward", "prefix")
    return MeasuredStep(step, Outcomes.of(run).unseen, is_skipped, FUTURE, with_split(context, "forward"))


def _run(context: AuditContext, split: str, group: str | None = None, **changes: Any) -> Evaluation:
    """Run a binary variant of the audited job."""
    fold = context.experiment.fold if split == "leave-out" else 0
    return context.run(
        context.job_with(
            task="binary", keep=(), hold_out=(), test_on=None, split=split, fold=fold, group=group, **changes
        )
    )


def _unseen_only(run: Evaluation) -> Evaluation:
    """Return the run without the validation and test rows that repeat a training row."""
    validation, test = run.predictions.validation, run.test
    if not (validation.seen.any() or test.seen.any()):
        return run
    validation, test = subset_scores(validation, ~validation.seen), subset_scores(test, ~test.seen)
    return Evaluation(replace(run.predictions, validation=validation, test=test), run.binary, run.is_sound, None)


def _not_applied(name: str, previous: Step, note: str) -> Step:
    return replace(previous, name=name, applies=False, note=note)


def _step(name: str, run: Evaluation, target: float, note: str = "") -> Step:
    """Return the step with the test counts at the run's threshold for the target, as `baserate run` would set it."""
    test, calibration = run.test, run.predictions.calibration
    if not len(test):
        return Step(name, None, note=note, target_fpr=target)
    counts = run.point(target).counts
    if counts is None and calibration.curve.benign:
        counts = test.counts(test.scores >= calibration.curve.thresholds[0])
        note += " No threshold keeps the target, so the strictest one is used."
    elif counts is None:
        note += " There are no benign rows to set a threshold on."
    return Step(name, counts, note=note.strip(), target_fpr=target)
