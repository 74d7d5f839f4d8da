import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from baserate.datasets.errors import InputError
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.studies.mirai import paper, run
from captures import mirai
from helpers import cli, cli_json, saved, study_pages, study_settings, table


def study(source=None, **options):
    """Run the study in this process, and return its figures and notes."""
    pages = study_pages("mirai", source, **options).values()
    figures = {figure.name: figure.ours for page in pages for figure in page.figures}
    return figures, " ".join(note for page in pages for view in page.views for note in view.notes)


@pytest.fixture
def samples(data):
    return Source(str(data / "mirai/clean.tsv"), more=(str(data / "mirai/attack.tsv"),), attack_from=38_363)


def test_with_no_capture_the_published_counts_give_the_published_fences():
    text = cli("study", "mirai").stdout
    for expected in ("fences 141 and 405", "Table 5: Mirai (published counts)", "baserate fetch mirai", "Time alone"):
        assert expected in text


def test_the_published_counts_are_scored_by_packet():
    figures, _ = study()
    counts = paper.counts()[183:]
    scores = np.abs(counts.sum(axis=1) - (240 + 306) / 2).repeat(2)
    auc = roc_auc_score(np.tile([0, 1], len(counts)), scores, sample_weight=counts.ravel())
    assert (figures["boxplot.low"], figures["boxplot.high"], figures["kitsune.auc"]) == (141, 405, None)
    assert figures["boxplot.auc"] == pytest.approx(auc)


def test_options_move_the_published_fences():
    assert study(factor=3)[0]["boxplot.high"] == 306 + 3 * 66
    figures, notes = study(window=22, train_packets=10_000)
    pairs = paper.counts().reshape(-1, 4).sum(axis=1)
    first, third = np.percentile(pairs[pairs.cumsum() <= 10_000], [25, 75])
    assert figures["boxplot.low"] == first - 1.5 * (third - first)
    assert "the window is 20 s" in notes
    for options, cause in (({"train_packets": 200_000}, "are clean"), ({"train_packets": 9}, "one bin")):
        with pytest.raises(InputError, match=cause):
            study(**options)


def test_both_methods_find_the_attack_in_the_samples(samples):
    arguments = samples.name, *samples.more, "--attack-from", 38_363, "--train-packets", 25_000
    figures = {figure["name"]: figure for figure in cli_json("study", "mirai", *arguments)["figures"]}
    assert min(figures["boxplot.auc"]["ours"], figures["kitsune.auc"]["ours"]) >= 0.98
    assert figures["kitsune.auc"]["published"] == 0.968
    assert {figure["data"] for figure in figures.values()} == {"partial"}


def test_the_boxplot_on_packets_equals_one_made_by_hand(samples, data):
    figures, notes = study(samples, train_packets=25_000, window=5)
    dataset = mirai(data)
    times = np.maximum.accumulate(dataset.times)
    counts = np.arange(1, len(times) + 1) - np.searchsorted(times, times - np.timedelta64(5, "s"), side="right")
    first, third = np.percentile(counts[:25_000], [25, 75])
    truth, scores = dataset.labels[25_000:], np.abs(counts[25_000:] - (first + third) / 2)
    fpr, tpr, _ = roc_curve(truth, scores, drop_intermediate=False)
    assert figures["boxplot.high"] == third + 1.5 * (third - first)
    assert figures["boxplot.auc"] == pytest.approx(roc_auc_score(truth, scores))
    assert figures["boxplot.tpr_at_fpr_0.001"] == pytest.approx(tpr[fpr <= 0.001].max())
    assert "Not comparable" in notes
    assert study(samples, train_packets=25_000, window=5, counting="fixed")[0]["boxplot.auc"] != figures["boxplot.auc"]


def test_a_capture_without_attacks_still_gives_fences(data):
    figures, notes = study(Source(str(data / "mirai/first20000.pcap")))
    assert 0 < figures["boxplot.low"] < figures["boxplot.high"]
    assert figures["boxplot.auc"] is None
    assert "Calibrated on 13,333 packets" in notes
    assert "--attack-from" in notes


def test_flows_with_times_get_a_timeline(tmp_path):
    flows = table().with_columns(pl.when(pl.int_range(pl.len()) % 50 > 0).then("timestamp"))
    figures, notes = study(Source(str(saved(flows, tmp_path / "flows.csv"))), window=120)
    assert figures["boxplot.low"] <= 4 <= figures["boxplot.high"]  # itself, and a flow every 37 s
    assert "Time alone" not in notes


def test_unsuitable_data_is_refused_with_a_reason(data, tmp_path):
    capture = str(data / "mirai/attack10000.pcap")
    for source, options, cause in (
        (Source(str(saved(table().drop("timestamp"), tmp_path / "flows.csv"))), {}, "has no times"),
        (Source(capture, attack_from=0), {}, "clean start"),
        (Source(capture, attack_from=500), {"train_packets": 1000}, "first 500 packets"),
        (Source("", attack_from=5), {}, "baserate fetch mirai"),
    ):
        with pytest.raises(InputError, match=cause):
            study(source, **options)


def test_run_takes_a_capture_and_its_labels(data, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("0\n" * 38_363 + "1\n" * 30_001)
    files = data / "mirai/clean.tsv", data / "mirai/attack.tsv"
    (result,) = cli_json("run", *files, "--labels", labels, "--model", "boxplot", "--train-packets", 25_000)
    assert (result["split"], result["rows"]["train"]) == ("prefix", 25_000)
    assert result["metrics"]["roc_auc"] >= 0.98
    assert "764,137 labels" in cli("run", *files, "--labels", data / "mirai/mirai_labels.csv", status=2).stderr


def test_inspect_says_that_a_capture_is_cut_off(data, tmp_path):
    (tmp_path / "cut.pcap").write_bytes((data / "mirai/first20000.pcap").read_bytes()[:-1])
    assert "19,999 complete packets" in " ".join(cli("inspect", tmp_path / "cut.pcap").stdout.split())


def test_figure_8_draws_no_traffic_across_a_gap(data):
    source = Source(str(data / "mirai/clean.tsv"), more=(str(data / "mirai/attack.tsv"),))
    (plot,) = next(run.pages(study_settings("mirai", source), load(source))).views
    assert np.interp(50, plot.series[0].x, plot.series[0].y) == plot.y.limits[0]  # no packet from minute 23 to 74
