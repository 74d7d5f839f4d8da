"""Any labelled table, in one file or many, as a Dataset."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.common.progress import report
from baserate.datasets.dataset import Dataset, Role
from baserate.datasets.errors import AmbiguousInputError, InputError, join_names, unknown_name_error
from baserate.datasets.kinds import SCORES
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.labels import Labels, as_text, label_candidates
from baserate.datasets.readers.scores.columns import holds_only_scores, read_scores
from baserate.datasets.readers.tables import external_labels
from baserate.datasets.readers.tables import roles as detect
from baserate.datasets.readers.tables.cleaning import Tidied, find_column, tidy
from baserate.datasets.readers.tables.concatenation import described_files, join
from baserate.datasets.readers.tables.formats.dispatch import read_members
from baserate.datasets.readers.tables.label_column import choose_label, read_label_column
from baserate.datasets.readers.tables.label_leaks import one_hot_classes
from baserate.datasets.readers.tables.layouts import Layout
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.readers.tables.split_column import find_part_column, read_parts
from baserate.datasets.readers.tables.times import CLOCK, parse_times, without_1970
from baserate.datasets.source import COLUMN_KINDS, Source

_ROLE_OF_KIND: dict[str, Role] = {
    "feature": "feature",
    "category": "feature",
    "identifier": "identifier",
    "time": "identifier",
    "metadata": "metadata",
}


def read_table(members: list[InputFile], source: Source) -> Dataset:
    tables, label_lists = external_labels.without_label_lists(members, source)
    return build_dataset(read_members(tables, source), source, label_lists)


def build_dataset(sheets: Iterable[RawTable], source: Source, label_lists: Sequence[InputFile] = ()) -> Dataset:
    files = list(map(lambda sheet: tidy(sheet, source), sheets))  # noqa: C417 - frees each sheet at once
    report("Working out the columns")
    if label_lists:
        files = external_labels.with_label_lists(files, list(label_lists), source)
    files, decisions = _labelled_files(files, source)
    layout = replace(files[0].layout, benign=files[0].sheet.benign or files[0].layout.benign)
    table = join(files, decisions)
    label, labels = _labels(table, files, source, layout, decisions)

    labelled = labels.codes >= 0
    ends = np.cumsum([len(file.table) for file in files])
    rows = [int(np.count_nonzero(part)) for part in np.split(labelled, ends[:-1])]
    table = table.drop(label) if labelled.all() else table.drop(label).filter(labelled)
    labels = replace(labels, codes=labels.codes[labelled])

    kinds = {find_column(name, table.columns, layout): kind for name, kind in source.columns}
    if part_column := find_part_column(table, kinds):
        kinds[part_column] = "metadata"
    if not files[0].sheet.has_header:
        kinds = dict.fromkeys(detect.ports_after_addresses(table), "identifier") | kinds
    table, time_column, roles = _assign_roles(table, labels, layout, kinds, source, decisions)
    dataset_kind = layout.kind
    features = [name for name, role in roles.items() if role in ("feature", "label")]
    if source.score is not None or holds_only_scores(table, features, labels):
        scores, worked_out = read_scores(table, roles, labels, part_column, source)
        # Times and entities stay, as the intervals allow for them.
        table = scores.hstack(table.drop(scores.columns, strict=False))
        dataset_kind, part_column, roles = SCORES, None, dict.fromkeys(table.columns, "metadata")
        decisions |= worked_out
    elif source.lower_is_attack is not None:
        raise InputError(f"{files[0].name} is not a file of scores, so it has no direction. See `baserate score`.")
    elif "feature" not in roles.values():
        raise InputError(f"{files[0].name} has a label but no column to learn from.")
    elif part_column:
        table = table.with_columns(read_parts(table[part_column]))
        has_both = {"train", "test"} <= set(table[part_column].unique())
        decisions["split"] = f"column {part_column}" + ("" if has_both else " lacks train or test, so it is not used")
        part_column = part_column if has_both else None
    if negative := detect.negative_durations(table):
        decisions["negative"] = negative

    return Dataset(
        table=table,
        roles=roles,
        labels=labels.codes,
        classes=labels.classes,
        benign=labels.benign,
        files=described_files(files, rows, layout),
        kind=dataset_kind,
        time_column=time_column,
        part_column=part_column,
        skipped={
            "empty": sum(file.empty_lines for file in files),
            "header": sum(file.header_lines for file in files),
            "unlabelled": len(labelled) - len(labels.codes),
        },
        decisions=decisions,
    )


def _labelled_files(files: list[Tidied], source: Source) -> tuple[list[Tidied], dict[str, str]]:
    """The files that hold rows of the data, and what was decided about them."""
    if not source.label:
        files = external_labels.with_names_as_labels(files)
    # An archive often holds a second table that only describes the columns.
    kept = [file for file in files if source.label or label_candidates(file.table.columns)] or files
    decisions = {"layout": kept[0].layout.title}
    if passed_over := set(files) - set(kept):
        decisions["passed over"] = f"{join_names(file.name for file in files if file in passed_over)}: no label column"
    for file in kept:
        decisions |= file.decisions
    differing = sum((file.differing_rows for file in kept), Counter[str]())
    for name, rows in differing.items():
        decisions["repeated column"] = f"the second {name} is dropped, though it differs in {rows:,} rows"
    return kept, decisions


def _labels(
    table: pl.DataFrame, files: list[Tidied], source: Source, layout: Layout, decisions: dict[str, str]
) -> tuple[str, Labels]:
    name, origin = join_names((file.name for file in files), 1), decisions.get("label")
    if origin:
        label = external_labels.LABEL
    elif source.label:
        label = find_column(source.label, table.columns, layout)
    else:
        described = name if files[0].sheet.has_header else f"{name}, which has no header,"
        label = choose_label(table, described, files[0].sheet.label, layout)
    try:
        labels = read_label_column(table, label, source, layout)
    except AmbiguousInputError as doubt:
        if not origin:
            raise
        question = f"There is no label column, so the class is {origin.replace('from', 'read from')}. {doubt.question}"
        raise AmbiguousInputError(question, doubt.option, doubt.choices) from doubt
    decisions |= {"label": origin or label.rstrip(), "benign": labels.benign or "no class"} | labels.decisions
    if attempts := _attempts(labels, layout):
        decisions["attempted"] = f"{attempts:,} attempted attacks count as benign, as their labellers advise"
    return label, labels


def _attempts(labels: Labels, layout: Layout) -> int:
    attempts = {name: rows for name, rows in labels.spellings.items() if "attempt" in key(name)}
    return sum(rows for name, rows in attempts.items() if layout.class_name(name) == layout.benign)


def _assign_roles(
    table: pl.DataFrame,
    labels: Labels,
    layout: Layout,
    kinds: dict[str, str],
    source: Source,
    decisions: dict[str, str],
) -> tuple[pl.DataFrame, str | None, dict[str, Role]]:
    for name, kind in kinds.items():
        if kind not in COLUMN_KINDS:
            raise unknown_name_error("kind of column", kind, COLUMN_KINDS)
        if name in layout.restating and kind != "metadata":
            raise InputError(f"Column {name!r} gives the label away, so no model may see it.")
    times = [name for name, kind in kinds.items() if kind == "time"]
    times += [name for name in detect.time_candidates(table) if name not in kinds]
    if times:
        parsed, how = parse_times(_with_clock(table, times[0]), source.dates, layout.captures)
        dated = without_1970(parsed)
        mended = layout.mend_times(dated)
        decisions["time"] = f"{times[0]}, {how}" + ("" if mended.equals(dated) else ", 12-hour clock mended")
        if undated := dated.null_count() - parsed.null_count():
            decisions["dated 1970"] = f"{undated:,} rows, which count as having no time"
        table = table.with_columns(mended)
    one_hot = set(one_hot_classes(table[[name for name in table.columns if not layout.column_name(name)]], labels))
    roles: dict[str, Role] = {}
    for column in table.get_columns():
        if column.name in kinds or column.name in times:
            roles[column.name] = _ROLE_OF_KIND[kinds.get(column.name, "time")]
        else:
            roles[column.name] = "label" if column.name in one_hot else detect.role_of(column, labels, layout)
        if roles[column.name] == "feature" and column.dtype == pl.String:
            categories = as_text(column).str.to_lowercase().replace("", None)
            detect.check_categories(categories)
            table = table.with_columns(categories)
    return table, times[0] if times else None, roles


def _with_clock(table: pl.DataFrame, name: str) -> pl.Series:
    """Some files keep the date and the time of day in two columns."""
    for clock in table:
        if key(name) == "date" and key(clock.name) == "time" and clock.dtype == table[name].dtype == pl.String:
            sample = clock.drop_nulls().head(100).str.to_lowercase()
            if sample.str.contains(f"^{CLOCK}$").all():
                return table[name] + " " + clock
    return table[name]
