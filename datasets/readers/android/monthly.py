"""Reading apps in the layout of Chen, Ding and Wagner's APIGraph release: an .npz file for each month.

Each file holds `X_train` (0 or 1 for each feature), `y_train` (0 is benign) and `y_mal_family` (for each malicious
app). A JSON file maps the features' names to their columns.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.dataset import Dataset, File
from baserate.datasets.errors import InputError
from baserate.datasets.readers.android.apps import apps_dataset
from baserate.datasets.readers.files import FEATURE_NAMES_SUFFIX, InputFile
from baserate.datasets.readers.npz import load_arrays
from baserate.datasets.source import Source

_FILE_NAME = re.compile(r"(?P<earlier>\d{4}-\d\dto)?(?P<month>[12]\d{3}-(0[1-9]|1[0-2]))_selected\.npz", re.IGNORECASE)
_MAX_THREADS = 4  # each holds one file's dense matrix


def is_monthly_apps(files: list[InputFile]) -> bool:
    return any(map(_is_feature_names, files)) and any(_FILE_NAME.fullmatch(file.name) for file in files)


def _is_feature_names(file: InputFile) -> bool:
    return file.name.lower().endswith(FEATURE_NAMES_SUFFIX)


def read_monthly_apps(files: list[InputFile], source: Source) -> Dataset:
    name_lists = {_feature_names(file) for file in files if _is_feature_names(file)}
    if len(name_lists) > 1:
        raise InputError(f"{source.name} has several different lists of features. Give the files of one release.")
    features, months = pl.Enum(name_lists.pop()), [file for file in files if not _is_feature_names(file)]
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MAX_THREADS)) as threads:
        tables = list(threads.map(lambda file: _read_month(file, features), months))

    decisions = {"label": "each malicious app's family", "time": "the month in each file's name"}
    if any(_name_parts(file)["earlier"] for file in months):
        decisions["time"] += ", or the last one if the file holds several months"
    decisions["features"] = f"{len(features.categories):,}, held as the list of those that each app has"
    published = {variants[0].file for variants in CATALOGUE["apigraph"].files}
    present = published & {file.name.lower() for file in files}
    if present != published and any(name.endswith(FEATURE_NAMES_SUFFIX) for name in present):
        decisions["partial"] = f"{len(present)} of the {len(published)} published files were read"
    dataset = apps_dataset(pl.concat(tables), source.name, decisions, "partial" if "partial" in decisions else "real")
    return replace(
        dataset, files=tuple(File(file.name, len(table)) for file, table in zip(months, tables, strict=True))
    )


def _name_parts(file: InputFile) -> re.Match[str]:
    match = _FILE_NAME.fullmatch(file.name)
    if not match:
        raise InputError(f"{file.name} is not named by its month, as in 2013-01_selected.npz.")
    return match


def _feature_names(file: InputFile) -> tuple[str, ...]:
    """Return the names in the order of their columns."""
    try:
        columns = json.loads(file.text())
        if sorted(columns.values()) == list(range(len(columns))):
            return tuple(sorted(columns, key=columns.get))
    except ValueError, TypeError, AttributeError, RecursionError:
        pass
    raise InputError(f"{file.name} must map each feature's name to its column: 0, 1, 2 and so on.")


def _read_month(file: InputFile, features: pl.Enum) -> pl.DataFrame:
    """Return each app's month, its label, and the list of features that it has."""
    month = datetime.strptime(_name_parts(file)["month"], "%Y-%m")
    arrays = load_arrays(file.name, b"".join(file.chunks()))
    X, y, families = (arrays.get(name, np.zeros((0, 0, 0))) for name in ("X_train", "y_train", "y_mal_family"))
    width = len(features.categories)
    if y.ndim != 1 or X.shape != (len(y), width) or families.shape != (np.count_nonzero(y),):
        raise InputError(
            f"{file.name} must hold X_train with {width:,} columns, y_train with a label for each of its rows, "
            "and y_mal_family with a name for each malicious app."
        )
    rows, columns = np.divmod(np.flatnonzero(X != 0), width)
    if (X[rows, columns] != 1).any():
        raise InputError(f"X_train in {file.name} must hold only 0 and 1.")
    if "benign" in np.char.lower(families.astype(str)):
        raise InputError(f"A malicious app in {file.name} has the family 'benign'. Rename that family.")
    labels = np.full(len(y), "benign", object)
    labels[y != 0] = families.astype(str)

    pairs = pl.DataFrame({"row": rows, "features": pl.Series(features.categories, dtype=features).gather(columns)})
    apps = pl.DataFrame({"row": np.arange(len(y)), "label": pl.Series(labels.tolist(), dtype=pl.String)})
    apps = apps.join(pairs.group_by("row").agg("features"), "row", "left", maintain_order="left")
    return apps.select(pl.lit(month).alias("month"), pl.col("features").fill_null([]), "label")
