"""The pages on how far a model decays, and how much retraining wins back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from baserate.engine.core.experiment import ANY_SCALER
from baserate.engine.metrics.operating import Counts
from baserate.engine.metrics.over_time import RATES, first_below
from baserate.engine.metrics.table import METRICS
from baserate.engine.studies.ageing.experiment import Ageing, Run
from baserate.engine.studies.ageing.paper import SIMULATED_DATASET, STRATEGIES
from baserate.engine.studies.study import Page, ReportedValue
from baserate.engine.views import formatting
from baserate.engine.views.formatting import fraction, percent, pluralize
from baserate.engine.views.over_time import periods_table, rate_plot
from baserate.engine.views.values import Cell, Column, Plot, Prose, Table


@dataclass(frozen=True)
class State:
    """What has been measured so far."""

    ageing: Ageing
    options: Mapping[str, Any]
    runs: Mapping[str, Run]  # by strategy
    random_split: Counts

    @property
    def marks(self) -> list[str]:
        return self.ageing.job.dataset.marks

    def figure(self, name: str, value: float | None, **details: Any) -> ReportedValue:
        return ReportedValue(name, value, None, self.ageing.job.dataset.provenance, details)

    def until_floor(self, run: Run) -> tuple[int | None, str | None]:
        """Return how many periods have an F1 before the first one under the floor, and that period's name."""
        values = run.values("f1")
        index = first_below(values, self.options["floor"])
        count = None if run.aut() is None else sum(value is not None for value in values[:index])
        return count, None if index is None else run.periods[index].name


def ageing_page(state: State) -> Page:
    run, split = state.runs["never"], state.random_split
    plots = [
        rate_plot(
            rate,
            f"{_capitalised(METRICS[rate].title)} without retraining",
            {"over time": run.periods},
            {"random split": getattr(split, rate), "floor": state.options["floor"] if rate == "f1" else None},
            name=f"{rate}-over-time",
            marks=state.marks,
        )
        for rate in RATES
    ]
    answer = Prose(f"Ageing on {state.ageing.job.dataset.name}", _answer(state), name="ageing", marks=state.marks)
    method = Prose("Set-up", _method(state), name="set-up", marks=state.marks)
    figures = [state.figure(f"random_split.{rate}", getattr(split, rate)) for rate in RATES]
    return Page("Ageing", [answer, *plots, method], figures)


def _capitalised(title: str) -> str:
    return title[0].upper() + title[1:]


def _answer(state: State) -> list[str]:
    run, unit, floor = state.runs["never"], state.ageing.timeline.unit, state.options["floor"]
    if run.aut() is None:
        return [f"No {unit} after the training span has an attack, so only the FPR can be measured."]
    count, fall = state.until_floor(run)
    stays = f"It never falls under {floor:g}."
    if fall:
        stays = f"It first falls under {floor:g} in {fall}, " + (
            f"after {pluralize(count, unit)}." if count else "at once."
        )
    scored = sum(value is not None for value in run.values("f1"))
    periods = pluralize(scored, unit) + (" with attacks" if scored < len(run.periods) else "")
    return [
        f"F1 is {fraction(state.random_split.f1, 3)} on a random split, and {fraction(run.aut(), 3)} over {periods} "
        f"(the area under time; {fraction(run.new_rows_aut, 3)} on new rows). {stays} "
        f"The FPR goes from {percent(state.random_split.fpr)} to {percent(run.aut('fpr'))}."
    ]


