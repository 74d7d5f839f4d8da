"""The pages that compare our results with those of D'hooge et al."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from baserate.engine.core.deployment import Deployment
from baserate.engine.models.grids import tuned_params
from baserate.engine.models.registry import OWN_SOLVER, find_model
from baserate.engine.studies.dhooge import paper
from baserate.engine.studies.dhooge.grid import CellKey, Grid, SeedSummary
from baserate.engine.studies.study import Page, StudyReport, StudyStatus, mean_of_known
from baserate.engine.views import formatting
from baserate.engine.views.citations import DHOOGE
from baserate.engine.views.methods import methods
from baserate.engine.views.values import Cell, Column, Plot, Prose, Series, Table, View, empty_plot

_NEAR_PERFECT = 0.999
_SCALER_GAP = 0.01
_APPROXIMATE = "~ approximate."


def _model_label(grid: Grid, model: str) -> str:
    """Return the model's name, with "~" if any of its fits is approximate."""
    runs = (entry for key in grid.cells if key.model == model for entry in grid.done(key))
    return model + ("~" if any("approximate" in entry.marks for entry in runs) else "")


def _short_day(day: str) -> str:
    weekday, _, attack = day.partition("-")
    return f"{weekday[:3]}-{attack[:5]}" if attack else day


def comparability_note(grid: Grid) -> str:
    if grid.comparable:
        return "Complete CICIDS2017 files: comparable with the paper."
    why = {"simulated": "The data is simulated or resampled", "partial": "These files are only part of CICIDS2017"}
    return f"{why.get(grid.data, 'Training rows are sampled')}: NOT comparable with the paper."


def progress(grid: Grid, *, estimate: bool = True) -> str:
    done, failed = len(grid.finished), len(grid.failures())
    facts = [f"{formatting.bar(done / len(grid.jobs), 5)} {done} of {len(grid.jobs)} fits"]
    if failed:
        facts.append(f"{failed} cells failed")
    seconds_left = grid.seconds_left() if estimate else None
    if seconds_left:
        facts.append(f"about {formatting.seconds(math.ceil(seconds_left), 0)} left")
    return ", ".join(facts)


def _mean(values: Iterable[SeedSummary | None]) -> float | None:
    return mean_of_known(value.mean for value in values if value)


def _mean_cell(figure: SeedSummary | None, failed: bool = False) -> Cell:
    if figure is None:
        return Cell("failed", tone="warn") if failed else formatting.fraction_cell(None)
    spread = "" if figure.deviation is None else f" ±{figure.deviation:.4f}"
    return Cell(formatting.fraction(figure.mean) + spread, figure.mean, is_qualified=bool(spread))


def protocols_table(grid: Grid) -> Table:
    """Compare the protocols by model. Only cells finished under every protocol count, so the means are comparable."""
    protocols, rows = grid.config.protocols, []
    are_compared = len(protocols) > 1
    paired = [key[1:] for key in grid.cells if key.protocol == protocols[0]]
    paired = [cell for cell in paired if all(grid.done(CellKey(protocol, *cell)) for protocol in protocols)]
    for model in grid.config.models:
        model_cells = [cell for cell in paired if cell[1] == model]
        f1, fpr = (
            [_mean(grid.figure(CellKey(protocol, *cell), metric) for cell in model_cells) for protocol in protocols]
            for metric in ("f1", "fpr")
        )
        change = formatting.difference_cell(None if f1[0] is None or f1[-1] is None else f1[-1] - f1[0])
        scores = [
            *map(formatting.fraction_cell, f1),
            *([change] if are_compared else []),
            *map(formatting.rate_cell, fpr),
        ]
        rows.append([Cell(_model_label(grid, model), tone="strong"), *scores])
    titles = [f"F1 {protocol}" for protocol in protocols] + (["change"] if are_compared else [])
    columns = [Column("model", left=True), *map(Column, titles), *(Column(f"FPR {each}") for each in protocols)]

    def near_perfect(metric: str) -> str:
        def count(protocol: str) -> int:
            return sum(
                (_mean([grid.figure(CellKey(protocol, *cell), metric)]) or 0) >= _NEAR_PERFECT for cell in paired
            )

        return ", ".join(f"{count(protocol)} under {protocol}" for protocol in protocols)

    counts = (
        f"Of {len(paired)} cells, accuracy reaches 99.9% in {near_perfect('accuracy')}; F1 in {near_perfect('f1')}."
    )
    notes = [counts if paired else "No cell has finished under every protocol yet."]
    notes.append(f"Means over days, scalers and seeds. {_APPROXIMATE}")
    return Table("Protocols: what is left of 99.9%", columns, rows, notes=notes, name="protocols", marks=grid.marks)


