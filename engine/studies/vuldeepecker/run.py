"""Running the study. Cached results appear at once, and the pages are updated after each missing fit."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import copy_context
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.parallel import parallel_config, report, threads
from baserate.engine.pipeline.job import Job, plan
from baserate.engine.studies.study import Page, StudySettings
from baserate.engine.studies.vuldeepecker.explaining import network_explanation, svm_explanation
from baserate.engine.studies.vuldeepecker.fits import Run, cached_model, fitted_run, load_run
from baserate.engine.studies.vuldeepecker.paper import TEST_SHARE
from baserate.engine.studies.vuldeepecker.views import data as data_views
from baserate.engine.studies.vuldeepecker.views import models as model_views
from baserate.engine.studies.vuldeepecker.views import tokens as token_views
from baserate.engine.studies.vuldeepecker.views.models import SPLITS, Fit, Scores

SVM_REPEATS = 10  # with only a tenth of the gadgets for testing, TPR varies by a point between splits
TINY = (("units", 32), ("embedding", 32), ("epochs", 3))
_EXPLAINED = (Fit("svm", "random"), Fit("blstm", "random"))
_WAITING = "not fitted yet"
_UNTRAINED = "not trained. Set network to full (--network full); it takes minutes, once."


def pages(settings: StudySettings, data: Dataset) -> Iterator[Page]:
    options = settings.options
    jobs = _jobs(settings, data)
    # Without PyTorch the fit fails at once, and its reason says how to add it.
    trains_network = options["network"] != "stored" or not find_spec("torch")
    runs: dict[Fit, Run | str] = {}
    pending = []
    for fit, job in jobs.items():
        if cached := load_run(job, fit in _EXPLAINED):
            runs[fit] = cached
        elif job.model.reads_sequence and not trains_network:
            runs[fit] = _UNTRAINED
        else:
            runs[fit] = _WAITING
            pending.append(fit)
    scores = Scores(data, runs, options["fpr"], options["svm_c"], is_tiny=options["network"] == "tiny")

    def model_pages() -> Iterator[Page]:
        yield model_views.models_page(scores)
        yield model_views.duplicates_page(scores)
        yield token_views.tokens_page(scores)
        yield _gadget_page(scores, jobs[_EXPLAINED[0]], options["gadget"])

    yield from model_pages()
    yield data_views.buffers_page(data)
    yield data_views.labels_page(data, options["fpr"])
    pending.sort(key=lambda fit: (jobs[fit].model.reads_sequence, fit.repeat))  # so that every row fills early
    for done, fit in enumerate(pending):
        with _progress_prefix(f"{fit.model}, fit {done + 1} of {len(pending)}"):
            runs[fit] = fitted_run(jobs[fit], fit in _EXPLAINED)
        yield from model_pages()


def _progress_prefix(name: str) -> AbstractContextManager[None]:
    """Prefix every progress message with `name` while the context is active."""
    outer_context = copy_context()
    return parallel_config(threads(), lambda stage, progress: outer_context.run(report, f"{name}: {stage}", progress))


def _jobs(settings: StudySettings, dataset: Dataset) -> dict[Fit, Job]:
    """Plan every fit."""
    options = settings.options
    base = Experiment(replace(settings.source, name=settings.source.name or "vuldeepecker"), test_share=TEST_SHARE)
    svm = replace(base, model="linsvc", params=(("C", options["svm_c"]),))
    network = replace(base, model="blstm", params=TINY if options["network"] == "tiny" else ())
    models = {
        "svm": svm,
        "svm_raw": replace(svm, features="raw-ngrams"),
        "auto": replace(base, model="auto", params=(("candidates", options["candidates"]),)),
        "blstm": network,
        "blstm_raw": replace(network, features="raw-sequence"),
    }
    return {
        Fit(model, split, repeat): plan(replace(experiment, split=split, seed=options["seed"] + repeat), dataset)
        for model, experiment in models.items()
        for repeat in range(SVM_REPEATS if experiment.model == "linsvc" else 1)
        for split in SPLITS
    }


def _gadget_page(scores: Scores, svm_job: Job, number: int) -> Page:
    svm, network = (scores.runs[fit] for fit in _EXPLAINED)
    if not isinstance(svm, Run):
        return token_views.no_gadget_page(svm)
    # Shuffled, since neighbours in the file are near-duplicates. Both models have the same test rows.
    index = np.random.default_rng(0).permutation(len(svm.rows))[(number - 1) % len(svm.rows)]
    dataset, row = scores.dataset, int(svm.rows[index])
    by_svm = svm_explanation(cached_model(svm_job.experiment, dataset)[0], row)
    by_network = network_explanation(dataset, row, network.relevance[index]) if isinstance(network, Run) else network
    return token_views.gadget_page(dataset, row, {scores.title("svm"): by_svm, scores.title("blstm"): by_network})
