"""Made-up data on which several models are equally good by construction."""

import numpy as np

from cases import frame_of

SHAPES = ("independent", "independent in time", "repeated", "bursts", "hosts")


def equal_columns(rng, rows, shape, sets=2, width=4, shift=0.7, size=10):
    """`sets` sets of `width` Gaussian columns, each shifted by as much for an attack, in clusters of this shape."""
    cluster = np.arange(rows) // (1 if shape.startswith("independent") else size)
    count = cluster[-1] + 1
    is_attack, shared = (rng.random(count) < 0.3)[cluster], rng.normal(size=(count, sets * width))[cluster]
    correlation = {"bursts": 0.8, "hosts": 0.5}.get(shape, 1.0)
    X = (
        shift * is_attack[:, None]
        + correlation**0.5 * shared
        + (1 - correlation) ** 0.5 * rng.normal(size=shared.shape)
    )
    seconds = np.arange(rows) if shape in ("bursts", "independent in time") else None
    return frame_of(X, is_attack, seconds, **({"host": cluster * 3} if shape == "hosts" else {}))


def only_set(index, sets=2, width=4):
    """The choice that leaves a model one of the sets of columns."""
    return {"drop": tuple(f"x{column}" for column in range(sets * width) if column // width != index)}
