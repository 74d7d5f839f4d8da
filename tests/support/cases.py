"""Made-up tables whose truth is known, and a quick way to run them."""

import numpy as np
import polars as pl
from scipy.stats import norm

from baserate.datasets.readers.tables.raw_table import RawTable
from baserate.datasets.readers.tables.reader import build_dataset
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.pipeline.execute import execute
from baserate.engine.pipeline.job import plan
from baserate.engine.results.repeats import RepeatedRun

START = np.datetime64("2024-01-01T00:00", "us")
SECOND = np.timedelta64(1_000_000, "us")


def frame_of(X, is_attack, seconds=None, **columns):
    columns |= {f"x{place}": column for place, column in enumerate(X.T)}
    if seconds is not None:
        columns["timestamp"] = START + seconds * SECOND
    return pl.DataFrame(columns | {"label": np.where(is_attack, "attack", "benign")})


def fitted(frame, model="lightgbm", test_on=None, **choices):
    """As `run` would, without the files and the store."""
    source = Source("made-up")
    dataset, other = (
        each is not None and build_dataset([RawTable("made-up", each)], source) for each in (frame, test_on)
    )
    result = execute(
        plan(Experiment(source, model, test_on=source if other else None, **choices), dataset, other or None)
    )
    assert result.status == "done", result.reason
    return result


def repeated(frame, variants, repeats=5, **choices):
    """A RepeatedRun for each dict of choices, without the files and the store."""
    source = Source("made-up")
    dataset = build_dataset([RawTable("made-up", frame)], source)
    jobs = [plan(Experiment(source, **choices | variant), dataset) for variant in variants]
    by_repeat = [[execute(job.repeated(repeat)) for job in jobs] for repeat in range(repeats)]
    return [RepeatedRun(results, Deployment()) for results in zip(*by_repeat, strict=True)]


def gaussian(rng, rows, shape, size=30, attacks=0.3, shift=2.5):
    """One column: N(0, 1) for benign rows and N(shift, 1) for attacks, in clusters of the given shape and size."""
    count = rows if shape in ("independent", "independent in time") else rows // size
    sizes = rng.geometric(1 / size, count) if shape == "unevenly repeated" else rows // count
    cluster = np.repeat(np.arange(count), sizes)
    is_attack, shared = (rng.random(count) < attacks)[cluster], rng.normal(size=count)[cluster]
    correlation = {"bursts": 0.9, "hosts": 0.5}.get(shape, 1.0)
    x = shift * is_attack + correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=len(cluster))
    seconds = np.arange(len(x)) if shape in ("bursts", "independent in time") else None
    return frame_of(x[:, None], is_attack, seconds, **({"host": cluster * 3} if shape == "hosts" else {}))


def true_rates(frame, result, threshold, shift=2.5):
    """The FPR and recall of a linear model on `gaussian` data, at a threshold on its scores."""
    x = frame["x0"].to_numpy()[result.done.parts == 2]
    slope, intercept = np.polyfit(x, result.done.test.scores, 1)
    cut = (threshold - intercept) / slope
    return norm.sf(cut), norm.sf(cut - shift)
