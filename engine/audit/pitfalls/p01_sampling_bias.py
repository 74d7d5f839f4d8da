"""P1: the data does not stand for the problem."""

import numpy as np
import polars as pl

from baserate.datasets.common.names import key, keys
from baserate.datasets.errors import join_names
from baserate.datasets.readers.tables.roles import source_address_column
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.methods.timeline import timeline_plot
from baserate.engine.audit.methods.univariate import Probe, label_probe
from baserate.engine.audit.tables import MOST_LISTED, ranking
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parts import FEWEST_DISTINCT, Part
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

TIME_POWER, SOURCE_POWER, SHIFT_POWER = 0.9, 0.8, 0.65
LOPSIDED_SHARE, _EXPECTED_ROWS = 0.05, 20
_FEWEST_TO_COMPARE = 200
_SOURCE_KEYS = keys("source, origin, market, markets, sensor, site, capture, dataset, collector, feed")


def _gives(what: str, univariate_score: float, bar: float) -> str:
    if univariate_score >= bar:
        return f"{what} alone gives the label, with a balanced accuracy of {formatting.fraction(univariate_score, 3)}."
    return (
        f"{what} alone reaches a balanced accuracy of {min(univariate_score, bar - 0.001):.3f}, under the bar of {bar}."
    )


def time(context: AuditContext) -> Finding:
    times, probe = context.own_times, label_probe(context)
    univariate_score = probe.univariate_score(pl.Series(times[probe.rows]))
    summary = _gives("Time", univariate_score, TIME_POWER)
    return finding(
        univariate_score >= TIME_POWER,
        summary,
        {"balanced_accuracy": univariate_score},
        timeline_plot(context),
        cause="time",
    )


def source(context: AuditContext) -> Finding:
    dataset, probe = context.dataset, label_probe(context)
    origins = _origins(context)
    senders = [] if (sender := source_address_column(dataset.table)) is None else [sender]
    if not origins and not senders:
        raise NotApplicable("The rows come from one file and one day, and name no source.")
    univariate_scores = probe.univariate_scores(column.gather(probe.rows) for column in (*origins, *senders))
    views = (
        _spread(context, [*origins, *senders]),
        ranking("Each source alone", "source", "balanced accuracy", univariate_scores, name="each-source-alone"),
    )
    if not origins:
        summary = "There is one file and one day; the sender's address is judged under P4.column."
        return Finding("not-applicable", summary, {"balanced_accuracy": univariate_scores}, views)
    origin = max(origins, key=lambda column: univariate_scores[column.name])
    is_found = univariate_scores[origin.name] >= SOURCE_POWER
    summary = _gives(f"The {origin.name}", univariate_scores[origin.name], SOURCE_POWER)
    if not is_found and (lopsided := _with_one_class(context, origins)):
        is_found, (origin, summary) = True, lopsided
    cause = f"column {origin.name}"
    if is_found and dataset.time_column:  # a file or a day is often just a stretch of time
        by_origin = Probe(probe.rows, origin.gather(probe.rows).rank("dense").to_numpy(), probe.rows, context.rng())
        cause = (
            "time"
            if by_origin.univariate_score(dataset.table[dataset.time_column].gather(by_origin.rows)) >= TIME_POWER
            else cause
        )
    return finding(is_found, summary, {"balanced_accuracy": univariate_scores}, *views, cause=cause)


def _with_one_class(context: AuditContext, origins: list[pl.Series]) -> tuple[pl.Series, str] | None:
    """A sizeable source that has only benign rows, or only attacks, where the other kind was to be expected."""
    shares = np.bincount(context.sides) / len(context.sides)
    for origin in origins if context.dataset.benign else ():
        sides = pl.DataFrame({"name": origin, "side": context.sides}).group_by("name").agg(pl.len(), pl.mean("side"))
        for name, rows, attacks in (
            sides.filter(pl.col("side").is_in([0.0, 1.0])).sort("len", "name", descending=True).rows()
        ):
            if rows >= LOPSIDED_SHARE * len(origin) and rows * shares[1 - int(attacks)] >= _EXPECTED_ROWS:
                return (
                    origin,
                    f"All {rows:,} rows of the {origin.name} {name} are {'attacks' if attacks else 'benign'}.",
                )
    return None


