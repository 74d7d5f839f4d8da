"""Reading Android apps from files named by SHA-256, which hold Drebin features or opcode sequences."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.dataset import Dataset, File, Provenance
from baserate.datasets.errors import InputError
from baserate.datasets.kinds import APPS
from baserate.datasets.readers.android.androzoo import MALWARE_DETECTIONS, is_app_list, labels_of
from baserate.datasets.readers.bundles import files_in, names_in
from baserate.datasets.readers.detection import as_utf8
from baserate.datasets.readers.labels import read_labels
from baserate.datasets.source import NO_BENIGN, Source

DOCUMENTS = ("features", "opcodes")
_HASH = re.compile(r"[0-9a-fA-F]{64}(?![0-9a-zA-Z])")
_BATCH_BYTES = 8 << 20
_MEMORY_PER_BYTE = 5  # the text, its copy in the cache, and its term counts


def _is_app(name: PurePosixPath) -> bool:
    return bool(_HASH.match(name.name)) and name.suffix.lower() not in (".csv", ".tsv", ".apk")


_LABEL_OPTIONS = Source("", benign="benign", unlabelled=NO_BENIGN)  # no family name is taken to mean "unlabelled"


def is_apps(path: Path) -> bool:
    """Return whether one of the first files in a folder or archive is named by a SHA-256."""
    return any(map(_is_app, islice(names_in(path), 20)))


def read_apps(path: Path, source: Source) -> Dataset:
    paths = [path, *(Path(name).expanduser() for name in source.more)]
    label_files = [Path(source.labels).expanduser()] if source.labels else list(filter(is_app_list, paths))
    if not label_files:
        raise InputError(
            f"{path.name} holds apps but no labels. Name AndroZoo's list, or a sha256,family CSV, with --labels."
        )
    documents = _read_documents([each for each in paths if not is_app_list(each)])
    tables = list(documents.values())
    table = (tables[0] if len(tables) == 1 else tables[0].join(tables[1], "sha256")).sort("sha256")
    if table.is_empty():
        raise InputError("No app has both features and opcodes. Give only the features or only the opcodes.")
    decisions = {"label": f"from {label_files[0].name}"}
    incomplete = sum(len(each) - len(table) for each in tables)
    if incomplete:
        decisions["left out"] = f"{incomplete:,} apps that have features or opcodes, but not both"
    labelled = labels_of(table["sha256"], label_files[0])
    if "market" in labelled:
        decisions["label"] += f": malware has {MALWARE_DETECTIONS} or more detections, and a benign app none"
    return apps_dataset(table.hstack(labelled), path.name, decisions)


def apps_dataset(table: pl.DataFrame, name: str, decisions: dict[str, str], provenance: Provenance = "real") -> Dataset:
    """Build a Dataset from a table of apps with a `label` column, dropping the unlabelled ones."""
    if table["label"].null_count() == len(table):
        raise InputError(
            f"No app of {name} has a label: a benign app needs 0 detections, and malware {MALWARE_DETECTIONS} or more."
        )
    labels = read_labels(table["label"], _LABEL_OPTIONS, str, "benign")
    kept = table.drop("label").filter(labels.codes >= 0)
    return Dataset(
        table=kept,
        roles={column: "feature" if column in DOCUMENTS else "identifier" for column in kept.columns},
        labels=labels.codes[labels.codes >= 0],
        classes=labels.classes,
        benign=labels.benign,
        files=(File(name, len(kept)),),
        kind=APPS,
        time_column="month" if "month" in kept else None,
        source_column="market" if "market" in kept else None,
        skipped={"empty": 0, "header": 0, "unlabelled": len(table) - len(kept)},
        decisions={"layout": "Android apps", "benign": labels.benign or "no class", **decisions},
        provenance=provenance,
    )


def _read_documents(paths: list[Path]) -> dict[str, pl.DataFrame]:
    """Return a table of hashes and text for each kind of file found: "features", "opcodes" or both.

    The non-empty files of a folder decide its kind.
    """
    folders: dict[tuple[Path, str], list[pl.DataFrame]] = defaultdict(list)
    budget, used = limits.free_memory() // _MEMORY_PER_BYTE, 0
    for path in paths:
        if not is_apps(path):
            raise InputError(f"{path} holds no files that are named by SHA-256.")
        for batch in _batches(path):
            used += int(batch["text"].str.len_bytes().sum())
            if used > budget:
                raise InputError(
                    f"These apps exceed {limits.format_size(budget)}, the most that fits in memory. Give fewer apps."
                )
            for (folder,), files in _normalise(batch).group_by("folder"):
                folders[path, str(folder)].append(files.drop("folder"))
    kinds: dict[str, list[pl.DataFrame]] = defaultdict(list)
    for (path, folder), batches in folders.items():
        files = pl.concat(batches)
        found = files["kind"].drop_nulls().unique().to_list() or ["features"]
        if len(found) > 1 or "neither" in found:
            example = files.filter(pl.col("kind") == ("neither" if "neither" in found else "opcodes"))["sha256"][0]
            raise InputError(
                f"The files in {path / folder} must all be Drebin features, or all opcodes in hex. Check {example}."
            )
        kinds[found[0]].append(files.select("sha256", pl.col("text").alias(found[0])))
    return {kind: pl.concat(kinds[kind]).unique("sha256", keep="first") for kind in DOCUMENTS if kind in kinds}


def _batches(path: Path) -> Iterator[pl.DataFrame]:
    rows, size, columns = [], 0, ["folder", "sha256", "text"]
    for name, content in files_in(path, _is_app):
        rows.append((str(name.parent), name.name[:64].lower(), as_utf8(content).decode()))
        size += len(content)
        if size > _BATCH_BYTES:
            yield pl.DataFrame(rows, columns, orient="row")
            rows, size = [], 0
    if rows:
        yield pl.DataFrame(rows, columns, orient="row")


def _normalise(batch: pl.DataFrame) -> pl.DataFrame:
    """Add each file's `kind`, and normalise line ends, spaces and feature order so that equal apps get equal text."""
    text = pl.col("text")
    lines = text.str.extract_all(r"\S([^\r\n]*\S)?")
    kind = (
        pl.when(text.str.contains("::", literal=True)).then(pl.lit("features"))
        .when(text.str.contains(r"[^0-9a-fA-F\s]")).then(pl.lit("neither"))
        .when(text.str.contains(r"\S")).then(pl.lit("opcodes"))
    )  # fmt: skip
    batch = batch.with_columns(kind=kind)
    features = batch.filter(pl.col("kind").ne_missing("opcodes")).with_columns(
        lines.list.unique().list.sort().list.join("\n")
    )
    opcodes = batch.filter(kind="opcodes").with_columns(
        lines.list.join("\n").str.replace_all(r"[ \t]", "").str.to_lowercase()
    )
    return pl.concat([features, opcodes])
