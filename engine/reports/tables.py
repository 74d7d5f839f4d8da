"""Tables as CSV, Markdown and LaTeX. Cell text is escaped, so it never acts as a formula or as markup."""

import csv
import io
import re

import polars as pl

from baserate.datasets.common.names import distinct_names
from baserate.datasets.readers.labels import FORMULA_PREFIX
from baserate.engine.views.formatting import DASH
from baserate.engine.views.values import Cell, Column, Table, strip_controls

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": "{`}",
    "–": "--",
    "−": "$-$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "§": r"\S{}",
    "»": r"$\gg$",
    "…": r"\ldots{}",
    "·": r"$\cdot$",
    "→": r"$\rightarrow$",
    "↓": r"$\downarrow$",
    "λ": r"$\lambda$",
    "▸": r"$\triangleright$",
    "\ufffd": "?",
}
_COLUMN_CHARACTERS = 60  # that fit in one column of a two-column page
_SHRINK_TO_FIT = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"


def exported_content(table: Table) -> tuple[list[Column], list[list[Cell]]]:
    """Return the columns and rows without bars and empty columns, which only serve the screen."""
    kept = [
        index
        for index, column in enumerate(table.columns)
        if not column.is_drawing and (column.title or any(row[index].text for row in table.rows))
    ]
    return [table.columns[index] for index in kept], [[row[index] for index in kept] for row in table.rows]


def plain_text(text: str) -> str:
    """Remove control characters, cursor and sort marks, and extra whitespace."""
    return " ".join(strip_controls(text).strip("▸▼▲").split())


def as_csv(table: Table) -> str:
    """Format a table as CSV, with unrounded values. Marks such as "simulated" get their own column."""

    def escape_formula(text: str) -> str:
        return f"'{text}" if re.match(FORMULA_PREFIX, text) else text

    def field(cell: Cell) -> object:
        if cell.value is not None and not cell.is_qualified:
            return cell.value
        text = plain_text(cell.csv_text or cell.text)
        return "" if text == DASH else escape_formula(text)

    columns, rows = _with_interval_columns(*exported_content(table))
    marks = table.marks
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(
        [escape_formula(plain_text(column.title)) or "note" for column in columns] + (["marks"] if marks else [])
    )
    writer.writerows([*map(field, row), *([", ".join(marks)] if marks else [])] for row in rows)
    return out.getvalue()


def as_frame(table: Table) -> pl.DataFrame:
    """Return a table with unrounded values, as CSV holds them."""
    columns, rows = _with_interval_columns(*exported_content(table))
    names = distinct_names([plain_text(column.title) or "note" for column in columns])
    series = []
    for index, name in enumerate(names):
        cells = [row[index] for row in rows]
        texts = [None if cell.text in ("", DASH) else plain_text(cell.csv_text or cell.text) for cell in cells]
        is_numeric = all(
            (cell.value is not None and not cell.is_qualified) or not text
            for cell, text in zip(cells, texts, strict=True)
        )
        series.append(pl.Series(name, [cell.value for cell in cells] if is_numeric else texts, strict=False))
    frame = pl.DataFrame(series)
    return frame.with_columns(marks=pl.lit(", ".join(table.marks))) if table.marks else frame


def as_plain_text(table: Table) -> str:
    columns, rows = exported_content(table)
    lines = [
        [plain_text(column.title) for column in columns],
        *([plain_text(cell.text) for cell in row] for row in rows),
    ]
    widths = [max(map(len, texts)) for texts in zip(*lines, strict=True)]
    padded = ("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip() for line in lines)
    return "\n".join([plain_text(table.heading), *padded, *map(plain_text, table.notes)])


def _with_interval_columns(columns: list[Column], rows: list[list[Cell]]) -> tuple[list[Column], list[list[Cell]]]:
    """Follow each column that has intervals with two more, for their ends."""
    for index in reversed(range(len(columns))):
        if any(row[index].interval for row in rows):
            columns[index + 1 : index + 1] = [Column(f"{columns[index].title} {end}") for end in ("low", "high")]
            for row in rows:
                row[index + 1 : index + 1] = [Cell("", end) for end in row[index].interval or (None, None)]
    return columns, rows


def _one_line(command: str) -> str:
    return strip_controls(command).replace("\n", "\ufffd")


def as_markdown(table: Table, command: str = "") -> str:
    def escape(raw: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", plain_text(raw))

    columns, rows = exported_content(table)
    lines = [[escape(column.title) for column in columns], [":--" if column.left else "--:" for column in columns]]
    lines += [[f"**{escape(cell.text)}**" if cell.is_best else escape(cell.text) for cell in row] for row in rows]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    paragraphs = [f"**{escape(table.heading)}**", body, *map(escape, table.notes)]
    if command:
        paragraphs.append(f"    {_one_line(command)}")
    return "\n\n".join(paragraphs) + "\n"


def _latex_column(column: Column) -> str:
    if column.wraps:
        return r"p{0.6\linewidth}"
    return "l" if column.left else "r"


def latex_text(raw: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in plain_text(raw))


def latex_label(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9:._-]+", "-", label)


def _latex_cell(cell: Cell) -> str:
    if cell.interval is None:
        return latex_text(cell.text)
    value, margin = (_with_powers(latex_text(text)) for text in cell.text.split(" ± "))
    if cell.is_best:
        value = rf"{{\boldmath{value}}}" if "$" in value else rf"\textbf{{{value}}}"
    return rf"{value}\,{{\scriptsize$\pm${margin}}}"


def _with_powers(text: str) -> str:
    return re.sub(r"([\d.]+)e(-\d+)", r"$\1{\\cdot}10^{\2}$", text)


def as_latex(table: Table, command: str = "", label: str = "") -> str:
    """Format a table for booktabs. A wide one spans both columns of a page, and shrinks if graphicx is loaded."""
    columns, rows = exported_content(table)
    widths = (
        max(len(column.title), *(len(row[index].text) for row in rows), 0) for index, column in enumerate(columns)
    )
    is_wide = sum(width + 2 for width in widths) > _COLUMN_CHARACTERS
    caption = " ".join([f"{table.heading.removesuffix('.')}.", *table.notes])
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}",
            *([f"% Repeat with: {_one_line(command)}"] if command else []),
            rf"\begin{{{'table*' if is_wide else 'table'}}}\centering\small",
            rf"\caption{{{latex_text(caption)}}}",
            rf"\label{{{latex_label(label or f'tab:{table.name}')}}}",
            r"\smallskip\sbox0{%",
            rf"\begin{{tabular}}{{{''.join(map(_latex_column, columns))}}}\toprule",
            " & ".join(latex_text(column.title) for column in columns) + r" \\ \midrule",
            *(" & ".join(map(_latex_cell, row)) + r" \\" for row in rows),
            r"\bottomrule\end{tabular}}",
            _SHRINK_TO_FIT,
            rf"\end{{{'table*' if is_wide else 'table'}}}" + "\n",
        ]
    )
