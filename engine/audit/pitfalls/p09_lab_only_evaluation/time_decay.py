"""Whether the model gets worse as time passes, measured as in the ageing study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from baserate.engine.audit.checks import TOO_LITTLE_DATA
from baserate.engine.audit.context import SAMPLE_ROWS, AuditContext
from baserate.engine.audit.findings import Effect, Finding, Judgement, NotApplicable, at_least, finding, worst
from baserate.engine.audit.methods.effects import Outcomes, effect_between
from baserate.engine.audit.methods.timeline import assign_periods, format_times
from baserate.engine.audit.pitfalls.p09_lab_only_evaluation.ladder_fall import LARGE_FALL
from baserate.engine.audit.sampling import sample_of, with_sampled_training
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.core.split_data import SplitData
from baserate.engine.core.stratify import part_fractions
from baserate.engine.metrics.clusters import time_blocks
from baserate.engine.metrics.operating import Counts
from baserate.engine.metrics.over_time import RATES, PeriodScores
from baserate.engine.metrics.rows import ScoredRows
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.pipeline.over_time import Period, Retraining, score_over_time
from baserate.engine.pipeline.time_splits import split_by_time
from baserate.engine.views import formatting
from baserate.engine.views.over_time import periods_table

DECAY_THRESHOLD = 0.05  # recall lost or FPR gained, between two periods' confidence intervals
_LATE_PERIODS = 4
_BLOCKS, _HELD_OUT_EVERY = 25, 5  # of time in the training span, for each class
_LATE = "the latest"
_MAX_PERIOD_ROWS = 8_000


class _Change(NamedTuple):
    gap: float
    first: PeriodScores
    later: PeriodScores


@dataclass(frozen=True)
class _Decay:
    """A model's scores in a first period, and in later ones."""

    periods: dict[str, ScoredRows]
    late: ScoredRows  # several of the last periods together
    how: str  # a clause that opens the summary
    has_new_attacks: bool = False
    is_sampled: bool = False

    @cached_property
    def scores(self) -> list[PeriodScores]:
        return [PeriodScores.of(name, rows) for name, rows in self.periods.items()]

    @cached_property
    def _late_scores(self) -> PeriodScores:
        return PeriodScores.of(_LATE, self.late)

    def largest_change(self, burst_lengths: Sequence[float] = (1, 1)) -> _Change:
        """Return the largest gap between intervals of recall or of FPR. `burst_lengths` widen those of each class."""
        changes = [_Change(-1.0, self.scores[0], self._late_scores)]
        for rate in ("recall", "fpr"):
            known = [period for period in (*self.scores, self._late_scores) if period.value(rate) is not None]
            for later in known[1:]:
                before, after = (_in_bursts(period.counts, *burst_lengths) for period in (known[0], later))
                gap = after.fpr_interval[0] - before.fpr_interval[1]
                if rate == "recall":
                    gap = before.recall_interval[0] - after.recall_interval[1]
                changes.append(_Change(gap, known[0], later))
        return max(changes, key=lambda change: change.gap)

    @cached_property
    def effect(self) -> Effect | None:
        """The fall in MCC to the late rows, measured as on the ladder."""
        before, after = (_outcomes(rows).unseen for rows in (next(iter(self.periods.values())), self.late))
        has_both = all(0 < each.truth.sum() < len(each.truth) for each in (before, after))
        return effect_between(before, after) if has_both else None

    @cached_property
    def status(self) -> Judgement:
        of_mcc = self.effect.judged(LARGE_FALL) if self.effect else "clear"
        if self.effect and self.effect.size >= 2 * LARGE_FALL:
            of_mcc = "found"  # whether it may be luck is said apart
        return worst(at_least(self.largest_change().gap, DECAY_THRESHOLD), of_mcc)

    @cached_property
    def may_be_luck(self) -> bool:
        """Whether the intervals overlap once each burst counts as one row."""
        lengths = [_burst_length(list(self.periods.values()), is_attack) for is_attack in (False, True)]
        return self.largest_change(lengths).gap <= 0


def _in_bursts(counts: Counts, benign_length: float, attack_length: float) -> Counts:
    benign, attack = max(counts.benign_effect, benign_length), max(counts.attack_effect, attack_length)
    return replace(counts, benign_effect=benign, attack_effect=attack)


def _burst_length(periods: list[ScoredRows], is_attack: bool) -> float:
    """Estimate how many rows of a class are worth one, from how alike the scores of successive rows are."""
    products = squares = 0.0
    for rows in periods:
        assert rows.times is not None
        for label in np.unique(rows.labels[(rows.labels > 0) == is_attack]):
            members = np.flatnonzero(rows.labels == label)
            scores = np.tanh(rows.scores[members[np.argsort(rows.times[members], kind="stable")]])
            scores -= scores.mean()
            products, squares = products + scores[1:] @ scores[:-1], squares + scores @ scores
    correlation = min(max(products / squares, 0), 0.99) if squares else 0.0
    return (1 + correlation) / (1 - correlation)


def _outcomes(rows: ScoredRows) -> Outcomes:
    return Outcomes(rows, np.minimum(rows.labels, 1), np.minimum(rows.predicted, 1), np.ones(len(rows)))


