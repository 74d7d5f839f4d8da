"""P1: the data does not stand for the problem."""

import numpy as np
import polars as pl

from baserate.datasets.errors import listing
from baserate.datasets.names import key, keys
from baserate.datasets.readers.roles import sender_column
from baserate.engine.audit.bench import Bench
from baserate.engine.audit.evidence import MOST_LISTED, ranking
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.power import Probe, label_probe
from baserate.engine.audit.timeline import timeline_plot
from baserate.engine.groups import distinct
from baserate.engine.result import FEWEST_DISTINCT, Part
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table

TIME_POWER, SOURCE_POWER, SHIFT_POWER = 0.9, 0.8, 0.65
LOPSIDED_SHARE, _EXPECTED_ROWS = 0.05, 20
_FEWEST_TO_COMPARE = 200
_SOURCE_KEYS = keys("source, origin, market, markets, sensor, site, capture, dataset, collector, feed")


def _gives(what: str, power: float, bar: float) -> str:
    if power >= bar:
        return f"{what} alone gives the label, with a balanced accuracy of {wording.share(power, 3)}."
    return f"{what} alone reaches a balanced accuracy of {min(power, bar - 0.001):.3f}, under the bar of {bar}."


def time(bench: Bench) -> Finding:
    times, probe = bench.own_times, label_probe(bench)
    power = probe.power(pl.Series(times[probe.rows]))
    summary = _gives("Time", power, TIME_POWER)
    return finding(power >= TIME_POWER, summary, {"balanced_accuracy": power}, timeline_plot(bench), cause="time")


def source(bench: Bench) -> Finding:
    dataset, probe = bench.dataset, label_probe(bench)
    origins = _origins(bench)
    senders = [] if (sender := sender_column(dataset.table)) is None else [sender]
    if not origins and not senders:
        raise NotApplicable("The rows come from one file and one day, and name no source.")
    powers = probe.powers(column.gather(probe.rows) for column in (*origins, *senders))
    views = (
        _spread(bench, [*origins, *senders]),
        ranking("Each source alone", "source", "balanced accuracy", powers, name="each-source-alone"),
    )
    if not origins:
        summary = "There is one file and one day; the sender's address is judged under P4.column."
        return Finding("not-applicable", summary, {"balanced_accuracy": powers}, views)
    origin = max(origins, key=lambda column: powers[column.name])
    is_found = powers[origin.name] >= SOURCE_POWER
    summary = _gives(f"The {origin.name}", powers[origin.name], SOURCE_POWER)
    if not is_found and (lopsided := _with_one_class(bench, origins)):
        is_found, (origin, summary) = True, lopsided
    cause = f"column {origin.name}"
    if is_found and dataset.time_column:  # a file or a day is often just a stretch of time
        by_origin = Probe(probe.rows, origin.gather(probe.rows).rank("dense").to_numpy(), probe.rows, bench.rng())
        cause = (
            "time"
            if by_origin.power(dataset.table[dataset.time_column].gather(by_origin.rows)) >= TIME_POWER
            else cause
        )
    return finding(is_found, summary, {"balanced_accuracy": powers}, *views, cause=cause)


def _with_one_class(bench: Bench, origins: list[pl.Series]) -> tuple[pl.Series, str] | None:
    """A sizeable source that has only benign rows, or only attacks, where the other kind was to be expected."""
    shares = np.bincount(bench.sides) / len(bench.sides)
    for origin in origins if bench.dataset.benign else ():
        sides = pl.DataFrame({"name": origin, "side": bench.sides}).group_by("name").agg(pl.len(), pl.mean("side"))
        for name, rows, attacks in (
            sides.filter(pl.col("side").is_in([0.0, 1.0])).sort("len", "name", descending=True).rows()
        ):
            if rows >= LOPSIDED_SHARE * len(origin) and rows * shares[1 - int(attacks)] >= _EXPECTED_ROWS:
                return (
                    origin,
                    f"All {rows:,} rows of the {origin.name} {name} are {'attacks' if attacks else 'benign'}.",
                )
    return None


def _origins(bench: Bench) -> list[pl.Series]:
    dataset = bench.dataset
    origins = [
        column for column in dataset.table if column.name == dataset.source_column or key(column.name) in _SOURCE_KEYS
    ]
    origins.append(pl.Series("file", [file.name for file in dataset.files]).gather(dataset.file_of_row))
    if dataset.time_column and dataset.kind.is_recorded_by_day:
        days = dataset.table[dataset.time_column].dt.date()
        origins += [days.rename("day").cast(pl.String)] if days.min() != days.max() else []
    return [origin.cast(pl.String).fill_null("?") for origin in origins if origin.drop_nulls().n_unique() > 1]


