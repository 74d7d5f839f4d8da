"""A table with none of the pitfalls, to plant them in."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import CHECKS
from baserate.engine.audit.driver import run_audit
from baserate.engine.core.deployment import Deployment
from baserate.engine.pipeline.execute import execute
from baserate.engine.storage import results as store
from baserate.engine.workers.executor import InProcess
from helpers import job, saved

SIGNALS = [f"x{number}" for number in range(10)]


def clean(seed, rows=2_400, attacks=0.4, strength=1.3, days=1):
    """Ten modest signals that both attacks share, spread evenly over time, hosts and sensors."""
    rng = np.random.default_rng(seed)
    is_attack = rng.random(rows) < attacks
    start = datetime(2024, 3, 13, 9)
    return pl.DataFrame(
        {
            "timestamp": [start + timedelta(days=row * days // rows, seconds=row) for row in range(rows)],
            "src_ip": [f"10.0.0.{host}" for host in rng.integers(1, 9, rows)],
            "sensor": rng.choice(["north", "south"], rows),
            **{name: rng.normal(strength * is_attack) for name in SIGNALS},
            "bytes": rng.integers(100, 2_000, rows),
            "label": np.where(is_attack, rng.choice(["dos", "scan"], rows), "benign"),
        }
    )


def noise(frame, seed, scale=1.0):
    return pl.Series(np.random.default_rng(seed + 1_000).normal(0, scale, len(frame)))


def audited(path, codes, model="binlr", deployment=None, **choices):
    planned = job(path, model, **choices)
    audit = Audit(store.save(execute(planned)))
    wanted = [code for code in codes if code not in CHECKS or CHECKS[code].speed != "instant"]
    *_, audit = run_audit(planned, audit, wanted, InProcess(1))
    return audit, {found.code: found for found in audit.findings(deployment or Deployment())}


def check(code, frame, folder, **choices):
    return audited(saved(frame, folder / f"{len(list(folder.iterdir()))}.csv"), [code], **choices)[1][code]
