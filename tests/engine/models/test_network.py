import importlib
import sys

import numpy as np
import pytest
from sklearn.base import clone

from baserate.engine.core.parallel import parallel_config

torch = pytest.importorskip("torch")

from baserate.engine.models.network import Blstm  # noqa: E402
from baserate.engine.models.network.relevance import direction_relevance  # noqa: E402
from baserate.engine.models.network.word2vec import word2vec  # noqa: E402

MARKER = 12


def sequences(count, seed):
    """Random token ids. Rows of class 1 contain MARKER at a random position."""
    rng = np.random.default_rng(seed)
    ids, y = rng.integers(2, MARKER, (count, 8)), rng.integers(0, 2, count)
    ids[:, 0] = 0
    ids[y == 1, rng.integers(1, 8, y.sum())] = MARKER
    return ids, y


@pytest.fixture(scope="module")
def network():
    return Blstm(units=16, embedding=8, epochs=12, batch=32).fit(*sequences(1500, 0))


def test_it_learns(network):
    assert network.score(*sequences(300, 1)) > 0.95


def test_it_is_pytorchs_bidirectional_lstm(network):
    reference = torch.nn.LSTM(8, 16, bidirectional=True, batch_first=True)
    forward, backward = (direction.state_dict() for direction in network.directions_)
    reference.load_state_dict(forward | {f"{name}_reverse": weights for name, weights in backward.items()})
    ids, _ = sequences(200, 1)
    _, (hidden, _) = reference(network.vectors_[ids])
    expected = network.head_(torch.cat(list(hidden), dim=1)).softmax(dim=1).detach()
    np.testing.assert_allclose(network.predict_proba(ids), expected, atol=1e-5)
    assert network.n_parameters_ == sum(weights.numel() for weights in reference.parameters()) + 2 * 32 + 2


def test_relevance_is_conserved_and_finds_the_marker_token(network):
    ids, y = sequences(300, 2)
    relevance, probabilities = network.relevance(ids), network.predict_proba(ids)
    np.testing.assert_allclose(relevance.sum(axis=1), np.log(probabilities[:, 1] / probabilities[:, 0]), atol=2e-3)
    assert not relevance[:, 0].any()  # padding
    strongest = ids[np.arange(len(ids)), relevance[:, :-1].argmax(axis=1)]
    assert (strongest[y == 1] == MARKER).mean() > 0.9


def test_without_biases_the_tokens_get_all_the_relevance():
    torch.manual_seed(0)
    lstm, inputs, readout = torch.nn.LSTM(5, 7).requires_grad_(False), 3 * torch.randn(9, 40, 5), torch.randn(7)
    lstm.bias_ih_l0.zero_(), lstm.bias_hh_l0.zero_()
    output = lstm(inputs)[0][-1] @ readout
    token_total = direction_relevance(lstm, inputs, readout).tokens.sum(dim=1)
    assert (token_total - output).abs().mean() < 0.02 * output.abs().mean()  # epsilon absorbs the rest


def test_the_seed_decides_and_the_threads_do_not():
    ids, y = sequences(200, 0)
    model, probas = Blstm(units=8, embedding=4, epochs=1), []
    for threads, seed in (1, 0), (3, 0), (1, 1):
        with parallel_config(threads):
            probas.append(clone(model).set_params(random_state=seed).fit(ids, y).predict_proba(ids))
    assert (probas[0] == probas[1]).all()
    assert (probas[0] != probas[2]).any()


def test_weights_count_as_repeats():
    ids, _ = sequences(100, 0)
    ids, y = np.vstack([ids, ids]), np.repeat([0, 1], 100)
    network = Blstm(units=8, embedding=4, epochs=25, batch=16).fit(ids, y, np.where(y, 9, 1))
    assert network.predict_proba(ids)[:, 1].mean() == pytest.approx(0.9, abs=0.05)


def test_ids_that_training_never_saw_are_unknown(network):
    np.testing.assert_array_equal(*network.predict_proba([[2] * 7 + [1], [2] * 7 + [999]]))
    with pytest.raises(ValueError, match="token ids"):
        network.predict([[0.5] * 8])


def test_word2vec_puts_tokens_of_one_topic_together():
    rng = np.random.default_rng(0)
    vectors = word2vec(2 + rng.integers(0, 20, (2000, 12)) + 20 * rng.integers(0, 2, (2000, 1)), 16, rng)
    assert not vectors[:2].any()
    unit = vectors[2:] / np.linalg.norm(vectors[2:], axis=1, keepdims=True)
    nearest = (unit @ unit.T - 2 * np.eye(40)).argmax(axis=1)
    assert (nearest // 20 == np.arange(40) // 20).all()


def test_without_torch_the_import_says_how_to_add_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "baserate.engine.models.network")
    with pytest.raises(ImportError, match=r"pip install .*\[deep\]"):
        importlib.import_module("baserate.engine.models.network")