def heat_map(grid: Grid, protocol: str, scaler: str) -> Table:
    failed = grid.failures()

    def cell(key: CellKey) -> Cell:
        figure = grid.figure(key, "f1")
        if not figure:
            return _mean_cell(None, key in failed)
        nines = -math.log10(max(1 - figure.mean, 1e-4))  # 0.999 has three
        is_weak = figure.mean < 0.9
        shade = 1 - figure.mean if is_weak else (nines / 4) ** 2
        return Cell(
            (formatting.WEAK if is_weak else "") + formatting.fraction(figure.mean, 3).removeprefix("0"),
            figure.mean,
            "warn" if is_weak else "",
            shade,
        )

    models = grid.config.models
    rows = [
        [Cell(day, short_text=_short_day(day)), *(cell(CellKey(protocol, day, model, scaler)) for model in models)]
        for day in grid.datasets
    ]
    columns = [Column("day", left=True), *(Column(_model_label(grid, model)) for model in models)]
    return Table(
        f"Heat map {protocol} {scaler}",
        columns,
        rows,
        notes=[f"F1; {formatting.WEAK} under 0.9. {_APPROXIMATE}"],
        name=f"heat-map-{protocol}-{scaler}",
        marks=grid.marks,
    )


def published_table(grid: Grid) -> Table:
    config, failed, rows = grid.config, grid.failures(), []
    names = {model: _model_label(grid, model) for model in config.models}
    for day, model, scaler in product(grid.datasets, config.models, config.scalers):
        published_f1 = paper.published().get((day, model, scaler), {}).get("f1")
        unscaled = paper.published().get((day, model, "none"), {}).get("f1")
        keys = [CellKey(protocol, day, model, scaler) for protocol in config.protocols]
        ours = grid.figure(CellKey("paper", day, model, scaler), "f1")
        gap = ours.mean - published_f1 if ours and published_f1 is not None and grid.comparable else None
        has_scaler_gap = (
            find_model(model).ignores_scale and published_f1 and unscaled and abs(published_f1 - unscaled) > _SCALER_GAP
        )
        has_our_solver = grid.solver(CellKey("paper", day, model, scaler)) == OWN_SOLVER
        rows.append(
            [
                *map(Cell, (_short_day(day), names[model] + ("‡" if has_our_solver else ""), scaler)),
                *(_mean_cell(grid.figure(key, "f1"), key in failed) for key in keys),
                Cell(
                    formatting.fraction(published_f1) + ("§" if has_scaler_gap else ""),
                    published_f1,
                    is_qualified=bool(has_scaler_gap),
                ),
                formatting.difference_cell(gap) if grid.comparable else Cell(""),
            ]
        )
    columns = [
        *(Column(name, left=True) for name in ("day", "model", "scaler")),
        *(Column(f"ours: {protocol}") for protocol in config.protocols),
    ]
    columns += [Column("published"), Column("difference" if grid.comparable else "")]
    spread = f"mean ± standard deviation over {config.seeds} seeds" if config.seeds > 1 else "one seed"
    notes = [
        f"F1, {spread}. § The paper's tree varies by scaler: not reproduced. ‡ Not the paper's solver. {_APPROXIMATE}",
        comparability_note(grid),
    ]
    return Table("Published", columns, rows, notes=notes, name="published", marks=grid.marks)


def _seconds(grid: Grid, day: str, model: str) -> float | None:
    keys = (key for key in grid.cells if (key.day, key.model) == (day, model))
    return mean_of_known(entry.result.model_seconds for key in keys for entry in grid.done(key))


def _days_by_size(grid: Grid) -> list[str]:
    return sorted(grid.datasets, key=lambda day: len(grid.datasets[day]))


def time_table(grid: Grid) -> Table:
    def cell(seconds: float | None) -> Cell:
        if seconds is None:
            return Cell(formatting.DASH)
        return Cell(f"{seconds:.2f}" if seconds < 10 else f"{seconds:.1f}", seconds)

    models = grid.config.models
    rows = [
        [
            Cell(_short_day(day)),
            formatting.count_cell(len(grid.datasets[day])),
            *(cell(_seconds(grid, day, model)) for model in models),
        ]
        for day in _days_by_size(grid)
    ]
    columns = [Column("day", left=True), Column("rows", optional=1), *map(Column, models)]
    note = "Mean seconds to fit and score. On the merged week the paper's k-NN took 90 minutes, and binlr 30."
    return Table("Seconds", columns, rows, notes=[note], name="seconds", marks=grid.marks)


