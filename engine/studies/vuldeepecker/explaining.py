"""How much each token of a gadget adds to a model's score."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.engine.features.gadgets import token_windows
from baserate.engine.features.vocabulary import Vocabulary
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.studies.vuldeepecker.paper import TOP


@dataclass(frozen=True)
class Explanation:
    """Above 0 speaks for vulnerable."""

    start: int  # the first token that the model sees
    tokens: list[str]
    relevance: np.ndarray
    bias: float  # the part of the score that no token accounts for

    @property
    def score(self) -> float:
        return float(self.relevance.sum() + self.bias)


def svm_explanation(svm: FittedModel, row: int) -> Explanation:
    """An n-gram counts once however often it occurs, so all the tokens of all its occurrences share its weight."""
    vocabulary = svm.training.encoder
    assert isinstance(vocabulary, Vocabulary)
    tokens, found = vocabulary.terms.occurrences(row)
    starts, stops, terms = np.array([(span.start, span.stop, term) for span, term in found]).T
    columns = np.searchsorted(vocabulary.term_of_column, terms).clip(max=vocabulary.width - 1)
    weights = svm.estimator.coef_[0, columns] * (vocabulary.term_of_column[columns] == terms)
    _, which, repeats = np.unique(terms, return_inverse=True, return_counts=True)
    each = weights / repeats[which] / (stops - starts)
    changes = np.bincount(starts, each, len(tokens) + 1) - np.bincount(stops, each, len(tokens) + 1)
    return Explanation(0, tokens, np.cumsum(changes)[:-1], float(svm.estimator.intercept_[0]))


def network_explanation(dataset: Dataset, row: int, relevance: np.ndarray) -> Explanation:
    """From a row of `Blstm.relevance`."""
    cut = token_windows((dataset,))
    filled = cut.codes[row] > 0
    tokens = cut.words[cut.codes[row][filled]].tolist()
    return Explanation(max(int(cut.starts[row]), 0), tokens, relevance[:-1][filled], float(relevance[-1]))


def top_tokens(explanations: Iterable[Explanation], weights: np.ndarray) -> list[tuple[str, float]]:
    """The share of gadgets that have each token among those that speak most for the model's verdict."""
    shares: Counter[str] = Counter()
    for explanation, weight in zip(explanations, weights.tolist(), strict=True):
        strongest = np.argsort(-np.sign(explanation.score) * explanation.relevance, kind="stable")[:TOP]
        shares.update({explanation.tokens[place]: weight for place in strongest})
    return [(token, weight / float(weights.sum())) for token, weight in shares.most_common()]
