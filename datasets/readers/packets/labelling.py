"""Which packets are malicious: from a file with a line for each, or from a cut."""

import numpy as np

from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import Member
from baserate.datasets.readers.label_list import read_label_list
from baserate.datasets.readers.labels import read_labels
from baserate.datasets.source import Source


def cut_at(first_malicious: int, packets: int) -> np.ndarray:
    if not 0 <= first_malicious <= packets:
        raise InputError(
            f"--attack-from is {first_malicious:,}, but the capture has {packets:,} packets, counted from 0."
        )
    return np.arange(packets) >= first_malicious


def malicious_in(member: Member, source: Source) -> np.ndarray:
    column = read_label_list(member, source.label)
    labels = read_labels(column, source, str, None)
    if (labels.codes < 0).any():
        raise InputError(f"{member.name} has no label for packet {int(labels.codes.argmin()):,}, counted from 0.")
    return labels.codes > 0 if labels.benign else np.ones(len(column), bool)
