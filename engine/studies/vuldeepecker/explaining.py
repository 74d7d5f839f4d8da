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
    """The relevance of each token. Positive values indicate a vulnerability."""

    start: int  # the first token that the model sees
    tokens: list[str]
    relevance: np.ndarray
    bias: float  # the part of the score that no token accounts for

    @property
    def score(self) -> float:
        return float(self.relevance.sum() + self.bias)


def svm_explanation(svm: FittedModel, row: int) -> Explanation:
    """Explain the SVM's score for one gadget.

    An n-gram counts once however often it occurs, so its weight is divided among the tokens of all its occurrences.
    """
    vocabulary = svm.training.encoder
    assert isinstance(vocabulary, Vocabulary)
    tokens, occurrences = vocabulary.terms.occurrences(row)
    starts, stops, terms = np.array([(span.start, span.stop, term) for span, term in occurrences]).T
    columns = np.searchsorted(vocabulary.term_of_column, terms).clip(max=vocabulary.width - 1)
    weights = svm.estimator.coef_[0, columns] * (vocabulary.term_of_column[columns] == terms)
    _, inverse, repeats = np.unique(terms, return_inverse=True, return_counts=True)
    token_weights = weights / repeats[inverse] / (stops - starts)
    changes = np.bincount(starts, token_weights, len(tokens) + 1) - np.bincount(stops, token_weights, len(tokens) + 1)
    return Explanation(0, tokens, np.cumsum(changes)[:-1], float(svm.estimator.intercept_[0]))


def network_explanation(dataset: Dataset, row: int, relevance: np.ndarray) -> Explanation:
    """Explain the network's score for one gadget, given its row of `Blstm.relevance`."""
    windows = token_windows((dataset,), is_raw=False)
    is_token = windows.codes[row] > 0
    tokens = windows.words[windows.codes[row][is_token]].tolist()
    return Explanation(max(int(windows.starts[row]), 0), tokens, relevance[:-1][is_token], float(relevance[-1]))


def top_tokens(explanations: Iterable[Explanation], weights: np.ndarray) -> list[tuple[str, float]]:
    """Return each token with the fraction of gadgets in which it is among the TOP that most support the prediction."""
    totals: Counter[str] = Counter()
    for explanation, weight in zip(explanations, weights.tolist(), strict=True):
        strongest = np.argsort(-np.sign(explanation.score) * explanation.relevance, kind="stable")[:TOP]
        totals.update({explanation.tokens[index]: weight for index in strongest})
    return [(token, weight / float(weights.sum())) for token, weight in totals.most_common()]
