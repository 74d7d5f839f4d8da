"""Features of Android apps: the presence of Drebin features, or of opcode n-grams."""

from functools import lru_cache, partial

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.engine.core.split_data import SplitData
from baserate.engine.features.terms import Terms, count_terms
from baserate.engine.features.vocabulary import Vocabulary


def _lines(texts: pl.Series) -> pl.Series:
    """Split text into lines. A document that is a list already, as APIGraph's are, stays that."""
    return texts.str.extract_all(r"[^\n]+") if texts.dtype == pl.String else texts.cast(pl.List(pl.String))


def _opcodes(texts: pl.Series) -> pl.Series:
    """Split into two-character opcodes, with a null between methods so that no n-gram spans two."""
    return texts.str.extract_all(r"\n|[^\n]{2}").list.eval(pl.when(pl.element() != "\n").then(pl.element()))


@lru_cache(maxsize=4)
def _terms(datasets: tuple[Dataset, ...], length: int | None) -> Terms:
    """Count the opcode n-grams of the given length, or the Drebin features if `length` is None."""
    texts = pl.concat([dataset.table["opcodes" if length else "features"] for dataset in datasets])
    return count_terms(texts, _opcodes if length else _lines, [length or 1])


def _vocabulary(length: int | None, split_data: SplitData, training: np.ndarray, scaler: str) -> Vocabulary:
    return Vocabulary(
        _terms(split_data.datasets, length), training, split_data.labels, best=split_data.experiment.select
    )


drebin, opseqs2, opseqs3, opseqs4 = (partial(_vocabulary, length) for length in (None, 2, 3, 4))
