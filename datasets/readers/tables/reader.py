"""Reading a labelled table, from one file or several, as a Dataset."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.common.progress import report
from baserate.datasets.common.spill import filtered, spilling_if_large, with_changed, without
from baserate.datasets.common.threads import map_columns
from baserate.datasets.dataset import Dataset, Role, ScheduleMatch
from baserate.datasets.errors import AmbiguousInputError, InputError, join_names, unknown_name_error
from baserate.datasets.kinds import SCORES
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.labels import (
    LABEL_KEYS,
    NO_LABELS_NOTE,
    Labels,
    NoLabelsError,
    as_text,
    label_candidates,
    read_labels,
    with_benign,
)
from baserate.datasets.readers.schedule.labelling import label_by_schedule
from baserate.datasets.readers.scores.columns import holds_only_scores, read_scores
from baserate.datasets.readers.tables import external_labels
from baserate.datasets.readers.tables import roles as detect
from baserate.datasets.readers.tables.cleaning import CleanedTable, clean_table, find_column
from baserate.datasets.readers.tables.concatenation import describe_files, join
from baserate.datasets.readers.tables.formats.dispatch import read_raw_tables
from baserate.datasets.readers.tables.label_column import choose_label, read_label_column
from baserate.datasets.readers.tables.label_leaks import one_hot_classes
from baserate.datasets.readers.tables.layouts import Layout
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.readers.tables.split_column import find_part_column, read_parts
from baserate.datasets.readers.tables.times import CLOCK, drop_1970_dates, parse_times
from baserate.datasets.source import COLUMN_KINDS, Source

_ROLE_OF_KIND: dict[str, Role] = {
    "feature": "feature",
    "category": "feature",
    "identifier": "identifier",
    "time": "identifier",
    "metadata": "metadata",
}


def read_table(files: list[InputFile], source: Source) -> Dataset:
    tables, label_files = external_labels.separate_label_files(files, source)
    with spilling_if_large(sum(file.size() for file in tables) / source.read_every):
        return build_dataset(read_raw_tables(tables, source), source, label_files)


def build_dataset(raw_tables: Iterable[RawTable], source: Source, label_files: Sequence[InputFile] = ()) -> Dataset:
    """Build a Dataset from raw tables: clean and concatenate them, encode the label, and assign each column a role."""
    files = list(map(lambda raw: clean_table(raw, source), raw_tables))  # noqa: C417 - frees each raw table early
    report("Inferring the columns' roles")
    if label_files and not (source.attacks or source.ignores_labels):
        files = external_labels.label_from_files(files, list(label_files), source)
    if not (source.label or source.attacks or source.ignores_labels):
        files = external_labels.label_from_names(files, needs_benign_name=source.may_lack_labels)
    is_unlabelled = source.may_lack_labels and all(
        not file.label_origin and external_labels.is_unlabelled(file, source.label) for file in files
    )
    has_own_labels = not (source.attacks or is_unlabelled or source.ignores_labels)
    if has_own_labels:
        files, decisions = _labelled_files(files, source)
    else:
        files = list(map(external_labels.without_empty_labels, files))
        decisions = _merged_decisions(files)
    layout = replace(files[0].layout, benign=files[0].raw.benign or files[0].layout.benign)
    table = join(files, decisions)
    matches: list[ScheduleMatch] = []
    if has_own_labels:
        try:
            label, labels = _read_labels(table, files, source, layout, decisions)
        except NoLabelsError as error:
            error.has_times = bool(detect.time_candidates(table))
            raise
        table = without(table, [label])
    else:
        labels, matches = _made_labels(table, files[0], source, decisions)

    labelled = labels.codes >= 0
    file_ends = np.cumsum([len(file.table) for file in files])
    rows = [int(np.count_nonzero(part)) for part in np.split(labelled, file_ends[:-1])]
    table = filtered(table, labelled)
    labels = replace(labels, codes=labels.codes[labelled])

    kinds = _given_kinds(table, source, layout)
    if part_column := find_part_column(table, kinds):
        kinds[part_column] = "metadata"
    if not files[0].raw.has_header:
        kinds = dict.fromkeys(detect.ports_after_addresses(table), "identifier") | kinds
    table, time_column, roles = _assign_roles(table, labels, layout, kinds, source, decisions)
    dataset_kind = layout.kind
    features = [name for name, role in roles.items() if role in ("feature", "label")]
    if source.score is not None or holds_only_scores(table, features, labels):
        scores, score_decisions = read_scores(table, roles, labels, part_column, source)
        # Keep the other columns, because the confidence intervals use times and entities.
        table = scores.hstack(table.drop(scores.columns, strict=False))
        dataset_kind, part_column, roles = SCORES, None, dict.fromkeys(table.columns, "metadata")
        decisions |= score_decisions
    elif source.lower_is_attack is not None:
        raise InputError(
            f"{files[0].name} is not a file of scores, so it does not take --lower-is-attack or "
            "--higher-is-attack. See `baserate score`."
        )
    elif "feature" not in roles.values():
        raise InputError(f"{files[0].name} has a label but no feature column.")
    elif part_column:
        table = table.with_columns(read_parts(table[part_column]))
        if {"train", "test"} <= set(table[part_column].unique()):
            decisions["split"] = f"column {part_column}"
        else:
            decisions["split"] = f"column {part_column} lacks train or test, so it is not used"
            part_column = None
    if negative := detect.negative_durations_note(table):
        decisions["negative"] = negative

    return Dataset(
        table=table,
        roles=roles,
        labels=labels.codes,
        classes=labels.classes,
        benign=labels.benign,
        files=describe_files(files, rows, layout),
        kind=dataset_kind,
        time_column=time_column,
        part_column=part_column,
        skipped={
            "empty": sum(file.empty_lines for file in files),
            "header": sum(file.header_lines for file in files),
            "unlabelled": len(labelled) - len(labels.codes),
        },
        decisions=decisions,
        has_labels=has_own_labels or bool(source.attacks),
        schedule=matches,
    )


def _labelled_files(files: list[CleanedTable], source: Source) -> tuple[list[CleanedTable], dict[str, str]]:
    """Drop the files without a label column, unless all lack one. Return the rest and their merged decisions."""
    # An archive often holds a second table that only describes the columns.
    kept = [file for file in files if source.label or label_candidates(file.table.columns)] or files
    decisions = _merged_decisions(kept)
    if ignored := set(files) - set(kept):
        decisions["passed over"] = f"{join_names(file.name for file in files if file in ignored)}: no label column"
    return kept, decisions


def _merged_decisions(files: list[CleanedTable]) -> dict[str, str]:
    decisions = {"layout": files[0].layout.title}
    for file in files:
        decisions |= file.decisions
        if file.label_origin:
            decisions["label"] = f"from {file.label_origin}"
    differing = sum((file.differing_rows for file in files), Counter[str]())
    for name, rows in differing.items():
        decisions["repeated column"] = f"the second {name} is dropped, though it differs in {rows:,} rows"
    return decisions


def _read_labels(
    table: pl.DataFrame, files: list[CleanedTable], source: Source, layout: Layout, decisions: dict[str, str]
) -> tuple[str, Labels]:
    """Choose the label column and encode it. Return its name and the labels, and update `decisions`."""
    name = join_names((file.name for file in files), 1)
    origin = next((file.label_origin for file in reversed(files) if file.label_origin), None)
    if origin:
        label = external_labels.LABEL
    elif source.label:
        label = find_column(source.label, table.columns, layout)
    else:
        described = name if files[0].raw.has_header else f"{name}, which has no header,"
        label = choose_label(table, described, files[0].raw.label, layout)
    try:
        labels = read_label_column(table, label, source, layout)
    except AmbiguousInputError as error:
        if not origin:
            raise
        question = f"There is no label column, so the labels come from {origin}. {error.question}"
        raise AmbiguousInputError(question, error.option, error.choices) from error
    decisions.setdefault("label", label.rstrip())
    decisions |= {"benign": labels.benign or "no class"} | labels.decisions
    if attempts := _count_attempts(labels, layout):
        decisions["attempted"] = f"{attempts:,} attempted attacks count as benign, as their labellers advise"
    return label, labels


def _made_labels(
    table: pl.DataFrame, file: CleanedTable, source: Source, decisions: dict[str, str]
) -> tuple[Labels, list[ScheduleMatch]]:
    """Label the rows by the schedule of attacks. Without one, put them all in the benign class."""
    layout = file.layout
    benign = decisions["benign"] = layout.benign or "benign"
    if not source.attacks:
        decisions["label"] = NO_LABELS_NOTE.format("row", "--attacks")
        return Labels(np.zeros(len(table), np.int16), (benign,), benign, {}, {}), []
    names = _time_columns(table, _given_kinds(table, source, layout))
    if not names:
        raise InputError(f"--attacks needs times, and {file.name} has none. Name their column with --column COL=time.")
    times = _read_times(table, names[0], layout, source, decisions)
    column, matches = label_by_schedule(table, times, source, benign, decisions)
    labels = read_labels(column, with_benign(source, benign), layout.class_name, benign)
    if own := [name for name in table.columns if key(name) in LABEL_KEYS]:
        decisions["label"] += f", in place of the column {join_names(own)}"
    decisions |= {"benign": labels.benign or "no class"} | labels.decisions
    return labels, matches


def _count_attempts(labels: Labels, layout: Layout) -> int:
    """Count the rows labelled as attempted attacks that the layout treats as benign."""
    attempts = {name: rows for name, rows in labels.raw_counts.items() if "attempt" in key(name)}
    return sum(rows for name, rows in attempts.items() if layout.class_name(name) == layout.benign)


def _assign_roles(
    table: pl.DataFrame,
    labels: Labels,
    layout: Layout,
    kinds: dict[str, str],
    source: Source,
    decisions: dict[str, str],
) -> tuple[pl.DataFrame, str | None, dict[str, Role]]:
    """Parse the time column and normalise categories. Return the table, the time column's name, and the roles.

    `kinds` holds the columns whose kind is already decided, mostly by --column.
    """
    for name, kind in kinds.items():
        if kind not in COLUMN_KINDS:
            raise unknown_name_error("kind of column", kind, COLUMN_KINDS)
        if name in layout.leaking_columns and kind != "metadata":
            raise InputError(f"Column {name!r} reveals the label, so it can only be metadata.")
    times = _time_columns(table, kinds)
    if times:
        table = table.with_columns(_read_times(table, times[0], layout, source, decisions))
    one_hot = set(one_hot_classes(table[[name for name in table.columns if not layout.column_name(name)]], labels))

    def role_of(column: pl.Series) -> Role:
        if column.name in kinds or column.name in times:
            return _ROLE_OF_KIND[kinds.get(column.name, "time")]
        return "label" if column.name in one_hot else detect.infer_role(column, labels, layout)

    roles = dict(zip(table.columns, map_columns(role_of, table), strict=True))
    categorical = (column for column in table if roles[column.name] == "feature" and column.dtype == pl.String)
    return with_changed(table, map_columns(_as_categories, categorical)), times[0] if times else None, roles


def _as_categories(column: pl.Series) -> pl.Series:
    """Normalise each distinct value once, as that is slow."""
    cells = column.unique()
    categories = as_text(cells).str.to_lowercase().replace("", None)
    detect.check_categories(categories)
    return column if categories.equals(cells) else column.replace_strict(cells, categories, return_dtype=pl.String)


def _given_kinds(table: pl.DataFrame, source: Source, layout: Layout) -> dict[str, str]:
    return {find_column(name, table.columns, layout): kind for name, kind in source.columns}


def _time_columns(table: pl.DataFrame, kinds: dict[str, str]) -> list[str]:
    """Return the columns that hold times. The first is the rows' time."""
    given = [name for name, kind in kinds.items() if kind == "time"]
    return given + [name for name in detect.time_candidates(table) if name not in kinds]


def _read_times(table: pl.DataFrame, name: str, layout: Layout, source: Source, decisions: dict[str, str]) -> pl.Series:
    parsed, time_format = parse_times(_with_time_of_day(table, name), source.dates, layout.captures)
    dated = drop_1970_dates(parsed)
    fixed = layout.fix_times(dated)
    decisions["time"] = f"{name}, {time_format}"
    if not fixed.equals(dated):
        decisions["time"] += ", 12-hour clock fixed"
    undated = dated.null_count() - parsed.null_count()
    if undated:
        decisions["dated 1970"] = f"{undated:,} rows, which count as having no time"
    return fixed


def _with_time_of_day(table: pl.DataFrame, name: str) -> pl.Series:
    """Return the time column, joined with the time of day if the file has separate `date` and `time` columns."""
    for clock in table:
        if key(name) == "date" and key(clock.name) == "time" and clock.dtype == table[name].dtype == pl.String:
            sample = clock.drop_nulls().head(100).str.to_lowercase()
            if sample.str.contains(f"^{CLOCK}$").all():
                return table[name] + " " + clock
    return table[name]