def _spread(bench: Bench, origins: list[pl.Series]) -> Table:
    dataset, commonest = bench.dataset, []
    for origin in origins:
        pairs = pl.DataFrame({"label": dataset.labels, "origin": origin}).group_by("label", "origin").len()
        first = pairs.sort("len", "origin", descending=[True, False]).unique("label", keep="first")
        commonest.append({label: (str(name), rows) for label, name, rows in first.rows()})
    rows = [
        [
            Cell(wording.shortened(name, 26)),
            wording.count_cell(count),
            *(
                Cell(f"{wording.percent(each[label][1] / count):>5} {wording.shortened(each[label][0], 16)}")
                for each in commonest
            ),
        ]
        for label, (name, count) in list(enumerate(dataset.class_counts.items()))[: 2 * MOST_LISTED]
        if count
    ]
    columns = [Column(origin.name, True, optional=place) for place, origin in enumerate(origins)]
    note = "The commonest source of each class, and its share of the class."
    return Table(
        "Where the classes come from",
        [Column("class", left=True), Column("rows"), *columns],
        rows,
        notes=[note],
        name="where-the-classes-come-from",
    )


def shift(bench: Bench) -> Finding:
    """Within a class, and on distinct rows: neither other shares nor one much-repeated row is a shift."""
    trial, powers = bench.trial, dict[str, float]()
    sides = (
        {"benign": trial.labels == 0, "attack": trial.labels > 0} if trial.has_benign else {"all": trial.labels >= 0}
    )
    for side, is_on_side in sides.items():
        rows = np.flatnonzero(is_on_side & ((trial.parts == Part.TRAIN) | (trial.parts == Part.TEST)))
        rows = rows[distinct(trial.groups[rows].astype(np.int64) * 2 + (trial.parts[rows] == Part.TEST))[0]]
        is_test = (trial.parts[rows] == Part.TEST).astype(np.int8)
        if np.bincount(is_test, minlength=2).min() >= _FEWEST_TO_COMPARE:
            probe = Probe(rows, is_test, trial.groups[rows], bench.rng())
            columns = (column for column in probe.model_columns(bench) if column.name not in trial.identifiers)
            powers |= {f"{name} ({side})": power for name, power in probe.powers(columns).items()}
    if not powers:
        raise NotApplicable(f"No class has {_FEWEST_TO_COMPARE} distinct rows in both training and test.")
    powers = dict(sorted(powers.items(), key=lambda pair: -pair[1])[:MOST_LISTED])
    name, power = next(iter(powers.items()))
    summary = f"No column tells test rows from training rows: the best reaches {power:.2f}, and a coin 0.50."
    if power >= SHIFT_POWER:
        summary = (
            f"Test rows differ from training rows: {name} tells them apart with {power:.2f}, against a coin's 0.50."
        )
    table = ranking(
        "Telling test rows from training rows",
        "column",
        "balanced accuracy",
        powers,
        name="telling-test-rows-from-training-rows",
    )
    return finding(power >= SHIFT_POWER, summary, {"balanced_accuracy": powers}, table)


def small(bench: Bench) -> Finding:
    classes = [figures for figures in bench.evaluation.classes if figures.support or figures.trained]
    classes.sort(key=lambda figures: figures.distinct)
    few = [figures.name for figures in classes if figures.distinct < FEWEST_DISTINCT]
    summary = f"Every class has at least {FEWEST_DISTINCT} distinct test rows."
    if few:
        summary = f"Too small to judge, with under {FEWEST_DISTINCT} distinct test rows: {listing(few, 3)}."
    elif len(classes) < 2:
        summary = f"All rows are {classes[0].name}, so nothing can be said of any other class."
    rows = [
        [
            Cell(figures.name),
            wording.count_cell(figures.support),
            wording.alerted(wording.count_cell(figures.distinct), figures.name in few),
            wording.share_cell(figures.recall),
            Cell(wording.between(figures.recall_interval)),
        ]
        for figures in classes[:MOST_LISTED]
    ]
    table = Table(
        "The smallest classes",
        [Column("class", left=True), *map(Column, ("test", "distinct", "recall", "95%"))],
        rows,
        name="the-smallest-classes",
    )
    return finding(
        few or len(classes) < 2, summary, {"distinct_test_rows": {each.name: each.distinct for each in classes}}, table
    )
