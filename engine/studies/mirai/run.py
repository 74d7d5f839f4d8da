"""Running the Mirai study: the boxplot first, as it is quick, and then Kitsune."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.failures import Unsuitable
from baserate.engine.features.time_windows import microseconds, monotonic_times, timeline
from baserate.engine.features.traffic import WindowEncoder
from baserate.engine.metrics.sweep import sweep
from baserate.engine.models.detectors.baselines import Boxplot
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.pipeline.job import plan
from baserate.engine.storage.study_cache import StudyCache
from baserate.engine.studies.mirai import paper, views
from baserate.engine.studies.mirai.measurements import Method, Traffic
from baserate.engine.studies.mirai.study import AUTO, FACTOR, TRAIN_PACKETS, WINDOW
from baserate.engine.studies.study import Page, StudySettings

_FETCH_HINT = "Kitsune needs the packets: run `baserate fetch mirai`, or name a capture."

_cache = StudyCache("baserate.engine.studies.mirai")


def pages(settings: StudySettings, data: Dataset | None) -> Iterator[Page]:
    options = settings.options
    if data is None:
        traffic = _published_traffic(options["window"], options["factor"], options["train_packets"])
        yield views.figure_8(traffic)
        yield views.table_5(traffic, _FETCH_HINT)
        return
    # The paper has no validation part, and reads its rates off the test packets.
    base = Experiment(
        Source(data.name), protocol="paper", train_packets=_training_packets(data, options["train_packets"])
    )
    traffic = _measure_traffic(data, base, settings)
    yield views.figure_8(traffic)
    yield views.table_5(traffic, "Kitsune has not finished.")
    yield views.table_5(traffic, _kitsune(data, base))


def _training_packets(dataset: Dataset, requested: int | str) -> int | None:
    """Return how many packets to train on, or None for flows, where the split decides."""
    if isinstance(requested, int):
        return requested
    if not dataset.kind.is_stream:
        return None
    clean = dataset.clean_start
    if clean < 3:
        raise InputError(f"A detector needs a clean start to learn from, and {dataset.name} has none.")
    return min(TRAIN_PACKETS, 2 * clean // 3)


def _fit(experiment: Experiment, dataset: Dataset) -> tuple[FittedModel, Method]:
    without_identifiers = replace(experiment, drop=tuple(dataset.columns("identifier")))
    try:
        fitted, result = fit_and_score(plan(without_identifiers, dataset))
    except Unsuitable as error:
        raise InputError(str(error)) from error
    seconds = sum(result.seconds.values())
    return fitted, Method.of(experiment.model, result.done.test.curve, fitted.training.encoder.width, seconds)


def _kitsune(dataset: Dataset, base: Experiment) -> Method:
    key = ("kitsune", dataset.fingerprint, base.train_packets)
    return Method(**_cache.memoize(key, lambda: asdict(_fit(replace(base, model="kitsune"), dataset)[1])))


def _measure_traffic(dataset: Dataset, base: Experiment, settings: StudySettings) -> Traffic:
    window, factor = settings.options["window"], settings.options["factor"]
    features = "binned-rate" if settings.options["counting"] == "fixed" else "rate"
    experiment = replace(base, model="boxplot", features=features, window=window, params=(("factor", factor),))
    fitted, boxplot = _fit(experiment, dataset)
    encoder, times, in_order = fitted.training.encoder, dataset.times, dataset.kind.is_stream
    assert isinstance(encoder, WindowEncoder)
    assert times is not None
    is_attack, has_time = dataset.labels > 0, ~np.isnat(times)
    bins, counts = timeline(times, encoder.seconds, is_attack.astype(np.int8), in_order=in_order)
    ticks = monotonic_times(times) if in_order else microseconds(times)
    start = ticks[has_time].min()

    coverage = paper.capture_coverage(dataset)
    as_published = coverage == "whole" and (window, factor, base.train_packets) == (WINDOW, FACTOR, TRAIN_PACKETS)
    why = {"whole": "other settings", "part": "only a part of its capture", "none": "other data"}[coverage]
    notes = list(encoder.notes)
    if not as_published:
        notes.append(f"Not comparable with the paper: {why}.")
    if "cut off" in dataset.decisions:
        notes.append(dataset.decisions["cut off"] + ".")
    if not dataset.attack_rows:
        notes.append("Nothing is labelled malicious: see --labels and --attack-from.")
    return Traffic(
        name=dataset.name,
        data="partial" if coverage == "part" else dataset.provenance,
        noun=dataset.noun,
        window=encoder.seconds,
        bins=bins,
        counts=counts,
        trained=len(fitted.training.rows),
        trained_until=(ticks[fitted.training.rows].max(initial=start) - start) / 1e6,
        fences=_fences(fitted.estimator),
        boxplot=boxplot,
        is_separable_by_time=sweep(ticks[has_time], is_attack[has_time]).roc_auc == 1,
        notes=tuple(notes),
    )


def _published_traffic(window: float, factor: float, requested: int | str) -> Traffic:
    """Fit the boxplot to the paper's packet counts.

    Each bin counts once in the quartiles, as the paper's fences imply. In the rates it is weighted by its packets.
    """
    bins_per_window = max(1, round(window / paper.BIN_SECONDS))
    training = TRAIN_PACKETS if requested == AUTO else int(requested)
    counts, seconds = paper.counts(), bins_per_window * paper.BIN_SECONDS
    counts = np.add.reduceat(counts, np.arange(0, len(counts), bins_per_window))
    totals = counts.sum(axis=1, keepdims=True).astype(np.float64)
    trained = int(np.searchsorted(totals.cumsum(), training, side="right"))
    if counts[:trained, 1].any():
        raise InputError(
            f"Only the first {paper.ENTRY.attack_from:,} packets are clean, too few to train on {training:,}."
        )
    if not trained:
        raise InputError(f"{training:,} packets do not fill one bin of {seconds:,} s. Train on more.")
    model = Boxplot(factor).fit(totals[:trained])
    scores = model.decision_function(totals[trained:])
    curve = sweep(scores.repeat(2), np.tile([False, True], len(scores)), counts[trained:].ravel())
    notes = ["With no capture here, these are Arp et al.'s counts, in fixed bins."]
    if seconds != window:
        notes.append(f"Their bins are {paper.BIN_SECONDS} s long, so the window is {seconds:,} s.")
    return Traffic(
        name="Mirai",
        data="published",
        noun="packets",
        window=seconds,
        bins=np.arange(len(counts)),
        counts=counts,
        trained=int(totals[:trained].sum()),
        trained_until=trained * seconds,
        fences=_fences(model),
        boxplot=Method.of("boxplot", curve, features=1),
        is_separable_by_time=bool(np.flatnonzero(counts[:, 0]).max() <= np.flatnonzero(counts[:, 1]).min()),
        notes=tuple(notes),
    )


def _fences(model: Boxplot) -> tuple[float, float]:
    low, high = model.fences_[:, 0].tolist()
    return low, high
