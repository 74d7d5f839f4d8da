"""Layer-wise relevance propagation through an LSTM, by the rules of Arras et al. (2017).

A sum shares its relevance among its terms in proportion to them (the epsilon rule). A product of a gate and a
signal gives all of it to the signal.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_EPSILON = 1e-3


class Relevance(NamedTuple):
    tokens: Tensor  # rows x steps
    biases: Tensor  # for each row, what the biases and epsilon took


def direction_relevance(lstm: nn.Module, inputs: Tensor, readout: Tensor) -> Relevance:
    """Shares out `last hidden state @ readout` among the inputs, which are steps x rows x embedding."""
    from_input, from_hidden, input_bias, hidden_bias = lstm.parameters()
    bias = input_bias + hidden_bias
    hidden = cell = inputs.new_zeros(inputs.shape[1], len(readout))
    trace = []
    for vectors in inputs:
        sums = torch.addmm(bias, vectors, from_input.T).addmm_(hidden, from_hidden.T)
        admit, forget, signal, emit = sums.chunk(4, dim=1)
        kept, added = forget.sigmoid() * cell, admit.sigmoid() * signal.tanh()
        trace.append((vectors, hidden, signal.clone(), kept, added))
        cell = kept + added
        hidden = emit.sigmoid() * cell.tanh()

    input_to_signal, hidden_to_signal, signal_bias = (part.chunk(4)[2] for part in (from_input, from_hidden, bias))
    of_cell = hidden * readout
    tokens, biases = [], inputs.new_zeros(inputs.shape[1])
    for vectors, earlier, signal, kept, added in reversed(trace):
        cell_slack, signal_slack = _slack(kept + added), _slack(signal)
        per_cell = of_cell / (kept + added + cell_slack)
        per_signal = per_cell * added / (signal + signal_slack)
        tokens.append((vectors * (per_signal @ input_to_signal)).sum(dim=1))
        biases += (per_cell * cell_slack + per_signal * (signal_bias + signal_slack)).sum(dim=1)
        of_cell = per_cell * kept + earlier * (per_signal @ hidden_to_signal)
    return Relevance(torch.stack(tokens[::-1], dim=1), biases)


def _slack(total: Tensor) -> Tensor:
    """Keeps a divisor away from zero."""
    return torch.where(total < 0, -_EPSILON, _EPSILON)
