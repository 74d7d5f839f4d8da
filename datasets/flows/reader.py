"""Reading captures as a dataset of flows."""

from dataclasses import replace

import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import join_names
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.tables.numbers import downcast
from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.readers.tables.reader import build_dataset
from baserate.datasets.source import Source
lazy from baserate.datasets.flows.meter import Meter

_BYTES_PER_FLOW = 1_500  # the table, and its copies while it is cleaned and cached


def read_flows(files: list[InputFile], source: Source) -> Dataset:
    """Give the Dataset that the file from `baserate flows` would give."""
    meter, tables, kept = Meter(files, source), [], 0
    max_flows = limits.free_memory() // _BYTES_PER_FLOW
    for table in meter.tables():
        tables.append(downcast(table))
        kept += len(table)
        limits.check_limit(max_flows, kept, "flows to hold in memory", "Read a part with --read-every.")
    raw = RawTable(
        f"the flows of {join_names((file.name for file in meter.captures), 3)}",
        pl.concat(tables, how="vertical_relaxed"),
    )
    del tables
    # --label and --benign described the file of packet labels, which the meter has read.
    options = replace(source, label=None, benign=None) if meter.has_packet_labels and not source.attacks else source
    dataset = build_dataset([raw], replace(options, may_lack_labels=True))
    decisions = {"layout": "the corrected CICFlowMeter makes them", "time": "each flow's first packet, in UTC"}
    if meter.has_packet_labels:
        decisions["label"] = "a flow is malicious if any of its packets is"
    skipped = dataset.skipped | meter.tally.skipped
    return replace(dataset, decisions=dataset.decisions | decisions | meter.notes(), skipped=skipped)
