"""Labels by the position of a packet: from a file with one label a packet, or from --attack-from."""

import numpy as np

from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers.files import InputFile
from baserate.datasets.readers.label_file import read_label_list
from baserate.datasets.readers.labels import read_labels
from baserate.datasets.source import Source

CLASSES: tuple[str, ...] = ("benign", "malicious")


class PacketLabels:
    """Says which packets are malicious. Without a label file or --attack-from, none is."""

    def __init__(self, files: list[InputFile], source: Source) -> None:
        if not files and source.label and source.attack_from is None and not source.attacks:
            raise InputError(
                f"The capture has no column {source.label!r}. Label it with --attacks, --labels or --attack-from."
            )
        self._first_malicious, self._names = source.attack_from, join_names(file.name for file in files)
        self._flags = np.concatenate([_read_flags(file, source) for file in files]) if files else None

    @property
    def origin(self) -> str:
        """Where the labels come from, for the user. It is empty if none were given."""
        if self._first_malicious is not None:
            return f"malicious from packet {self._first_malicious:,} on"
        return self._names

    def between(self, start: int, stop: int) -> np.ndarray:
        """Mark the malicious ones among the packets with these numbers."""
        is_malicious = np.zeros(stop - start, bool)
        if self._first_malicious is not None:
            is_malicious[max(self._first_malicious - start, 0) :] = True
        elif self._flags is not None:
            flags = self._flags[start:stop]  # `check` reports a file that is too short
            is_malicious[: len(flags)] = flags
        return is_malicious

    def check(self, packets: int, cut_off: str | None) -> None:
        """Raise InputError if the labels do not fit this many packets. `cut_off` is the note on a truncated file."""
        first = self._first_malicious
        if first is not None and not 0 <= first <= packets:
            raise InputError(f"--attack-from is {first:,}, but the capture has {packets:,} packets, counted from 0.")
        if self._flags is not None and len(self._flags) != packets:
            hint = f" ({cut_off})" if cut_off else ""
            if len(self._flags) == packets + 1:
                hint += "; if the first line is a header, name it with --label"
            raise InputError(
                f"{self._names} has {len(self._flags):,} labels, but the capture has {packets:,} packets{hint}. "
                "Give one label per packet, or use --attack-from."
            )


def _read_flags(file: InputFile, source: Source) -> np.ndarray:
    column = read_label_list(file, source.label)
    labels = read_labels(column, source, str, None)
    if (labels.codes < 0).any():
        raise InputError(f"{file.name} has no label for packet {int(labels.codes.argmin()):,}, counted from 0.")
    return labels.codes > 0 if labels.benign else np.ones(len(column), bool)
