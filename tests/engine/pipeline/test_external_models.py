"""Other people's estimators, as objects and by name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import OneClassSVM

from baserate.engine import api
from baserate.engine.audit.storage import load_audit
from baserate.engine.core.parts import Part
from baserate.engine.storage import results as store
from helpers import cli, cli_json, saved, table

FRAME = table(900)
PANDAS = pd.DataFrame({column.name: column.to_list() for column in FRAME})
IS_ATTACK = (FRAME["label"] != "benign").to_numpy()


def own_pipeline():
    columns = [("text", OneHotEncoder(), ["proto"]), ("log", FunctionTransformer(np.log1p), ["size"])]
    return Pipeline([("prepare", ColumnTransformer(columns, remainder="passthrough")), ("clf", LogisticRegression())])


@pytest.mark.parametrize("frame", [FRAME, PANDAS], ids=["polars", "pandas"])
def test_a_pipeline_scores_as_it_does_on_the_users_own_frame(frame):
    pipeline = own_pipeline()
    predictions = api.run(frame, pipeline).done
    assert not hasattr(pipeline["clf"], "coef_")  # the user's object is left alone
    X, train, test = PANDAS[["size", "rate", "proto"]], predictions.rows(Part.TRAIN), predictions.rows(Part.TEST)
    expected = pipeline.fit(X.iloc[train], IS_ATTACK[train]).decision_function(X.iloc[test])
    np.testing.assert_allclose(predictions.test.scores, expected, atol=1e-6)
    assert predictions.score_kind == "log-odds"


def test_an_estimator_gets_named_columns_in_the_users_library_or_else_an_array():
    class Picky(LogisticRegression):
        def fit(self, X, y):
            assert isinstance(X, pl.DataFrame)
            assert sorted(X.columns) == ["proto=tcp", "proto=udp", "rate", "size"]
            return super().fit(X, y)

    class ForArrays(LogisticRegression):
        def decision_function(self, X):
            return X[:, 1] + 0 * super().decision_function(X)

    assert api.run(FRAME, Picky()).status == "done"
    result = api.run(PANDAS, ForArrays())
    assert any("plain array" in note for note in result.notes)
    assert api.summary(result)["metrics"]["roc_auc"] > 0.85


@pytest.mark.parametrize(
    "detector",
    [
        IsolationForest(n_estimators=30),
        OneClassSVM(),
        LocalOutlierFactor(),
        GaussianMixture(2),
        KernelDensity(),
        "knn",
        "pipeline",
    ],
    ids=str,
)
def test_an_outlier_detector_trains_on_benign_rows_and_is_judged_by_its_scores(detector):
    from pyod.models.knn import KNN

    if isinstance(detector, str):
        detector = KNN() if detector == "knn" else make_pipeline(StandardScaler(), KNN())
    result = api.run(FRAME, detector)
    metrics = api.summary(result)["metrics"]
    assert not result.done.trained_by_class[1:].any()
    assert metrics["roc_auc"] > 0.85
    assert metrics["recall"] > metrics["fpr"] + 0.25


def test_a_named_detector_has_scikit_learns_scores(tmp_path):
    path = saved(FRAME.drop("proto"), tmp_path / "a.csv")
    (summary,) = cli_json("run", path, "--model", "sklearn.ensemble:IsolationForest", "--scaler", "none")
    parts, X = store.load(summary["id"]).done.parts, FRAME["size", "rate"].to_numpy()
    scores = -IsolationForest(random_state=0).fit(X[parts == Part.TRAIN]).score_samples(X[parts == Part.TEST])
    assert summary["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(IS_ATTACK[parts == Part.TEST], scores))


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_classes_in_another_order_are_obeyed(task, method):
    class Reversed(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.inner_ = LogisticRegression().fit(X, y)
            self.classes_ = self.inner_.classes_[::-1]
            return self

        def predict(self, X):
            return self.inner_.predict(X)

    def scores(self, X):
        values = getattr(self.inner_, method)(X)
        return -values if values.ndim == 1 else values[:, ::-1]

    setattr(Reversed, method, scores)
    ours, plain = (api.summary(api.run(FRAME, model, task=task)) for model in (Reversed(), LogisticRegression()))
    assert ours["confusion"] == plain["confusion"]
    assert ours["metrics"]["roc_auc"] == pytest.approx(plain["metrics"]["roc_auc"], abs=0.005)


def test_nested_seeds_follow_the_run_and_a_fixed_one_changes_only_between_repeats():
    def scores(forest_seed=None, **options):
        pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=forest_seed))
        return api.run(FRAME, pipeline, **options).done.test.scores.tolist()

    assert scores() == scores() == scores(0) != scores(model_seed=1)
    assert scores(7) == scores(7, seed=1) != scores()  # under this split a seed moves no row

    class Seeds(LogisticRegression):
        def fit(self, X, y):
            self.C = 1.0 + self.random_state
            return super().fit(X, y)

        def decision_function(self, X):
            return np.full(len(X), self.C)

    repeats = api.run(FRAME, Seeds(random_state=7), repeats=3).run.results
    assert len({result.done.test.scores[0] for result in repeats}) == 3


def test_xgboost_works_when_a_class_is_missing_from_training():
    xgboost = pytest.importorskip("xgboost")
    result = api.run(FRAME, xgboost.XGBClassifier(n_estimators=5), task="multiclass", hold_out="dos")
    recalls = {name: figures["recall"] for name, figures in api.summary(result)["classes"].items()}
    assert recalls["dos"] == 0
    assert min(recalls["benign"], recalls["scan"]) > 0.9


def write_model(folder, depth, extra=""):
    (folder / "helper.py").write_text(f"DEPTH = {depth}\n{extra}")
    (folder / "edited.py").write_text(
        """
