"""Artefacts that show without any model: buffer sizes that reveal the label, and conflicting labels."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.engine.core.duplicates import matrix_row_ids, table_row_ids
from baserate.engine.features.gadgets import token_windows
from baserate.engine.metrics.curve import Curve
from baserate.engine.metrics.sweep import sweep

_BUFFER = r"\bchar\s+\w+\s*\[\s*[0-9]{1,18}\s*\]"


@dataclass(frozen=True)
class Stage:
    """The gadgets after one step of preprocessing."""

    groups: np.ndarray  # gadgets that are identical at this stage have the same id
    distinct: int
    contradictory: int  # distinct inputs that carry both labels
    affected: int  # gadgets with one of those inputs
    forced_errors: int  # errors that even the best possible classifier makes
    best_curve: Curve  # the curve of that classifier


@lru_cache(maxsize=1)
def buffer_sizes(dataset: Dataset) -> dict[int, tuple[int, int]]:
    """For each `char` array size, commonest first, count the gadgets that declare it and how many are safe."""
    buffers = pl.DataFrame({"buffer": dataset.table["code"].str.extract_all(_BUFFER), "safe": dataset.labels == 0})
    size = pl.col("buffer").str.extract(r"\[\s*([0-9]+)").cast(pl.Int64)
    declared = buffers.with_row_index().explode("buffer").drop_nulls().with_columns(size).unique()
    counts = declared.group_by("buffer").agg(pl.len(), pl.col("safe").sum())
    return {size: (total, safe) for size, total, safe in counts.sort(-pl.col("len").cast(int), "buffer").rows()}


@lru_cache(maxsize=1)
def stages(dataset: Dataset) -> dict[str, Stage]:
    groups = {
        "raw": table_row_ids(dataset.table[["code"]]),
        "symbolised": table_row_ids(dataset.table[["tokens"]]),
        "cut": matrix_row_ids(token_windows((dataset,), is_raw=False).codes),
    }
    return {name: _stage(each, dataset.labels) for name, each in groups.items()}


def _stage(groups: np.ndarray, labels: np.ndarray) -> Stage:
    sizes, vulnerable = np.bincount(groups), np.bincount(groups, labels)
    minority = np.minimum(vulnerable, sizes - vulnerable)
    curve = sweep((vulnerable / sizes)[groups], labels > 0)
    return Stage(
        groups, len(sizes), int((minority > 0).sum()), int(sizes[minority > 0].sum()), int(minority.sum()), curve
    )


@lru_cache(maxsize=1)
def merged_pair(dataset: Dataset) -> tuple[str, str] | None:
    """Return the shortest safe and vulnerable gadgets that become identical when symbolised.

    Only gadgets whose raw code always has the same label are considered.
    """
    gadgets = dataset.table.with_columns(label=dataset.labels).filter(pl.col("label").n_unique().over("code") == 1)
    safe, vulnerable = (gadgets.filter(label=label).unique("tokens", keep="first") for label in (0, 1))
    pairs = safe.join(vulnerable, on="tokens").sort(pl.col("tokens").str.len_bytes(), "tokens")
    return pairs.select("code", "code_right").row(0) if len(pairs) else None
