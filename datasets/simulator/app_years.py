"""Simulated Android apps over four years, in which malware families come, change and go. No app in it is real."""

import numpy as np
import polars as pl

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.android.apps import apps_dataset

SEED = 2019
MONTHS, BENIGN_A_MONTH, MALWARE_A_MONTH = 48, 450, 50
_FIRST_MONTH = np.datetime64("2020-01")
_LIBRARIES, _RISKY_CALLS, _CALLS_A_FAMILY = 200, 80, 6
_MONTHS_BETWEEN_FAMILIES, _FAMILY_LIFE = 2, 24
_CHANCE_OF_CHANGE = 0.1  # that a family swaps one of its calls in a month


def simulate_app_years(seed: int = SEED) -> Dataset:
    """Every app uses some libraries and a few risky calls. Malware adds most of the calls of its family."""
    rng = np.random.default_rng(seed)
    libraries = [f"api_call::library{number}" for number in range(_LIBRARIES)]
    names = np.array([*libraries, *(f"call::risky{number}" for number in range(_RISKY_CALLS))])
    usual = np.r_[2 / (np.arange(_LIBRARIES) + 4), np.full(_RISKY_CALLS, 0.02)]  # the chance of each feature
    born = np.arange(-_FAMILY_LIFE, MONTHS, _MONTHS_BETWEEN_FAMILIES)
    calls = _LIBRARIES + np.array([rng.choice(_RISKY_CALLS, _CALLS_A_FAMILY, replace=False) for _ in born])

    rows = []
    for month in range(MONTHS):
        changing = np.flatnonzero(rng.random(len(born)) < _CHANCE_OF_CHANGE)
        swapped = rng.integers(_CALLS_A_FAMILY, size=len(changing))
        calls[changing, swapped] = _LIBRARIES + rng.integers(_RISKY_CALLS, size=len(changing))
        families = rng.choice(np.flatnonzero((born <= month) & (month < born + _FAMILY_LIFE)), MALWARE_A_MONTH)

        chances = np.tile(usual, (MALWARE_A_MONTH + BENIGN_A_MONTH, 1))
        chances[np.arange(MALWARE_A_MONTH)[:, None], calls[families]] = 0.85
        labels = [*(f"family{family:02}" for family in families), *["benign"] * BENIGN_A_MONTH]
        time = (_FIRST_MONTH + np.timedelta64(month, "M")).astype("datetime64[us]").item()
        apps = rng.random(chances.shape) < chances
        rows += [(time, "\n".join(names[app]), label) for app, label in zip(apps, labels, strict=True)]
    table = pl.DataFrame(rows, ["month", "features", "label"], orient="row")
    return apps_dataset(table, "simulated apps", {"label": "the simulator's", "time": "the simulator's"}, "simulated")
