"""Converting views to and from JSON. Stored audits contain views, so the keys are explicit and must not change."""

import re
from typing import Any

from baserate.engine.views.values import Axis, Cell, Column, Passage, Plot, Prose, Series, Table, View, view_name

Json = dict[str, Any]


def view_to_json(view: View) -> Json:
    common = {"title": view.title, "name": view.name, "marks": view.marks, "notes": view.notes}
    match view:
        case Table():
            return common | {
                "kind": "Table",
                "columns": [_column_to_json(column) for column in view.columns],
                "rows": [[_cell_to_json(cell) for cell in row] for row in view.rows],
                "keys": view.keys,
                "padded": view.padded,
            }
        case Plot():
            return common | {
                "kind": "Plot",
                "x": _axis_to_json(view.x),
                "y": _axis_to_json(view.y),
                "series": [{"name": series.name, "x": series.x, "y": series.y} for series in view.series],
                "cursor": view.cursor,
            }
        case Passage():
            return common | {"kind": "Passage", "pieces": [_cell_to_json(piece) for piece in view.pieces]}
    return common | {"kind": "Prose", "is_code": view.is_code}


def view_from_json(stored: Json) -> View:
    title = stored["title"]
    common = {
        "name": stored["name"] if "name" in stored else _name_in_format_1(title),
        "marks": stored.get("marks", ()),
        "notes": stored["notes"],
    }
    match stored["kind"]:
        case "Table":
            columns = [_column_from(column) for column in stored["columns"]]
            rows = [[_cell_from(cell) for cell in row] for row in stored["rows"]]
            return Table(title, columns, rows, stored["keys"], padded=stored["padded"], **common)
        case "Plot":
            series = [Series(each["name"], each["x"], each["y"]) for each in stored["series"]]
            return Plot(title, _axis_from(stored["x"]), _axis_from(stored["y"]), series, stored["cursor"], **common)
        case "Passage":
            return Passage(title, [_cell_from(piece) for piece in stored["pieces"]], **common)
    return Prose(title, is_code=stored.get("is_code", False), **common)


def _name_in_format_1(title: str) -> str:
    """Derive the name of a view stored in format 1, which had none: its title up to the first colon or bracket."""
    return view_name(re.split(r"[:(]", title)[0])


def _cell_to_json(cell: Cell) -> Json:
    return {
        "text": cell.text,
        "value": cell.value,
        "tone": cell.tone,
        "shade": cell.shade,
        "is_qualified": cell.is_qualified,
        "short_text": cell.short_text,
    }


def _cell_from(stored: Json) -> Cell:
    is_qualified, short_text = stored.get("is_qualified", False), stored.get("short_text", "")  # not in format 1
    return Cell(stored["text"], stored["value"], stored["tone"], stored["shade"], is_qualified, short_text)


def _column_to_json(column: Column) -> Json:
    return {
        "title": column.title,
        "left": column.left,
        "optional": column.optional,
        "is_drawing": column.is_drawing,
        "wraps": column.wraps,
    }


def _column_from(stored: Json) -> Column:
    return Column(stored["title"], stored["left"], stored["optional"], stored["is_drawing"], stored["wraps"])


def _axis_to_json(axis: Axis) -> Json:
    return {"label": axis.label, "limits": axis.limits, "ticks": axis.ticks}


def _axis_from(stored: Json) -> Axis:
    ticks = {float(position): label for position, label in stored["ticks"].items()}
    return Axis(stored["label"], tuple(stored["limits"]), ticks)
