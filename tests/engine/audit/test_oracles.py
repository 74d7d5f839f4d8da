"""The audit's numbers, compared with independent computations."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import balanced_accuracy_score, matthews_corrcoef, roc_curve
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from baserate.datasets.load import load
from baserate.engine import api
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.methods.confident_learning import find_suspect_rows, flip_labels, without_rows
from baserate.engine.audit.methods.shapley import shapley_values
from baserate.engine.core.parts import Part
from baserate.engine.pipeline.execute import execute
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.results.evaluation import evaluate
from helpers import job, saved
from planting import SIGNALS, audited, clean


def test_addresses_and_ports_predict_the_label_on_the_corrected_week(data):
    found = audited(data / "cicids2017-improved", ["P4.column"], "dtree")[1]["P4.column"]
    assert found.status == "found"
    week = load(data / "cicids2017-improved")
    order = np.random.default_rng(0).permutation(len(week))
    for name in ("Source IP", "Destination Port"):
        X, y = week.table[name].rank("dense").to_numpy()[order, None], week.labels[order] > 0
        oracle = balanced_accuracy_score(y, cross_val_predict(DecisionTreeClassifier(class_weight="balanced"), X, y))
        assert found.evidence["balanced_accuracy"][name] == pytest.approx(oracle, abs=0.02)
        assert found.evidence["balanced_accuracy"][name] > 0.9
        assert name in found.summary


def test_a_tree_that_never_saw_patator_misses_it(data):
    found = audited(data / "cicids2017-improved", ["P9.unseen", "P9.days"], "dtree")[1]
    recalls = found["P9.unseen"].evidence["recall"]
    assert found["P9.unseen"].status == "found"
    assert max(recalls[name]["mean"] for name in ("SSH-Patator", "FTP-Patator")) < 0.05
    assert max(np.ptp(each["seeds"]) for each in recalls.values()) > 0.1
    assert "tests unseen attacks, not ageing" in found["P9.days"].summary


def test_the_ladder_on_the_corrected_week(data):
    week = data / "cicids2017-improved"
    audit, found = audited(week, ["ladder", "P3.future", "P9.ladder"], "lightgbm")
    steps = audit.ladder.steps
    first, *_, real, forward = steps
    assert {step.target_fpr for step in steps} == {0.01}
    assert min(step.counts.recall for step in steps[:-1]) > 0.99
    assert max(step.counts.fpr for step in steps) <= 0.01
    assert 0.3 < forward.counts.recall < 0.6 and "DDoS" in forward.note
    assert real.counts == evaluate(audit.result).point(0.01).counts
    assert (found["P3.future"].status, found["P3.future"].kind) == ("found", "inflation")
    assert found["P9.ladder"].counted_under == "P3.future"
    test = api.run(week, protocol="paper").done.test
    fpr, recall, _ = roc_curve(test.labels > 0, test.scores, drop_intermediate=False)
    assert (first.counts.fpr, first.counts.recall) == pytest.approx((fpr[fpr <= 0.01][-1], recall[fpr <= 0.01][-1]))
    unseen = int((~api.run(week).done.test.seen).sum())
    assert real.counts.attacks + real.counts.benign == unseen  # this step keeps the earlier one's removal of seen rows


def test_steps_that_do_not_apply_say_so(tmp_path):
    steps = audited(saved(clean(0).drop("timestamp", "src_ip"), tmp_path / "a.csv"), ["ladder"])[0].ladder.steps
    assert [step.applies for step in steps] == [True, False, False, False, True, True, False]
    assert steps[0].counts.tp > 0 and steps[3].counts == steps[0].counts


def test_repeats_and_conflicts_match_a_direct_count(data, pooled):
    audit, found = audited(data / "cicids2017-pooled.csv", ["P2.conflicts", "P3.seen"], "dtree", split="random")
    features = pooled.columns("feature")
    rows = pooled.table[features].with_columns(attack=pooled.labels > 0, part=audit.result.done.parts)
    groups = rows.group_by(features).agg(attacks=pl.sum("attack"), rows=pl.len())
    min_errors = np.minimum(groups["attacks"], groups["rows"] - groups["attacks"]).sum()
    assert min_errors
    assert found["P2.conflicts"].evidence["ceiling"]["accuracy"] == pytest.approx(1 - min_errors / len(pooled))
    test = rows.filter(part=Part.TEST).with_columns(predicted=audit.result.done.test.predicted)
    unseen = test.join(rows.filter(part=Part.TRAIN), features, "anti")
    evidence = found["P3.seen"].evidence
    assert evidence["seen_share"] == pytest.approx(1 - len(unseen) / len(test), abs=0.002)  # some differ by rounding
    assert evidence["scores"]["unseen rows alone"]["mcc"] == pytest.approx(
        matthews_corrcoef(unseen["attack"], unseen["predicted"]), abs=1e-4
    )


def test_linear_shapley_values_are_weight_times_difference_from_the_background(tmp_path):
    planned = job(saved(clean(0).select(*SIGNALS, "label"), tmp_path / "a.csv"), "binlr")
    refit = AuditContext(planned, execute(planned)).reference
    background = np.arange(1, 9)
    values, background_score, row_score = shapley_values(refit, 0, background, np.random.default_rng(0))
    matrix = refit.model.training.encoder.matrix(np.arange(9))
    np.testing.assert_allclose(
        list(values.values()), refit.model.estimator.coef_[0] * (matrix[0] - matrix[1:].mean(axis=0))
    )
    assert sum(values.values()) == pytest.approx(row_score - background_score)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_flipping_and_cleansing_leave_the_other_rows_alone(task, tmp_path):
    frame = clean(0).with_columns(x0=pl.col("x0") + 8 * (pl.col("label") == "scan"))
    split_data, rng = prepare_split(job(saved(frame, tmp_path / "a.csv"))), np.random.default_rng(0)
    noisy, flips = flip_labels(split_data, 0.1, task, rng)
    np.testing.assert_array_equal(np.flatnonzero(noisy.labels != split_data.labels), flips)
    suspect_rows = find_suspect_rows(noisy, task, rng)
    assert np.isin(flips, suspect_rows).mean() > 0.6
    assert np.isin(suspect_rows, flips).mean() > 0.8
    removed = np.flatnonzero(without_rows(noisy, suspect_rows).parts != split_data.parts)
    np.testing.assert_array_equal(removed, suspect_rows)
    assert set(split_data.parts[removed]) == set(split_data.parts[flips]) == {Part.TRAIN}


def test_time_alone_predicts_the_label_on_mirai(data):
    capture = api.Source(str(data / "mirai/clean.tsv"), more=(str(data / "mirai/attack.tsv"),), attack_from=38_363)
    found = audited(capture, ["P1.time", "P1.source", "P6.baselines"], "kitsune", train_packets=25_000)[1]
    assert found["P1.time"].status == "found"
    assert found["P1.time"].evidence["balanced_accuracy"] > 0.99
    assert found["P1.source"].summary.startswith("Same cause as P1.time")
    assert "boxplot" in found["P6.baselines"].evidence["models"]
