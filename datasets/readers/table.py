"""Any labelled table, in one file or many, as a Dataset."""

import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets import limits
from baserate.datasets.dataset import Dataset, File, Role
from baserate.datasets.errors import InputError, listing, unknown
from baserate.datasets.names import key
from baserate.datasets.readers import roles as detect
from baserate.datasets.readers.delimited import read_delimited
from baserate.datasets.readers.files import Member
from baserate.datasets.readers.labels import Labels, as_text, choose_label, label_candidates, read_labels
from baserate.datasets.readers.layouts import Layout
from baserate.datasets.readers.parts import find_part_column, read_parts
from baserate.datasets.readers.scores.columns import holds_only_scores, read_scores
from baserate.datasets.readers.sheet import Sheet, distinct_names
from baserate.datasets.readers.tidy import Tidied, find_column, tidy
from baserate.datasets.readers.times import CLOCK, parse_times
from baserate.datasets.source import COLUMN_KINDS, Source

_TYPED_FORMATS = {b"PAR1": pl.read_parquet, b"ARRO": pl.read_ipc, b"\xff\xff\xff\xff": pl.read_ipc_stream}
_ROLE_OF_KIND: dict[str, Role] = {
    "feature": "feature",
    "category": "feature",
    "identifier": "identifier",
    "time": "identifier",
    "metadata": "metadata",
}
_PARSING_BYTES_PER_BYTE = 7  # the worst case: a file whose every cell is first held as text


def read_members(members: list[Member], source: Source) -> Iterator[Sheet]:
    sizes = [member.size() / source.read_every for member in members]
    _check_memory(sum(sizes) + _PARSING_BYTES_PER_BYTE * max(sizes), source)
    for member in members:
        yield _read_member(member, source)


def _check_memory(needed: float, source: Source) -> None:
    if needed > (free := limits.free_memory()):
        every = math.ceil(source.read_every * needed / max(free, 1))
        raise InputError(
            f"Reading {source.name} may take {limits.size_text(needed)} of memory, and "
            f"{limits.size_text(free)} is free. Read one row in {every} with --read-every {every}."
        )


def _read_member(member: Member, source: Source) -> Sheet:
    magic = member.head()[:4]
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{member.name} is a workbook or an archive. Save the sheet as CSV, or name it .zip.")
    if magic not in _TYPED_FORMATS:
        return read_delimited(member.name, lambda: member.pieces(source.read_every), source.label)
    data = b"".join(member.pieces())
    try:
        if magic == b"PAR1":  # compressed, so its size says little
            scan = pl.scan_parquet(io.BytesIO(data))
            width = scan.collect_schema().len()
            limits.refuse_past(limits.MAX_COLUMNS, width, f"Columns in {member.name}")
            _check_memory(16 * width * scan.select(pl.len()).collect().item() / source.read_every, source)
            cells = scan.gather_every(source.read_every).collect()
        else:
            cells = _TYPED_FORMATS[magic](data).gather_every(source.read_every)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{member.name} is damaged: {error}") from error
    limits.refuse_past(limits.MAX_COLUMNS, cells.width, f"Columns in {member.name}")
    cells.columns = distinct_names(cells.columns)
    return Sheet(member.name, cells)


def assemble(sheets: Iterable[Sheet], source: Source) -> Dataset:
    files = list(map(lambda sheet: tidy(sheet, source), sheets))  # noqa: C417 - frees each sheet at once
    # An archive often holds a second table that only describes the columns.
    described = [file for file in files if not source.label and not label_candidates(file.table.columns)]
    files = [file for file in files if file not in described] or files
    layout = files[0].layout
    decisions = {"layout": layout.title}
    if described and described != files:
        decisions["passed over"] = f"{listing(file.name for file in described)}: no label column"
    table = _join(files, decisions)
    label = (
        find_column(source.label, table.columns, layout)
        if source.label
        else choose_label(table, listing((file.name for file in files), 1))
    )
    labels = read_labels(table[label], source.benign, layout.class_name, layout.benign)
    decisions |= {"label": label, "benign": labels.benign or "no class"}
    if attempts := _attempts(labels, layout):
        decisions["attempted"] = f"{attempts:,} attempted attacks count as benign, as their labellers advise"

    labelled = labels.codes >= 0
    ends = np.cumsum([len(file.table) for file in files])
    rows = [int(np.count_nonzero(part)) for part in np.split(labelled, ends[:-1])]
    table = table.drop(label) if labelled.all() else table.drop(label).filter(labelled)
    labels = replace(labels, codes=labels.codes[labelled])

    kinds = {find_column(name, table.columns, layout): kind for name, kind in source.columns}
    if part_column := find_part_column(table, kinds):
        kinds[part_column] = "metadata"
    table, time_column, roles = _assign_roles(table, labels, layout, kinds, source, decisions)
    content = layout.content
    features = [name for name, role in roles.items() if role in ("feature", "label")]
    if source.score is not None or holds_only_scores(table, features, labels):
        scores, worked_out = read_scores(table, roles, labels, part_column, source)
        # Times and entities stay, as the intervals allow for them.
        table = scores.hstack(table.drop(scores.columns, strict=False))
        content, part_column, roles = "scores", None, dict.fromkeys(table.columns, "metadata")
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
    return Dataset(
        table=table,
        roles=roles,
        labels=labels.codes,
        classes=labels.classes,
        benign=labels.benign,
        files=tuple(
            File(file.name, count, bool(layout.test_file and layout.test_file in key(file.name)))
            for file, count in zip(files, rows, strict=True)
        ),
        content=content,
        time_column=time_column,
        part_column=part_column,
        skipped={
            "empty": sum(file.empty_lines for file in files),
            "header": sum(file.header_lines for file in files),
            "unlabelled": len(labelled) - len(labels.codes),
        },
        decisions=decisions,
    )


