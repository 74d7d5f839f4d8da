import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

from baserate.datasets.load import load
from baserate.engine.core.parts import Part
from baserate.engine.features.gadgets import sequence, token_windows
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.studies.vuldeepecker.artefacts import stages
from baserate.engine.studies.vuldeepecker.explaining import Explanation, svm_explanation, top_tokens
from gadget_files import gadget_file, record
from helpers import job


def test_the_slice_direction_decides_which_end_is_kept_and_training_rows_the_vocabulary(tmp_path):
    path = tmp_path / "gadgets.txt"
    gadgets = [("if " * 50 + "do", "inputfunc"), ("for " + "if " * 49 + "else", "cfunc")]
    gadgets += [("if do", "inputfunc"), ("else for", "cfunc"), ("", "cfunc")]
    path.write_text("".join(record(at, code, at % 2, kind) for at, (code, kind) in enumerate(gadgets)))
    matrix = sequence(prepare_split(job(path, "blstm")), np.arange(2), "none").matrix(np.arange(5))
    padding, unknown, else_, if_ = range(4)
    assert matrix.tolist() == [
        [if_] * 50,
        [if_] * 49 + [else_],
        [if_, unknown] + [padding] * 48,
        [padding] * 48 + [else_, unknown],
        [padding] * 50,
    ]


def test_contradictions_on_the_published_file_match_a_plain_count(data):
    dataset = load(data / "vuldeepecker/cwe119_cgd.txt")
    inputs = {"symbolised": dataset.table["tokens"], "cut": map(bytes, token_windows((dataset,), is_raw=False).codes)}
    for name, keys in inputs.items():
        counts = {}
        for key, label in zip(keys, dataset.labels.tolist(), strict=True):
            counts.setdefault(key, [0, 0])[label] += 1
        mixed, stage = [pair for pair in counts.values() if all(pair)], stages(dataset)[name]
        assert (stage.distinct, stage.contradictory) == (len(counts), len(mixed))
        assert (stage.affected, stage.forced_errors) == (sum(map(sum, mixed)), sum(map(min, mixed)))


def test_the_svm_matches_scikit_learn_and_token_relevances_sum_to_its_score(tmp_path):
    planned = job(gadget_file(tmp_path / "gadgets.txt"), "linsvc", split="random", params=(("tol", 1e-10),))
    fitted, result = fit_and_score(planned)
    training, tested = (result.done.rows(part) for part in (Part.TRAIN, Part.TEST))
    texts = planned.dataset.table["tokens"]
    ngrams = CountVectorizer(ngram_range=(1, 3), token_pattern=r"\S+", lowercase=False, binary=True)
    # A large intercept_scaling almost removes liblinear's penalty on the intercept.
    reference = LinearSVC(class_weight="balanced", dual=False, tol=1e-10, intercept_scaling=100)
    reference.fit(ngrams.fit_transform(texts.gather(training)), planned.dataset.labels[training])
    assert fitted.estimator.n_parameters_ == len(ngrams.vocabulary_) + 1
    scores = result.done.test.scores
    assert scores == pytest.approx(reference.decision_function(ngrams.transform(texts.gather(tested))), abs=1e-3)
    assert [svm_explanation(fitted, row).score for row in tested.tolist()] == pytest.approx(scores)


def test_top_tokens_support_the_prediction_and_count_once_per_gadget():
    tokens, relevance = ["a"] * 10 + ["b"] * 10, np.repeat([1.0, -1.0], 10)
    explanations = [Explanation(0, tokens, relevance, bias) for bias in (1, -1)]
    assert top_tokens(explanations, np.array([1, 3])) == [("b", 0.75), ("a", 0.25)]