import pathlib
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

def make():
    import helper
    leaves = pathlib.Path("leaves")
    most = int(leaves.read_text()) if leaves.exists() else None
    tree = DecisionTreeClassifier(max_depth=helper.DEPTH, max_leaf_nodes=most)
    return Pipeline([("scale", MinMaxScaler()), ("clf", tree)])
"""
    )


def test_nested_parameters_tuples_and_a_grid_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, 3)
    path = saved(FRAME, tmp_path / "a.csv")
    options = ["--model", "edited:make", "--param", "make.scale__feature_range=(-1, 1)", "--tune"]
    assert "no grid" in cli("run", path, *options, status=2, workers=True).stderr
    (result,) = cli_json("run", path, *options, "--param", "make.clf.min_samples_leaf=300,5", workers=True)
    assert result["params"] == {"scale__feature_range": [-1, 1], "clf__min_samples_leaf": 5}
    assert (result["tuning"]["axes"], result["scaler"]) == ({"clf__min_samples_leaf": [300, 5]}, "none")


def test_a_grid_for_an_object_or_a_built_in_model():
    assert api.run(FRAME, own_pipeline(), tune={"clf__C": [1e-9, 1]}).params == {"clf__C": 1}
    result = api.run(FRAME, "dtree", tune={"max_depth": [None, 3]})
    assert (result.params["max_depth"], result.tuning.axes) == (3, {"max_depth": [None, 3]})
    with pytest.raises(api.InputError, match="no grid"):
        api.run(FRAME, own_pipeline(), tune=True)


def test_neither_a_rerun_nor_an_edit_loses_a_result_or_its_audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path, 3)
    first = api.audit(FRAME, "edited:make", fast=True)["id"]
    assert api.run(FRAME, "edited:make").id == first
    assert load_audit(store.load(first)).measured

    write_model(tmp_path, 1, "# edited\n")  # in a module that the model imports inside a function
    second = api.run(FRAME, "edited:make")
    assert second.id != first
    assert len(np.unique(second.done.test.scores)) == 2
    assert load_audit(store.load(first)).measured

    write_model(tmp_path, 3)
    (tmp_path / "leaves").write_text("3")  # no fingerprint can see this
    third = api.run(FRAME, "edited:make")
    (moved,) = {entry.result.id for entry in store.list_stored()[0]} - {first, second.id}
    assert moved in third.storage_problem
    assert len(np.unique(store.load(moved).done.test.scores)) > 3 == len(np.unique(third.done.test.scores))
    assert load_audit(store.load(moved)).measured
    assert not load_audit(store.load(first)).measured


def test_an_objects_id_follows_its_parameters_and_code():
    def with_code(source):
        names = {"LogisticRegression": LogisticRegression, "__name__": "__main__"}
        exec(f"class Mine(LogisticRegression):\n    def fit(self, X, y):\n        return super().fit({source})", names)
        return api.run(FRAME, names["Mine"]()).id

    assert with_code("X, y") == with_code("X, y") != with_code("X * 2, y")
    fitted = LogisticRegression().fit([[0], [1]], [0, 1])
    assert (
        api.run(FRAME, fitted).id
        == api.run(FRAME, LogisticRegression()).id
        != api.run(FRAME, LogisticRegression(C=2)).id
    )


def test_an_object_reaches_a_worker_and_the_audit():
    pipeline = make_pipeline(FunctionTransformer(lambda X: X[["rate"]]), LogisticRegression())
    assert api.run(PANDAS, pipeline, time_limit=100).status == "done"
    outcomes = {check["code"]: check["outcome"] for check in api.audit(PANDAS, own_pipeline())["checks"]}
    assert "skipped" not in outcomes.values(), outcomes


def test_what_is_no_classifier_is_refused():
    for model in (LogisticRegression, StandardScaler(), np.zeros(3)):
        with pytest.raises(api.InputError, match=r"estimator object|not a classifier"):
            api.run(FRAME, model)
    assert "not classes" in api.run(FRAME, LinearRegression()).reason


def test_columns_keep_their_types_for_a_selector():
    frame = PANDAS.assign(proto=PANDAS["proto"].astype("category"), is_large=PANDAS["size"] > PANDAS["size"].median())
    encode = [(OneHotEncoder(), make_column_selector(dtype_include=each)) for each in ("category", "bool")]
    by_type = make_pipeline(make_column_transformer(*encode), LogisticRegression())
    by_name = make_pipeline(make_column_transformer((OneHotEncoder(), ["proto", "is_large"])), LogisticRegression())
    assert api.run(frame, by_type).done.test.scores == pytest.approx(api.run(frame, by_name).done.test.scores)


def test_positions_that_have_shifted_are_refused():
    pipeline = make_pipeline(make_column_transformer(("passthrough", [0])), LogisticRegression())
    assert api.run(PANDAS[["size", "proto", "label"]], pipeline).status == "done"
    shifted = PANDAS[["size", "proto", "label"]].copy()
    shifted.insert(0, "timestamp", pd.date_range("2024-01-01", periods=len(shifted), freq="s"))
    assert "by position" in api.run(shifted, pipeline).reason


def test_a_stack_is_a_classifier_and_a_clustering_is_not():
    assert api.run(FRAME, StackingClassifier([("linear", LogisticRegression())], cv=2)).status == "done"
    with pytest.raises(api.InputError, match="clusters"):
        api.run(FRAME, KMeans(2))


def test_a_network_that_was_trained_already_is_refused():
    torch = pytest.importorskip("torch")

    class Wrapper:
        def __init__(self):
            self.net = torch.nn.Linear(1, 1)

        def fit(self, X, y):
            optimiser = torch.optim.SGD(self.net.parameters(), 0.1)
            for _ in range(5):
                self.net(torch.ones(1)).sum().backward()
                optimiser.step()
                optimiser.zero_grad()
            return self

        def predict(self, X):
            return np.zeros(len(X), int)

    assert api.run(FRAME, Wrapper()).status == "done"
    with pytest.raises(api.InputError, match="has been trained"):
        api.run(FRAME, Wrapper().fit(None, None))
