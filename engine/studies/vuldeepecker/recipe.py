"""The study: what is stored shows at once, and each missing fit fills it in."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import copy_context
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.engine.effort import effort, report, threads
from baserate.engine.experiment import Experiment
from baserate.engine.job import Job, plan
from baserate.engine.studies.case import Page, Setting
from baserate.engine.studies.running import opened
from baserate.engine.studies.vuldeepecker import data_views, model_views, token_views
from baserate.engine.studies.vuldeepecker.case import CASE
from baserate.engine.studies.vuldeepecker.explaining import network_explanation, svm_explanation
from baserate.engine.studies.vuldeepecker.model_views import SPLITS, Fit, Scores
from baserate.engine.studies.vuldeepecker.paper import TEST_SHARE
from baserate.engine.studies.vuldeepecker.runs import Run, fitted_run, held_model, recalled

SVM_REPEATS = 10  # on a tenth of the gadgets, TPR moves by a point from one split to the next
TINY = (("units", 32), ("embedding", 32), ("epochs", 3))
_EXPLAINED = (Fit("svm", "random"), Fit("blstm", "random"))
_WAITING = "not fitted yet"
_UNTRAINED = "not trained. Set network to full (--network full): minutes, once."


def pages(setting: Setting) -> Iterator[Page]:
    source, knobs = setting.source_or("vuldeepecker"), setting.knobs
    dataset = opened(source)
    if dataset.kind not in CASE.kinds:
        raise InputError(f"{dataset.name} holds {dataset.noun}, not code gadgets such as those of cwe119_cgd.txt.")
    jobs = _jobs(setting, dataset)
    # Without PyTorch the fit fails at once, and its reason says how to add it.
    trains_network = knobs["network"] != "stored" or not find_spec("torch")
    runs = {
        fit: recalled(job, fit in _EXPLAINED) or (_WAITING if trains_network or fit.model != "blstm" else _UNTRAINED)
        for fit, job in jobs.items()
    }
    scores = Scores(dataset, runs, knobs["fpr"], knobs["svm_c"], is_tiny=knobs["network"] == "tiny")

    def of_models() -> Iterator[Page]:
        yield model_views.models_page(scores)
        yield model_views.duplicates_page(scores)
        yield token_views.tokens_page(scores)
        yield _gadget_page(scores, jobs[_EXPLAINED[0]], knobs["gadget"])

    yield from of_models()
    yield data_views.buffers_page(dataset)
    yield data_views.labels_page(dataset, knobs["fpr"])
    waiting = [fit for fit, run in runs.items() if run == _WAITING]
    for done, fit in enumerate(waiting):
        with _announced(f"{fit.model}, fit {done + 1} of {len(waiting)}"):
            runs[fit] = fitted_run(jobs[fit], fit in _EXPLAINED)
        yield from of_models()


def _announced(name: str) -> AbstractContextManager[None]:
    """Puts a name before each stage that is reported."""
    outside = copy_context()
    return effort(threads(), lambda stage, share: outside.run(report, f"{name}: {stage}", share))


def _jobs(setting: Setting, dataset: Dataset) -> dict[Fit, Job]:
    """The quickest first."""
    knobs = setting.knobs
    base = Experiment(setting.source_or("vuldeepecker"), test_share=TEST_SHARE)
    models = {
        "svm": replace(base, model="linsvc", params=(("C", knobs["svm_c"]),)),
        "auto": replace(base, model="auto", params=(("candidates", knobs["candidates"]),)),
        "blstm": replace(base, model="blstm", params=TINY if knobs["network"] == "tiny" else ()),
    }
    return {
        Fit(model, split, repeat): plan(replace(experiment, split=split, seed=knobs["seed"] + repeat), dataset)
        for model, experiment in models.items()
        for repeat in range(SVM_REPEATS if model == "svm" else 1)
        for split in SPLITS
    }


def _gadget_page(scores: Scores, svm_job: Job, number: int) -> Page:
    svm, network = (scores.runs[fit] for fit in _EXPLAINED)
    if not isinstance(svm, Run):
        return token_views.no_gadget_page(svm)
    # Shuffled, since neighbours in the file are nearly alike. Both models have the same test rows.
    place = np.random.default_rng(0).permutation(len(svm.rows))[(number - 1) % len(svm.rows)]
    dataset, row = scores.dataset, int(svm.rows[place])
    by_svm = svm_explanation(held_model(svm_job.experiment, dataset)[0], row)
    by_network = network_explanation(dataset, row, network.relevance[place]) if isinstance(network, Run) else network
    return token_views.gadget_page(dataset, row, {scores.title("svm"): by_svm, scores.title("blstm"): by_network})
