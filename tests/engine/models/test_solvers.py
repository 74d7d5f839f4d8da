"""scikit-learn's solvers as choices of the linear models, and warm starts of our own."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import linear_model, svm

from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.engine import api
from baserate.engine.core.parts import Part
from baserate.engine.models.linear.estimators import LinearSVM, LogisticRegression


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "solver", "peer"),
    [("binlr", "lbfgs", linear_model.LogisticRegression), ("linsvc", "liblinear", svm.LinearSVC)],
)
def test_a_run_gets_what_scikit_learns_defaults_give_on_raw_flows(data, model, solver, peer):
    dataset = load(data / "specimens/labelled-flows-friday-afternoon.csv")
    columns = [name for name in dataset.columns("feature") if np.isfinite(dataset.table[name].to_numpy()).all()]
    frame = dataset.table[columns].with_columns(label=dataset.labels)
    result = api.run(frame, model, "none", split="random", params={"solver": solver})
    X, y = frame[list(result.features)].to_numpy(order="c").astype(float), dataset.labels
    training, test = result.done.rows(Part.TRAIN), result.done.rows(Part.TEST)
    expected = peer(class_weight="balanced").fit(X[training], y[training])
    assert result.done.test.scores == pytest.approx(expected.decision_function(X[test]), rel=1e-6)
    assert {name: result.params[name] for name in ("max_iter", "tol")} == {"max_iter": expected.max_iter, "tol": 1e-4}
    assert any("did not converge" in note for note in result.notes) == (np.max(expected.n_iter_) == expected.max_iter)


def test_each_model_takes_only_its_own_solvers():
    with pytest.raises(InputError, match="one of newton, liblinear"):
        api.run("demo/tuesday", "linsvc", params={"solver": "lbfgs"})


@pytest.mark.parametrize("model", [LinearSVM, LogisticRegression])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_reaches_the_same_optimum_in_fewer_steps(model, form, classes):
    rng = np.random.default_rng(classes)
    X = (rng.random((2_000, 30)) < 0.2).astype(float)
    y = (X @ rng.normal(size=(30, classes)) + rng.normal(scale=0.3, size=(2_000, classes))).argmax(axis=1)
    warm = model(tol=1e-9, warm_start=True).fit(form(X[:1_950]), y[:1_950]).fit(form(X), y)
    cold = model(tol=1e-9).fit(form(X), y)
    assert warm.decision_function(X) == pytest.approx(cold.decision_function(X), abs=5e-3)
    assert warm.n_iter_ < cold.n_iter_
    assert warm.fit(form(X[:, :10]), y).coef_.shape[1] == 10
