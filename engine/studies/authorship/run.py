"""The authorship study's pages, quickest first."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.engine.features.cpp.spans import remove_spans
from baserate.engine.storage.study_cache import StudyCache
from baserate.engine.studies.authorship import paper, views
from baserate.engine.studies.authorship.boxes import Box
from baserate.engine.studies.authorship.cleaning import removals
from baserate.engine.studies.authorship.folds import METHODS, accuracies, folds_of
from baserate.engine.studies.authorship.similarity import similarities
from baserate.engine.studies.study import Page, ReportedValue, StudySettings

_cache = StudyCache("baserate.engine.studies.authorship")


def pages(settings: StudySettings, data: Dataset) -> Iterator[Page]:
    if not folds_of(data).any():
        raise InputError(f"Each author in {data.name} has one program. The study needs at least two each.")
    program, remove, trees, seed = (settings.options[name] for name in ("program", "remove", "trees", "seed"))
    boxes: dict[tuple[str, str], Box] = {}
    yield _accuracy_page(data, boxes, remove)

    author_similarities = _cache.memoize(("similarity", data.fingerprint), lambda: similarities(data))
    yield Page("Similarity", [views.similarity_plot(data, author_similarities)])

    programs, spans = data.table["code"].to_list(), removals(data, remove)
    cleaned = list(map(remove_spans, programs, spans, strict=True))
    yield Page("Removed", [views.removed_table(data, spans)])
    most_removed_first = np.argsort(
        [len(after) - len(before) for before, after in zip(programs, cleaned, strict=True)], kind="stable"
    )
    rank = min(program, len(programs))
    row = int(most_removed_first[rank - 1])
    yield Page(
        "Code", [views.before_and_after(data.table["file"][row], programs[row], spans[row], rank, len(programs))]
    )

    for method in METHODS:
        key = ("authorship", data.fingerprint, method, remove, trees, seed)
        by_experiment = _cache.memoize(key, partial(accuracies, data, cleaned, method, trees, seed))
        boxes |= {(method, experiment): Box.of(values) for experiment, values in by_experiment.items()}
        yield _accuracy_page(data, boxes, remove)


def _accuracy_page(dataset: Dataset, boxes: dict[tuple[str, str], Box], remove: str) -> Page:
    figures = [
        ReportedValue(".".join(key).lower(), box.median, paper.ACCURACY[key].median, dataset.provenance)
        for key, box in boxes.items()
    ]
    return Page("Accuracy", views.accuracy(dataset, boxes, int(folds_of(dataset).max()) + 1, remove), figures)
