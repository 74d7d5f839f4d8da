"""The grids: Table 3 of D'hooge et al., and a small one for LightGBM. Simple settings come first."""

from collections.abc import Callable, Sequence

from baserate.datasets.common.params import Value

Axes = dict[str, Sequence[Value]]
_TENTHS = [tenth / 10 for tenth in range(1, 11)]


def _tree(step: int) -> Callable[[int], Axes]:
    return lambda columns: {"max_features": range(min(2, columns), columns + 1, step), "max_depth": range(1, 36, step)}


def _linear(columns: int) -> Axes:
    return {"tol": [1e-3, 1e-4, 1e-5], "max_iter": [10**3, 10**4, 10**5, 10**6]}


# For each model, a function from the number of columns to the values of each parameter.
GRIDS: dict[str, Callable[[int], Axes]] = {
    "dtree": _tree(1),
    "rforest": _tree(5),
    "bag": lambda columns: {"max_features": _TENTHS, "max_samples": _TENTHS},
    "ada": lambda columns: {"learning_rate": _TENTHS, "n_estimators": range(5, 51, 5)},
    "knn": lambda columns: {"metric": ["manhattan", "euclidean"], "n_neighbors": range(1, 6)},
    "linsvc": _linear,
    "binlr": _linear,
    "lightgbm": lambda columns: {"num_leaves": [15, 31, 63], "n_estimators": [25, 50, 100, 200]},
}


def tuned_params(model: str) -> list[str]:
    return list(GRIDS[model](2)) if model in GRIDS else []