def _origins(context: AuditContext) -> list[pl.Series]:
    dataset = context.dataset
    origins = [
        column for column in dataset.table if column.name == dataset.source_column or key(column.name) in _SOURCE_KEYS
    ]
    origins.append(pl.Series("file", [file.name for file in dataset.files]).gather(dataset.file_of_row))
    if dataset.time_column and dataset.kind.is_recorded_by_day:
        days = dataset.table[dataset.time_column].dt.date()
        origins += [days.rename("day").cast(pl.String)] if days.min() != days.max() else []
    return [origin.cast(pl.String).fill_null("?") for origin in origins if origin.drop_nulls().n_unique() > 1]


def _spread(context: AuditContext, origins: list[pl.Series]) -> Table:
    dataset, commonest = context.dataset, []
    for origin in origins:
        pairs = pl.DataFrame({"label": dataset.labels, "origin": origin}).group_by("label", "origin").len()
        first = pairs.sort("len", "origin", descending=[True, False]).unique("label", keep="first")
        commonest.append({label: (str(name), rows) for label, name, rows in first.rows()})
    rows = [
        [
            Cell(formatting.shortened(name, 26)),
            formatting.count_cell(count),
            *(
                Cell(f"{formatting.percent(each[label][1] / count):>5} {formatting.shortened(each[label][0], 16)}")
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


def shift(context: AuditContext) -> Finding:
    """Within a class, and on distinct rows: neither other shares nor one much-repeated row is a shift."""
    split_data, univariate_scores = context.split_data, dict[str, float]()
    sides = (
        {"benign": split_data.labels == 0, "attack": split_data.labels > 0}
        if split_data.has_benign
        else {"all": split_data.labels >= 0}
    )
    for side, is_on_side in sides.items():
        rows = np.flatnonzero(is_on_side & ((split_data.parts == Part.TRAIN) | (split_data.parts == Part.TEST)))
        rows = rows[
            unique_first_seen(split_data.groups[rows].astype(np.int64) * 2 + (split_data.parts[rows] == Part.TEST))[0]
        ]
        is_test = (split_data.parts[rows] == Part.TEST).astype(np.int8)
        if np.bincount(is_test, minlength=2).min() >= _FEWEST_TO_COMPARE:
            probe = Probe(rows, is_test, split_data.groups[rows], context.rng())
            columns = (column for column in probe.model_columns(context) if column.name not in split_data.identifiers)
            univariate_scores |= {
                f"{name} ({side})": univariate_score
                for name, univariate_score in probe.univariate_scores(columns).items()
            }
    if not univariate_scores:
        raise NotApplicable(f"No class has {_FEWEST_TO_COMPARE} distinct rows in both training and test.")
    univariate_scores = dict(sorted(univariate_scores.items(), key=lambda pair: -pair[1])[:MOST_LISTED])
    name, univariate_score = next(iter(univariate_scores.items()))
    summary = f"No column tells test rows from training rows: the best reaches {univariate_score:.2f}, and a coin 0.50."
    if univariate_score >= SHIFT_POWER:
        summary = (
            f"Test rows differ from training rows: {name} tells them apart with "
            f"{univariate_score:.2f}, against a coin's 0.50."
        )
    table = ranking(
        "Telling test rows from training rows",
        "column",
        "balanced accuracy",
        univariate_scores,
        name="telling-test-rows-from-training-rows",
    )
    return finding(univariate_score >= SHIFT_POWER, summary, {"balanced_accuracy": univariate_scores}, table)


def small(context: AuditContext) -> Finding:
    classes = [figures for figures in context.evaluation.classes if figures.support or figures.trained]
    classes.sort(key=lambda figures: figures.distinct)
    few = [figures.name for figures in classes if figures.distinct < FEWEST_DISTINCT]
    summary = f"Every class has at least {FEWEST_DISTINCT} distinct test rows."
    if few:
        summary = f"Too small to judge, with under {FEWEST_DISTINCT} distinct test rows: {join_names(few, 3)}."
    elif len(classes) < 2:
        summary = f"All rows are {classes[0].name}, so nothing can be said of any other class."
    rows = [
        [
            Cell(figures.name),
            formatting.count_cell(figures.support),
            formatting.alerted(formatting.count_cell(figures.distinct), figures.name in few),
            formatting.fraction_cell(figures.recall),
            Cell(formatting.between(figures.recall_interval)),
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
