"""Eight folds of both attribution methods, Tb, T1 and T2, against a plain scikit-learn script."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer

from baserate.datasets.dataset import Dataset
from baserate.datasets.load import load
from baserate.engine.core.parallel import parallel_config, usable_cores
from baserate.engine.features.cpp.remover import find_unused
from baserate.engine.features.cpp.spans import remove_spans
from baserate.engine.features.cpp.style import style_terms, words
from baserate.engine.features.programs import MIN_PROGRAMS, N_SELECTED_TERMS, above_median
from baserate.engine.features.vocabulary import most_informative
from baserate.engine.studies.authorship.folds import EXPERIMENTS, METHODS, accuracies, folds_of
from benchmarks.measuring import Inputs, empty_home, heading, line, timed, verdict

TREES = 100


def plain_script(dataset: Dataset, cleaned: list[str], method: str) -> dict[str, list[float]]:
    """It borrows our parser, and our selection too: mutual_info_classif alone would take minutes a fold."""
    describe = words if method == "abuhamad" else style_terms
    versions = [[describe(code) for code in programs] for programs in (dataset.table["code"], cleaned)]
    folds, found = folds_of(dataset), {name: [] for name in EXPERIMENTS}
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        for trained, tests in ((0, {"Tb": 0, "T1": 1}), (1, {"T2": 1})):
            vectoriser = DictVectorizer()
            if method == "abuhamad":
                vectoriser = TfidfVectorizer(
                    tokenizer=list, token_pattern=None, lowercase=False, ngram_range=(1, 3), min_df=MIN_PROGRAMS
                )
            X, y = vectoriser.fit_transform([versions[trained][row] for row in train]), dataset.labels[train]
            best = most_informative(X if method == "abuhamad" else above_median(X), y, N_SELECTED_TERMS)
            forest = RandomForestClassifier(TREES, n_jobs=-1, random_state=0).fit(X[:, best].toarray(), y)
            for name, version in tests.items():
                unseen = vectoriser.transform([versions[version][row] for row in test])[:, best].toarray()
                found[name].append(forest.score(unseen, dataset.labels[test]))
    return found


def run(inputs: Inputs) -> None:
    heading("Authorship, eight folds", ["method", "baserate s", "scikit-learn s", "ratio", "Tb, T1, T2", "theirs"])
    with empty_home(), parallel_config(usable_cores()):
        dataset = load(inputs.samples / "gcj2017.tar.xz")
        programs = dataset.table["code"].to_list()
        cleaned = [remove_spans(code, find_unused(code)) for code in programs]
        accuracies(dataset, programs, METHODS[0], 1, 0)  # compiles the kernels; its terms are not the timed run's
        for method in METHODS:
            fast, ours = timed(lambda method=method: accuracies(dataset, cleaned, method, TREES, 0))
            slow, theirs = timed(lambda method=method: plain_script(dataset, cleaned, method))
            medians = (", ".join(f"{np.median(each):.3f}" for each in found.values()) for found in (ours, theirs))
            line(method, f"{fast:.1f}", f"{slow:.1f}", verdict(slow / fast, 3), *medians)
