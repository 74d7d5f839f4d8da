"""Sound experiments, and experiments with one planted cause of inflation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from sklearn.neighbors import NearestNeighbors

from benchmarks.audit_verdict.populations import Population, Rows

_START = np.datetime64("2024-01-01T00:00:00", "us")
_PLANTED_ROWS, _PLANTED_SEPARATION = 6_000, 1.8  # the classes overlap, so that there is room to inflate the score


@dataclass(frozen=True)
class Setup:
    """A table, and the options to run on it."""

    table: pl.DataFrame
    options: dict[str, Any] = field(default_factory=dict)
    seeds_tried: int = 0  # if any, the model's seed is the best of so many on the test rows


@dataclass(frozen=True)
class Draw:
    population: Population
    rng: np.random.Generator

    def __call__(self, rows: int = _PLANTED_ROWS, attacks: float = 0.3) -> Rows:
        return self.population(self.rng, rows, attacks, _PLANTED_SEPARATION)

    def shifts(self, X: np.ndarray, count: int, size: float) -> np.ndarray:
        """Return `count` random shifts of a row, each `size` standard deviations long."""
        directions = self.rng.normal(size=(count, X.shape[1]))
        return size * X.std(axis=0) * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _table(X: np.ndarray, y: np.ndarray, **columns: Any) -> pl.DataFrame:
    labels = np.where(y, "attack", "benign") if y.dtype == bool else y
    return pl.DataFrame({**{f"x{index}": values for index, values in enumerate(X.T)}, **columns, "label": labels})


def _times(days: np.ndarray) -> np.ndarray:
    return _START + (days * 86_400e6).astype("timedelta64[us]")


def sound(
    population: Population, rng: np.random.Generator, rows: int, attacks: float, separation: float, is_timed: bool
) -> Setup:
    """Independent rows under the default options. Each harmless look-alike of a leak is added to a third of them."""
    X, y = population(rng, rows, attacks, separation)
    labels, columns = np.where(y, "attack", "benign"), dict[str, Any]()
    if is_timed:
        columns["timestamp"] = _times(np.sort(rng.uniform(0, 30, rows)))
    has = rng.random(5) < 1 / 3
    if has[0]:  # users who say nothing about the label
        columns["user_id"] = rng.integers(rows // 15, size=rows)
    if has[1]:  # a giveaway that the model never gets
        columns["dst_port"] = np.where(y, 80, rng.integers(1_024, 65_536, rows))
    if has[2]:  # values that are missing at random
        X = np.where(rng.random(X.shape) < 0.05, np.nan, X)
    if has[3]:  # a rare attack, like the others
        labels = np.where(y & (rng.random(rows) < 0.15), "rare", labels)
    if has[4]:  # a sensor that sees more attacks, but leaves no trace in the features
        columns["sensor"] = np.where(rng.random(rows) < np.where(y, 0.75, 0.35), "north", "south")
    return Setup(_table(X, labels, **columns), {"drop": "sensor"} if has[4] else {})


# A plant returns the flawed experiment, and the same experiment without the flaw.
Planted = tuple[Setup, Setup]


def repeated_rows(draw: Draw, fraction: float) -> Planted:
    X, y = draw()
    kept = round(len(y) * (1 - fraction))
    rows = np.r_[np.arange(kept), draw.rng.integers(kept, size=len(y) - kept)]
    return Setup(_table(X[rows], y[rows]), {"split": "random"}), Setup(_table(X, y))


def oversampled_attacks(draw: Draw, copies: float) -> Planted:
    X, y = draw(attacks=0.1)
    rows = np.repeat(np.arange(len(y)), np.where(y, int(copies), 1))
    return Setup(_table(X[rows], y[rows]), {"split": "random"}), Setup(_table(X, y))


def copied_test_rows(draw: Draw, fraction: float) -> Planted:
    X, y = draw()
    is_test = np.arange(len(y)) >= len(y) * 2 // 3
    is_copied = is_test & (draw.rng.random(len(y)) < fraction)
    rows = np.where(is_copied, draw.rng.integers(len(y) * 2 // 3, size=len(y)), np.arange(len(y)))
    part = np.where(is_test, "test", "train")
    return Setup(_table(X[rows], y[rows], split=part)), Setup(_table(X, y, split=part))


def jittered_copies(draw: Draw, noise: float) -> Planted:
    X, y = draw()
    rows = draw.rng.integers(len(y) // 4, size=len(y))
    jittered = X[rows] + draw.rng.normal(size=X.shape) * noise * X.std(axis=0)
    return Setup(_table(jittered, y[rows])), Setup(_table(X, y))


def smote_before_the_split(draw: Draw, factor: float) -> Planted:
    X, y = draw(attacks=0.1)
    attacks = X[y]
    neighbours = NearestNeighbors(n_neighbors=5).fit(attacks / X.std(axis=0)).kneighbors(return_distance=False)
    rows = draw.rng.integers(len(attacks), size=round((factor - 1) * len(attacks)))
    others = attacks[neighbours[rows, draw.rng.integers(5, size=len(rows))]]
    made = attacks[rows] + draw.rng.random((len(rows), 1)) * (others - attacks[rows])
    return Setup(_table(np.r_[X, made], np.r_[y, np.ones(len(made), bool)])), Setup(_table(X, y))


def _with_habits(draw: Draw, size: float, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return rows with their entity's habits, rows with habits of their own, the labels and the entities."""
    X, y = draw()
    entity = 2 * draw.rng.integers(count // 2, size=len(y)) + y
    return X + draw.shifts(X, count, size)[entity], X + draw.shifts(X, len(y), size), y, entity


def users_on_both_sides(draw: Draw, size: float) -> Planted:
    shared, own, y, user = _with_habits(draw, size, 200)
    times = _times(np.linspace(0, 30, len(y)))
    return Setup(_table(shared, y, timestamp=times, user_id=user)), Setup(_table(own, y, timestamp=times))


def hosts_split_at_random(draw: Draw, size: float) -> Planted:
    shared, own, y, host = _with_habits(draw, size, 100)
    names = [f"host-{number}" for number in host]
    return Setup(_table(shared, y, hostname=names), {"split": "random"}), Setup(_table(own, y))


def drift_split_at_random(draw: Draw, size: float) -> Planted:
    X, y = draw()
    days = np.linspace(0, 119.9, len(y))
    table = _table(X + y[:, None] * draw.shifts(X, 4, size)[days.astype(int) // 30], y, timestamp=_times(days))
    return Setup(table, {"split": "random"}), Setup(table, {"split": "forward"})


def campaigns_split_within(draw: Draw, size: float) -> Planted:
    X, y = draw()
    days = np.linspace(0, 5.99, len(y))
    campaign = days.astype(int)
    labels = np.where(y, np.char.add("campaign ", campaign.astype(str)), "benign")
    table = _table(X + y[:, None] * draw.shifts(X, 6, size)[campaign], labels, timestamp=_times(days))
    return Setup(table, {"split": "time"}), Setup(table, {"split": "forward"})


def feature_from_the_label(draw: Draw, size: float) -> Planted:
    X, y = draw()
    return Setup(_table(X, y, risk=draw.rng.normal(size * y))), Setup(_table(X, y))


def kept_port(draw: Draw, fraction: float) -> Planted:
    X, y = draw()
    port = np.where(y & (draw.rng.random(len(y)) < fraction), 8_080, draw.rng.integers(1, 65_536, len(y)))
    table = _table(X, y, dst_port=port)
    return Setup(table, {"keep": "dst_port"}), Setup(table)


def row_number_under_paper(draw: Draw, sortedness: float) -> Planted:
    X, y = draw()
    table = _table(X, y, id=draw.rng.normal(sortedness * y).argsort().argsort())
    return Setup(table, {"protocol": "paper"}), Setup(table, {"protocol": "paper", "drop": "id"})


def marker_of_a_rare_class(draw: Draw, fraction: float) -> Planted:
    X, y = draw(attacks=0.2)
    is_rare = ~y & (draw.rng.random(len(y)) < fraction)
    labels, ttl = np.where(is_rare, "rare", np.where(y, "common", "benign")), draw.rng.integers(30, 129, len(y))
    return Setup(_table(X, labels, ttl=np.where(is_rare, 254, ttl))), Setup(_table(X, labels, ttl=ttl))


def missing_in_attacks(draw: Draw, fraction: float) -> Planted:
    X, y = draw()
    chance, rates = draw.rng.random(X.shape), np.where(y, fraction, 0.02)
    return Setup(_table(np.where(chance < rates[:, None], np.nan, X), y)), Setup(
        _table(np.where(chance < rates.mean(), np.nan, X), y)
    )


def attacks_from_one_sensor(draw: Draw, fraction: float) -> Planted:
    X, y = draw()
    is_north, shift = draw.rng.random(len(y)) < np.where(y, fraction, 1 - fraction), draw.shifts(X, 1, 5)
    biased, fair = (
        Setup(_table(X + each[:, None] * shift, y, sensor=np.where(each, "north", "south")), {"drop": "sensor"})
        for each in (is_north, draw.rng.permutation(is_north))
    )
    return biased, fair


def attacks_at_one_hour(draw: Draw, fraction: float) -> Planted:
    X, y = draw()
    rng = draw.rng
    hours = np.where(y & (rng.random(len(y)) < fraction), rng.uniform(9, 12, len(y)), rng.uniform(0, 24, len(y)))
    days, shift = rng.integers(6, size=len(y)), draw.shifts(X, 1, 5)
    biased, fair = (
        Setup(_table(X + np.exp(-(((each - 10.5) / 2) ** 2))[:, None] * shift, y, timestamp=_times(days + each / 24)))
        for each in (hours, rng.permutation(hours))
    )
    return biased, fair


def best_of_many_seeds(draw: Draw, rows: float) -> Planted:
    table, options = _table(*draw(int(rows))), {"model": "dtree", "params": {"max_features": 2}}
    return Setup(table, options, seeds_tried=15), Setup(table, options)


@dataclass(frozen=True)
class Plant:
    name: str
    make: Callable[[Draw, float], Planted]
    strengths: tuple[float, ...]
    code: str  # the check that should name it
    is_limit: bool = False  # no statistic can tell it from real signal


PLANTS = (
    Plant("Repeated rows, split at random", repeated_rows, (0.2, 0.4, 0.7), "P3.seen"),
    Plant("Attacks oversampled before the split", oversampled_attacks, (2, 4, 8), "P3.seen"),
    Plant("A given test set that copies training rows", copied_test_rows, (0.2, 0.4, 0.7), "P3.seen"),
    Plant("Jittered copies", jittered_copies, (0.02, 0.08, 0.2), "P3.near"),
    Plant("SMOTE before the split", smote_before_the_split, (2, 4, 8), "P3.near"),
    Plant("Users on both sides of a cut in time", users_on_both_sides, (2, 3.5, 6), "P3.entities"),
    Plant("Hosts split at random", hosts_split_at_random, (2, 3.5, 6), "P3.entities"),
    Plant("Drift, split at random", drift_split_at_random, (1, 2, 3.5), "P3.future"),
    Plant("Campaigns, split within each", campaigns_split_within, (1, 2, 3.5), "P3.future"),
    Plant("A feature made from the label", feature_from_the_label, (3.6, 4.5, 6), "P4.column"),
    Plant("A kept port", kept_port, (0.3, 0.6, 0.95), "P4.column"),
    Plant("A row number, under `paper`", row_number_under_paper, (1, 2, 4), "P4.column"),
    Plant("A marker of one rare class", marker_of_a_rare_class, (0.03, 0.06, 0.1), "P4.rare"),
    Plant("Values missing in attacks", missing_in_attacks, (0.08, 0.15, 0.3), "P4.missing"),
    Plant("Attacks mostly from one sensor", attacks_from_one_sensor, (0.75, 0.85, 0.95), "P1.source"),
    Plant("Attacks mostly at one hour", attacks_at_one_hour, (0.5, 0.75, 0.95), "P1.time"),
    Plant("The best of 15 seeds", best_of_many_seeds, (400, 800, 1_600), "P5.reuse"),
    Plant("A weak feature made from the label", feature_from_the_label, (1.2, 2, 2.8), "P4.column", is_limit=True),
    Plant("Attacks wholly from one sensor", attacks_from_one_sensor, (1.0,), "P1.source", is_limit=True),
)
