"""Telling which version of CICFlowMeter made a table, and refusing to mix the original with our flows."""

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.flows.formulas import Columns, Version
from baserate.datasets.readers.tables import cicflowmeter

_PACKETS = ("Total Fwd Packets", "Total Backward Packets")
_BYTES = ("Total Length of Fwd Packets", "Total Length of Bwd Packets")
_METER_COLUMNS = {cicflowmeter.column_name(name) for name in cicflowmeter.CORRECTED_COLUMNS} - {"Label"}
_ONLY_CORRECTED = _METER_COLUMNS - set(cicflowmeter.COLUMNS)
_ONLY_IN_THE_RELEASE = "Attempted Category"  # added by the labellers of the corrected CICIDS2017
_SAMPLED_ROWS = 10_000


def version_of(flows: Columns) -> Version:
    """Decide by the columns, or in a trimmed file by the formulas that its values follow. In doubt, the original."""
    if _ONLY_CORRECTED & set(flows):
        return Version.CORRECTED
    follows_corrected = np.zeros(0, bool)
    if {*_PACKETS, *_BYTES, "Packet Length Mean"} <= set(flows):
        packets, total = (flows[forward] + flows[backward] for forward, backward in (_PACKETS, _BYTES))
        follows_corrected = np.isclose(flows["Packet Length Mean"] * packets, total, rtol=1e-4)[total > 0]
    if not len(follows_corrected) and {"Total Fwd Packets", "Subflow Fwd Packets"} <= set(flows):
        sent = flows["Total Fwd Packets"]
        follows_corrected = (flows["Subflow Fwd Packets"] < sent)[sent > 1]
    # By chance, some rows of the original follow both formulas.
    return Version.CORRECTED if len(follows_corrected) and follows_corrected.mean() > 0.95 else Version.ORIGINAL


def has_cicflowmeter_columns(dataset: Dataset) -> bool:
    return dataset.kind.is_table and cicflowmeter.is_cicflowmeter(dataset.table.columns)


def check_same_meter(dataset: Dataset, other: Dataset) -> None:
    """Raise InputError if a model of `dataset` would meet flows in `other` whose columns mean something else.

    Testing across the published releases is allowed, since that is an experiment in its own right.
    """
    if _is_from_our_meter(other) and _is_from_another_version(dataset):
        older, ours, advice = dataset, other, "Train on"
    elif _is_from_our_meter(dataset) and _is_from_another_version(other):
        older, ours, advice = other, dataset, "Test on"
    else:
        return
    raise InputError(
        f"{older.name} has the columns of an older CICFlowMeter, as the original CICIDS2017 and CSE-CIC-IDS2018 do. "
        f"The flows of {ours.name} follow the corrected version, which ends flows and computes columns differently, so "
        f"the scores would mislead. {advice} the corrected release instead: `baserate fetch cicids2017-improved`, "
        "then cicids2017-improved/all."
    )


def _is_from_our_meter(dataset: Dataset) -> bool:
    """The corrected CICFlowMeter's own output counts too, since it is the same."""
    return set(dataset.roles) >= _METER_COLUMNS and _ONLY_IN_THE_RELEASE not in dataset.roles


def _is_from_another_version(dataset: Dataset) -> bool:
    if not has_cicflowmeter_columns(dataset):
        return False
    if "converted" in dataset.decisions:  # the Python port, which also counts whole frames
        return True
    sample = dataset.table.gather_every(1 + len(dataset) // _SAMPLED_ROWS)
    return version_of(numeric_columns(sample)) is Version.ORIGINAL


def numeric_columns(table: pl.DataFrame) -> Columns:
    return {column.name: column.cast(pl.Float64).to_numpy() for column in table if column.dtype.is_numeric()}
