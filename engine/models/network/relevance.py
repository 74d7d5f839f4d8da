"""Layer-wise relevance propagation through an LSTM, using the rules of Arras et al. (2017).

A sum distributes its relevance over its terms in proportion to their values (the epsilon rule). A product of a gate and
a signal passes all its relevance to the signal.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_EPSILON = 1e-3


class Relevance(NamedTuple):
    tokens: Tensor  # rows x steps
    biases: Tensor  # per row: the relevance absorbed by the biases and by epsilon


def direction_relevance(lstm: nn.Module, inputs: Tensor, readout: Tensor) -> Relevance:
    """Attribute `last hidden state @ readout` to the inputs, which have shape (steps, rows, embedding)."""
    input_weights, hidden_weights, input_bias, hidden_bias = lstm.parameters()
    bias = input_bias + hidden_bias
    hidden = cell = inputs.new_zeros(inputs.shape[1], len(readout))
    trace = []
    for vectors in inputs:
        preactivations = torch.addmm(bias, vectors, input_weights.T).addmm_(hidden, hidden_weights.T)
        input_gate, forget_gate, signal, output_gate = preactivations.chunk(4, dim=1)
        kept, added = forget_gate.sigmoid() * cell, input_gate.sigmoid() * signal.tanh()
        trace.append((vectors, hidden, signal.clone(), kept, added))
        cell = kept + added
        hidden = output_gate.sigmoid() * cell.tanh()

    # PyTorch stacks the parameters in the order input gate, forget gate, signal, output gate.
    input_to_signal, hidden_to_signal = input_weights.chunk(4)[2], hidden_weights.chunk(4)[2]
    signal_bias = bias.chunk(4)[2]
    cell_relevance = hidden * readout
    tokens, biases = [], inputs.new_zeros(inputs.shape[1])
    for vectors, previous_hidden, signal, kept, added in reversed(trace):
        cell_epsilon, signal_epsilon = _stabiliser(kept + added), _stabiliser(signal)
        cell_ratio = cell_relevance / (kept + added + cell_epsilon)
        signal_ratio = cell_ratio * added / (signal + signal_epsilon)
        tokens.append((vectors * (signal_ratio @ input_to_signal)).sum(dim=1))
        biases += (cell_ratio * cell_epsilon + signal_ratio * (signal_bias + signal_epsilon)).sum(dim=1)
        cell_relevance = cell_ratio * kept + previous_hidden * (signal_ratio @ hidden_to_signal)
    return Relevance(torch.stack(tokens[::-1], dim=1), biases)


def _stabiliser(total: Tensor) -> Tensor:
    """Return epsilon with the sign of `total`. Adding it keeps a divisor away from zero."""
    return torch.where(total < 0, -_EPSILON, _EPSILON)