def time_plot(grid: Grid) -> Plot:
    lines = []
    for model in grid.config.models:
        log_rows, log_seconds = [], []
        for day in _days_by_size(grid):
            if seconds := _seconds(grid, day, model):
                log_rows.append(math.log10(len(grid.datasets[day])))
                log_seconds.append(math.log10(seconds))
        if log_rows:
            lines.append(Series(model, log_rows, log_seconds))
    slowest = sorted(lines, key=lambda line: -max(line.y))[:4]
    if not slowest:
        return empty_plot("Time", "Nothing has finished yet.", name="time", marks=grid.marks)
    x = [value for line in slowest for value in line.x]
    y = [value for line in slowest for value in line.y]
    axes = formatting.decade_axis("rows", min(x), max(x)), formatting.decade_axis("seconds", min(y), max(y))
    return Plot("Time: the slowest models", *axes, slowest, name="time", marks=grid.marks)


def _winner_cell(grid: Grid, protocol: str, model: str, param: str) -> Cell:
    """Show the value that tuning chose most often for a parameter, over the single days."""
    keys = [key for key in grid.cells if (key.protocol, key.model) == (protocol, model) and key.day != "all"]
    results = {entry.result.id: entry.result for key in keys for entry in grid.done(key)}
    wins = Counter(result.params[param] for result in results.values() if result.experiment.tune)
    if not wins:
        return Cell(formatting.DASH)
    value, count = wins.most_common(1)[0]
    return Cell(f"{value} ({count}/{wins.total()})")


def winners_table(grid: Grid) -> Table:
    rows = [
        [
            Cell(model, tone="strong"),
            Cell(param),
            *(_winner_cell(grid, protocol, model, param) for protocol in grid.config.protocols),
            Cell(paper.WINNERS.get((model, param), "no clear winner")),
        ]
        for model in grid.config.models
        for param in tuned_params(model)
    ]
    columns = [Column(title, left=True) for title in ("model", "parameter", *grid.config.protocols, "published")]
    if grid.config.tune:
        note = "The value that tuning chose most often over the days."
    else:
        note = "Not tuned: the paper's frequent winners were used."
    return Table("Winners", columns, rows, notes=[note], name="winners", marks=grid.marks)


def departures(grid: Grid) -> Prose:
    failed = [f"{' '.join(key)}: {reason}" for key, reason in grid.failures().items()]
    return Prose(
        "Departures from the paper",
        [*failed, *(f"- {text}" for text in paper.DEPARTURES), f"The paper: {DHOOGE}."],
        name="departures-from-the-paper",
    )


def status(grid: Grid, *, is_running: bool) -> StudyStatus:
    is_complete = not (grid.missing_jobs() or grid.failures())
    return StudyStatus(progress(grid, estimate=is_running), comparability_note(grid), is_complete)


def pages_and_report(grid: Grid) -> list[Page | StudyReport]:
    config = grid.config
    protocols, published, winners = protocols_table(grid), published_table(grid), winners_table(grid)
    maps = [heat_map(grid, protocol, scaler) for protocol, scaler in product(config.protocols, config.scalers)]
    seconds, times, departure_notes = time_table(grid), time_plot(grid), departures(grid)
    # The main table is printed last, so that it stays on screen. Views that add little for these options are skipped.
    main_table = replace(protocols, notes=[*protocols.notes, comparability_note(grid)])
    exported: list[View] = [departure_notes, published, *maps, seconds, times, winners, main_table]
    unprinted: list[View] = [] if len(grid.datasets) > 1 else [*maps, times]
    if not config.tune:
        unprinted.append(winners)
    printed = [view for view in exported if view not in unprinted]
    exported += methods([entry.result for entry in grid.finished.values()], Deployment())
    return [
        Page("Protocols", [protocols]),
        Page("Heat map", maps),
        Page("Published", [published], grid.reported_values()),
        Page("Time", [seconds, times]),
        Page("Winners", [winners]),
        Page("Departures", [departure_notes]),
        StudyReport(printed, exported, grid.summary()),
    ]
