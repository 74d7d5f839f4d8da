"""The scaling what-if: one metric by model and scaler, with a winner only where the repeats show one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from baserate.engine.core.experiment import ANY_SCALER, SCALERS, Experiment, model_name
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.models.registry import OWN_SOLVER, SCIKIT_LEARN_SOLVERS, model_title, solver_of
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.views import formatting
from baserate.engine.views.comparison import describe_rules, estimate_cell
from baserate.engine.views.style import Style
from baserate.engine.views.values import Axis, Cell, Column, Plot, Series, Table, empty_plot

_VERDICTS = ("best", "worse", "better")
SOLVER_NOTE = (
    "Our solver converges on any scale. scikit-learn's default one stops early on unscaled columns, so its users gain "
    "more from a scaler."
)


@dataclass(frozen=True, eq=False)
class _Row:
    """One model with one solver, under each scaler."""

    runs: dict[str, RepeatedRun]  # by scaler
    metric: str
    names_solver: bool

    @property
    def experiment(self) -> Experiment:
        return next(iter(self.runs.values())).first.experiment

    def run(self, scaler: str) -> RepeatedRun | None:
        return self.runs.get(scaler) or self.runs.get(ANY_SCALER)

    @property
    def name(self) -> Cell:
        name, title, solver = model_name(self.experiment), model_title(self.experiment), solver_of(self.experiment)
        if solver != OWN_SOLVER:
            name, title = formatting.with_solver(name, self.experiment), f"{title}, scikit-learn's"
        elif self.names_solver:
            title += ", converged"
        return Cell(name, tone="strong", long_text=title)

    @cached_property
    def verdict(self) -> tuple[str, str | None]:
        """A clause on which scaler to use, and the winner if it beats every other by more than noise."""
        if ANY_SCALER in self.runs:
            return "ignores scale", None
        if any(run.unfinished for run in self.runs.values()):
            return "not all scalers finished", None
        if len(self.runs) < 2:
            return "one scaler", None
        if any(len(run.results) == 1 for run in self.runs.values()):
            return "not repeated", None
        standings = Comparison(list(self.runs.values()), self.metric).standings
        verdicts = {scaler: standings[run].verdict if run in standings else None for scaler, run in self.runs.items()}
        best, worse, better = ([name for name in verdicts if verdicts[name] == each] for each in _VERDICTS)
        if len(best) != 1 or None in verdicts.values():
            return "cannot be tested", None
        if len(worse) == len(verdicts) - 1:
            return f"{_described(best)} is best", best[0]
        if better:
            return "validation and test rows disagree", None
        if worse:
            return f"no winner; {_described(worse)} {'is' if len(worse) == 1 else 'are'} worse", None
        return "no difference beyond noise", None


def _described(scalers: Sequence[str]) -> str:
    return " and ".join("unscaled" if name == "none" else name for name in scalers)


class ScalingWhatIf:
    """Runs that differ only in model, solver and scaler."""

    def __init__(self, runs: Sequence[RepeatedRun], metric: str | None = None) -> None:
        self.runs, self.is_binary = runs, all(run.first.is_binary for run in runs)
        self.metric = metric or "f1"
        by_model: dict[str, dict[str, dict[str, RepeatedRun]]] = defaultdict(lambda: defaultdict(dict))
        for run in runs:
            experiment = run.first.experiment
            by_model[model_name(experiment)][solver_of(experiment)][experiment.scaler] = run
        rows = [_Row(each, self.metric, len(solvers) > 1) for solvers in by_model.values() for each in solvers.values()]
        self.rows = sorted(rows, key=lambda row: ANY_SCALER in row.runs)
        self.scalers = [name for name in SCALERS if any(name in row.runs for row in rows)]

    @property
    def metric_title(self) -> str:
        return COMPARED_METRICS[self.metric].title_for(self.is_binary)

    @property
    def _marks(self) -> list[str]:
        return formatting.marks_of(run.first for run in self.runs)

    def table(self) -> Table:
        """A row's key holds the id of the run behind each of its cells."""
        scalers, rows, keys = self.scalers or [ANY_SCALER], [], []
        for row in self.rows:
            runs, (verdict, winner) = list(map(row.run, scalers)), row.verdict
            cells = [self._cell(run, is_winner=scaler == winner) for run, scaler in zip(runs, scalers, strict=True)]
            if ANY_SCALER in row.runs:
                cells[1:] = [Cell("same", cells[0].value, "dim")] * (len(cells) - 1)
            rows.append([row.name, *cells, Cell(verdict, tone="strong" if winner else "")])
            keys.append(tuple(run and run.first.id for run in (runs[0], *runs, runs[0])))
        columns = [Column("model", left=True), *map(Column, self.scalers or ["unscaled"])]
        columns.append(Column("verdict", left=True, wraps=True))
        return Table(
            f"Scaling: test {self.metric_title}", columns, rows, keys, self._notes(), name="scaling", marks=self._marks
        )

    def _cell(self, run: RepeatedRun | None, *, is_winner: bool) -> Cell:
        if run and run.unfinished:
            return Cell(run.unfinished.status, tone="warn")
        cell = estimate_cell(
            run.estimate(self.metric) if run else None, None if COMPARED_METRICS[self.metric].is_small else 3
        )
        return replace(cell, tone="strong", is_best=True) if is_winner else cell

    def _notes(self) -> list[str]:
        repeats = max(len(run.results) for run in self.runs)
        how = f"means of {repeats} repeats" if repeats > 1 else "one fit each, which cannot show a winner"
        once = [row.name.text for row in self.rows if any(len(run.results) == 1 for run in row.runs.values())]
        if once and repeats > 1:
            how += f" (one fit for {'; '.join(once)})"
        notes = [f"Test {self.metric_title}: {how}, ± a 95% interval."]
        if not COMPARED_METRICS[self.metric].from_curve:
            notes[0] = " ".join([notes[0], *describe_rules(Comparison(self.runs), Style())])
        if any(row.names_solver for row in self.rows):
            notes.append(SOLVER_NOTE)
        return notes

    @property
    def lacks_solver(self) -> list[str]:
        """The linear models that were fitted with our solver alone."""
        experiments = (row.experiment for row in self.rows if not row.names_solver and ANY_SCALER not in row.runs)
        return [
            each.model for each in experiments if each.model in SCIKIT_LEARN_SOLVERS and solver_of(each) == OWN_SOLVER
        ]

    def plot(self, *, is_readable: bool = False) -> Plot:
        """Plot a point with its interval for each model that depends on scale. Scalers are categories."""
        scaled, series = [row for row in self.rows if ANY_SCALER not in row.runs], []
        for number, row in enumerate(scaled):
            offset = 0.5 * ((number + 0.5) / len(scaled) - 0.5)  # side by side, so that no point hides another
            estimates = {self.scalers.index(name) + offset: run.estimate(self.metric) for name, run in row.runs.items()}
            if known := {x: estimate for x, estimate in sorted(estimates.items()) if estimate}:
                low, high = zip(*(estimate.interval for estimate in known.values()), strict=True)
                name = row.name.long_text if is_readable else row.name.text
                series.append(Series(name, list(known), [each.mean for each in known.values()], (low, high), "points"))
        if len(self.scalers) < 2 or not series:
            return empty_plot("Scaling", "", name="scaling", marks=self._marks)
        x = Axis("scaler", (-0.5, len(self.scalers) - 0.5), dict(enumerate(self.scalers)))
        y = formatting.fraction_axis(f"test {self.metric_title}", can_zoom=True)
        return Plot("Scaling", x, y, series, name="scaling", marks=self._marks)
