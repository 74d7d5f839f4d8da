import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from baserate.datasets.load import load
from baserate.datasets.readers.code.tokens import as_written
from baserate.datasets.source import Source
from baserate.engine.pipeline.execute import execute
from baserate.engine.studies.vuldeepecker import run as study_run
from baserate.engine.studies.vuldeepecker.views.data import buffers_page
from baserate.engine.studies.vuldeepecker.views.models import Fit
from baserate.engine.views.values import Passage
from gadget_files import gadget_file, record
from helpers import cli, cli_json, saved, study_pages, study_settings, table

SMALL_STEPS = (("units", 32), ("embedding", 32), ("epochs", 15), ("batch", 8))  # enough steps to learn 300 gadgets


@pytest.fixture
def gadgets(tmp_path):
    return gadget_file(tmp_path / "gadgets.txt")


def study(path, **options):
    return study_pages("vuldeepecker", Source(str(path)), **{"candidates": 1} | options)


def figures(pages):
    return {figure.name: figure.ours for page in pages.values() for figure in page.figures}


def test_the_command_trains_no_network_unasked(gadgets):
    printed = cli_json("study", "vuldeepecker", gadgets, "--candidates", 2)
    found = {figure["name"]: (figure["ours"], figure["published"]) for figure in printed["figures"]}
    assert (found["svm.auc"], found["svm.tpr"], found["auto.auc"]) == ((1, 0.986), (1, 0.963), (1, 0.982))
    assert (found["blstm.auc"], found["buffer.100.safe"]) == ((None, 0.984), (200, 4_315))
    assert found["svm.grouped.auc"] == (1, None)


def test_a_tiny_network_is_trained_explained_and_not_reported_as_the_papers(gadgets, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(study_run, "TINY", SMALL_STEPS)
    assert any("--network full" in note for note in study(gadgets)["Models"].views[0].notes)
    pages = study(gadgets, network="tiny")
    found = figures(pages)
    assert found["tiny.auc"] > 0.9
    assert found["tiny.parameters"] == 2 * 4 * 32 * (32 + 32 + 2) + 2 * 64 + 2
    assert found["tiny_raw.auc"] > 0.9 and not {"blstm.auc", "blstm_raw.auc"} & set(found)
    by_svm, by_network, _ = (view for view in pages["Gadget"].views if isinstance(view, Passage))
    for shaded in by_svm, by_network:
        assert "".join(piece.text for piece in shaded.pieces).startswith("char")
        assert max(piece.shade for piece in shaded.pieces) == 1


def test_without_torch_the_rest_runs_and_the_networks_row_says_how_to_add_it(gadgets, monkeypatch):
    def refuse_torch(name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)

    monkeypatch.setattr(sys, "meta_path", [SimpleNamespace(find_spec=refuse_torch), *sys.meta_path])
    monkeypatch.setattr(study_run, "find_spec", lambda name: None)
    for name in [name for name in sys.modules if name == "torch" or name.startswith("baserate.engine.models.network")]:
        monkeypatch.delitem(sys.modules, name)
    pages = study(gadgets)
    assert figures(pages)["svm.auc"] == 1
    assert any(note.startswith("VulDeePecker: The network needs PyTorch") for note in pages["Models"].views[0].notes)


def test_a_second_run_fits_nothing_new(gadgets, monkeypatch):
    first = study(gadgets)
    monkeypatch.setattr(study_run, "fitted_run", lambda job, explained: f"{job.experiment.model} was fitted")
    second = study(gadgets, gadget=2)
    assert figures(second) == figures(first)
    assert second["Gadget"] != first["Gadget"]


def test_too_few_gadgets_give_reasons_and_other_data_is_refused(tmp_path):
    path = tmp_path / "two.txt"
    path.write_text(record(1, "", 0) + record(2, "gets(a);", 1))
    pages = study(path)
    assert figures(pages)["svm.auc"] is None
    assert "none is left to test on" in pages["Models"].views[0].notes[0]
    assert "not code gadgets" in cli("study", "vuldeepecker", saved(table(), tmp_path / "t.csv"), status=2).stderr


def test_run_takes_gadgets_and_says_which_models_cannot(gadgets):
    pytest.importorskip("torch")
    tiny = [argument for name, value in SMALL_STEPS for argument in ("--param", f"blstm.{name}={value}")]
    runs = {run["model"]: run for run in cli_json("run", gadgets, "--model", "linsvc,blstm,knn", *tiny)}
    assert [runs[model]["status"] for model in ("linsvc", "blstm", "knn")] == ["done", "done", "unsuitable"]
    assert runs["blstm"]["metrics"]["roc_auc"] > 0.9


def test_the_published_file(data):
    path = data / "vuldeepecker/cwe119_cgd.txt"
    for figure in buffers_page(load(path)).figures:
        if not figure.name.startswith("buffer.3."):  # which does not reproduce
            assert figure.ours == pytest.approx(figure.published, abs=9)
    jobs = study_run._jobs(study_settings("vuldeepecker", Source(str(path))), load(path))
    # What scikit-learn's LinearSVC(C=1) reaches on these features, over three splits of its own.
    for model, expected in {"svm": (0.979, 0.881), "svm_raw": (0.991, 0.946)}.items():
        measured = []
        for repeat in range(3):
            test = execute(jobs[Fit(model, "random", repeat)]).done.test
            assert len(test) == pytest.approx(3_975, abs=2)
            fpr, tpr, _ = roc_curve(test.labels, test.scores, drop_intermediate=False)
            measured.append((roc_auc_score(test.labels, test.scores), tpr[fpr <= 0.029].max()))
            assert (test.curve.roc_auc, test.curve.recall_within(0.029)) == pytest.approx(measured[-1])
        assert (abs(np.mean(measured, axis=0) - expected) < (0.006, 0.015)).all()


def test_raw_features_tell_apart_gadgets_that_differ_only_in_a_number(tmp_path):
    path = tmp_path / "sizes.txt"
    codes = [(f"char name{index}[{10 if index % 2 else 100}]; // {index % 2}", index % 2) for index in range(200)]
    path.write_text("".join(record(index, code, label) for index, (code, label) in enumerate(codes, 1)))
    found = figures(study(path))
    assert (found["svm.auc"], found["svm.seen"], found["svm_raw.auc"], found["svm_raw.seen"]) == (0.5, 1, 1, 0)
    assert as_written(["char a[10]; // 1"]) == ["char a [ 10 ] ;"]


def test_inspect_says_how_gadgets_were_read(gadgets):
    assert "the 0 or 1 after the code" in cli("inspect", gadgets).stdout
