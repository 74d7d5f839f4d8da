"""What each scaler does to the columns: which of them dominate distances, and how one is spread."""

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.analysis.distances import PAIRS, distance_shares, training_sample
from baserate.engine.core.experiment import SCALERS
from baserate.engine.core.parts import Part
from baserate.engine.features.encoding import NumericEncoder
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table, view_name

_MOST_OF_IT = 0.9


def scalable_features(dataset: Dataset) -> list[str]:
    return [name for name in dataset.columns("feature") if dataset.table[name].dtype.is_numeric()]


def has_distances(result: Result, dataset: Dataset) -> bool:
    """Whether the run's features are a table's own columns."""
    return dataset.kind.is_table and bool(result.features) and set(result.features) <= set(dataset.roles)


def distances_table(result: Result, dataset: Dataset, named: int = 3) -> Table:
    """List, for each scaler, the `named` columns that make up most of the distance between two training rows."""
    sample, rows = training_sample(result, dataset, list(result.features)), []
    for scaler in SCALERS:
        shares = distance_shares(sample, dataset.columns("identifier"), scaler)
        needed = int(np.searchsorted(np.cumsum(list(shares.values())), _MOST_OF_IT)) + 1 if shares else 0
        for rank, (name, share) in enumerate(list(shares.items())[:named]):
            rows.append(
                [
                    Cell("" if rank else scaler, tone="strong", csv_text=scaler),
                    Cell("" if rank else f"{needed} of {sample.width}", needed),
                    Cell(formatting.shortened(name, 30), csv_text=name),
                    formatting.percent_cell(share),
                    Cell("▆" * round(24 * share) or "▏", tone="dim" if rank else ""),
                ]
            )
    columns = [Column("scaler", left=True), Column(f"{_MOST_OF_IT:.0%} from"), Column("largest columns", left=True)]
    columns += [Column("share"), Column("", left=True, optional=1, is_drawing=True)]
    note = (
        f"Each column's share of the squared distance, over {PAIRS:,} random pairs of training rows. k-NN, the RBF SVM "
        "and the nearest centroid hardly see the other columns."
    )
    marks = list(dict.fromkeys([*result.marks, "sampled"]))
    return Table("Columns that dominate distances", columns, rows, notes=[note], name="distances", marks=marks)


def feature_table(result: Result, dataset: Dataset, feature: str, bins: int = 24) -> Table:
    """Show the quartiles and histogram of one feature's training values under each scaler."""
    training = result.done.rows(Part.TRAIN)
    column = training_sample(result, dataset, [feature]).to_series()
    sample = np.arange(len(column))
    table_rows = []
    for scaler in SCALERS:
        values = NumericEncoder(column, sample, scaler).encode(sample)
        quartiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
        histogram = formatting.sparkline(np.histogram(values, bins)[0])
        table_rows.append(
            [Cell(scaler, tone="strong"), *(Cell(f"{value:.3g}", value) for value in quartiles), Cell(histogram)]
        )
    columns = [Column("scaler", left=True), Column("min"), Column("25%", optional=1), Column("median")]
    columns += [Column("75%", optional=1), Column("max"), Column("min to max, log counts", left=True, is_drawing=True)]
    sampled = f"a sample of {len(sample):,} " if len(sample) < len(training) else ""
    return Table(
        feature,
        columns,
        table_rows,
        notes=[f"{feature}, in {sampled}training rows."],
        name=view_name(feature),
        marks=result.marks,
    )
