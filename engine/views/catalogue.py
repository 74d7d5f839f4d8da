"""The table of named datasets."""

from typing import Any

from baserate.datasets.catalogue.download import address
from baserate.datasets.catalogue.entries import CatalogueEntry
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.common.limits import format_size
from baserate.engine.views.values import Cell, Column, Table

_STATES = {"here": "Here", "fetch": "To download", "by hand": "To place by hand", "built in": "Built in"}


def describe(entry: CatalogueEntry, directory: DataDirectory) -> dict[str, Any]:
    """Return a catalogue entry, and the state of its files, as JSON."""
    release = entry.release
    members = directory.members(entry) if directory.has(entry) else []
    if release.simulated:
        state = "built in"
    elif members:
        state = "here"
    else:
        state = "fetch" if release.downloads else "by hand"
    return {
        "name": entry.name,
        "state": state,
        "here": release.simulated or bool(members),
        "simulated": release.simulated,
        "files": list(dict.fromkeys(str(member.path) for member in members)),
        "bytes": sum(member.size() for member in members) or None,
        "download_bytes": sum(download.size or 0 for download in release.downloads) or None,
        "downloads": [address(download) for download in release.downloads],
        "title": release.title,
        "source": release.homepage or None,
        "citation": release.citation,
    }


def entry_summary(entry: dict[str, Any]) -> str:
    """Format the state, size, citation and source of an entry from `describe`."""
    size = entry["bytes"] or entry["download_bytes"]
    state = _STATES[entry["state"]]
    if size:
        state += f", {format_size(size)}"
    return f"{state}. {entry['citation']}. {entry['source'] or ''}"


def catalogue_table(entries: list[dict[str, Any]]) -> Table:
    rows = [
        [
            Cell(entry["name"], tone="strong"),
            Cell(entry["state"] + (", simulated" if entry["simulated"] else ""), tone="" if entry["here"] else "dim"),
            *(Cell(format_size(entry[size]) if entry[size] else "") for size in ("bytes", "download_bytes")),
        ]
        for entry in entries
    ]
    credits = (f"{entry['title']}: {entry['citation']}. {entry['source']}" for entry in entries if entry["source"])
    columns = [Column("name", left=True), Column("state", left=True), Column("size here"), Column("download")]
    return Table("Datasets", columns, rows, notes=list(dict.fromkeys(credits)), name="datasets")
