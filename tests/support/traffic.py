"""Made-up flows with times, addresses and episodes of attack."""

import numpy as np
import polars as pl

from cases import SECOND, START


def network(rows, seed=0, seconds_apart=10):
    """Of every 100 rows, about half of 30 are an attack. One such episode spans each multiple of 100."""
    rng, position = np.random.default_rng(seed), np.arange(rows)
    is_attack = ((position + 15) % 100 < 30) & (rng.random(rows) < 0.5)
    return pl.DataFrame(
        {
            "timestamp": START + position * seconds_apart * SECOND,
            "src_ip": [f"10.0.0.{host}" for host in np.where(is_attack, 66, rng.integers(1, 9, rows))],
            "dst_ip": [f"10.0.1.{host}" for host in rng.integers(1, 4, rows)],
            "size": rng.normal(size=rows) + 1.5 * is_attack,
            "rate": rng.normal(size=rows) + is_attack,
            "label": np.where(is_attack, np.where((position + 15) // 100 % 2, "dos", "scan"), "benign"),
        }
    )
