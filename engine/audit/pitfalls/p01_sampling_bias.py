"""P1: the data does not represent the real problem."""

from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common.names import key, keys
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import join_names
from baserate.datasets.readers.tables.roles import source_address_column
from baserate.engine.audit.checks import INFLATION, TOO_LITTLE_DATA
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Effect, Finding, NotApplicable, at_least, finding, under
from baserate.engine.audit.methods.confounding import effect_of_strata
from baserate.engine.audit.methods.effects import Outcomes
from baserate.engine.audit.methods.timeline import assign_periods, timeline_plot
from baserate.engine.audit.methods.univariate import MARGIN, UnivariateScorer, label_scorer
from baserate.engine.audit.tables import MAX_LISTED, describe_effect, ranking_table, sorted_by_value
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.core.parts import MIN_DISTINCT_TEST_ROWS, Part
from baserate.engine.results.evaluation import ClassMetrics
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

# The univariate scores at which a check reports a finding.
TIME_THRESHOLD, SOURCE_THRESHOLD, SHIFT_THRESHOLD = 0.9, 0.8, 0.65
_MEASURED_FROM = 0.6  # the univariate score from which the effect of time or of a source is measured
_ROWS_PER_PERIOD, _MAX_PERIODS = 40, 256
_MIN_MIXED_PERIODS = 4  # fewer may only be those in which an attack starts or ends
# A source with only one class is reported if it has this fraction of the rows, and if chance would have given it this
# many rows of the other class.
_MIN_SOURCE_FRACTION, _MIN_EXPECTED_ROWS = 0.05, 20
_MIN_SHIFT_ROWS = 200  # distinct rows of a class, in training and in test
_SOURCE_KEYS = keys("source, origin, market, markets, sensor, site, capture, dataset, collector, feed")


def _describe_score(subject: str, score: float, threshold: float) -> str:
    if score >= threshold:
        return f"{subject} alone predicts the label, with a balanced accuracy of {formatting.fraction(score, 3)}."
    shown = min(score, threshold - 0.001)  # so that it is not rounded up to the threshold
    return f"{subject} alone reaches a balanced accuracy of {shown:.3f}, against a threshold of {threshold}."