def _method(state: State) -> list[str]:
    job, timeline = state.ageing.job, state.ageing.timeline
    experiment, noun = job.experiment, job.dataset.noun
    settings = [f"C = {value:g}" for name, value in experiment.params if name == "C"]
    settings.append("no class weights" if experiment.imbalance == "none" else f"imbalance: {experiment.imbalance}")
    if experiment.scaler != ANY_SCALER:
        settings.append(f"scaler: {experiment.scaler}")
    elif state.options["scaler"]:
        settings.append("no scaler, since none applies")
    notes = [
        f"{job.model.title} ({', '.join(settings)}), by its own decision. Trained on the "
        f"{len(timeline.training_rows):,} {noun} up to and including {timeline.training[-1].name}, and tested by "
        f"{timeline.unit} from {timeline.tested[0].name} to {timeline.tested[-1].name}.",
        "Bands are 95% intervals. The area under time (AUT) is the trapezoid mean over the periods; one without "
        "attacks has no F1 and is skipped. All rows are scored. New rows are those that repeat no training row.",
    ]
    if timeline.untimed:
        notes.append(f"{timeline.untimed:,} {noun} have no time, and are only in the random split.")
    if job.dataset.name == SIMULATED_DATASET:
        notes.append("These apps are simulated. For real ones: baserate fetch apigraph")
    return notes


def retraining_page(state: State, pending: Sequence[str]) -> Page:
    figures = []
    for name, run in state.runs.items():
        by_period = {rate: run.values(rate) for rate in RATES}
        count, fall = state.until_floor(run)
        figures += [
            state.figure(f"{name}.aut", run.aut(), periods=[period.name for period in run.periods], **by_period),
            state.figure(f"{name}.new_rows.aut", run.new_rows_aut),
            state.figure(f"{name}.recall.aut", run.aut("recall")),
            state.figure(f"{name}.fpr.aut", run.aut("fpr")),
            state.figure(f"{name}.labels", run.labels),
            state.figure(f"{name}.periods_above_floor", count, first_below=fall, unit=state.ageing.timeline.unit),
        ]
    plots = [_strategies_plot(state, rate) for rate in RATES if len(state.runs) > 1]
    return Page("Retraining", [_strategies_table(state, pending), *plots], figures)


def _strategies_table(state: State, pending: Sequence[str]) -> Table:
    options, unit, rows = state.options, state.ageing.timeline.unit, []
    for name, run in state.runs.items():
        count, fall = state.until_floor(run)
        rows.append(
            [
                Cell(STRATEGIES[name], short_text=name),
                formatting.count_cell(run.labels),
                Cell(fraction(run.aut(), 3), run.aut(), "strong"),
                *(Cell(fraction(value, 3), value) for value in (run.new_rows_aut, run.aut("recall"))),
                formatting.percent_cell(run.aut("fpr")),
                Cell(fall or (formatting.DASH if count is None else "never")),
            ]
        )
    titles = ("labels", "F1", "new rows", "recall", "FPR", f"first under {options['floor']:g}")
    rows += [[Cell(STRATEGIES[name], tone="dim", short_text=name), *[Cell("…")] * len(titles)] for name in pending]
    arrival = f"{pluralize(options['delay'], unit)} late" if options["delay"] else "at its end"
    notes = [f"{options['budget']:,} labels are bought each {unit}, and arrive {arrival}. The last go unused."]
    if {"random", "uncertain"} <= set(state.runs):
        pairs = list(zip(*(state.runs[name].values("f1") for name in ("uncertain", "random")), strict=True))
        gaps = [chosen - drawn for chosen, drawn in pairs if chosen is not None and drawn is not None]
        notes.append(
            f"Labels nearest the boundary give a higher F1 than random ones in {sum(gap > 0 for gap in gaps):,} of "
            f"{pluralize(len(gaps), unit)}, and a lower one in {sum(gap < 0 for gap in gaps):,}."
        )
    return Table(
        "Ways to retrain: areas under time",
        [Column("", left=True), *map(Column, titles)],
        rows,
        notes=notes,
        name="retraining",
        marks=state.marks,
    )


def _strategies_plot(state: State, rate: str) -> Plot:
    return rate_plot(
        rate,
        f"{_capitalised(METRICS[rate].title)} with retraining",
        {name: run.periods for name, run in state.runs.items()},
        {},
        name=f"{rate}-with-retraining",
        marks=state.marks,
    )


def periods_page(state: State) -> Page:
    tables = [
        periods_table(f"Periods: {STRATEGIES[name]}", run.periods, name=f"periods-{name}", marks=state.marks)
        for name, run in state.runs.items()
    ]
    return Page("Periods", tables, is_printed=False)
