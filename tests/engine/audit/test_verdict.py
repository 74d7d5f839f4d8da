"""The verdict, the order of findings, failing and ignoring, and applying a remedy, through each interface."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from traffic import network

from baserate.datasets.errors import InputError
from baserate.engine import api
from baserate.engine.audit import storage
from baserate.engine.audit.ladder_views import ladder_views
from baserate.engine.audit.verdict import verdict_of
from baserate.engine.core.deployment import Deployment
from baserate.engine.storage import results as store
from baserate.engine.workers.executor import InProcess
from driving import opened
from helpers import cli, cli_json, saved
from planting import SIGNALS, audited, clean, noise

ATTACK = pl.col("label") != "benign"
FAST = "--model", "binlr", "--fast"


@pytest.fixture(autouse=True)
def commands_run_in_process(monkeypatch):
    """Starting a worker would take most of each command's time, and test_interfaces.py covers it."""
    monkeypatch.setattr("baserate.cli.commands.audit.start_executor", lambda config: InProcess(1))


@pytest.fixture
def sound(tmp_path):
    return saved(clean(0, 1_200, strength=0.5), tmp_path / "sound.csv")


@pytest.fixture
def leaky(tmp_path):
    frame = clean(0, 1_200, strength=0.5)
    return saved(frame.with_columns(risk=noise(frame, 0) + 5 * ATTACK), tmp_path / "leaky.csv")


def by_code(audit):
    return {check["code"]: check for check in audit["checks"]}


def test_a_sound_experiment_passes_despite_its_weaknesses(sound):
    audit = cli_json("audit", sound, *FAST, "--fail-on-findings")
    assert audit["verdict"]["status"] == "no-inflation-found" and audit["failing"] == []
    assert {by_code(audit)[code]["kind"] for code in audit["findings"]} == {"weakness", "too-little-data"}
    for name in ("weakness", "p8", "P7.hidden, P8.precision"):
        assert "P8.precision" in cli("audit", sound, *FAST, "--fail-on", name, status=1).stderr
    cli("audit", sound, *FAST, "--fail-on", "P8", "--ignore", "P8.precision", "--ignore", "too-little-data")


def test_the_audit_opens_with_the_verdict_and_fails_on_inflation(leaky, sound):
    audit = cli_json("audit", leaky, *FAST, "--fail-on-findings", status=1)
    verdict, truth = audit["verdict"], api.summary(api.run(sound, "binlr"))["metrics"]["mcc"]
    assert (verdict["status"], verdict["first"], audit["failing"]) == ("inflated", "P4.column", ["P4.column"])
    assert verdict["mcc_without_inflation"] == pytest.approx(truth)
    assert by_code(audit)["P4.column"]["effect"] == pytest.approx(verdict["mcc"] - truth)
    assert f"about {truth:.2f}" in verdict["text"] and verdict["text"].endswith("use --drop=risk.")
    assert cli("audit", leaky, *FAST).stdout.splitlines()[1] == verdict["text"]
    assert api.audit(leaky, "binlr", fast=True, fail_on_findings=True)["failing"] == ["P4.column"]


def test_an_ignored_finding_is_still_shown_but_does_not_fail(leaky):
    audit = cli_json("audit", leaky, *FAST, "--fail-on-findings", "--ignore", "P4.column")
    assert (by_code(audit)["P4.column"]["outcome"], by_code(audit)["P4.column"]["ignored"]) == ("found", True)
    assert "P4.column, which you ignore" in audit["verdict"]["text"] and "P4.column" not in audit["findings"]
    assert api.audit(leaky, "binlr", fast=True)["verdict"]["status"] == "inflated"  # ignoring is not stored


def test_a_detector_without_skill_is_called_so(tmp_path):
    audit = cli_json("audit", saved(clean(0, strength=0), tmp_path / "a.csv"), *FAST, "--fail-on", "P6", status=1)
    assert (audit["verdict"]["status"], audit["failing"]) == ("no-skill", ["P6.chance"])


def test_findings_are_ordered_by_their_effect_and_grouped_by_pitfall(tmp_path):
    frame = clean(0, 3_000, strength=0.3).drop("timestamp")
    frame = frame.with_columns(dst_port=pl.when(ATTACK & (noise(frame, 0) > 0)).then(80).otherwise(443))
    path = saved(frame[np.random.default_rng(0).integers(2_000, size=3_000)], tmp_path / "a.csv")
    audit = api.audit(path, "dtree", fast=True, split="random", keep="dst_port")
    found = [by_code(audit)[code] for code in audit["findings"]]
    effects = [check["effect"] for check in found if check["kind"] == "inflation"]
    assert {check["code"] for check in found[:2]} == {"P3.seen", "P4.column"}
    assert effects == sorted(effects, reverse=True)
    pitfalls = [check["pitfall"] for check in found]
    assert pitfalls == sorted(pitfalls, key=pitfalls.index)
    assert f"{found[1]['code']} may lower it further" in audit["verdict"]["text"]


def test_applying_a_remedy_shows_before_and_after(leaky, sound):
    before, after = (api.summary(api.run(path, "binlr"))["metrics"]["mcc"] for path in (leaky, sound))
    applied = api.audit(leaky, "binlr", fast=True, apply="p4.column")["applied"]
    assert (applied["before"]["mcc"], applied["after"]["mcc"]) == pytest.approx((before, after))
    assert store.load(applied["id"]).experiment.drop == ("risk",)
    text = cli("audit", leaky, *FAST, "--apply", "P4.column").stdout
    assert f"{after:.4f}" in text.partition("Before and after")[2]
    assert "no option to apply" in cli("audit", sound, *FAST, "--apply", "P4.column", status=2).stderr


