"""Tables as CSV, Markdown and LaTeX. Cell text is escaped, so it never acts as a formula or as markup."""

import csv
import io
import re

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
    "…": r"\ldots{}",
    "·": r"$\cdot$",
    "→": r"$\rightarrow$",
    "↓": r"$\downarrow$",
    "\ufffd": "?",
}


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
        text = plain_text(cell.text)
        return "" if text == DASH else escape_formula(text)

    columns, rows = exported_content(table)
    marks = table.marks
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(
        [escape_formula(plain_text(column.title)) or "note" for column in columns] + (["marks"] if marks else [])
    )
    writer.writerows([*map(field, row), *([", ".join(marks)] if marks else [])] for row in rows)
    return out.getvalue()


def _one_line(command: str) -> str:
    return strip_controls(command).replace("\n", "\ufffd")


def as_markdown(table: Table, command: str = "") -> str:
    def escape(raw: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", plain_text(raw))

    columns, rows = exported_content(table)
    lines = [[escape(column.title) for column in columns], [":--" if column.left else "--:" for column in columns]]
    lines += [[escape(cell.text) for cell in row] for row in rows]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    paragraphs = [f"**{escape(table.heading)}**", body, *map(escape, table.notes)]
    if command:
        paragraphs.append(f"    {_one_line(command)}")
    return "\n\n".join(paragraphs) + "\n"


def _latex_column(column: Column) -> str:
    if column.wraps:
        return r"p{0.6\linewidth}"
    return "l" if column.left else "r"


def as_latex(table: Table, command: str = "") -> str:
    def escape(raw: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in plain_text(raw))

    columns, rows = exported_content(table)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}",
            *([f"% Repeat with: {_one_line(command)}"] if command else []),
            r"\begin{table}\centering",
            rf"\caption{{{escape(' '.join([f'{table.heading}.', *table.notes]))}}}",
            rf"\begin{{tabular}}{{{''.join(map(_latex_column, columns))}}}\toprule",
            " & ".join(escape(column.title) for column in columns) + r" \\ \midrule",
            *(" & ".join(escape(cell.text) for cell in row) + r" \\" for row in rows),
            r"\bottomrule\end{tabular}",
            "\\end{table}\n",
        ]
    )
