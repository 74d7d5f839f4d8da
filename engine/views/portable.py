"""Views as JSON, and back."""

from dataclasses import asdict
from typing import Any

from baserate.engine.views.values import Axis, Cell, Column, Passage, Plot, Prose, Series, Table, View


def view_to_json(view: View) -> dict[str, Any]:
    return asdict(view) | {"kind": type(view).__name__}


def view_from_json(stored: dict[str, Any]) -> View:
    fields = {name: value for name, value in stored.items() if name != "kind"}
    match stored["kind"]:
        case "Table":
            fields["columns"] = [Column(**column) for column in fields["columns"]]
            fields["rows"] = [[Cell(**cell) for cell in row] for row in fields["rows"]]
            return Table(**fields)
        case "Plot":
            for name in "xy":
                ticks = {float(place): text for place, text in fields[name]["ticks"].items()}
                fields[name] = Axis(fields[name]["label"], tuple(fields[name]["limits"]), ticks)
            fields["series"] = [Series(**series) for series in fields["series"]]
            return Plot(**fields)
        case "Passage":
            fields["pieces"] = [Cell(**piece) for piece in fields["pieces"]]
            return Passage(**fields)
    return Prose(**fields)
