"""Tables as CSV, Markdown and LaTeX. Whatever a cell holds stays text."""

import csv
import io
import re

from baserate.datasets.readers.labels import FORMULA_PREFIX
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


def content(table: Table) -> tuple[list[Column], list[list[Cell]]]:
    """Without bars and empty columns, which mean something on a screen only."""
    places = [
        place
        for place, column in enumerate(table.columns)
        if not column.is_drawing and (column.title or any(row[place].text for row in table.rows))
    ]
    return [table.columns[place] for place in places], [[row[place] for place in places] for row in table.rows]


def clean(text: str) -> str:
    return " ".join(strip_controls(text).strip("▸▼▲").split())


def as_csv(table: Table) -> str:
    """Figures are exact, not rounded. Marks such as 'simulated' get a column, so that they travel too."""

    def defused(text: str) -> str:
        return f"'{text}" if re.match(FORMULA_PREFIX, text) else text

    def field(cell: Cell) -> object:
        text = clean(cell.text)
        is_figure = cell.value is not None and not cell.is_qualified
        return cell.value if is_figure else "" if text == "–" else defused(text)

    columns, rows = content(table)
    marks = table.marks
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow([defused(clean(column.title)) or "note" for column in columns] + (["marks"] if marks else []))
    writer.writerows([*map(field, row), *([", ".join(marks)] if marks else [])] for row in rows)
    return out.getvalue()


def _one_line(command: str) -> str:
    return strip_controls(command).replace("\n", "\ufffd")


def as_markdown(table: Table, command: str = "") -> str:
    def text(raw: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", clean(raw))

    columns, rows = content(table)
    lines = [[text(column.title) for column in columns], [":--" if column.left else "--:" for column in columns]]
    lines += [[text(cell.text) for cell in row] for row in rows]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    paragraphs = [f"**{text(table.heading)}**", body, *map(text, table.notes)]
    if command:
        paragraphs.append(f"    {_one_line(command)}")
    return "\n\n".join(paragraphs) + "\n"


def _latex_column(column: Column) -> str:
    return r"p{0.6\linewidth}" if column.wraps else "l" if column.left else "r"


def as_latex(table: Table, command: str = "") -> str:
    def text(raw: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in clean(raw))

    columns, rows = content(table)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}",
            *([f"% Repeat with: {_one_line(command)}"] if command else []),
            r"\begin{table}\centering",
            rf"\caption{{{text(' '.join([f'{table.heading}.', *table.notes]))}}}",
            rf"\begin{{tabular}}{{{''.join(map(_latex_column, columns))}}}\toprule",
            " & ".join(text(column.title) for column in columns) + r" \\ \midrule",
            *(" & ".join(text(cell.text) for cell in row) + r" \\" for row in rows),
            r"\bottomrule\end{tabular}",
            "\\end{table}\n",
        ]
    )
