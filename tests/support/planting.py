"""A table with none of the pitfalls, so that tests can plant one; and helpers that audit it."""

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
# The reasons that two checks give for a table with few hosts and large classes.
NO_USERS_OR_RARE_CLASS = {"P3.entities": "No column names enough", "P4.rare": "No attack has under"}


def clean(seed, rows=2_400, attacks=0.4, strength=1.3, days=1):
    """Return a table with ten weak signals common to both attacks. Labels are independent of time, host and sensor."""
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
    """Return a column of Gaussian noise as long as `frame`."""
    return pl.Series(np.random.default_rng(seed + 1_000).normal(0, scale, len(frame)))


def audited(path, codes, model="binlr", deployment=None, **choices):
    """Fit a model on a file and run these checks. Return the audit, and every check's finding by code."""
    planned = job(path, model, **choices)
    audit = Audit(store.save(execute(planned)))
    wanted = [code for code in codes if code not in CHECKS or CHECKS[code].speed != "instant"]
    *_, audit = run_audit(planned, audit, wanted, InProcess(1))
    return audit, {found.code: found for found in audit.findings(deployment or Deployment())}


def check(code, frame, folder, **choices):
    """Save `frame` as a new file in `folder`, and return the finding of one check on it."""
    return audited(saved(frame, folder / f"{len(list(folder.iterdir()))}.csv"), [code], **choices)[1][code]


def assert_all_ran_except(checks, not_applicable):
    """Assert that every check in an audit's JSON reached a verdict with evidence, except those in `not_applicable`.

    `not_applicable` maps the code of each exception to a part of the reason that it must give.
    """
    others = {each["code"]: each for each in checks if each["outcome"] not in ("found", "clear")}
    wrong = {code: each["summary"] for code, each in others.items() if code not in not_applicable}
    assert not wrong, wrong
    assert [code for code in not_applicable if others.get(code, {}).get("outcome") != "not-applicable"] == [], others
    for code, reason in not_applicable.items():
        assert reason in others[code]["summary"], code
    assert [each["code"] for each in checks if each["code"] not in others and not each["evidence"]] == []
