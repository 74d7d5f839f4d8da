"""Labels that a table does not hold: in a file beside it, or in the name of its file or folder."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from baserate.datasets.common.names import key
from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile, kept_lines
from baserate.datasets.readers.label_file import is_label_list, read_label_list
from baserate.datasets.readers.labels import PLACEHOLDERS, as_text, has_benign_word, label_candidates
from baserate.datasets.readers.tables.cleaning import Tidied
from baserate.datasets.source import Source

LABEL = "label"
_KIND = re.compile(r"(labels?|dataset|data|features)$")
_NUMBERING = re.compile(r"^\d+[._ -]+(?=\D)")


def without_label_lists(members: list[InputFile], source: Source) -> tuple[list[InputFile], list[InputFile]]:
    """The tables, and the files that label them."""
    if source.labels:
        lists = [InputFile(Path(source.labels).expanduser())]
        return [member for member in members if member.inner or not member.path.samefile(lists[0].path)], lists
    lists = [member for member in members if is_label_list(member)] if len(members) > 1 else []
    tables = [member for member in members if member not in lists] if lists else members
    return (tables, lists) if tables else (members, [])


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def with_label_lists(files: list[Tidied], lists: list[InputFile], source: Source) -> list[Tidied]:
    """`x_labels.csv` labels `x_dataset.csv`. A single list labels a single table, whatever they are called."""
    by_stem = {_KIND.sub("", key(_stem(member.name))): member for member in lists}
    if source.labels and len(files) > 1:
        raise InputError("--labels labels one table. For several, put x_labels.csv beside each x_dataset.csv.")
    labelled = []
    for file in files:
        member = lists[0] if len(files) == len(lists) == 1 else by_stem.get(_KIND.sub("", key(_stem(file.name))))
        if member is None:
            labelled.append(file)
            continue
        if label_candidates(file.table.columns) and not _has_only_placeholders(file):
            if source.labels:
                raise InputError(f"{file.name} is a table with its own labels, so it does not take --labels.")
            labelled.append(file)
            continue
        column = read_label_list(member, source.label)
        if source.read_every > 1:
            column = column.gather(kept_lines(len(column), file.sheet.first_line - 1, source.read_every))
        if len(column) != len(file.table):
            raise InputError(f"{member.name} has {len(column):,} labels, but {file.name} has {len(file.table):,} rows.")
        labelled.append(_with_label(file, column, f"from {member.name}"))
    return labelled


def with_names_as_labels(files: list[Tidied]) -> list[Tidied]:
    """Several files without labels hold one class each, if the name of one of them, or of its folder, says benign."""
    if len(files) < 2 or not all(map(_lacks_labels, files)):
        return files
    stems = [_NUMBERING.sub("", _stem(file.name.rpartition("/")[2])) for file in files]
    folders = [file.sheet.folder for file in files]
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
    elif all(
        file.layout.can_hold_labels and not file.sheet.label and not label_candidates(file.table.columns)
        for file in files
    ):
        names, origin = stems, "the file's name"
    else:
        return files
    return [
        _with_label(file, pl.repeat(name, len(file.table), eager=True), origin)
        for file, name in zip(files, names, strict=True)
    ]


def _lacks_labels(file: Tidied) -> bool:
    has_words_last = file.sheet.label and file.table[file.sheet.label].dtype == pl.String
    return _has_only_placeholders(file) if label_candidates(file.table.columns) else not has_words_last


def _has_only_placeholders(file: Tidied) -> bool:
    columns = (as_text(file.table[name].unique()).fill_null("") for name in label_candidates(file.table.columns))
    return all(cell.casefold() in PLACEHOLDERS for column in columns for cell in column)


def _with_label(file: Tidied, column: pl.Series, origin: str) -> Tidied:
    table = file.table.drop(label_candidates(file.table.columns)).with_columns(column.rename(LABEL))
    return replace(file, table=table, decisions=file.decisions | {"label": origin})