def time(context: AuditContext) -> Finding:
    """Measure how well a row's time alone predicts its label."""
    times, scorer = context.dataset_times, label_scorer(context)
    score = scorer.score(pl.Series(times[scorer.rows]))
    status, summary = at_least(score, TIME_THRESHOLD, MARGIN), _describe_score("Time", score, TIME_THRESHOLD)
    found = finding(status, summary, {"balanced_accuracy": score}, timeline_plot(context), cause="time")
    test_times, effect = context.evaluation.test.times, None
    if score >= _MEASURED_FROM and test_times is not None:
        periods = int(np.clip(len(test_times) // _ROWS_PER_PERIOD, 2, _MAX_PERIODS))
        effect = _effect_within(context, assign_periods(test_times, periods), _MIN_MIXED_PERIODS)
    return _with_effect(found, effect, "period")


def _effect_within(context: AuditContext, strata: np.ndarray, min_mixed_strata: int = 1) -> Effect | None:
    if not context.dataset.benign:
        return None
    return effect_of_strata(Outcomes.of(context.evaluation), strata, min_mixed_strata)


def _with_effect(found: Finding, effect: Effect | None, stratum: str) -> Finding:
    """Judge a biased sample: it is inflation if the model is shown to gain from it, and otherwise cannot be told."""
    summary = found.summary
    if effect:
        summary += f" Comparing rows of the same {stratum}, {describe_effect(effect)}."
    elif found.status == "found":
        summary += f" Too few test rows share a {stratum} with another class to show what the model gains by it."
    judged = effect.judged() if effect else "clear"
    if judged == "found":
        return replace(found, status="found", summary=summary, effect=effect, own_kind=INFLATION)
    if found.status == "clear":
        return replace(found, status=judged, summary=summary, effect=effect)
    return replace(found, summary=summary, effect=effect, own_kind=TOO_LITTLE_DATA)


def source(context: AuditContext) -> Finding:
    """Measure how well a row's source (its file, day, sensor or market) predicts its label."""
    dataset, scorer = context.dataset, label_scorer(context)
    sources, sender = _source_columns(dataset), source_address_column(dataset.table)
    shown = sources if sender is None else [*sources, sender]  # the sender is shown here, but judged by P4.column
    if not shown:
        raise NotApplicable("The rows come from one file and one day, and have no source column.")
    scores = scorer.scores(column.gather(scorer.rows) for column in shown)
    evidence = {"balanced_accuracy": scores}
    views = (
        _sources_table(dataset, shown),
        ranking_table("Each source alone", "source", "balanced accuracy", scores, name="each-source-alone"),
    )
    if not sources:
        summary = "There is one file and one day; the sender's address is judged under P4.column."
        return Finding("not-applicable", summary, evidence, views)

    column = max(sources, key=lambda column: scores[column.name])
    score = scores[column.name]
    status = at_least(score, SOURCE_THRESHOLD, MARGIN)
    summary = _describe_score(f"The {column.name}", score, SOURCE_THRESHOLD)
    single_class = None if status == "found" else _find_single_class_source(context, sources)
    if single_class:
        status = "found"
        column, summary = single_class
    effect, cause = None, f"column {column.name}"
    if status == "found" or score >= _MEASURED_FROM:
        if not context.job.test_dataset:
            test_sources = column.gather(context.split_data.rows(Part.TEST))
            effect = _effect_within(context, test_sources.rank("dense").to_numpy().astype(np.int64))
        if _time_predicts(context, column, scorer.rows):
            cause = "time"
    return _with_effect(finding(status, summary, evidence, *views, cause=cause), effect, column.name)


def _source_columns(dataset: Dataset) -> list[pl.Series]:
    """Return, as text, the columns that say where a row came from, its file and its day. Skip constant ones."""
    columns = [
        column for column in dataset.table if column.name == dataset.source_column or key(column.name) in _SOURCE_KEYS
    ]
    columns.append(pl.Series("file", [file.name for file in dataset.files]).gather(dataset.file_of_row))
    if dataset.time_column and dataset.kind.is_recorded_by_day:
        days = dataset.table[dataset.time_column].dt.date()
        if days.min() != days.max():
            columns.append(days.rename("day").cast(pl.String))
    return [column.cast(pl.String).fill_null("?") for column in columns if column.drop_nulls().n_unique() > 1]


def _find_single_class_source(context: AuditContext, sources: list[pl.Series]) -> tuple[pl.Series, str] | None:
    """Find a large source with only benign rows or only attacks. Return its column and a summary, or None."""
    if not context.dataset.benign:
        return None
    benign_fraction, attack_fraction = np.bincount(context.coarse_labels) / len(context.coarse_labels)
    for column in sources:
        table = pl.DataFrame({"name": column, "attack": context.coarse_labels})
        by_source = table.group_by("name").agg(pl.len(), pl.mean("attack"))
        single_class = by_source.filter(pl.col("attack").is_in([0.0, 1.0])).sort("len", "name", descending=True)
        for name, count, is_attack in single_class.rows():
            expected_others = count * (benign_fraction if is_attack else attack_fraction)
            if count >= _MIN_SOURCE_FRACTION * len(column) and expected_others >= _MIN_EXPECTED_ROWS:
                kind = "attacks" if is_attack else "benign"
                return column, f"All {count:,} rows of the {column.name} {name} are {kind}."
    return None


def _time_predicts(context: AuditContext, column: pl.Series, rows: np.ndarray) -> bool:
    """Return whether time alone predicts a source column. A file or a day is often just a period of time."""
    dataset = context.dataset
    if not dataset.time_column:
        return False
    scorer = UnivariateScorer(rows, column.gather(rows).rank("dense").to_numpy(), rows, context.rng())
    return scorer.score(dataset.table[dataset.time_column].gather(scorer.rows)) >= TIME_THRESHOLD


def _commonest_source_by_label(dataset: Dataset, column: pl.Series) -> dict[int, tuple[str, int]]:
    """Return the name of each label's commonest source, and the label's number of rows from it."""
    counts = pl.DataFrame({"label": dataset.labels, "source": column}).group_by("label", "source").len()
    commonest = counts.sort("len", "source", descending=[True, False]).unique("label", keep="first")
    return {label: (str(name), count) for label, name, count in commonest.rows()}


def _sources_table(dataset: Dataset, sources: list[pl.Series]) -> Table:
    commonest = [_commonest_source_by_label(dataset, column) for column in sources]
    rows = []
    for label, (class_name, class_size) in enumerate(list(dataset.class_counts.items())[: 2 * MAX_LISTED]):
        if not class_size:
            continue
        cells = [Cell(formatting.shortened(class_name, 26)), formatting.count_cell(class_size)]
        for by_label in commonest:
            name, count = by_label[label]
            cells.append(Cell(f"{formatting.percent(count / class_size):>5} {formatting.shortened(name, 16)}"))
        rows.append(cells)
    columns = [Column("class", left=True), Column("rows")]
    columns += [Column(column.name, left=True, optional=index) for index, column in enumerate(sources)]
    note = "Each class's commonest source, and the percentage of the class that comes from it."
    return Table("Where the classes come from", columns, rows, notes=[note], name="where-the-classes-come-from")


def shift(context: AuditContext) -> Finding:
    """Measure covariate shift: how well any one column separates test rows from training rows."""
    scores = _shift_scores(context)
    if not scores:
        raise NotApplicable(f"No class has {_MIN_SHIFT_ROWS} distinct rows in both training and test.")
    name, best = next(iter(scores.items()))
    status = at_least(best, SHIFT_THRESHOLD, MARGIN)
    if status != "clear":
        summary = f"Test rows differ from training rows: {name} separates them with {best:.2f}; chance is 0.50."
    else:
        summary = f"No column separates test rows from training rows. The best reaches {best:.2f}; chance is 0.50."
    table = ranking_table(
        "Separating test rows from training rows",
        "column",
        "balanced accuracy",
        scores,
        name="telling-test-rows-from-training-rows",
    )
    return finding(status, summary, {"balanced_accuracy": scores}, table)


def _shift_scores(context: AuditContext) -> dict[str, float]:
    """Return the highest univariate scores for predicting whether a row is a test row.

    Benign rows and attacks are scored separately, and duplicates count once. So neither a change in class proportions
    nor one much-repeated row counts as a shift.
    """
    split_data = context.split_data
    is_test = split_data.parts == Part.TEST
    is_used = is_test | (split_data.parts == Part.TRAIN)
    if split_data.has_benign:
        masks = {"benign": split_data.labels == 0, "attack": split_data.labels > 0}
    else:
        masks = {"all": split_data.labels >= 0}
    scores = {}
    for class_name, is_member in masks.items():
        rows = np.flatnonzero(is_member & is_used)
        first_in_part, _ = unique_first_seen(split_data.groups[rows].astype(np.int64) * 2 + is_test[rows])
        rows = rows[first_in_part]
        target = is_test[rows].astype(np.int8)
        if np.bincount(target, minlength=2).min() < _MIN_SHIFT_ROWS:
            continue
        scorer = UnivariateScorer(rows, target, split_data.groups[rows], context.rng())
        columns = [column for column in scorer.model_columns(context) if column.name not in split_data.identifiers]
        for name, score in scorer.scores(columns).items():
            scores[f"{name} ({class_name})"] = score
    return dict(list(sorted_by_value(scores).items())[:MAX_LISTED])


def small(context: AuditContext) -> Finding:
    """Find classes with too few distinct test rows to estimate their recall."""
    classes = [figures for figures in context.evaluation.classes if figures.support or figures.trained]
    classes.sort(key=lambda figures: figures.distinct)
    too_small = [figures.name for figures in classes if figures.distinct < MIN_DISTINCT_TEST_ROWS]
    if too_small:
        summary = (
            f"Too small to judge, with under {MIN_DISTINCT_TEST_ROWS} distinct test rows: {join_names(too_small, 3)}."
        )
    elif len(classes) < 2:
        summary = f"All rows are {classes[0].name}, so no other class is tested."
    else:
        summary = (
            f"The smallest class has {classes[0].distinct:,} distinct test rows; {MIN_DISTINCT_TEST_ROWS} are needed."
        )
    evidence = {"distinct_test_rows": {figures.name: figures.distinct for figures in classes}}
    status = "found" if len(classes) < 2 else under(classes[0].distinct, MIN_DISTINCT_TEST_ROWS)
    return finding(status, summary, evidence, _smallest_classes_table(classes, too_small))


def _smallest_classes_table(classes: list[ClassMetrics], too_small: list[str]) -> Table:
    rows = [
        [
            Cell(figures.name),
            formatting.count_cell(figures.support),
            formatting.with_warning(formatting.count_cell(figures.distinct), figures.name in too_small),
            formatting.fraction_cell(figures.recall),
            Cell(formatting.format_interval(figures.recall_interval)),
        ]
        for figures in classes[:MAX_LISTED]
    ]
    columns = [Column("class", left=True), *map(Column, ("test", "distinct", "recall", "95%"))]
    return Table("The smallest classes", columns, rows, name="the-smallest-classes")