def test_before_and_after_follow_a_budget_of_alerts():
    frame, options = network(3_000), {"split": "random", "alerts_per_day": 50}
    before = api.audit(frame, "binlr", fast=True, apply="P3.future", **options)["applied"]["before"]
    result = api.run(frame, "binlr", **options)
    assert before["recall"] == api.summary(result)["metrics"]["recall"]
    assert before["recall"] != api.summary(result, alerts_per_day=None)["metrics"]["recall"]


async def test_one_key_applies_the_first_remedy_in_the_app(leaky, sound):
    after = api.summary(api.run(sound, "binlr"))["metrics"]["mcc"]
    async with opened(leaky, ["binlr"]) as app:
        await app.settle()
        await app.press("6")
        await app.until(lambda: "f: apply P4.column" in app.text)
        assert "is inflated: one column gives the label away" in app.words
        await app.press("f")
        await app.until(lambda: "Before and after" in app.text)
        assert f"{after:.4f}" in app.text
        await app.press("escape")
        await app.until(lambda: "no inflation is found" in app.words)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fail_on": "P3.sen"}, "Did you mean 'P3.seen'"),
        ({"ignore": ["P11"]}, "no check, pitfall or kind"),
        ({"fail_on": "P3.seen", "ignore": "P3.seen"}, "both failed on and ignored"),
        ({"fail_on": "P2.injection"}, "never a finding"),
        ({"fail_on": "P10", "fast": True}, "fast audit cannot fail on it"),
        ({"apply": "P9.unseen", "fast": True}, "fast audit cannot apply it"),
        ({"apply": "P4"}, "no check 'P4'"),
    ],
)
def test_a_name_that_could_have_no_effect_is_refused_before_the_data_is_read(options, message):
    with pytest.raises(InputError, match=message):
        api.audit("no-such-file.csv", **options)


def test_the_command_audits_the_first_of_several_repeats_and_shows_them_all(sound):
    audit = cli_json("audit", sound, *FAST, "--repeats", 3)
    assert audit["repeated"]["count"] == 3 and audit["repeated"]["values"]["mcc"][0] == audit["verdict"]["mcc"]
    assert "3 repeats" in cli("audit", sound, *FAST, "--repeats", 3).stdout


def test_explaining_a_row_cannot_fail_on_findings(sound):
    assert "--explain does not audit" in cli("audit", sound, "--explain", 1, "--fail-on-findings", status=2).stderr


def test_there_is_no_all_clear_until_the_checks_for_inflation_have_run(sound):
    audit, found = audited(sound, ["P1.time"])
    assert verdict_of(audit, list(found.values()), Deployment()).status == "incomplete"


def test_an_audit_stored_without_kinds_gets_no_verdict(home, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "formats/2", home / "results")
    audit = storage.load_audit(store.load(store.list_stored()[0][0].result.id))
    assert verdict_of(audit, audit.findings(Deployment()), Deployment()).status == "incomplete"
    assert "best F1" in ladder_views(audit, Deployment())[0].columns[0].title


def test_the_exported_waterfall_names_its_steps_and_gives_the_fpr_a_log_axis(sound):
    audit = audited(sound, ["ladder"])[0]
    *_, waterfall, fpr = ladder_views(audit, Deployment())
    steps = audit.ladder.steps
    assert (
        list(waterfall.x.ticks.values())
        == list(fpr.x.ticks.values())
        == [step.name.replace("unseen", "new") for step in steps]
    )
    starts, ends = waterfall.series[0].band
    assert list(ends) == [step.counts.recall for step in steps] and starts == (0, *ends[:-1])
    assert not any("FPR" in line.name for line in waterfall.series)
    assert 10 ** np.array(fpr.series[0].y) == pytest.approx([step.counts.expected_fpr for step in steps])
    assert all(float(label) == pytest.approx(10.0**position) for position, label in fpr.y.ticks.items())


def test_a_pipeline_that_names_its_columns_is_refitted_without_the_leak(leaky, sound):
    columns = make_column_transformer((OneHotEncoder(), ["sensor"]), (StandardScaler(), [*SIGNALS, "risk"]))
    audit = api.audit(leaky, make_pipeline(columns, LogisticRegression()), fast=True)
    truth = api.summary(api.run(sound, "binlr"))["metrics"]["mcc"]
    assert audit["verdict"]["mcc_without_inflation"] == pytest.approx(truth, abs=0.05)


def test_checks_that_run_side_by_side_give_the_same_audit(leaky, home):
    def checks(jobs):
        shutil.rmtree(home / "results", ignore_errors=True)
        audit = api.audit(leaky, "binlr", jobs=jobs)
        is_timed = ("P6.baselines", "P6.search", "P9.cost")
        return audit["ladder"], [check["outcome"] if check["code"] in is_timed else check for check in audit["checks"]]

    assert checks(1) == checks(2)


def test_the_instant_checks_load_no_learning_library_into_the_app():
    program = """
import sys
from baserate.engine.audit import checks, driver, remedies, views
from baserate.engine.core.imports import import_object
for code in checks.codes_with_speed("instant"):
    import_object(checks.CHECKS[code].function)
print(sorted({"sklearn", "numba", "lightgbm"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"
