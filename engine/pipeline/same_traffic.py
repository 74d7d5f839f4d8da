"""Recognising two datasets that hold the same captured traffic, such as two releases of CICIDS2017."""

import numpy as np

from baserate.datasets.catalogue.cicids2017 import ATTACK_HOURS, DAYS, WEEK
from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.tables.cicflowmeter import is_cicflowmeter


def is_same_traffic(first: Dataset, second: Dataset) -> bool:
    """Whether both hold CICIDS2017's Monday or one of its attacks. Another meter's flows of it equal no row."""
    return bool(_parts_of_cicids2017(first) & _parts_of_cicids2017(second))


def _parts_of_cicids2017(dataset: Dataset) -> set[str]:
    """Return the attacks of CICIDS2017 in the dataset, and "monday" if it has that day, which has none."""
    if dataset.provenance == "simulated" or not is_cicflowmeter(dataset.table.columns):
        return set()
    attacks = set(dataset.classes[1:])
    if dataset.times is None:
        has_monday = any(file.name.casefold().startswith("monday") for file in dataset.files)
        is_that_week = attacks <= set(ATTACK_HOURS)
    else:
        days = dataset.times.astype("datetime64[D]")
        has_monday = bool((days == np.datetime64(DAYS["monday"].date)).any())
        is_that_week = bool(((days >= np.datetime64(WEEK[0])) & (days <= np.datetime64(WEEK[1]))).any())
    if not is_that_week:
        return set()
    return attacks & set(ATTACK_HOURS) | ({"monday"} if has_monday else set())
