"""word2vec (Mikolov et al., 2013): continuous bag of words (CBOW), trained with negative sampling."""

import numpy as np

from baserate.datasets.common.kernels import kernel
from baserate.engine.core.parallel import report

PADDING = 0
_EPOCHS = 5
_WINDOW = 5
_NEGATIVES = 5
_LEARNING_RATE = 0.025
_TARGET_STD = 0.35  # the standard deviation that the vectors reach on the published gadgets without rescaling
_SUBSAMPLE_ABOVE = 1e-3  # tokens with a higher relative frequency are subsampled


def word2vec(sequences: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return an embedding for each token id up to the highest. Padding, and ids that never occur, get zeros."""
    rows, positions = np.nonzero(sequences != PADDING)
    tokens = sequences[rows, positions]
    counts = np.bincount(tokens, minlength=2)
    vectors = ((rng.random((len(counts), size), np.float32) - 0.5) / size) * (counts > 0)[:, None]
    if not len(tokens):
        return vectors
    outputs = np.zeros_like(vectors)
    rarity = _SUBSAMPLE_ABOVE * len(tokens) / counts[tokens]
    noise_distribution = counts**0.75 / (counts**0.75).sum()
    for epoch in range(_EPOCHS):
        report("word2vec", epoch / _EPOCHS)
        kept = np.flatnonzero(rng.random(len(tokens)) < np.sqrt(rarity) + rarity)
        kept = kept[np.argsort(rng.permutation(len(sequences))[rows[kept]], kind="stable")]
        rates = _LEARNING_RATE * (1 - (epoch + np.linspace(0, 1, len(kept), endpoint=False)) / _EPOCHS)
        window_sizes = rng.integers(1, _WINDOW + 1, len(kept))
        negatives = rng.choice(len(counts), (len(kept), _NEGATIVES), p=noise_distribution)
        _train_epoch(vectors, outputs, tokens[kept], rows[kept], window_sizes, negatives, rates)
    # On a small corpus the vectors stay small and nearly identical, and the network cannot learn. Standardise them.
    centred = vectors[counts > 0] - vectors[counts > 0].mean(axis=0)
    vectors[counts > 0] = centred * (_TARGET_STD / (centred.std() or 1))
    return vectors


@kernel
def _train_epoch(
    vectors: np.ndarray,
    outputs: np.ndarray,
    tokens: np.ndarray,
    rows: np.ndarray,
    window_sizes: np.ndarray,
    negatives: np.ndarray,
    rates: np.ndarray,
) -> None:
    """Take one SGD step per token: train the mean of its context vectors to tell it from the negative samples.

    `vectors` and `outputs` are the input and output embeddings, updated in place. The other arrays have one entry per
    token: its id, its sequence, its context size on each side, its negative samples and its learning rate.
    """
    for i in range(len(tokens)):
        window = range(max(0, i - window_sizes[i]), min(len(tokens), i + window_sizes[i] + 1))
        neighbours = [tokens[j] for j in window if j != i and rows[j] == rows[i]]
        if not neighbours:
            continue
        context, update = np.zeros_like(vectors[0]), np.zeros_like(vectors[0])
        for token in neighbours:
            _add_scaled(context, vectors[token], 1 / len(neighbours))
        for draw in range(-1, negatives.shape[1]):
            is_positive = draw < 0  # the token itself comes first, then its negative samples
            target = tokens[i] if is_positive else negatives[i, draw]
            if is_positive or target != tokens[i]:
                label = 1.0 if is_positive else 0.0
                step = rates[i] * (label - 1 / (1 + np.exp(-np.dot(context, outputs[target]))))
                _add_scaled(update, outputs[target], step)
                _add_scaled(outputs[target], context, step)
        for token in neighbours:
            _add_scaled(vectors[token], update, 1.0)


@kernel
def _add_scaled(total: np.ndarray, vector: np.ndarray, factor: float) -> None:
    for index in range(len(total)):
        total[index] += np.float32(factor) * vector[index]