def decay(context: AuditContext) -> Finding:
    """Train on the past, and compare the score on rows of that time with the score on later rows."""
    times = context.all_times
    context.require_both_classes()
    measured, problem = [], "The test rows have too few distinct times."
    if not context.job.model.is_detector:
        try:
            measured.append(_refitted_on_the_past(context, times))
        except NotApplicable as reason:
            problem = str(reason)
    is_tested_in_order = context.experiment.split in ("forward", "prefix") or context.job.test_dataset
    if is_tested_in_order and (own := _of_own_test_rows(context)):
        measured.append(own)
    if not measured:
        raise NotApplicable(problem)
    status = worst(*(each.status for each in measured))
    return _finding(min((each for each in measured if each.status == status), key=lambda each: each.may_be_luck))


def _refitted_on_the_past(context: AuditContext, times: np.ndarray) -> _Decay:
    """Cut time where the ladder's last step does. The first period is a fifth of the training span."""
    split_data, rng = context.split_data, context.rng()
    parts = split_by_time(times[: len(context.dataset)], part_fractions(context.experiment.test_share))
    span, gap, late = (np.flatnonzero(parts == part) for part in (Part.TRAIN, Part.VALIDATION, Part.TEST))
    if not len(late):
        raise NotApplicable("The rows have too few distinct times.")
    is_held_out = _held_out(split_data, times, span)
    training = span[~is_held_out]
    if len(np.unique(split_data.labels[training] > 0)) < 2 or not is_held_out.any():
        raise NotApplicable("The earlier half of the rows does not have both benign rows and attacks to train on.")

    by_name = {"held out": span[is_held_out], **_named_by_time(times, [gap, *_in_periods(times, late)])}
    periods = [
        Period(number, name, sample_of(rows, _MAX_PERIOD_ROWS, rng))
        for number, (name, rows) in enumerate(by_name.items())
    ]

    def train(rows: np.ndarray) -> FittedModel:
        new_parts = np.full(len(times), Part.TEST, np.int8)
        new_parts[rows] = Part.TRAIN
        return context.fit_only(with_sampled_training(split_data.split_as(new_parts), SAMPLE_ROWS, rng))

    scored = list(score_over_time(split_data, training, periods, train, Retraining()))
    is_late = [period.rows[0] in late for period in periods]
    late_rows = [each.rows for each in compress(scored, is_late)]
    return _Decay(
        {each.period.name: each.rows for each in scored},
        reduce(ScoredRows.joined, late_rows),
        "Trained on the earlier half of the rows: from rows held out of that time",
        has_new_attacks=any(each.is_new_class.any() for each in compress(scored, is_late)),
        is_sampled=len(training) > SAMPLE_ROWS or max(map(len, by_name.values())) > _MAX_PERIOD_ROWS,
    )


def _held_out(split_data: SplitData, times: np.ndarray, span: np.ndarray) -> np.ndarray:
    """Mask a fifth of the span, in blocks of time that are spread over it. Single rows would share their bursts."""
    is_held_out = np.zeros(len(span), bool)
    for members in indices_by_key(split_data.labels[span]):
        is_held_out[members] = time_blocks(times[span[members]], _BLOCKS) % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2
    return is_held_out


def _of_own_test_rows(context: AuditContext) -> _Decay | None:
    """Divide the run's own test rows into periods, or return None if they have too few distinct times."""
    test = context.evaluation.test
    assert test.times is not None
    by_name = _named_by_time(test.times, _in_periods(test.times, np.flatnonzero(~np.isnat(test.times))))
    periods = {name: test.take(rows) for name, rows in by_name.items()}
    if len(periods) < 2:
        return None
    return _Decay(periods, list(periods.values())[-1], "From the earliest test rows")


def _in_periods(times: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    if not len(rows):
        return []
    return [rows[members] for members in indices_by_key(assign_periods(times[rows], _LATE_PERIODS))]


def _named_by_time(times: np.ndarray, periods: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Name each period that has rows by its number and its start."""
    periods = [rows for rows in periods if len(rows)]
    starts = format_times(np.array([times[rows].min() for rows in periods])) if periods else []
    return {
        f"{number}: from {start}": rows for number, (start, rows) in enumerate(zip(starts, periods, strict=True), 1)
    }


def _finding(measured: _Decay) -> Finding:
    _, first, later = measured.largest_change()
    recall = " to ".join(formatting.fraction(period.counts.recall, 3) for period in (first, later))
    fpr = " to ".join(formatting.rate(period.counts.fpr) for period in (first, later))
    end = later.name if later.name == _LATE else f"those {later.name.partition(': ')[2]}"
    summary = f"{measured.how} to {end}, recall goes from {recall} and FPR from {fpr}."
    if measured.status != "clear" and measured.effect:
        summary += f" On the latest rows, MCC is {measured.effect.after:z.2f}, against {measured.effect.before:z.2f}."
    if measured.status != "clear" and measured.has_new_attacks:
        summary += " Later rows hold attacks of new classes."
    may_be_luck = measured.status == "found" and measured.may_be_luck
    if may_be_luck:
        summary += " With so few independent rows, that may be luck."
    evidence = {rate: [period.value(rate) for period in measured.scores] for rate in RATES}
    note = "`baserate study ageing DATA` tests every period, and compares ways to retrain."
    table = periods_table("Decay", measured.scores, notes=[note], name="decay")
    return finding(
        measured.status,
        summary,
        {**evidence, "periods": list(measured.periods)},
        table,
        sampled=measured.is_sampled,
        own_kind=TOO_LITTLE_DATA if may_be_luck else None,
    )
