"""Views as one self-contained HTML page, with no scripts or external resources."""

from collections.abc import Mapping, Sequence
from html import escape

from baserate.engine.reports.answer import EVIDENCE
from baserate.engine.reports.plots import as_image
from baserate.engine.reports.tables import exported_content, plain_text
from baserate.engine.views.values import Cell, Passage, Plot, Prose, Table, View, strip_controls

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px }
th, td { padding: .15rem .55rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #e3e6ea }
th { border-bottom-color: #1c2128 }
p { margin: .3rem 0; overflow-wrap: anywhere }
table ~ p, .dim { color: #59636e }
figure { display: inline-block; vertical-align: top; max-width: 32rem; margin: 1.5rem 1rem 0 0 }
svg { width: 32rem; max-width: 100%; height: auto }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .6rem 1.5rem; font-size: 17px }
dt { font-weight: 600 } dd { margin: 0 } dd a { font-size: 13px } a { color: #0b62b8 }
nav ol { columns: 20rem; column-gap: 3.5em; font-size: 14px; margin: 0 }
code, pre { font-size: 13px; white-space: pre-wrap }
.wraps { white-space: normal } .left { text-align: left } .strong { font-weight: 600 } .warn { color: #9a3d00 }
</style>
"""


def as_html(title: str, views: Sequence[View]) -> str:
    """Return a page that opens with the answer, if the views have one, and then a table of contents."""
    heading = escape(plain_text(title))
    anchors = {view.name: f"view-{index}" for index, view in reversed(list(enumerate(views)))}
    opening = [_answer(view, anchors) for view in views if isinstance(view, Table) and view.name == "answer"]
    rest = {f"view-{index}": view for index, view in enumerate(views) if view.name != "answer"}
    links = "".join(
        f'<li><a href="#{anchor}">{escape(plain_text(view.title))}</a></li>' for anchor, view in rest.items()
    )
    contents = [f"<nav><h2>Contents</h2><ol>{links}</ol></nav>"] if len(rest) > 2 else []
    body = "\n".join([*opening, *contents, *(_section(view, anchor) for anchor, view in rest.items())])
    return f"{_HEAD}<title>{heading}</title>\n<h1>{heading}</h1>\n{body}\n</html>\n"


def _answer(table: Table, anchors: Mapping[str, str]) -> str:
    """Each line links to the first of its views of evidence that the page has."""
    lines = []
    for key, (question, answer) in zip(table.keys, table.rows, strict=True):
        anchor = next((anchors[name] for name in EVIDENCE[key] if name in anchors), None)
        link = f' <a href="#{anchor}">Evidence</a>' if anchor else ""
        lines.append(
            f'<dt>{escape(question.text)}</dt><dd class="{answer.tone}">{escape(plain_text(answer.text))}{link}</dd>'
        )
    notes = "".join(f'<p class="dim">{escape(strip_controls(note))}</p>' for note in table.notes)
    return f"<section><h2>{escape(table.heading)}</h2><dl>{''.join(lines)}</dl>{notes}</section>"


def as_notebook_html(views: Sequence[View]) -> str:
    """Return tables and prose without a style sheet, which would restyle the whole notebook."""
    return "\n".join(map(_section, views)).replace("<h2>", "<p><b>").replace("</h2>", "</b></p>")


def _section(view: View, anchor: str = "") -> str:
    identity = f' id="{anchor}"' if anchor else ""
    if isinstance(view, Plot):
        svg = as_image(view).decode()
        caption = escape(plain_text(" ".join([f"{view.heading}.", *view.notes])))
        return f"<figure{identity}>{svg[svg.index('<svg') :]}<figcaption>{caption}</figcaption></figure>"
    body = ""
    if isinstance(view, Table):
        body = _table(view)
    elif isinstance(view, Passage):
        body = _passage(view)
    paragraph = "<p><code>{}</code></p>" if isinstance(view, Prose) and view.is_code else "<p>{}</p>"
    notes = "".join(paragraph.format(escape(strip_controls(note))) for note in view.notes)
    return f"<section{identity}><h2>{escape(plain_text(view.heading))}</h2>{body}{notes}</section>"


def _shade_style(cell: Cell) -> str:
    colour = "230 110 20" if cell.tone == "warn" else "30 120 220"
    return f' style="background: rgb({colour} / {0.08 + 0.4 * cell.shade:.2f})"' if cell.shade else ""


def _passage(passage: Passage) -> str:
    texts = ((piece, escape(strip_controls(piece.text.replace("\t", "    ")))) for piece in passage.pieces)
    return (
        "<pre>"
        + "".join(f'<span class="{piece.tone}"{_shade_style(piece)}>{text}</span>' for piece, text in texts)
        + "</pre>"
    )


def _table(table: Table) -> str:
    columns, rows = exported_content(table)

    def table_row(tag: str, cells: Sequence[Cell]) -> str:
        elements = []
        for cell, column in zip(cells, columns, strict=True):
            classes = f"{cell.tone} {'left' if column.left else ''}{' wraps' if column.wraps else ''}"
            text = escape(plain_text(cell.long_text or cell.text))
            text = f"<b>{text}</b>" if cell.is_best else text
            elements.append(f'<{tag} class="{classes}"{_shade_style(cell)}>{text}</{tag}>')
        return f"<tr>{''.join(elements)}</tr>\n"

    html_rows = [table_row("th", [Cell(column.title) for column in columns]), *(table_row("td", row) for row in rows)]
    return f"<table>\n{''.join(html_rows)}</table>"
