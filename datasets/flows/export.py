"""The flows of captures as a CSV or Parquet file, or as a DataFrame, with the corrected CICIDS2017's header."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import polars as pl

from baserate.datasets.catalogue.cicids2017 import BENIGN
from baserate.datasets.common.paths import write_atomically
from baserate.datasets.common.progress import report
from baserate.datasets.errors import InputError
from baserate.datasets.flows.meter import LABEL, Meter
from baserate.datasets.load import capture_files
from baserate.datasets.readers.files import unreadable_error
from baserate.datasets.readers.formats import CAPTURE_OPTIONS
from baserate.datasets.readers.labels import escape_formulas
from baserate.datasets.readers.schedule.labelling import Labeller
from baserate.datasets.source import Source

_NO_LABEL = "NeedManualLabel"  # as CICFlowMeter writes


class FlowExport:
    """The flows of the captures that a Source names. Bad data or options raise InputError."""

    def __init__(self, source: Source) -> None:
        source = replace(source, flows=True)
        files = capture_files(source)
        if not files:
            raise InputError(f"{source.name} is not a capture. Give pcap or pcapng files, or a folder or zip of them.")
        source.refuse_all_but((*CAPTURE_OPTIONS, "flows"), "a capture")
        self._meter, self._rows = Meter(files, source), 0
        if source.benign and not self._meter.has_packet_labels:
            raise InputError("--benign names a class in the file of --labels, and there is none.")
        self._labeller = Labeller(source, BENIGN) if source.attacks else None

    def frame(self) -> pl.DataFrame:
        return pl.concat(self._tables())

    def write(self, path: Path) -> None:
        """Write the file that the path's ending names, whole or not at all, without holding the flows in memory."""
        write = {".csv": _write_csv, ".parquet": _write_parquet}.get(path.suffix.lower())
        if not write:
            raise InputError(f"{path} must end in .csv or .parquet.")
        if os.path.exists(path) and not path.is_file():  # noqa: PTH110 - Path.exists raises on a long name
            raise InputError(f"{path} is not a regular file.")
        try:
            with write_atomically(path.resolve()) as file:
                write(self._tables(), file)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error

    def summary(self) -> dict[str, Any]:
        """Describe, for JSON, the flows that `frame` or `write` gave."""
        tally = self._meter.tally
        return {
            "files": [file.name for file in self._meter.captures],
            "packets": tally.packets,
            "flows": self._rows,
            "one_packet_flows": tally.one_packet_flows,
            "skipped": tally.skipped,
            "cut_off": tally.cut_off,
            "out_of_order": tally.backward_steps,
            "ended_early": tally.ended_early,
            "attacks": self._labeller.matches() if self._labeller else [],
            "notes": self._meter.notes() | (self._labeller.notes() if self._labeller else {}),
        }

    def _tables(self) -> Iterator[pl.DataFrame]:
        self._rows = 0
        try:
            for table in self._meter.tables():
                self._rows += len(table)
                if self._labeller:
                    table = table.with_columns(self._labeller.label(table, table["Timestamp"]).rename(LABEL))
                yield table if LABEL in table else table.with_columns(pl.lit(_NO_LABEL).alias(LABEL))
            if self._labeller:
                self._labeller.check((table, table["Timestamp"]) for table in self._meter.tables())
        except OSError as error:
            raise unreadable_error(error, self._meter.captures[0].name) from error
        finally:
            report("")


def _write_csv(tables: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Write each table in another thread, while the meter makes the next."""

    def write(table: pl.DataFrame, is_first: bool) -> None:
        escaped = escape_formulas(table[LABEL])
        table.with_columns(escaped, pl.col("Timestamp").cast(pl.String)).write_csv(file, include_header=is_first)

    writing: Future[None] | None = None
    with ThreadPoolExecutor(1) as thread:
        for table in tables:
            if writing:
                writing.result()
            writing = thread.submit(write, table, is_first=not writing)
        if writing:
            writing.result()


def _write_parquet(tables: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """polars cannot append to a Parquet file, so the tables go through temporary files beside it."""
    with TemporaryDirectory(prefix=".flows-", dir=Path(file.name).parent) as folder:
        parts: list[Path] = []
        for table in tables:
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            table.write_ipc(parts[-1], compression="lz4")
        pl.scan_ipc(parts, glob=False).sink_parquet(file, row_group_size=1 << 16)
