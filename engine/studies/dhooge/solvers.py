"""Which solver fits a linear model under the paper's protocol."""

from baserate.datasets.common.params import Value
from baserate.engine.studies.dhooge import paper

# Unscaled, liblinear takes about 2 ms a row, which is 20 minutes for one day.
MAX_UNSCALED_LIBLINEAR_ROWS = 20_000
_UNBOUNDED_SCALERS = ("none", "robust")  # they leave the columns' extremes as large as they are


def solver_params(
    choice: str, model: str, scaler: str, day: str, rows: float, *, tune: bool
) -> tuple[tuple[str, Value], ...]:
    """Return the parameters that choose the paper's solver, or none for ours. `choice` is the study's --solver."""
    if model not in paper.SOLVERS or choice == "newton":
        return ()
    if choice == "auto" and (tune or (model == "linsvc" and _is_too_slow_or_unpublished(scaler, day, rows))):
        return ()
    params = paper.SOLVERS[model]
    return (("solver", params["solver"]),) if tune else tuple(params.items())


def _is_too_slow_or_unpublished(scaler: str, day: str, rows: float) -> bool:
    return day == "all" or (scaler in _UNBOUNDED_SCALERS and rows > MAX_UNSCALED_LIBLINEAR_ROWS)
