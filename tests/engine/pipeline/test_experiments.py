import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from baserate.datasets.catalogue.cicids2017 import DAYS
from baserate.datasets.errors import InputError
from baserate.engine.api import Source, predictions, run, summary
from baserate.engine.core.experiment import PAPER_SCALERS, SCALERS
from baserate.engine.core.parts import Part
from baserate.engine.models.registry import ALL_MODELS, MODELS
from baserate.engine.pipeline.execute import execute
from baserate.engine.results.evaluation import evaluate
from helpers import cli, job, saved, table


@pytest.mark.parametrize("day", [day for day in DAYS if day != "monday"])
def test_all_ten_models_under_three_scalers_finish_on_each_real_day(data, day):
    for model in ALL_MODELS:
        for scaler in PAPER_SCALERS:
            result = run(Source(f"cicids2017/{day}", str(data)), model, scaler)
            assert result.status == "done", (model, scaler, result.reason)
            assert "partial" in result.marks and evaluate(result).metrics["accuracy"] > 0


@pytest.mark.parametrize(
    ("model", "scaler"),
    [*((model, "standard") for model in MODELS if model != "blstm"), *(("binlr", scaler) for scaler in SCALERS)],
)
def test_changing_only_test_rows_changes_no_statistic_and_no_threshold(tmp_path, model, scaler):
    frame = table(900).with_columns(pl.when(pl.col("size") % 9 > 0).then("rate"))
    before = run(saved(frame, tmp_path / "a.csv"), model, scaler, rows=400, features="columns")
    is_test = pl.Series(before.done.parts == Part.TEST)
    changed = frame.with_columns(
        size=pl.when(is_test).then(pl.col("size") * -1e6).otherwise("size"),
        rate=pl.when(is_test).then(pl.col("rate") + 1e4).otherwise("rate"),
        proto=pl.when(is_test).then(pl.lit("aaa")).otherwise("proto"),
    )
    after = run(saved(changed, tmp_path / "b.csv"), model, scaler, rows=400, features="columns")
    assert np.array_equal(*(result.done.rows(Part.VALIDATION) for result in (before, after)))
    # Validation scores pass through every fitted statistic: imputer, encoder, scaler, bins and model.
    assert np.array_equal(before.done.validation.scores, after.done.validation.scores)
    assert [p.threshold for p in evaluate(before).points] == [p.threshold for p in evaluate(after).points]
    assert model == "majority" or not np.array_equal(before.done.test.scores, after.done.test.scores)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_every_figure_follows_from_the_predictions_by_scikit_learn(data, task):
    result = run(data / "cicids2017-pooled.csv", "rforest", task=task, params={"n_estimators": 20})
    ours, test = summary(result), predictions(result).filter(part="test")
    is_attack = (test["label"] != "BENIGN").to_numpy()
    truth, predicted = (is_attack if task == "binary" else test["label"].to_numpy()), test["predicted"].to_numpy()
    average = "binary" if task == "binary" else "macro"
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, average=average, zero_division=np.nan
    )
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "mcc": metrics.matthews_corrcoef(truth, predicted),
        "roc_auc": metrics.roc_auc_score(is_attack, test["score"]),
        "average_precision": metrics.average_precision_score(is_attack, test["score"]),
    }
    assert {name: ours["metrics"][name] for name in expected} == pytest.approx(expected, abs=1e-9)
    labels = [0, 1] if task == "binary" else ours["confusion"]["labels"]
    assert ours["confusion"]["matrix"] == metrics.confusion_matrix(truth, predicted, labels=labels).tolist()
    for name, figures in ours["classes"].items():
        mine = (test["label"] == name).to_numpy()
        assert (figures["support"], figures["recall"]) == (mine.sum(), (truth == predicted)[mine].mean())
    assert ours["intervals"]["f1"][0] < f1 < ours["intervals"]["f1"][1]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_moved_threshold_moves_the_confusion_matrix(task):
    result = run("demo/wednesday", "binlr", task=task)
    moved = summary(result, target_fpr=1e-2)
    assert (
        moved["decision"]["counts"] == moved["operating_points"][-1]["counts"] != summary(result)["decision"]["counts"]
    )


def test_the_share_seen_in_training_is_exact():
    planned = job("demo/friday-portscan")
    result = execute(planned)
    rows = planned.dataset.table[list(result.features)]
    train, test, repeats = (rows[result.done.rows(part)] for part in (Part.TRAIN, Part.TEST, Part.REPEAT))
    seen = [len(part.join(train, on=rows.columns, how="semi", nulls_equal=True)) for part in (test, repeats)]
    assert seen == [0, len(repeats)]
    assert 0.3 < len(repeats) / (len(test) + len(repeats)) == summary(result)["seen_in_training"]


def test_collapsing_equal_rows_changes_nothing():
    ours = run("demo/friday-portscan", "binlr", "log", params={"tol": 1e-12})
    params = {"class_weight": "balanced", "solver": "newton-cholesky", "tol": 1e-10}
    theirs = run("demo/friday-portscan", "sklearn.linear_model:LogisticRegression", "log", params=params)
    np.testing.assert_allclose(ours.done.test.scores, theirs.done.test.scores, atol=1e-3)


