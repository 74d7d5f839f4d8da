"""The boxplot first, as it is quick, and then Kitsune."""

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

_FETCH = "Kitsune needs the packets: run `baserate fetch mirai`, or name a capture."


_cache = StudyCache("baserate.engine.studies.mirai")


def pages(settings: StudySettings, data: Dataset | None) -> Iterator[Page]:
    options = settings.options
    if data is None:
        traffic = _published(options["window"], options["factor"], options["train_packets"])
        yield views.figure_8(traffic)
        yield views.table_5(traffic, _FETCH)
        return
    # The paper has no validation part, and reads its rates off the test packets.
    shared = Experiment(Source(data.name), protocol="paper", train_packets=_training(data, options["train_packets"]))
    traffic = _measured(data, shared, settings)
    yield views.figure_8(traffic)
    yield views.table_5(traffic, "Kitsune has not finished.")
    yield views.table_5(traffic, _kitsune(data, shared))


def _training(dataset: Dataset, wanted: int | str) -> int | None:
    """For flows, the split decides."""
    if isinstance(wanted, int):
        return wanted
    if not dataset.kind.is_stream:
        return None
    clean = dataset.clean_start
    if clean < 3:
        raise InputError(f"A detector needs a clean start to learn from, and {dataset.name} has none.")
    return min(TRAIN_PACKETS, 2 * clean // 3)


def _fitted(experiment: Experiment, dataset: Dataset) -> tuple[FittedModel, Method]:
    without_identifiers = replace(experiment, drop=tuple(dataset.columns("identifier")))
    try:
        fitted, result = fit_and_score(plan(without_identifiers, dataset))
    except Unsuitable as error:
        raise InputError(str(error)) from error
    seconds = sum(result.seconds.values())
    return fitted, Method.of(experiment.model, result.done.test.curve, fitted.training.encoder.width, seconds)


def _kitsune(dataset: Dataset, shared: Experiment) -> Method:
    key = ("kitsune", dataset.fingerprint, shared.train_packets)
    return Method(**_cache.memoize(key, lambda: asdict(_fitted(replace(shared, model="kitsune"), dataset)[1])))


def _measured(dataset: Dataset, shared: Experiment, settings: StudySettings) -> Traffic:
    window, factor, is_fixed = (
        settings.options["window"],
        settings.options["factor"],
        settings.options["counting"] == "fixed",
    )
    features = "binned-rate" if is_fixed else "rate"
    experiment = replace(shared, model="boxplot", features=features, window=window, params=(("factor", factor),))
    fitted, boxplot = _fitted(experiment, dataset)
    counter, times, in_order = fitted.training.encoder, dataset.times, dataset.kind.is_stream
    assert isinstance(counter, WindowEncoder)
    assert times is not None
    is_attack, timed = dataset.labels > 0, ~np.isnat(times)
    bins, counts = timeline(times, counter.seconds, is_attack.astype(np.int8), in_order=in_order)
    ticks = monotonic_times(times) if in_order else microseconds(times)
    start = ticks[timed].min()

    share = paper.share_of_capture(dataset)
    as_published = share == "whole" and (window, factor, shared.train_packets) == (WINDOW, FACTOR, TRAIN_PACKETS)
    why = {"whole": "other settings", "part": "only a part of its capture", "none": "other data"}[share]
    notes = [*counter.notes, *([f"Not comparable with the paper: {why}."] if not as_published else [])]
    notes += [dataset.decisions["cut off"] + "."] if "cut off" in dataset.decisions else []
    if not dataset.attack_rows:
        notes.append("Nothing is labelled malicious: see --labels and --attack-from.")
    return Traffic(
        name=dataset.name,
        data="partial" if share == "part" else dataset.provenance,
        noun=dataset.noun,
        window=counter.seconds,
        bins=bins,
        counts=counts,
        trained=len(fitted.training.rows),
        trained_until=(ticks[fitted.training.rows].max(initial=start) - start) / 1e6,
        fences=_fences(fitted.estimator),
        boxplot=boxplot,
        is_cut_in_time=sweep(ticks[timed], is_attack[timed]).roc_auc == 1,
        notes=tuple(notes),
    )


def _published(window: float, factor: float, wanted: int | str) -> Traffic:
    """Each bin counts once towards the quartiles, as the paper's fences imply, and by its packets in the rates."""
    joined, training = max(1, round(window / paper.BIN_SECONDS)), TRAIN_PACKETS if wanted == AUTO else int(wanted)
    counts, seconds = paper.counts(), joined * paper.BIN_SECONDS
    counts = np.add.reduceat(counts, np.arange(0, len(counts), joined))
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
        is_cut_in_time=bool(np.flatnonzero(counts[:, 0]).max() <= np.flatnonzero(counts[:, 1]).min()),
        notes=tuple(notes),
    )


def _fences(model: Boxplot) -> tuple[float, float]:
    low, high = model.fences_[:, 0].tolist()
    return low, high
