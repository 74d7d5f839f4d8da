"""What Arp et al. published on Mirai, and how to recognise their capture."""

from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.dataset import Dataset

ENTRY = CATALOGUE["mirai"]
FENCES = (141.0, 405.0)  # Figure 8
TARGETS = (0.001, 0.0)
TABLE_5 = {"boxplot": (0.998, 0.996, 0.996), "kitsune": (0.968, 0.882, 0.873)}  # AUC, then the TPR at each target FPR
BIN_SECONDS = 10
_FIRST_PACKET = np.datetime64("2018-10-25T05:46:22.933899")
_DURATION = np.timedelta64(7_140, "s")


def counts() -> np.ndarray:
    """Return the benign and malicious packets per bin, read off Figure 8. 17 of the 714 bins are interpolated."""
    return pl.read_csv(Path(__file__).with_name("counts.csv").read_bytes()).select("benign", "malicious").to_numpy()


def capture_coverage(dataset: Dataset) -> Literal["whole", "part", "none"]:
    """Return how much of the paper's capture the dataset is, judging by its times and row counts."""
    times = dataset.times
    if times is None or not (times.min() >= _FIRST_PACKET and times.max() <= _FIRST_PACKET + _DURATION):
        return "none"
    is_whole = len(dataset) == ENTRY.files[0][0].rows and len(dataset) - dataset.attack_rows == ENTRY.attack_from
    return "whole" if is_whole else "part"
