"""Simulated populations of independent rows. Each returns a matrix, and whether each row is an attack.

`separation` is roughly the distance between the classes in standard deviations: 1 overlaps heavily, and 7 not at all.
The audit's thresholds were set on DEVELOPMENT alone. HELD_OUT only scores them.
"""

from collections.abc import Callable

import numpy as np
from sklearn.datasets import make_classification

Rows = tuple[np.ndarray, np.ndarray]
Population = Callable[[np.random.Generator, int, float, float], Rows]


def gaussian(rng: np.random.Generator, rows: int, attacks: float, separation: float) -> Rows:
    """Ten independent columns, all shifted alike."""
    y = rng.random(rows) < attacks
    return rng.normal(size=(rows, 10)) + np.outer(y, np.full(10, separation / np.sqrt(10))), y


def lognormal(rng: np.random.Generator, rows: int, attacks: float, separation: float) -> Rows:
    """Twenty skewed columns that mix six hidden factors, as the statistics of flows do."""
    y = rng.random(rows) < attacks
    factors = rng.normal(size=(rows, 6)) + np.outer(y, np.full(6, separation / np.sqrt(6)))
    mixed = factors @ rng.normal(size=(6, 20)) / np.sqrt(6)
    return np.exp(0.6 * (mixed + rng.normal(0, 0.3, mixed.shape))), y


def blobs(rng: np.random.Generator, rows: int, attacks: float, separation: float) -> Rows:
    """Twelve columns, in which each of six kinds of attack lies in a direction of its own."""
    y = rng.random(rows) < attacks
    directions = rng.normal(size=(6, 12))
    centres = 1.5 * separation * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return rng.normal(size=(rows, 12)) + y[:, None] * centres[rng.integers(6, size=rows)], y


def hypercube(rng: np.random.Generator, rows: int, attacks: float, separation: float) -> Rows:
    """scikit-learn's generator: two clusters a class, with redundant and useless columns."""
    X, y = make_classification(
        rows,
        16,
        n_informative=8,
        n_redundant=3,
        weights=[1 - attacks],
        flip_y=0,
        class_sep=separation / 3.5,
        random_state=int(rng.integers(2**31)),
    )
    return X, y > 0


def counts(rng: np.random.Generator, rows: int, attacks: float, separation: float) -> Rows:
    """Fourteen overdispersed counts, of which some say much more than others."""
    y = rng.random(rows) < attacks
    shifts = 0.85 ** np.arange(14) * rng.choice([-1, 1], 14)
    shifts *= 0.55 * separation / np.linalg.norm(shifts)
    rates = np.exp(rng.uniform(2, 4, 14) + np.outer(y, shifts) + rng.normal(0, 0.5, (rows, 14)))
    return rng.poisson(rates).astype(float), y


def mixture(rng: np.random.Generator, rows: int, attacks: float, separation: float) -> Rows:
    """Thirty heavy-tailed columns: four kinds of benign row, and three kinds of attack that each imitate one."""
    y = rng.random(rows) < attacks
    benign = rng.normal(0, 0.7, (4, 30))
    directions = rng.normal(size=(3, 30))
    attack = benign[:3] + 1.2 * separation * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    centres = np.where(y[:, None], attack[rng.integers(3, size=rows)], benign[rng.integers(4, size=rows)])
    return centres + rng.standard_t(6, (rows, 30)) * 0.8, y


DEVELOPMENT: tuple[Population, ...] = (gaussian, lognormal, blobs)
HELD_OUT: tuple[Population, ...] = (hypercube, counts, mixture)
