"""A wide table of mostly zeros, such as flags or one-hot categories, as a sparse matrix."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from baserate.datasets.dataset import is_ordinary
from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.features.encoding import FeatureEncoder, OneHot, TableEncoder

_MIN_WIDTH = 256
MAX_DENSITY = 0.1
_SAMPLE_ROWS = 300
_FAR = 1e4
_MIN_TRAINING_FRACTION = 0.2


def density(encoder: FeatureEncoder, rows: np.ndarray) -> float:
    """Estimate the fraction of cells that a SparseTable would store. Narrow tables and other features count as full."""
    if not isinstance(encoder, TableEncoder) or encoder.width < _MIN_WIDTH or encoder.text_columns:
        return 1.0
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    stored = (_is_stored(each, sample, _usual_value(each, sample)) for each in encoder.encodings)
    return int(sum(map(np.count_nonzero, stored))) / (len(sample) * encoder.width)


class SparseTable:
    """The encoder's matrix minus `origin`, as CSR.

    A scaler moves a column's zeros to another value, which is that column's origin. A model that does not depend on
    where the origin lies gives the same answers on either matrix.
    """

    def __init__(self, encoder: TableEncoder, training: np.ndarray) -> None:
        self.width, self.name, self._encoder = encoder.width, encoder.name, encoder
        sample = training[:: 1 + len(training) // _SAMPLE_ROWS]
        self._usual = [_usual_value(encoding, sample) for encoding in encoder.encodings]
        self.origin = np.concatenate(list(map(_origin, encoder.encodings, self._usual, strict=True)))
        # Encoding every row at once is quickest, unless few of them will be asked for.
        is_mostly_used = len(training) >= _MIN_TRAINING_FRACTION * encoder.row_count
        self._all_rows = self._encode(slice(None), encoder.row_count) if is_mostly_used else None

    def matrix(self, rows: np.ndarray) -> csr_array:
        return self._encode(rows, len(rows)) if self._all_rows is None else self._all_rows[rows]

    def _encode(self, rows: np.ndarray | slice, count: int) -> csr_array:
        encodings, spans = self._encoder.encodings, list(self._encoder.spans.values())

        def encode(block: slice) -> list[tuple[np.ndarray, ...]]:
            origins = (self.origin[span] for span in spans[block])
            return list(map(partial(_cells_of, rows), encodings[block], self._usual[block], origins, strict=True))

        columns = [each for block in in_parallel(encode, blocks(len(encodings), 64)) for each in block]
        counts, places, values = map(np.concatenate, zip(*columns, strict=True))
        starts = np.r_[0, np.cumsum(counts)].astype(np.int32 if len(values) < 2**31 else np.int64)
        return csc_array((values, places, starts), (count, self.width)).tocsr()

    def from_dense(self, matrix: np.ndarray) -> csr_array:
        """Convert rows of the encoder's own matrix."""
        cells = np.flatnonzero(matrix != self.origin)  # five times quicker than `csr_array(matrix - origin)`
        columns, starts = cells % self.width, np.searchsorted(cells, self.width * np.arange(len(matrix) + 1))
        values = matrix.take(cells) - self.origin[columns]
        return csr_array((values, columns.astype(np.int32), starts.astype(np.int32)), matrix.shape)


def _usual_value(encoding: Any, sample: np.ndarray) -> float:
    """Return 0, or the median of a column that lies so far from 0 that distances would lose their precision."""
    if isinstance(encoding, OneHot):
        return 0
    values = encoding.values[sample]
    if 2 * np.count_nonzero(values) <= len(values) or ((values == 0) | (values == 1)).all():
        return 0
    values = np.sort(values[is_ordinary(values)]).tolist() or [0]
    median, spread = values[len(values) // 2], values[-1] - values[0]
    return median if abs(median) > _FAR * min(spread, 1) else 0


def _origin(encoding: Any, usual: float) -> np.ndarray:
    return np.zeros(encoding.width) if isinstance(encoding, OneHot) else encoding.encode_values(np.full(1, usual))


def _is_stored(encoding: Any, rows: np.ndarray | slice, usual: float) -> np.ndarray:
    return encoding.codes[rows] >= 0 if isinstance(encoding, OneHot) else encoding.values[rows] != usual


def _cells_of(rows: np.ndarray | slice, encoding: Any, usual: float, origin: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the number of cells in each of the encoding's columns, and the cells' places in `rows` and values."""
    places = np.flatnonzero(_is_stored(encoding, rows, usual)).astype(np.int32)
    table_rows = places if isinstance(rows, slice) else rows[places]
    if isinstance(encoding, OneHot):
        codes = encoding.codes[table_rows]
        counts = np.bincount(codes, minlength=encoding.width)
        return counts, places[np.argsort(codes, kind="stable")], np.ones(len(places))
    return np.array([len(places)]), places, encoding.encode(table_rows) - origin
