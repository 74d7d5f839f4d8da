"""P3: the model learns from what it could not have had."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from baserate.engine.audit.context import AuditContext, some_of
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.univariate import Probe
from baserate.engine.audit.tables import change, changed, comparison, scores_of
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.features.scalers import signed_log
from baserate.engine.pipeline.default_split import default_split
from baserate.engine.pipeline.execute import with_curve
from baserate.engine.pipeline.fitting import encoder_for, targets
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

SEEN_SHARE = FUTURE_SHARE = 0.05
TRIMMED = 0.05


def _only(evaluation: Evaluation, kept: np.ndarray) -> Evaluation:
    return evaluation.on(some_of(evaluation.test, kept, evaluation.predictions.has_benign))


def seen(context: AuditContext) -> Finding:
    context.need_rows_that_can_repeat()
    if len(context.result.done.repeats):
        return _set_aside(context.evaluation)
    test, runs = context.evaluation.test, {"all test rows": context.evaluation}
    share = context.evaluation.seen_fraction
    of_attacks = float(test.seen[test.labels > 0].mean()) if test.labels.any() else 0.0
    summary = f"{formatting.percent(share)} of test rows were seen in training"
    if of_attacks >= SEEN_SHARE > share:
        summary = f"{formatting.percent(of_attacks)} of the test attacks were seen in training"
    if 0 < share < 1:
        runs["unseen rows alone"] = _only(context.evaluation, ~test.seen)
        summary += f"; on the others alone {changed(*reversed(runs.values()))}"
    evidence = {"seen_share": share, "seen_share_of_attacks": of_attacks, "scores": scores_of(runs)}
    summary = f"{summary}." if share else "No test row was seen in training."
    is_found = max(share, of_attacks) >= SEEN_SHARE
    what_if = {} if context.experiment.split == "grouped" else {"split": "grouped"}
    return finding(
        is_found,
        summary,
        evidence,
        comparison("Seen and unseen rows", runs, name="seen-and-unseen-rows"),
        what_if=what_if,
    )


def _set_aside(evaluation: Evaluation) -> Finding:
    predictions = evaluation.predictions
    everything = evaluation.on(with_curve(predictions.test.joined(predictions.repeats), predictions.has_benign))
    runs = {"new rows, as reported": evaluation, "with the repeats": everything}
    summary = (
        f"{formatting.percent(evaluation.seen_fraction)} of test rows repeat a training row and are left out; "
        f"with them {changed(everything, evaluation)}."
    )
    evidence = {"seen_share": evaluation.seen_fraction, "scores": scores_of(runs)}
    return finding(False, summary, evidence, comparison("Seen and unseen rows", runs, name="seen-and-unseen-rows"))


def future(context: AuditContext) -> Finding:
    times, split_data = context.times, context.split_data
    rows = np.flatnonzero(np.isin(split_data.parts, (Part.TRAIN, Part.TEST)) & ~np.isnat(times))
    micros, is_test = times[rows].view(np.int64), split_data.parts[rows] == Part.TEST
    if is_test.all() or not is_test.any():
        raise NotApplicable("The training or the test rows have no times.")

    def is_early(keys: np.ndarray) -> np.ndarray:
        """For each test row, whether a training row of the same key comes later."""
        early = np.zeros(len(rows), bool)
        for each in indices_by_key(keys):
            early[each] = micros[each] < micros[each][~is_test[each]].max(initial=micros.min())
        return early[is_test]

    labels = split_data.labels[rows]
    # Benign rows fill every hour, so only for an attack does the time split promise an order.
    is_attack = (labels > 0)[is_test] | (not split_data.has_benign)
    overall = float(is_early(np.zeros_like(labels)).mean())
    same_attack = float(is_early(labels)[is_attack].mean()) if is_attack.any() else overall
    summary = "Test rows come after all training rows."
    if same_attack >= FUTURE_SHARE:
        summary = f"{formatting.percent(same_attack)} of test attacks come before a training row of their own class."
    elif overall:
        summary = (
            f"Each attack is in time order, though {formatting.percent(overall)} of test rows precede "
            "some training row."
        )
    shares = {"of the same attack": same_attack, "of any class": overall}
    table = Table(
        "Test rows before training rows",
        [Column("a later training row", left=True), Column("test rows")],
        [[Cell(name), formatting.percent_cell(share)] for name, share in shares.items()],
        notes=["The first is a share of the attacks. Only the forward split rules out both."],
        name="test-rows-before-training-rows",
    )
    in_time = default_split(context.dataset, replace(context.experiment, protocol="sound"), context.job.model)
    split = in_time if in_time == "time" and context.experiment.split != "time" else "forward"
    evidence = {"within_attack": same_attack, "overall": overall}
    return finding(same_attack >= FUTURE_SHARE, summary, evidence, table, what_if={"split": split})


def preparation(context: AuditContext) -> Finding:
    context.need_a_fair_test()
    split_data = context.sample
    everything = np.flatnonzero(split_data.parts <= Part.TEST)
    what = "vocabulary" if context.features.column else "scaler"
    runs, gains = {"as run": context.reference.evaluation}, []
    if context.job.scaler != "none" or context.features.column:
        snooping = context.training_set(split_data)
        snooping.encoder = encoder_for(split_data, everything, context.job.scaler)
        runs[f"{what} fitted on all rows"] = context.refit(split_data, training=snooping).evaluation
        gains.append(change(*reversed(runs.values())))
    if context.experiment.features == "columns" and split_data.table.width >= 4 and not context.job.model.is_detector:
        count = min(split_data.table.width // 2, 10)
        for name, rows in {"training rows": split_data.rows(Part.TRAIN), "all rows": everything}.items():
            probe = Probe(
                rows, targets(split_data.labels[rows], context.experiment.task), split_data.groups[rows], context.rng()
            )
            best = sorted(list(probe.univariate_scores(split_data.table[probe.rows]))[:count])
            runs[f"{count} columns chosen on {name}"] = context.refit(
                replace(split_data, table=split_data.table[best])
            ).evaluation
        gains.append(change(*reversed(list(runs.values())[-2:])))
    if len(runs) == 1:
        raise NotApplicable("The model takes no scaler, and there is nothing to select.")
    gain = max(gains)
    summary = f"This run prepares on training rows only; doing so on all rows would change MCC by {gain:+z.3f} at best."
    table = comparison("Preparing on all rows", runs, name="preparing-on-all-rows")
    return finding(False, summary, {"gain": gain, "scores": scores_of(runs)}, table, sampled=context.is_sampled)


def outliers(context: AuditContext) -> Finding:
    context.need_a_fair_test()
    rows, tested = context.sample.rows(Part.TEST), context.split_data.rows(Part.TEST)
    matrix = context.encoder.matrix(rows)
    sizes = signed_log(np.diff(matrix.indptr)[:, None] if issparse(matrix) else matrix)
    distance = (((sizes - sizes.mean(axis=0)) / sizes.std(axis=0).clip(1e-9)) ** 2).mean(axis=1)
    usual = rows[distance <= np.quantile(distance, 1 - TRIMMED)]
    runs = {
        name: _only(context.evaluation, np.isin(tested, kept))
        for name, kept in {"as run": rows, f"the oddest {TRIMMED:.0%} removed": usual}.items()
    }
    gain = change(*reversed(runs.values()))
    summary = f"This run keeps every test row; dropping the oddest {TRIMMED:.0%} would change MCC by {gain:+z.3f}."
    table = comparison("Removing outliers from the test rows", runs, name="removing-outliers-from-the-test-rows")
    return finding(False, summary, {"gain": gain, "scores": scores_of(runs)}, table, sampled=len(rows) < len(tested))
