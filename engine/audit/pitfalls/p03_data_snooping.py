"""P3: the model learns from data that it would not have in practice."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from baserate.engine.audit.context import AuditContext, subset_scores
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.univariate import UnivariateScorer
from baserate.engine.audit.tables import comparison_table, describe_mcc_change, mcc_change, metrics_by_run
from baserate.engine.core.grouping import indices_by_key
from baserate.engine.core.parts import Part
from baserate.engine.features.scalers import signed_log
from baserate.engine.pipeline.default_split import default_split
from baserate.engine.pipeline.execute import with_curve
from baserate.engine.pipeline.fitting import encoder_for, targets
from baserate.engine.results.evaluation import Evaluation
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

# The thresholds for a finding, as fractions of the test rows or of the test attacks.
SEEN_THRESHOLD = FUTURE_THRESHOLD = 0.05
OUTLIER_FRACTION = 0.05


def _on_test_subset(evaluation: Evaluation, mask: np.ndarray) -> Evaluation:
    return evaluation.with_test_rows(subset_scores(evaluation.test, mask, evaluation.predictions.has_benign))


def seen(context: AuditContext) -> Finding:
    """Count the test rows that duplicate a training row, and measure the score without them."""
    context.require_rows_that_can_repeat()
    evaluation, test = context.evaluation, context.evaluation.test
    if len(context.result.done.repeats):
        return _repeats_already_excluded(evaluation)
    of_rows = evaluation.seen_fraction
    of_attacks = float(test.seen[test.labels > 0].mean()) if test.labels.any() else 0.0
    if not of_rows:
        summary = "No test row was seen in training"
    elif of_attacks >= SEEN_THRESHOLD > of_rows:
        summary = f"{formatting.percent(of_attacks)} of the test attacks were seen in training"
    else:
        summary = f"{formatting.percent(of_rows)} of test rows were seen in training"
    runs = {"all test rows": evaluation}
    if 0 < of_rows < 1:
        unseen = _on_test_subset(evaluation, ~test.seen)
        runs["unseen rows alone"] = unseen
        summary += f"; without them {describe_mcc_change(evaluation, unseen)}"
    is_found = max(of_rows, of_attacks) >= SEEN_THRESHOLD
    evidence = {"seen_share": of_rows, "seen_share_of_attacks": of_attacks, "scores": metrics_by_run(runs)}
    what_if = {} if context.experiment.split == "grouped" else {"split": "grouped"}
    return finding(is_found, f"{summary}.", evidence, _seen_table(runs), what_if=what_if)


def _repeats_already_excluded(evaluation: Evaluation) -> Finding:
    """Return the finding for a run that leaves repeats out of its score. It is clear, and shows their effect."""
    predictions = evaluation.predictions
    with_repeats = evaluation.with_test_rows(
        with_curve(predictions.test.joined(predictions.repeats), predictions.has_benign)
    )
    runs = {"new rows, as reported": evaluation, "with the repeats": with_repeats}
    summary = (
        f"{formatting.percent(evaluation.seen_fraction)} of test rows repeat a training row and are left out; "
        f"with them {describe_mcc_change(evaluation, with_repeats)}."
    )
    evidence = {"seen_share": evaluation.seen_fraction, "scores": metrics_by_run(runs)}
    return finding(False, summary, evidence, _seen_table(runs))


def _seen_table(runs: dict[str, Evaluation]) -> Table:
    return comparison_table("Seen and unseen rows", runs, name="seen-and-unseen-rows")


def future(context: AuditContext) -> Finding:
    """Count the test rows that are earlier than a training row."""
    within_attack, overall = _early_test_fractions(context)
    is_found = within_attack >= FUTURE_THRESHOLD
    if is_found:
        summary = f"{formatting.percent(within_attack)} of test attacks come before a training row of their own class."
    elif overall:
        summary = (
            f"Each attack is in time order, though {formatting.percent(overall)} of test rows precede "
            "some training row."
        )
    else:
        summary = "Test rows come after all training rows."
    sound_split = default_split(context.dataset, replace(context.experiment, protocol="sound"), context.job.model)
    stricter_split = "time" if sound_split == "time" and context.experiment.split != "time" else "forward"
    evidence = {"within_attack": within_attack, "overall": overall}
    table = _future_table(within_attack, overall)
    return finding(is_found, summary, evidence, table, what_if={"split": stricter_split})


def _early_test_fractions(context: AuditContext) -> tuple[float, float]:
    """Return the fraction of test attacks before a training row of their class, and of test rows before any."""
    times, split_data = context.all_times, context.split_data
    rows = np.flatnonzero(np.isin(split_data.parts, (Part.TRAIN, Part.TEST)) & ~np.isnat(times))
    micros, is_test = times[rows].view(np.int64), split_data.parts[rows] == Part.TEST
    if is_test.all() or not is_test.any():
        raise NotApplicable("The training or the test rows have no times.")

    def is_early(keys: np.ndarray) -> np.ndarray:
        """Return, for each test row, whether a training row with the same key comes later."""
        early = np.zeros(len(rows), bool)
        for members in indices_by_key(keys):
            last_training_time = micros[members][~is_test[members]].max(initial=micros.min())
            early[members] = micros[members] < last_training_time
        return early[is_test]

    labels = split_data.labels[rows]
    # Benign rows occur at all hours, so the time split guarantees an order only within each attack.
    is_attack = (labels > 0)[is_test] | (not split_data.has_benign)
    overall = float(is_early(np.zeros_like(labels)).mean())
    within_attack = float(is_early(labels)[is_attack].mean()) if is_attack.any() else overall
    return within_attack, overall


def _future_table(within_attack: float, overall: float) -> Table:
    return Table(
        "Test rows before training rows",
        [Column("a later training row", left=True), Column("test rows")],
        [
            [Cell("of the same attack"), formatting.percent_cell(within_attack)],
            [Cell("of any class"), formatting.percent_cell(overall)],
        ],
        notes=["The first line counts only attack rows. Only the forward split rules out both."],
        name="test-rows-before-training-rows",
    )


def preparation(context: AuditContext) -> Finding:
    """What-if: measure the gain from fitting the scaler or vocabulary, or selecting features, on all rows."""
    context.require_enough_test_rows()
    sample, reference = context.sample, context.reference.evaluation
    all_rows = np.flatnonzero(sample.parts <= Part.TEST)  # training, validation and test
    runs, gains = {"as run": reference}, []
    if context.job.scaler != "none" or context.features.column:
        training = context.training_set(sample)
        training.encoder = encoder_for(sample, all_rows, context.job.scaler)
        leaky = context.refit(sample, training=training).evaluation
        preprocessor = "vocabulary" if context.features.column else "scaler"
        runs[f"{preprocessor} fitted on all rows"] = leaky
        gains.append(mcc_change(reference, leaky))
    if context.experiment.features == "columns" and sample.table.width >= 4 and not context.job.model.is_detector:
        count = min(sample.table.width // 2, 10)
        sound = _refit_on_best_columns(context, count, chosen_on=sample.rows(Part.TRAIN))
        leaky = _refit_on_best_columns(context, count, chosen_on=all_rows)
        runs[f"{count} columns chosen on training rows"] = sound
        runs[f"{count} columns chosen on all rows"] = leaky
        gains.append(mcc_change(sound, leaky))
    if not gains:
        raise NotApplicable("The model uses no scaler, and there are no features to select.")
    gain = max(gains)
    summary = f"This run preprocesses on training rows only; using all rows would change MCC by {gain:+z.3f} at best."
    table = comparison_table("Preprocessing on all rows", runs, name="preparing-on-all-rows")
    return finding(False, summary, {"gain": gain, "scores": metrics_by_run(runs)}, table, sampled=context.is_sampled)


def _refit_on_best_columns(context: AuditContext, count: int, chosen_on: np.ndarray) -> Evaluation:
    """Refit with only the `count` columns that have the highest univariate scores on the rows `chosen_on`."""
    sample = context.sample
    y = targets(sample.labels[chosen_on], context.experiment.task)
    scorer = UnivariateScorer(chosen_on, y, sample.groups[chosen_on], context.rng())
    best = list(scorer.scores(sample.table[scorer.rows]))[:count]
    return context.refit(replace(sample, table=sample.table[sorted(best)])).evaluation


def outliers(context: AuditContext) -> Finding:
    """What-if: measure the gain from removing outliers from the test rows."""
    context.require_enough_test_rows()
    rows, all_test_rows = context.sample.rows(Part.TEST), context.split_data.rows(Part.TEST)
    before = _on_test_subset(context.evaluation, np.isin(all_test_rows, rows))
    after = _on_test_subset(context.evaluation, np.isin(all_test_rows, _inliers(context, rows)))
    runs = {"as run": before, f"the oddest {OUTLIER_FRACTION:.0%} removed": after}
    gain = mcc_change(before, after)
    summary = (
        f"This run keeps every test row; dropping {OUTLIER_FRACTION:.0%} as outliers would change MCC by {gain:+z.3f}."
    )
    table = comparison_table("Removing outliers from the test rows", runs, name="removing-outliers-from-the-test-rows")
    evidence = {"gain": gain, "scores": metrics_by_run(runs)}
    return finding(False, summary, evidence, table, sampled=len(rows) < len(all_test_rows))


def _inliers(context: AuditContext, rows: np.ndarray) -> np.ndarray:
    """Return `rows` less those with the highest mean squared z-score. Sparse rows are judged by their term count."""
    matrix = context.encoder.matrix(rows)
    values = signed_log(np.diff(matrix.indptr)[:, None] if issparse(matrix) else matrix)
    z_scores = (values - values.mean(axis=0)) / values.std(axis=0).clip(1e-9)
    distance = (z_scores**2).mean(axis=1)
    return rows[distance <= np.quantile(distance, 1 - OUTLIER_FRACTION)]