def test_monday_is_a_false_alarm_test_with_the_sources_thresholds():
    with pytest.raises(InputError, match=r"no attacks.*--test-on demo/monday"):
        run("demo/monday")
    home, away = (summary(run("demo/tuesday", "binlr", test_on=other)) for other in (None, "demo/monday"))
    assert [p["threshold"] for p in away["operating_points"]] == [p["threshold"] for p in home["operating_points"]]
    assert away["rows"]["test"] == 32_000 and away["decision"]["fpr"] > 0
    assert away["metrics"]["f1"] is away["metrics"]["recall"] is away["metrics"]["roc_auc"] is None
    assert away["undefined_because"] == "the test rows hold no attack"


def test_testing_across_releases_says_which_columns(data):
    result = run(
        Source("cicids2017-improved/tuesday", str(data)), "dtree", test_on=Source("cicids2017/tuesday", str(data))
    )
    assert len(result.features) == 76 and "without Protocol, Fwd RST Flags" in result.notes[0]
    assert set(summary(result)["classes"]) == {"BENIGN", "FTP-Patator", "SSH-Patator"}


def test_nsl_kdds_given_test_file_is_as_hard_as_is_known(data):
    result = summary(run(Source("nsl-kdd", str(data))))
    assert result["split"] == "given" and result["metrics"]["f1"] == pytest.approx(0.79, abs=0.04)
    assert result["classes"]["mailbomb"]["unseen"]


def test_lightgbm_copes_with_rare_classes(data):
    result = run(data / "cicids2017-pooled.csv", task="multiclass", rows=12_000, params={"n_estimators": 40})
    assert summary(result)["metrics"]["f1"] > 0.8


def test_a_full_tree_has_no_low_threshold():
    point = summary(run("demo/wednesday", "dtree"))["operating_points"][0]
    assert point["threshold"] is point["recall"] is None and point["lowest_reachable_fpr"] > 0


def test_the_rbf_svm_says_whether_it_is_exact():
    assert "approximate" in run("demo/wednesday", "rbfsvc").marks
    assert "Exact kernel." in run("demo/wednesday", "rbfsvc", rows=1_000).notes
    assert run("demo/wednesday", "rbfsvc", protocol="paper", rows=300).params["gamma"] == "auto"


def test_a_fit_that_would_not_fit_in_memory_offers_a_budget(monkeypatch):
    monkeypatch.setattr("baserate.engine.pipeline.memory.free_memory", lambda: 3_000_000)
    refused = run("demo/wednesday", "knn")
    assert refused.status == "unsuitable"
    assert run("demo/wednesday", "knn", rows=int(refused.reason.split()[-1].rstrip("."))).status == "done"


def test_trees_are_one_job_under_every_scaler_and_other_choices_are_not():
    assert len({job("demo/tuesday", "rforest", scaler).id for scaler in SCALERS}) == 1
    assert job("demo/tuesday", "knn", params=(("n_neighbors", 1),), split="time").id == job("demo/tuesday", "knn").id
    others = [
        {},
        {"seed": 1},
        {"scaler": "log"},
        {"params": (("n_neighbors", 2),)},
        {"task": "multiclass"},
        {"rows": 99},
    ]
    assert len({job("demo/tuesday", "knn", **choices).id for choices in others}) == len(others)


def test_lightgbm_learns_from_few_distinct_rows(tmp_path):
    values = np.random.default_rng(0).integers(24, size=3_000)
    path = saved(pl.DataFrame({"x": values, "label": (values > 11).astype(int)}), tmp_path / "a.csv")
    assert summary(run(path, split="random"))["metrics"]["f1"] == 1


def test_under_paper_too_the_thresholds_are_the_sources():
    home, away = (run("demo/tuesday", "binlr", protocol="paper", test_on=other) for other in (None, "demo/wednesday"))
    assert [point.threshold for point in evaluate(away).points] == [point.threshold for point in evaluate(home).points]


def test_a_missed_target_is_flagged(data):
    figures = summary(result := run(Source("nsl-kdd", str(data)), "binlr"))
    point = figures["leading_point"]
    assert point["resolvable"] and point["misses_target"] and point["fpr"] > 2 * point["target_fpr"]
    assert (
        "on the test rows, since they differ" in figures["warnings"][0]
        and figures["warnings"][0] in cli("runs", result.id).stdout
    )


def test_logistic_regression_with_categories_equals_scikit_learns(data):
    source, params = Source("unsw-nb15", str(data)), {"class_weight": "balanced", "solver": "newton-cholesky"}
    ours, theirs = run(source, "binlr"), run(source, "sklearn.linear_model:LogisticRegression", params=params)
    assert evaluate(ours).metrics["f1"] == pytest.approx(evaluate(theirs).metrics["f1"], abs=0.001)


@pytest.mark.parametrize("scaler", ["none", "minmax", "standard", "robust", "log", "quantile"])
def test_numbers_near_the_largest_float_count_as_infinite(scaler, tmp_path):
    frame, signs = table(600), np.resize([1, -1], 20)
    scores = []
    for name, extreme in (("infinite", np.inf), ("largest", np.finfo(float).max), ("large", 1e200)):
        rate = frame["rate"].clone().scatter(np.arange(0, 600, 30), signs * extreme)
        result = run(saved(frame.with_columns(rate), tmp_path / f"{name}.csv"), "binlr", scaler)
        scores.append(result.done.test.scores)
    assert np.isfinite(scores).all() and np.array_equal(scores[0], scores[1]) and np.array_equal(scores[0], scores[2])
