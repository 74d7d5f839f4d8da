"""VulDeePecker (Li et al., 2018): fixed word2vec vectors, one bidirectional LSTM, dropout and a softmax.

PyTorch's own threads sum in an order that depends on their number. So it gets one, and ours take a direction
or a block of rows each.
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
_BLOCK = 128


class Blstm(ProbabilisticClassifier):
    """Takes rows of token ids, 0 for padding and 1 for an unknown token."""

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
        # Gadgets that differ can share their 50 tokens, and word2vec should read those once.
        examples, place = np.unique(np.column_stack([_token_ids(X), y]), axis=0, return_inverse=True)
        ids, y, weights = examples[:, :-1], examples[:, -1], np.bincount(place, weights)
        self.vectors_ = torch.from_numpy(word2vec(ids, self.embedding, rng))
        with _one_thread(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**63)))
            self.directions_ = nn.ModuleList(_lstm(self.embedding, self.units) for _ in range(2))
            self.head_ = nn.Linear(2 * self.units, len(self.classes_))
            learned = [*self.directions_.parameters(), *self.head_.parameters()]
            self.n_parameters_ = sum(tensor.numel() for tensor in learned)  # the fixed vectors are not among them
            optimiser = torch.optim.Adam(learned, fused=True)
            rows, shares = _spread(weights)
            batches = blocks(len(rows), self.batch)
            for epoch in range(self.epochs):
                order = rng.permutation(len(rows))
                for done, batch in enumerate(batches):
                    report(f"epoch {epoch + 1} of {self.epochs}", (epoch + done / len(batches)) / self.epochs)
                    taken = order[batch]
                    optimiser.zero_grad()
                    self._find_gradients(ids[rows[taken]], y[rows[taken]], shares[taken])
                    optimiser.step()

    def _find_gradients(self, ids: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        inputs = self._inputs(ids)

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

    def _inputs(self, ids: np.ndarray) -> tuple[Tensor, Tensor]:
        """What each direction reads, as steps x rows x embedding."""
        vectors = self.vectors_[torch.from_numpy(np.where(ids < len(self.vectors_), ids, UNKNOWN).T)]
        return vectors.contiguous(), vectors.flip(0).contiguous()

    def _last_state(self, direction: int, inputs: tuple[Tensor, Tensor]) -> Tensor:
        _, (hidden, _) = self.directions_[direction](inputs[direction])
        return hidden[0].float()

    def _by_block(self, work: Callable[[tuple[Tensor, Tensor]], Tensor], X: np.ndarray, stage: str) -> np.ndarray:
        """Each distinct row once, which also gives equal rows exactly equal answers."""
        ids, place = np.unique(_token_ids(X), axis=0, return_inverse=True)

        def answer(block: slice) -> np.ndarray:
            with _one_thread(), torch.no_grad():
                return work(self._inputs(ids[block])).numpy()

        with _one_thread():
            return np.concatenate(in_parallel(answer, blocks(len(ids), _BLOCK), stage))[place]

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        def probabilities(inputs: tuple[Tensor, Tensor]) -> Tensor:
            states = torch.cat([self._last_state(direction, inputs) for direction in (0, 1)], dim=1)
            return self.head_(states).double().softmax(dim=1)

        return self._by_block(probabilities, X, "predicting")

    def relevance(self, X: np.ndarray) -> np.ndarray:
        """How much each token adds to the log-odds of the last class against the first.

        A row has one more column than it has tokens. That last one is the biases' share, and with it the row sums
        to the log-odds.
        """
        check_is_fitted(self)
        towards = (self.head_.weight[-1] - self.head_.weight[0]).detach().chunk(2)
        offset = (self.head_.bias[-1] - self.head_.bias[0]).detach()

        def shares(inputs: tuple[Tensor, Tensor]) -> Tensor:
            ahead, back = map(direction_relevance, self.directions_, inputs, towards)
            return torch.column_stack([ahead.tokens + back.tokens.flip(1), ahead.biases + back.biases + offset])

        return self._by_block(shares, self._validated(X, reset=False), "relevance")


def _lstm(embedding: int, units: int) -> nn.LSTM:
    """With the starting weights of Keras. From PyTorch's own, it forgets within a few tokens."""
    lstm = nn.LSTM(embedding, units)
    from_input, from_hidden, input_bias, hidden_bias = lstm.parameters()
    nn.init.xavier_uniform_(from_input)
    nn.init.orthogonal_(from_hidden)
    nn.init.zeros_(input_bias)
    nn.init.zeros_(hidden_bias)
    nn.init.ones_(hidden_bias[units : 2 * units])  # the forget gate
    return lstm


def _token_ids(X: np.ndarray) -> np.ndarray:
    ids = X.astype(np.int64)
    if (ids != X).any() or (ids < 0).any():
        raise ValueError("The network reads token ids: whole numbers from 0.")
    return ids


def _spread(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of one epoch, and their weights, whose mean is 1.

    A heavy row comes many times. Once with all its weight is twice as quick, but trains a worse network.
    """
    copies = np.ceil(weights / np.median(weights)).astype(np.int64)
    shares = np.repeat(weights / copies, copies)
    return np.repeat(np.arange(len(weights)), copies), (shares / shares.mean()).astype(np.float32)


def _has_bfloat16() -> bool:
    """Training is nearly twice as quick in it where the processor has it, and far slower where it is emulated."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def _one_thread() -> Iterator[None]:
    """The math libraries keep this setting per thread, so each of our threads must set it too."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
