"""VulDeePecker (Li et al., 2018): frozen word2vec embeddings, one bidirectional LSTM, dropout and a softmax.

PyTorch's order of summation depends on its number of threads. To keep results reproducible, PyTorch runs
single-threaded, and our own threads each take one LSTM direction or one block of rows.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from baserate.engine.core.parallel import blocks, in_parallel, report
from baserate.engine.models.base import ProbabilisticClassifier
from baserate.engine.models.network.relevance import direction_relevance
from baserate.engine.models.network.word2vec import word2vec

UNKNOWN = 1
_DROPOUT = 0.5
_BLOCK_ROWS = 128


class Blstm(ProbabilisticClassifier):
    """A bidirectional LSTM classifier. Rows are token ids, with 0 for padding and 1 for an unknown token."""

    def __init__(
        self, units: int = 300, embedding: int = 200, epochs: int = 10, batch: int = 64, random_state: int = 0
    ):
        self.units = units
        self.embedding = embedding
        self.epochs = epochs
        self.batch = batch
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        if min(self.units, self.embedding, self.epochs, self.batch) < 1:
            raise ValueError("units, embedding, epochs and batch must each be at least 1.")
        rng = np.random.default_rng(self.random_state)
        # Different gadgets can have the same 50 tokens. Merge them, so that word2vec sees each sequence once.
        examples, inverse = np.unique(np.column_stack([_token_ids(X), y]), axis=0, return_inverse=True)
        ids, y, weights = examples[:, :-1], examples[:, -1], np.bincount(inverse, weights)
        self.vectors_ = torch.from_numpy(word2vec(ids, self.embedding, rng))
        with _one_thread(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**63)))
            self.directions_ = nn.ModuleList(_lstm(self.embedding, self.units) for _ in range(2))
            self.head_ = nn.Linear(2 * self.units, len(self.classes_))
            trainable = [*self.directions_.parameters(), *self.head_.parameters()]
            self.n_parameters_ = sum(tensor.numel() for tensor in trainable)  # excludes the frozen embeddings
            optimiser = torch.optim.Adam(trainable, fused=True)
            rows, row_weights = _expand_weights(weights)
            batches = blocks(len(rows), self.batch)
            for epoch in range(self.epochs):
                order = rng.permutation(len(rows))
                for step, batch in enumerate(batches):
                    report(f"epoch {epoch + 1} of {self.epochs}", (epoch + step / len(batches)) / self.epochs)
                    chosen = order[batch]
                    optimiser.zero_grad()
                    self._compute_gradients(ids[rows[chosen]], y[rows[chosen]], row_weights[chosen])
                    optimiser.step()

    def _compute_gradients(self, ids: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """Run the forward and backward pass on one batch, with the two directions in parallel."""
        inputs = self._embed(ids)

        def forward(direction: int) -> Tensor:
            with _one_thread(), torch.autocast("cpu", torch.bfloat16, enabled=_has_bfloat16()):
                return self._last_state(direction, inputs)

        states = in_parallel(forward, (0, 1))
        joined = torch.cat(states, dim=1).detach().requires_grad_()
        logits = self.head_(nn.functional.dropout(joined, _DROPOUT))
        losses = nn.functional.cross_entropy(logits, torch.from_numpy(y), reduction="none")
        (losses @ torch.from_numpy(weights) / self.batch).backward()
        assert joined.grad is not None
        gradients = joined.grad.chunk(2, dim=1)

        def backward(direction: int) -> None:
            with _one_thread():
                states[direction].backward(gradients[direction])

        in_parallel(backward, (0, 1))

    def _embed(self, ids: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the embedded tokens in forward and in reverse order, each steps x rows x embedding."""
        vectors = self.vectors_[torch.from_numpy(np.where(ids < len(self.vectors_), ids, UNKNOWN).T)]
        return vectors.contiguous(), vectors.flip(0).contiguous()

    def _last_state(self, direction: int, inputs: tuple[Tensor, Tensor]) -> Tensor:
        _, (hidden, _) = self.directions_[direction](inputs[direction])
        return hidden[0].float()

    def _map_blocks(self, function: Callable[[tuple[Tensor, Tensor]], Tensor], X: np.ndarray, stage: str) -> np.ndarray:
        """Apply `function` to the embedded rows, block by block.

        Each distinct row is computed once, which also gives duplicate rows exactly equal results.
        """
        ids, inverse = np.unique(_token_ids(X), axis=0, return_inverse=True)

        def run_block(block: slice) -> np.ndarray:
            with _one_thread(), torch.no_grad():
                return function(self._embed(ids[block])).numpy()

        with _one_thread():
            return np.concatenate(in_parallel(run_block, blocks(len(ids), _BLOCK_ROWS), stage))[inverse]

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        def probabilities(inputs: tuple[Tensor, Tensor]) -> Tensor:
            states = torch.cat([self._last_state(direction, inputs) for direction in (0, 1)], dim=1)
            return self.head_(states).double().softmax(dim=1)

        return self._map_blocks(probabilities, X, "predicting")

    def relevance(self, X: np.ndarray) -> np.ndarray:
        """Return each token's contribution to the log-odds of the last class against the first.

        An extra last column holds the contribution of the biases, so that each row sums to its log-odds.
        """
        check_is_fitted(self)
        readouts = (self.head_.weight[-1] - self.head_.weight[0]).detach().chunk(2)
        offset = (self.head_.bias[-1] - self.head_.bias[0]).detach()

        def block_relevance(inputs: tuple[Tensor, Tensor]) -> Tensor:
            forward, backward = map(direction_relevance, self.directions_, inputs, readouts, strict=True)
            tokens = forward.tokens + backward.tokens.flip(1)
            return torch.column_stack([tokens, forward.biases + backward.biases + offset])

        return self._map_blocks(block_relevance, self._validate(X, reset=False), "relevance")


def _lstm(embedding: int, units: int) -> nn.LSTM:
    """Create an LSTM with Keras's initialisation. With PyTorch's default, it forgets its input within a few tokens."""
    lstm = nn.LSTM(embedding, units)
    input_weights, hidden_weights, input_bias, hidden_bias = lstm.parameters()
    nn.init.xavier_uniform_(input_weights)
    nn.init.orthogonal_(hidden_weights)
    nn.init.zeros_(input_bias)
    nn.init.zeros_(hidden_bias)
    nn.init.ones_(hidden_bias[units : 2 * units])  # the forget gate
    return lstm


def _token_ids(X: np.ndarray) -> np.ndarray:
    ids = X.astype(np.int64)
    if (ids != X).any() or (ids < 0).any():
        raise ValueError("The network's input must be token ids, which are non-negative integers.")
    return ids


def _expand_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the row indices of one epoch, and their weights, scaled to a mean of 1.

    A row with a large weight is repeated. Using it once with its full weight is twice as fast, but trains a worse
    network.
    """
    copies = np.ceil(weights / np.median(weights)).astype(np.int64)
    copy_weights = np.repeat(weights / copies, copies)
    return np.repeat(np.arange(len(weights)), copies), (copy_weights / copy_weights.mean()).astype(np.float32)


def _has_bfloat16() -> bool:
    """Whether the CPU has native bfloat16, which nearly halves training time. Emulating it is far slower."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def _one_thread() -> Iterator[None]:
    """Limit PyTorch to one thread. The setting is thread-local, so each of our threads must apply it."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
