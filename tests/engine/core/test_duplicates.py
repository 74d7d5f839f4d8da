import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from baserate.engine.core.duplicates import matrix_row_ids, table_row_ids

CELLS = st.sampled_from([0.0, -0.0, 1.0, 2.0, np.nan, -np.nan, np.inf])


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=40))
def test_rows_share_an_id_exactly_if_they_are_equal(rows):
    matrix, seen = np.array(rows), {}
    expected = [seen.setdefault(str(row), len(seen)) for row in (matrix + 0.0).tolist()]
    assert matrix_row_ids(matrix).tolist() == table_row_ids(pl.DataFrame(matrix)).tolist() == expected


def test_a_flag_in_another_column_makes_another_row():
    assert table_row_ids(pl.DataFrame(np.eye(300, dtype=np.int8))).tolist() == list(range(300))
