from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import boxplot_stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import mutual_info_score

from baserate.datasets.load import load
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.parts import Part
from baserate.engine.features import programs
from baserate.engine.features.cpp.style import words
from baserate.engine.features.vocabulary import mutual_information
from baserate.engine.models.trees.binning import bin_columns
from baserate.engine.models.trees.sparse_histogram import MANY_CLASSES
from baserate.engine.models.trees.tree_builder import BinnedData, build_tree
from baserate.engine.pipeline.execute import execute
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.studies.authorship import paper
from baserate.engine.studies.authorship.boxes import Box
from baserate.engine.studies.authorship.similarity import ratio, similarities
from baserate.engine.views.classes import class_table
from baserate.engine.views.confusion import confusion_table
from helpers import cli, cli_json, job, saved, table


def contest(folder, authors=6, challenges=3):
    """Write programs whose authors differ only in an unused template."""
    for author in range(authors):
        (folder / f"a{author}").mkdir()
        for challenge in range(challenges):
            template = f"#define MINE_{author} {author}\nint helper_{author}(int x[/*[/b]*/]) {{ return 0; }}\n"
            solution = f"int main() {{\n  int spare, n = {challenge};\n  return n;\n}}\n"
            (folder / f"a{author}/task{challenge}_a{author}.cpp").write_text(template + solution)
    return folder


@pytest.fixture(scope="module")
def gcj(data):
    return data / "gcj2017.tar.xz"


def figures(*arguments):
    return {figure["name"]: figure for figure in cli_json("study", "authorship", *arguments)["figures"]}


def test_the_study_exposes_authors_known_by_their_templates(tmp_path):
    found = figures(contest(tmp_path), "--trees", 30)
    assert {name: figure["ours"] for name, figure in found.items()} == pytest.approx(
        {
            f"{method}.{name}": 1 if name == "tb" else 1 / 6
            for method in ("abuhamad", "caliskan")
            for name in ("tb", "t1", "t2")
        }
    )
    assert (found["abuhamad.t1"]["published"], found["abuhamad.t1"]["data"]) == (0.463, "real")


def test_the_pages_and_a_what_if(tmp_path):
    text = cli("study", "authorship", contest(tmp_path), "--trees", 30, "--remove", "bare", "--program", 99).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"- function int helper_5(int x[/*[/b]*/]) { return 0; }", "+ int n = 2;", "return n;"} <= set(lines)
    assert any(line.startswith("macros 18 18 ") for line in lines)
    assert "more than unused code" in text
    assert "Program 18 of 18" in text


def test_data_that_cannot_be_studied_is_refused(tmp_path):
    assert "one program" in cli("study", "authorship", contest(tmp_path, challenges=1), status=2).stderr
    flows = saved(table(), tmp_path / "flows.csv")
    assert "holds rows, not programs" in cli("study", "authorship", flows, status=2).stderr


def test_run_attributes_real_programs_to_their_authors(gcj):
    (run,) = cli_json("run", gcj, "--model", "rforest", "--task", "multiclass")
    assert (run["split"], run["rows"]["test"], len(run["classes"])) == ("leave-out", 204, 204)
    assert run["metrics"]["accuracy"] > 0.88


@pytest.mark.parametrize("method", ["abuhamad", "caliskan"])
def test_features_learn_nothing_from_test_programs(tmp_path, method):
    split_data = prepare_split(job(contest(tmp_path), "rforest", task="multiclass", features=method))
    training = split_data.rows(Part.TRAIN)
    training = np.r_[training, split_data.rows(Part.VALIDATION)]
    changed = split_data.table["code"].clone().scatter(split_data.rows(Part.TEST), "int helper_1; double zzz = MINE_2;")
    first, second = (
        getattr(programs, method)(replace(split_data, table=code.to_frame()), np.sort(training), "none")
        for code in (split_data.table["code"], changed)
    )
    assert list(map(first.name, range(first.width))) == list(map(second.name, range(second.width)))
    np.testing.assert_allclose(first.matrix(np.sort(training)), second.matrix(np.sort(training)))


