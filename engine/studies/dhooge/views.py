"""The study of D'hooge et al., beside the paper."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from baserate.engine.models.registry import find_model
from baserate.engine.reading import Reading
from baserate.engine.studies.case import mean_of_known
from baserate.engine.studies.dhooge import paper
from baserate.engine.studies.dhooge.study import Place, Spread, Study
from baserate.engine.tuning.grids import tuned_params
from baserate.engine.views import wording
from baserate.engine.views.methods import methods
from baserate.engine.views.values import Cell, Column, Plot, Prose, Series, Table, View, empty_plot

_NEAR_PERFECT = 0.999
_SCALER_GAP = 0.01
_APPROXIMATE = "~ approximate."


def _name(study: Study, model: str) -> str:
    runs = (listed for place in study.cells if place.model == model for listed in study.done(place))
    return model + ("~" if any("approximate" in listed.marks for listed in runs) else "")


def _short(day: str) -> str:
    weekday, _, attack = day.partition("-")
    return f"{weekday[:3]}-{attack[:5]}" if attack else day


def standing(study: Study) -> str:
    if study.comparable:
        return "Complete CICIDS2017 files: comparable with the paper."
    why = {"simulated": "The data is simulated or resampled", "partial": "These files are a part of CICIDS2017"}
    return f"{why.get(study.data, 'Training rows are sampled')}: the numbers are NOT comparable with the paper's."


def progress(study: Study, *, estimate: bool = True) -> str:
    done, failed, left = len(study.finished), len(study.failures()), estimate and study.seconds_left()
    facts = [f"{wording.bar(done / len(study.jobs), 5)} {done} of {len(study.jobs)} fits"]
    if failed:
        facts.append(f"{failed} cells failed")
    return ", ".join(facts + ([f"about {wording.seconds(math.ceil(left), 0)} left"] if left else []))


def _mean(values: Iterable[Spread | None]) -> float | None:
    return mean_of_known(value.mean for value in values if value)


def _spread_cell(figure: Spread | None, failed: bool = False) -> Cell:
    if figure is None:
        return Cell("failed", tone="warn") if failed else wording.share_cell(None)
    spread = "" if figure.deviation is None else f" ±{figure.deviation:.4f}"
    return Cell(wording.share(figure.mean) + spread, figure.mean, is_qualified=bool(spread))


def protocols_table(study: Study) -> Table:
    """Only cells that are done under every protocol count, so that the means are of the same cells."""
    protocols, rows = study.recipe.protocols, []
    are_compared = len(protocols) > 1
    paired = [place[1:] for place in study.cells if place.protocol == protocols[0]]
    paired = [cell for cell in paired if all(study.done(Place(protocol, *cell)) for protocol in protocols)]
    for model in study.recipe.models:
        own = [cell for cell in paired if cell[1] == model]
        f1, fpr = (
            [_mean(study.figure(Place(protocol, *cell), metric) for cell in own) for protocol in protocols]
            for metric in ("f1", "fpr")
        )
        change = wording.difference_cell(None if f1[0] is None or f1[-1] is None else f1[-1] - f1[0])
        scores = [*map(wording.share_cell, f1), *([change] if are_compared else []), *map(wording.rate_cell, fpr)]
        rows.append([Cell(_name(study, model), tone="strong"), *scores])
    titles = [f"F1 {protocol}" for protocol in protocols] + (["change"] if are_compared else [])
    columns = [Column("model", left=True), *map(Column, titles), *(Column(f"FPR {each}") for each in protocols)]

    def near_perfect(metric: str) -> str:
        def count(protocol: str) -> int:
            return sum((_mean([study.figure(Place(protocol, *cell), metric)]) or 0) >= _NEAR_PERFECT for cell in paired)

        return ", ".join(f"{count(protocol)} under {protocol}" for protocol in protocols)

    notes = [
        f"Of {len(paired)} cells, accuracy is 99.9% in {near_perfect('accuracy')}; F1 in {near_perfect('f1')}.",
        f"Means over days, scalers and seeds. {_APPROXIMATE}",
    ]
    return Table("Protocols: what is left of 99.9%", columns, rows, notes=notes, name="protocols", marks=study.marks)


def heat_map(study: Study, protocol: str, scaler: str, width: int = 200) -> Table:
    failed = study.failures()

    def cell(place: Place) -> Cell:
        if not (figure := study.figure(place, "f1")):
            return _spread_cell(None, place in failed)
        nines = -math.log10(max(1 - figure.mean, 1e-4))
        is_weak = figure.mean < 0.9
        shade = 1 - figure.mean if is_weak else (nines / 4) ** 2
        return Cell(
            ("!" if is_weak else "") + wording.share(figure.mean, 3).removeprefix("0"),
            figure.mean,
            "warn" if is_weak else "",
            shade,
        )

    models = study.recipe.models
    rows = [
        [Cell(_short(day) if width < 100 else day), *(cell(Place(protocol, day, model, scaler)) for model in models)]
        for day in study.datasets
    ]
    columns = [Column("day", left=True), *(Column(_name(study, model)) for model in models)]
    return Table(
        f"Heat map {protocol} {scaler}",
        columns,
        rows,
        notes=[f"F1; ! under 0.9. {_APPROXIMATE}"],
        name=f"heat-map-{protocol}-{scaler}",
        marks=study.marks,
    )


def published_table(study: Study) -> Table:
    recipe, failed, rows = study.recipe, study.failures(), []
    names = {model: _name(study, model) for model in recipe.models}
    for day, model, scaler in product(study.datasets, recipe.models, recipe.scalers):
        theirs = paper.published().get((day, model, scaler), {}).get("f1")
        unscaled = paper.published().get((day, model, "none"), {}).get("f1")
        places = [Place(protocol, day, model, scaler) for protocol in recipe.protocols]
        ours = study.figure(Place("paper", day, model, scaler), "f1")
        gap = ours.mean - theirs if ours and theirs is not None and study.comparable else None
        is_gap = find_model(model).ignores_scale and theirs and unscaled and abs(theirs - unscaled) > _SCALER_GAP
        rows.append(
            [
                *map(Cell, (_short(day), names[model], scaler)),
                *(_spread_cell(study.figure(place, "f1"), place in failed) for place in places),
                Cell(wording.share(theirs) + ("†" if is_gap else ""), theirs, is_qualified=bool(is_gap)),
                wording.difference_cell(gap) if study.comparable else Cell(""),
            ]
        )
    columns = [
        *(Column(name, left=True) for name in ("day", "model", "scaler")),
        *(Column(f"ours: {protocol}") for protocol in recipe.protocols),
    ]
    columns += [Column("published"), Column("difference" if study.comparable else "")]
    spread = f"mean ± deviation over {recipe.seeds} seeds" if recipe.seeds > 1 else "one seed"
    notes = [f"F1, {spread}. † A tree's gap between scalers: not reproduced. {_APPROXIMATE}", standing(study)]
    return Table("Published", columns, rows, notes=notes, name="published", marks=study.marks)


def _seconds(study: Study, day: str, model: str) -> float | None:
    places = (place for place in study.cells if (place.day, place.model) == (day, model))
    return mean_of_known(listed.result.model_seconds for place in places for listed in study.done(place))


def _by_size(study: Study) -> list[str]:
    return sorted(study.datasets, key=lambda day: len(study.datasets[day]))


def time_table(study: Study) -> Table:
    def cell(seconds: float | None) -> Cell:
        return Cell(wording.DASH if seconds is None else f"{seconds:.{1 + (seconds < 10)}f}", seconds)

    models = study.recipe.models
    rows = [
        [
            Cell(_short(day)),
            wording.count_cell(len(study.datasets[day])),
            *(cell(_seconds(study, day, model)) for model in models),
        ]
        for day in _by_size(study)
    ]
    columns = [Column("day", left=True), Column("rows", optional=1), *map(Column, models)]
    note = "Mean seconds to fit and score. On the merged week the paper's k-NN took 90 minutes, and binlr 30."
    return Table("Seconds", columns, rows, notes=[note], name="seconds", marks=study.marks)


def time_plot(study: Study) -> Plot:
    lines = []
    for model in study.recipe.models:
        points = [
            (len(study.datasets[day]), seconds) for day in _by_size(study) if (seconds := _seconds(study, day, model))
        ]
        if points:
            lines.append(Series(model, *([math.log10(value) for value in axis] for axis in zip(*points, strict=True))))
    slowest = sorted(lines, key=lambda line: -max(line.y))[:4]
    if not slowest:
        return empty_plot("Time", "Nothing has finished yet.", name="time", marks=study.marks)
    x, y = ([value for line in slowest for value in getattr(line, axis)] for axis in "xy")
    axes = wording.decade_axis("rows", min(x), max(x)), wording.decade_axis("seconds", min(y), max(y))
    return Plot("Time: the slowest models", *axes, slowest, name="time", marks=study.marks)


def winners_table(study: Study) -> Table:
    rows = []
    for model in study.recipe.models:
        for param in tuned_params(model):
            cells = []
            for protocol in study.recipe.protocols:
                places = [place for place in study.cells if (place.protocol, place.model) == (protocol, model)]
                runs = {
                    listed.result.id: listed.result
                    for place in places
                    if place.day != "all"
                    for listed in study.done(place)
                }
                won = Counter(result.params[param] for result in runs.values() if result.experiment.tune)
                cells.append(
                    Cell(
                        ", ".join(f"{value} ({count}/{won.total()})" for value, count in won.most_common(1))
                        or wording.DASH
                    )
                )
            rows.append(
                [
                    Cell(model, tone="strong"),
                    Cell(param),
                    *cells,
                    Cell(paper.WINNERS.get((model, param), "no clear winner")),
                ]
            )
    columns = [Column(title, left=True) for title in ("model", "parameter", *study.recipe.protocols, "published")]
    note = (
        "The commonest winner over the days."
        if study.recipe.tune
        else "Not tuned: the paper's frequent winners were used."
    )
    return Table("Winners", columns, rows, notes=[note], name="winners", marks=study.marks)


def departures(study: Study) -> Prose:
    failed = [f"{' '.join(place)}: {reason}" for place, reason in study.failures().items()]
    return Prose(
        "Departures from the paper",
        [*failed, *(f"- {text}" for text in paper.DEPARTURES), f"The paper: {paper.CITATION}."],
        name="departures-from-the-paper",
    )


def study_views(study: Study, *, in_full: bool = False) -> list[View]:
    """The answer comes last, where a terminal leaves it in sight. In full: also what says little of this recipe."""
    recipe, over_days = study.recipe, in_full or len(study.datasets) > 1
    maps = [heat_map(study, *choice) for choice in product(recipe.protocols, recipe.scalers) if over_days]
    extras: list[View] = [time_plot(study)] if over_days else []
    extras += [winners_table(study)] if in_full or recipe.tune else []
    answer = protocols_table(study)
    answer = replace(answer, notes=[*answer.notes, standing(study)])
    return [departures(study), published_table(study), *maps, time_table(study), *extras, answer]


def report(study: Study) -> list[View]:
    results = [listed.result for listed in study.finished.values()]
    return [*study_views(study, in_full=True), *methods(results, Reading())]
