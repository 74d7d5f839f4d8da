"""What-ifs: the gain from two kinds of snooping that baserate never does."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from baserate.engine.audit.context import AuditContext, on_test_subset
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.univariate import UnivariateScorer
from baserate.engine.audit.tables import comparison_table, mcc_change, metrics_by_run
from baserate.engine.core.parts import Part
from baserate.engine.features.scalers import signed_log
from baserate.engine.pipeline.training_set import encoder_for, targets
from baserate.engine.results.evaluation import Evaluation

OUTLIER_FRACTION = 0.05


def preparation(context: AuditContext) -> Finding:
    """What-if: measure the gain from fitting the scaler or vocabulary, or selecting features, on all rows."""
    context.require_enough_test_rows()
    sample, reference = context.small_sample, context.small_baseline.evaluation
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
    return finding(
        "clear", summary, {"gain": gain, "scores": metrics_by_run(runs)}, table, sampled=context.is_small_sampled
    )


def _refit_on_best_columns(context: AuditContext, count: int, chosen_on: np.ndarray) -> Evaluation:
    """Refit with only the `count` columns that have the highest univariate scores on the rows `chosen_on`."""
    sample = context.small_sample
    y = targets(sample.labels[chosen_on], context.experiment.task)
    scorer = UnivariateScorer(chosen_on, y, sample.groups[chosen_on], context.rng())
    best = list(scorer.scores(sample.table[scorer.rows]))[:count]
    return context.refit(replace(sample, table=sample.table[sorted(best)])).evaluation


def outliers(context: AuditContext) -> Finding:
    """What-if: measure the gain from removing outliers from the test rows."""
    context.require_enough_test_rows()
    rows, all_test_rows = context.sample.rows(Part.TEST), context.split_data.rows(Part.TEST)
    before = on_test_subset(context.evaluation, np.isin(all_test_rows, rows))
    after = on_test_subset(context.evaluation, np.isin(all_test_rows, _inliers(context, rows)))
    runs = {"as run": before, f"the oddest {OUTLIER_FRACTION:.0%} removed": after}
    gain = mcc_change(before, after)
    summary = (
        f"This run keeps every test row; dropping {OUTLIER_FRACTION:.0%} as outliers would change MCC by {gain:+z.3f}."
    )
    table = comparison_table("Removing outliers from the test rows", runs, name="removing-outliers-from-the-test-rows")
    evidence = {"gain": gain, "scores": metrics_by_run(runs)}
    return finding("clear", summary, evidence, table, sampled=len(rows) < len(all_test_rows))


def _inliers(context: AuditContext, rows: np.ndarray) -> np.ndarray:
    """Return `rows` less those with the highest mean squared z-score. Sparse rows are judged by their term count."""
    matrix = context.encoder.matrix(rows)
    values = signed_log(np.diff(matrix.indptr)[:, None] if issparse(matrix) else matrix)
    z_scores = (values - values.mean(axis=0)) / values.std(axis=0).clip(1e-9)
    distance = (z_scores**2).mean(axis=1)
    return rows[distance <= np.quantile(distance, 1 - OUTLIER_FRACTION)]