def test_abuhamad_is_scikit_learns_tf_idf_of_the_most_informative_terms(gcj):
    split_data = prepare_split(job(gcj, "rforest", task="multiclass", select=40))
    split_data = replace(split_data, table=split_data.table[:96])
    training, test = np.flatnonzero(np.arange(96) % 8), np.arange(0, 96, 8)
    ours, code = programs.abuhamad(split_data, training, "none"), split_data.table["code"]
    theirs = TfidfVectorizer(tokenizer=words, token_pattern=None, lowercase=False, ngram_range=(1, 3), min_df=2)
    trained = theirs.fit_transform(code.gather(training))
    columns = [theirs.vocabulary_[ours.name(column)] for column in range(40)]
    np.testing.assert_allclose(ours.matrix(test), theirs.transform(code.gather(test))[:, columns].toarray())
    labels = split_data.labels[training]
    chosen = [mutual_info_score(labels, present) for present in trained[:, columns].toarray().T > 0]
    np.testing.assert_allclose(sorted(chosen), np.sort(mutual_information(trained, labels))[-40:])


@given(st.text("abc \n", max_size=40), st.text("abé \n", max_size=40), st.integers(1, 9))
def test_ratio_matches_difflib(first, second, repeats):
    second = second * repeats + first[::2]
    assert ratio(first, second) == SequenceMatcher(None, first, second).ratio()


def test_similarity_on_real_programs_is_figure_6(gcj):
    dataset = load(gcj)
    for first, second in dataset.table["code"][:12].to_numpy().reshape(-1, 2):
        assert ratio(first, second) == SequenceMatcher(None, first, second).ratio()
    ours = np.histogram(similarities(dataset), 20, (0, 1))[0]
    assert np.abs(ours - paper.SIMILARITY).max() <= 3


@given(st.lists(st.integers(0, 204), min_size=2, max_size=8))
def test_boxes_match_matplotlib(counts):
    values = [count / 256 for count in counts]
    (theirs,), box = boxplot_stats(values), Box.of(values)
    assert box[:5] == tuple(theirs[part] for part in ("whislo", "q1", "med", "q3", "whishi"))
    assert set(box.outliers) == set(theirs["fliers"])
    assert box.drawn(0, 257).index("█") == round(256 * box.median)


@pytest.mark.parametrize("seed", range(4))
def test_chains_and_histograms_grow_the_same_tree(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(MANY_CLASSES - 1, size=600).astype(np.int16)
    X = rng.normal(y[:, None] % [2, 3, 5, 7, 11, 13]) * (rng.random((600, 6)) < [0.1, 0.3, 0.5, 1, 1, 1])
    bins, weights = bin_columns(X, y), rng.poisson(1, 600).astype(float)
    few, many = (
        build_tree(BinnedData(bins, y, classes), weights, max_depth=None, per_split=4, rng=np.random.default_rng(seed))[
            0
        ]
        for classes in (MANY_CLASSES - 1, MANY_CLASSES)
    )
    assert (few.column.tolist(), few.threshold.tolist()) == (many.column.tolist(), many.threshold.tolist())
    np.testing.assert_array_equal(few.shares, many.shares.toarray()[:, :-1])


def test_many_classes_list_the_weakest_first_and_the_confused_pairs(gcj):
    result = execute(job(gcj, "rforest", task="multiclass", params=(("n_estimators", 10),)))
    test = result.done.test
    wrong = test.predicted != test.labels
    assert class_table(result, Deployment()).keys[: wrong.sum()] == test.labels[wrong].tolist()
    listed = confusion_table(result, Deployment(), width=200)
    pairs = {(key[2].labels[0], key[2].predicted) for key in listed.keys}
    assert pairs == set(zip(test.labels[wrong], test.predicted[wrong], strict=True))
    assert len(confusion_table(result, Deployment(), width=10**6).columns) == 205