def _attempts(labels: Labels, layout: Layout) -> int:
    attempts = {name: rows for name, rows in labels.spellings.items() if "attempt" in key(name)}
    return sum(rows for name, rows in attempts.items() if layout.class_name(name) == layout.benign)


def _join(files: list[Tidied], decisions: dict[str, str]) -> pl.DataFrame:
    """Files may differ in letter case, order and identifiers, but not in what they measure."""
    first = files[0]
    spelling = {name.casefold(): name for name in first.table.columns}
    tables = [first.table] + [file.table.rename(lambda name: spelling.get(name.casefold(), name)) for file in files[1:]]
    shared = [name for name in first.table.columns if all(name in table for table in tables)]
    for file, table in zip(files, tables, strict=True):
        extra = [name for name in table.columns if name not in shared]
        for name in extra:
            if not (detect.is_named_as_identifier(name) or detect.is_saved_index(name) or name == "Protocol"):
                other = next(other for other, cells in zip(files, tables, strict=True) if name not in cells)
                raise InputError(
                    f"{file.name} has a column {name!r} and {other.name} has not, so they are not one "
                    "dataset. Open one file, or a folder of files with the same columns."
                )
        if extra:
            decisions["left out"] = f"{listing(extra)}: not in every file"
    for name in shared:
        if len({table[name].dtype.is_numeric() for table in tables}) > 1:
            filled = [(file, table[name]) for file, table in zip(files, tables, strict=True)]
            numeric = [file for file, cells in filled if cells.dtype.is_numeric() and as_text(cells).count()]
            if numeric and not detect.is_named_as_identifier(name):
                raise InputError(
                    f"Column {name!r} holds numbers in {numeric[0].name} and words in another file. "
                    f"Mend it, or pass --column '{name}=category'."
                )
            tables = [table.with_columns(as_text(table[name])) for table in tables]
    return pl.concat([table.select(shared) for table in tables], how="vertical_relaxed")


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
            raise unknown("kind of column", kind, COLUMN_KINDS)
        if name in layout.restating and kind != "metadata":
            raise InputError(f"Column {name!r} gives the label away, so no model may see it.")
    times = [name for name, kind in kinds.items() if kind == "time"]
    times += [name for name in detect.time_candidates(table) if name not in kinds]
    if times:
        parsed, how = parse_times(_with_clock(table, times[0]), source.dates, layout.captures)
        mended = layout.mend_times(parsed)
        decisions["time"] = f"{times[0]}, {how}" + ("" if mended.equals(parsed) else ", 12-hour clock mended")
        table = table.with_columns(mended)
    roles: dict[str, Role] = {}
    for column in table.get_columns():
        if column.name in kinds or column.name in times:
            roles[column.name] = _ROLE_OF_KIND[kinds.get(column.name, "time")]
        else:
            roles[column.name] = detect.role_of(column, labels, layout)
        if roles[column.name] == "feature" and column.dtype == pl.String:
            categories = as_text(column).str.to_lowercase().replace("", None)
            detect.check_categories(categories)
            table = table.with_columns(categories)
        elif table[column.name].dtype == pl.String and column.head(100).str.contains(r"^\s|\s$").any():
            table = table.with_columns(column.str.strip_chars())
    return table, times[0] if times else None, roles


def _with_clock(table: pl.DataFrame, name: str) -> pl.Series:
    """Some files keep the date and the time of day in two columns."""
    for clock in table:
        if key(name) == "date" and key(clock.name) == "time" and clock.dtype == table[name].dtype == pl.String:
            sample = clock.drop_nulls().head(100).str.strip_chars().str.to_lowercase()
            if sample.str.contains(f"^{CLOCK}$").all():
                return table[name].str.strip_chars() + " " + clock.str.strip_chars()
    return table[name]
