"""Ranking, trees on a rare tail, and comparing two fits."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from baserate.engine.api import Source, run, summary
from baserate.engine.core.deployment import Deployment
from baserate.engine.models.linear.kernel_svm import KernelSVM
from baserate.engine.reports.overview import best_first
from cases import fitted, frame_of
from helpers import cli, cli_json, saved, table


@pytest.mark.parametrize(("rows", "columns", "attacks"), [(30_000, 6, 0.02), (20_000, 15, 0.02), (15_000, 3, 0.05)])
def test_order(tmp_path, rows, columns, attacks):
    rng = np.random.default_rng(rows)
    is_attack = rng.random(rows) < attacks
    X = rng.normal(size=(rows, columns)) + np.outer(is_attack, np.full(columns, 2.5 / columns**0.5))
    path = saved(frame_of(X, is_attack), tmp_path / "a.csv")
    results = [run(path, model) for model in ("dtree", "bag", "ada", "knn", "lightgbm", "rforest", "binlr")]
    ranked = best_first(results, Deployment())
    areas = {each.experiment.model: summary(each)["validation_metrics"]["bounded_auc"] for each in ranked}
    assert list(areas.values()) == sorted(areas.values(), reverse=True)
    assert areas["binlr"] >= max(areas.values()) - 0.03 and areas["binlr"] > areas["dtree"] + 0.1
    assert ranked == best_first(results, Deployment(target_fpr=0.05))


def test_many_classes_are_ranked_by_macro_f1(tmp_path):
    path = saved(table(900), tmp_path / "a.csv")
    ranked = best_first([run(path, model, task="multiclass") for model in ("stump", "knn", "binlr")], Deployment())
    scores = [summary(each)["validation_metrics"]["macro_f1"] for each in ranked]
    assert scores == sorted(scores, reverse=True) and ranked[-1].experiment.model == "stump"


@pytest.mark.parametrize(
    ("model", "theirs"),
    [
        ("dtree", DecisionTreeClassifier(random_state=0)),
        ("rforest", RandomForestClassifier(30, random_state=0)),
        ("lightgbm", DecisionTreeClassifier(random_state=0)),
    ],
)
@pytest.mark.parametrize(
    ("rows", "columns", "low", "high"), [(40_000, 5, 0.998, 1), (60_000, 2, 0, 0.001), (30_000, 8, 0.7, 0.705)]
)
def test_rare_tail(model, theirs, rows, columns, low, high):
    X = np.random.default_rng(rows).lognormal(size=(rows, columns))
    is_attack = (X[:, 0] >= np.quantile(X[:, 0], low)) & (X[:, 0] <= np.quantile(X[:, 0], high))
    result = fitted(frame_of(X, is_attack), model)
    train, test = result.done.rows(0), result.done.rows(2)
    expected = f1_score(is_attack[test], theirs.fit(X[train], is_attack[train]).predict(X[test]))
    assert summary(result)["metrics"]["f1"] >= expected - 0.02 > 0.9


def test_itself(data):
    day = Source("cicids2017-improved/wednesday", str(data))
    first, second = (run(day, "rforest", model_seed=seed, params={"n_estimators": 20}) for seed in (1, 2))
    assert not np.array_equal(first.done.test.scores, second.done.test.scores)
    text = cli("runs", "--compare", first.id, second.id, "--repeats", 1).stdout
    assert "cannot say which model is better" in text and "noise" not in text
    assert not any(line["exceeds_noise"] for line in cli_json("runs", "--compare", first.id, second.id))


def test_the_models_seed_leaves_the_split_alone(tmp_path):
    path = saved(table().drop("timestamp"), tmp_path / "a.csv")
    plain, other_model, other_split = (run(path, "bag", **seeds) for seeds in ({}, {"model_seed": 1}, {"seed": 1}))
    assert np.array_equal(plain.done.parts, other_model.done.parts)
    assert not np.array_equal(plain.done.test.scores, other_model.done.test.scores)
    assert not np.array_equal(plain.done.parts, other_split.done.parts)
    assert run(path, "bag", seed=1, model_seed=1).id == other_split.id


@pytest.mark.parametrize(("columns", "classes"), [(25, 2), (50, 2), (30, 3)])
def test_the_approximate_svm_finds_an_interaction_among_many_columns_as_the_exact_one_does(columns, classes):
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(7_000, columns))
    score = X[:, 0] + 2 * X[:, 1] * X[:, 2] + rng.normal(0, 0.5, len(X))
    y = np.digitize(score, np.quantile(score, [0.7, 0.9][: classes - 1]))
    ours, exact = (model(class_weight="balanced").fit(X[:4_000], y[:4_000]) for model in (KernelSVM, SVC))
    our_f1, exact_f1 = (f1_score(y[4_000:], model.predict(X[4_000:]), average="macro") for model in (ours, exact))
    assert ours.approximate_
    assert our_f1 > exact_f1 - 0.01
