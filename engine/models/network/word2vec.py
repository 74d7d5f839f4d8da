"""word2vec (Mikolov et al., 2013): a continuous bag of words, trained by negative sampling."""

import numpy as np

from baserate.engine.core.kernels import kernel
from baserate.engine.core.parallel import report

PADDING = 0
_EPOCHS = 5
_WINDOW = 5
_NEGATIVES = 5
_RATE = 0.025
_SPREAD = 0.35  # the standard deviation that the published gadgets give unaided
_COMMON = 1e-3  # tokens with a larger share than this are thinned out


def word2vec(sequences: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """A vector for each id up to the highest. Padding, and ids that never occur, get zeros."""
    rows, places = np.nonzero(sequences != PADDING)
    tokens = sequences[rows, places]
    counts = np.bincount(tokens, minlength=2)
    vectors = ((rng.random((len(counts), size), np.float32) - 0.5) / size) * (counts > 0)[:, None]
    if not len(tokens):
        return vectors
    outputs = np.zeros_like(vectors)
    rarity = _COMMON * len(tokens) / counts[tokens]
    noise = counts**0.75 / (counts**0.75).sum()
    for epoch in range(_EPOCHS):
        report("word2vec", epoch / _EPOCHS)
        kept = np.flatnonzero(rng.random(len(tokens)) < np.sqrt(rarity) + rarity)
        kept = kept[np.argsort(rng.permutation(len(sequences))[rows[kept]], kind="stable")]
        rates = _RATE * (1 - (epoch + np.linspace(0, 1, len(kept), endpoint=False)) / _EPOCHS)
        reaches = rng.integers(1, _WINDOW + 1, len(kept))
        negatives = rng.choice(len(counts), (len(kept), _NEGATIVES), p=noise)
        _descend(vectors, outputs, tokens[kept], rows[kept], reaches, negatives, rates)
    # A small corpus leaves the vectors short and nearly alike, and a network would learn nothing from them.
    centred = vectors[counts > 0] - vectors[counts > 0].mean(axis=0)
    vectors[counts > 0] = centred * (_SPREAD / (centred.std() or 1))
    return vectors


@kernel
def _descend(
    vectors: np.ndarray,
    outputs: np.ndarray,
    tokens: np.ndarray,
    rows: np.ndarray,
    reaches: np.ndarray,
    negatives: np.ndarray,
    rates: np.ndarray,
) -> None:
    """One step a token: the mean of its neighbours learns to tell it from the negatives."""
    for at in range(len(tokens)):
        window = range(max(0, at - reaches[at]), min(len(tokens), at + reaches[at] + 1))
        neighbours = [tokens[near] for near in window if near != at and rows[near] == rows[at]]
        if not neighbours:
            continue
        context, change = np.zeros_like(vectors[0]), np.zeros_like(vectors[0])
        for token in neighbours:
            _add(context, vectors[token], 1 / len(neighbours))
        for draw in range(-1, negatives.shape[1]):
            target = tokens[at] if draw < 0 else negatives[at, draw]
            if draw < 0 or target != tokens[at]:
                step = rates[at] * ((draw < 0) - 1 / (1 + np.exp(-np.dot(context, outputs[target]))))
                _add(change, outputs[target], step)
                _add(outputs[target], context, step)
        for token in neighbours:
            _add(vectors[token], change, 1.0)


@kernel
def _add(total: np.ndarray, vector: np.ndarray, factor: float) -> None:
    for index in range(len(total)):
        total[index] += np.float32(factor) * vector[index]
