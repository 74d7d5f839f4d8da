"""A wide table of mostly zeros, such as flags or one-hot categories, as a sparse matrix."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from baserate.engine.core.parallel import blocks, in_parallel
from baserate.engine.features.encoding import FeatureEncoder, NumericEncoder, OneHot, TableEncoder, TextCodes

_MIN_WIDTH = 256
_MAX_DENSITY = 0.1
_SAMPLE_ROWS = 300


def density(encoder: FeatureEncoder, rows: np.ndarray) -> float:
    """Estimate the fraction of a table's cells that a SparseTable would store. Other features count as full."""
    if not isinstance(encoder, TableEncoder) or encoder.text_columns:
        return 1.0
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    cells = [np.count_nonzero(each.is_set(sample)) for each in encoder.encodings if not isinstance(each, TextCodes)]
    return int(sum(cells)) / (len(sample) * encoder.width)


def is_mostly_zero(encoder: FeatureEncoder, rows: np.ndarray) -> bool:
    return encoder.width >= _MIN_WIDTH and density(encoder, rows) < _MAX_DENSITY


class SparseTable:
    """The encoder's matrix minus `origin`, as CSR.

    A scaler moves a column's zeros to another value, which is that column's origin. A model that does not depend on
    where the origin lies gives the same answers on either matrix.
    """

    def __init__(self, encoder: TableEncoder, training: np.ndarray) -> None:
        self.width, self.name = encoder.width, encoder.name
        sample = training[:: 1 + len(training) // _SAMPLE_ROWS]

        def encode(block: slice) -> list[tuple[np.ndarray, ...]]:
            return [_cells_of(encoding, sample) for encoding in encoder.encodings[block]]  # type: ignore[arg-type]

        columns = [each for block in in_parallel(encode, blocks(len(encoder.encodings), 64)) for each in block]
        self.origin, counts, rows, values = map(np.concatenate, zip(*columns, strict=True))
        index_type = np.int32 if len(values) < 2**31 else np.int64
        starts = np.r_[0, np.cumsum(counts)].astype(index_type)
        self._matrix = csc_array((values, rows, starts), (encoder.row_count, self.width)).tocsr()

    def matrix(self, rows: np.ndarray) -> csr_array:
        return self._matrix[rows]

    def from_dense(self, matrix: np.ndarray) -> csr_array:
        """Convert rows of the encoder's own matrix."""
        cells = np.flatnonzero(matrix != self.origin)  # five times quicker than `csr_array(matrix - origin)`
        columns, starts = cells % self.width, np.searchsorted(cells, self.width * np.arange(len(matrix) + 1))
        values = matrix.take(cells) - self.origin[columns]
        return csr_array((values, columns.astype(np.int32), starts.astype(np.int32)), matrix.shape)


def _cells_of(encoding: NumericEncoder | OneHot, sample: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the origin and the number of cells of each of the encoding's columns, and the cells' rows and values."""
    rows = np.flatnonzero(encoding.is_set(slice(None))).astype(np.int32)
    if isinstance(encoding, OneHot):
        codes = encoding.codes[rows]
        counts = np.bincount(codes, minlength=encoding.width)
        return np.zeros(encoding.width), counts, rows[np.argsort(codes, kind="stable")], np.ones(len(rows))
    origin = encoding.encode_values(np.zeros(1))
    if encoding.is_set(sample).all():  # keep it centred: a time would be far from its zero, and lose precision
        origin, rows = np.zeros(1), np.arange(len(encoding.values), dtype=np.int32)
    return origin, np.array([len(rows)]), rows, encoding.encode(rows) - origin
