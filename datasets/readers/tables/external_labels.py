"""Labels from outside a table: a separate label file, or the name of the table's file or folder."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.common.spill import without
from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile, sampled_rows
from baserate.datasets.readers.label_file import is_label_list, read_label_list
from baserate.datasets.readers.labels import LABEL_KEYS, PLACEHOLDERS, as_text, has_benign_word, label_candidates
from baserate.datasets.readers.tables.cleaning import CleanedTable, find_column
from baserate.datasets.source import Source

LABEL = "label"
_ROLE_SUFFIX = re.compile(r"(labels?|dataset|data|features)$")
_NUMBERING = re.compile(r"^\d+[._ -]+(?=\D)")


def separate_label_files(files: list[InputFile], source: Source) -> tuple[list[InputFile], list[InputFile]]:
    """Split the files into tables and label files."""
    if source.labels:
        label_files = [InputFile(Path(source.labels).expanduser())]
        return [file for file in files if file.inner or not file.path.samefile(label_files[0].path)], label_files
    label_files = [file for file in files if is_label_list(file)] if len(files) > 1 else []
    tables = [file for file in files if file not in label_files] if label_files else files
    return (tables, label_files) if tables else (files, [])


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _pairing_key(name: str) -> str:
    """Return what a table's name shares with its label file's: 'x' for both x_dataset.csv and x_labels.csv."""
    return _ROLE_SUFFIX.sub("", key(_stem(name)))


def label_from_files(files: list[CleanedTable], label_files: list[InputFile], source: Source) -> list[CleanedTable]:
    """Add labels from label files: `x_labels.csv` labels `x_dataset.csv`. One file and one table match by any name."""
    by_stem = {_pairing_key(label_file.name): label_file for label_file in label_files}
    if source.labels and len(files) > 1:
        raise InputError("--labels works with only one table. For several, put x_labels.csv beside each x_dataset.csv.")
    labelled = []
    for file in files:
        label_file = label_files[0] if len(files) == len(label_files) == 1 else by_stem.get(_pairing_key(file.name))
        if label_file is None:
            labelled.append(file)
            continue
        if label_candidates(file.table.columns) and not _has_only_placeholders(file):
            if source.labels:
                raise InputError(f"{file.name} is a table with its own labels, so it does not take --labels.")
            labelled.append(file)
            continue
        column = read_label_list(label_file, source.label)
        if source.read_every > 1:
            column = column.gather(sampled_rows(len(column), file.raw.first_line - 1, source.read_every))
        if len(column) != len(file.table):
            raise InputError(
                f"{label_file.name} has {len(column):,} labels, but {file.name} has {len(file.table):,} rows."
            )
        labelled.append(_with_label(file, column, label_file.name))
    return labelled


def label_from_names(files: list[CleanedTable], needs_benign_name: bool) -> list[CleanedTable]:
    """Label each of several unlabelled files with its file name, or its folder name if that marks the benign ones.

    The files are returned unchanged if any has labels. If no name says benign, file names are used unless
    `needs_benign_name` is set, or the files are logs or have a column that could be the label.
    """
    if len(files) < 2 or not all(map(_lacks_labels, files)):
        return files
    stems = [_NUMBERING.sub("", _stem(file.name.rpartition("/")[2])) for file in files]
    folders = [file.raw.folder for file in files]
    if any(map(has_benign_word, stems)):
        # Two folders may each have a udp.csv, of different malware.
        attack_folders = {folder for folder, stem in zip(folders, stems, strict=True) if not has_benign_word(stem)}
        is_nested = len(attack_folders) > 1 and len(set(stems)) < len(stems)
        names = [
            f"{folder}/{stem}" if is_nested and not has_benign_word(stem) else stem
            for folder, stem in zip(folders, stems, strict=True)
        ]
        origin = "the file's name"
    elif len(set(folders)) > 1 and any(map(has_benign_word, folders)):
        names, origin = folders, "the folder's name"
    elif not needs_benign_name and all(
        file.layout.usually_labelled and not file.raw.label and not label_candidates(file.table.columns)
        for file in files
    ):
        names, origin = stems, "the file's name"
    else:
        return files
    return [
        _with_label(file, pl.repeat(name, len(file.table), eager=True), origin)
        for file, name in zip(files, names, strict=True)
    ]


def is_unlabelled(file: CleanedTable, label: str | None) -> bool:
    """Return whether a file that need not have labels has none. `label` is the column that would hold them."""
    if label:
        try:
            return _holds_only_placeholders(file.table[find_column(label, file.table.columns, file.layout)])
        except InputError:
            return True
    named = [name for name in file.table.columns if key(name) in LABEL_KEYS]
    if named or not file.layout.usually_labelled:  # a log's `type` or `status` is not a label
        return all(_holds_only_placeholders(file.table[name]) for name in named)
    return _lacks_labels(file) and not (file.raw.label and file.raw.has_header)


def without_empty_labels(file: CleanedTable) -> CleanedTable:
    """Drop the label columns that hold only placeholders, such as CICFlowMeter's NeedManualLabel."""
    empty = [each.name for each in file.table if key(each.name) in LABEL_KEYS and _holds_only_placeholders(each)]
    return replace(file, table=without(file.table, empty))


def _lacks_labels(file: CleanedTable) -> bool:
    if label_candidates(file.table.columns):
        return _has_only_placeholders(file)
    has_text_in_default_label = file.raw.label and file.table[file.raw.label].dtype == pl.String
    return not has_text_in_default_label


def _has_only_placeholders(file: CleanedTable) -> bool:
    return all(_holds_only_placeholders(file.table[name]) for name in label_candidates(file.table.columns))


def _holds_only_placeholders(column: pl.Series) -> bool:
    return all(cell.casefold() in PLACEHOLDERS for cell in as_text(column.unique()).fill_null(""))


def _with_label(file: CleanedTable, column: pl.Series, origin: str) -> CleanedTable:
    table = without(file.table, label_candidates(file.table.columns)).with_columns(column.rename(LABEL))
    return replace(file, table=table, label_origin=origin)
