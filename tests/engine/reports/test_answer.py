"""The five answers, and the verdicts of the scaling what-if."""

import re

import numpy as np
import polars as pl
import pytest

from baserate.engine import api
from baserate.engine.analysis.distances import distance_shares
from baserate.engine.core.deployment import Deployment
from baserate.engine.reports.answer import describe_noise
from baserate.engine.views.scaling import ScalingWhatIf
from helpers import cli, saved, table


def test_a_lead_counts_only_beyond_noise(tmp_path):
    path = saved(table(1_500), tmp_path / "a.csv")
    linear, trivial = api.compare(path, ["binlr", "majority"], repeats=5)._comparison.runs
    assert describe_noise(linear, [trivial], None, "").startswith("Yes. It beats")
    assert describe_noise(trivial, [linear], None, "").startswith(
        "No. On the test rows Logistic regression (standard) did better"
    )
    scalers = api.compare(path, ["binlr"], scaler=["none", "standard"], repeats=5)._comparison.runs
    assert "cannot tell" in describe_noise(scalers[0], scalers[1:], None, "")
    once = [type(run)(run.results[:1], Deployment()) for run in (linear, trivial)]
    assert describe_noise(once[0], once[1:], None, "").startswith("Not tested")


@pytest.mark.parametrize(
    ("model", "repeats", "verdict"),
    [("knn", 5, "standard is best"), ("knn", 1, "not repeated"), ("binlr", 5, "no difference beyond noise")],
)
def test_a_scaler_wins_only_where_scale_matters(model, repeats, verdict, tmp_path):
    frame = table(1_500).select("rate", "label", noise=np.random.default_rng(0).normal(0, 1e6, 1_500))
    runs = api.compare(
        saved(frame, tmp_path / "a.csv"), [model], scaler=["none", "standard"], repeats=repeats
    )._comparison.runs
    assert ScalingWhatIf(runs).table().rows[0][-1].text == verdict


def test_a_column_of_large_numbers_dominates_distances_until_it_is_scaled():
    values = np.random.default_rng(0).normal(size=(4, 5_000))
    frame = pl.DataFrame({"a": values[0], "large": values[1] * 1e4, "b": values[2], "c": values[3]})
    assert distance_shares(frame, [], "none")["large"] > 0.99
    assert list(distance_shares(frame, [], "standard").values()) == pytest.approx([0.25] * 4, abs=0.02)


def test_the_report_opens_with_the_answer_and_its_links_lead_somewhere(tmp_path):
    path = saved(table(900), tmp_path / "a.csv")
    printed = cli("run", path, "--model", "binlr,majority", "--out", tmp_path / "a.html").stdout
    page = (tmp_path / "a.html").read_text()
    counts = api.summary(api.run(path, "binlr"))["decision"]["counts"]
    for text in " ".join(printed.split()), page:
        assert "Logistic regression" in text.partition("Best model")[2][:120]
        assert f"flags {counts['false']} of" in text
    assert page.index("Best model") < page.index("<nav") < page.index("<svg")
    links = set(re.findall(r'<a href="#([^"]+)"', page))
    assert len(links) > 5 and links <= set(re.findall(r' id="([^"]+)"', page))
