"""Each pitfall is found where it is planted, and not in a control, over several seeds."""

import numpy as np
import polars as pl
import pytest

from baserate.engine import api
from baserate.engine.core.deployment import Deployment
from helpers import cli, saved
from planting import NO_USERS_OR_RARE_CLASS, SIGNALS, assert_all_ran_except, audited, check, clean, noise

ATTACK = pl.col("label") != "benign"
ROW = pl.int_range(pl.len())


def attacks_last(frame, seed):
    return frame.sort(ATTACK).with_columns(frame["timestamp"])


def one_sensor_for_attacks(frame, seed):
    return frame.with_columns(sensor=pl.when(ATTACK).then(pl.lit("north")).otherwise(pl.lit("south")))


def later_rows_differ(frame, seed):
    return frame.with_columns(pl.col("bytes") + 1_500 * (0.7 * len(frame) < ROW))


def a_rare_class(frame, seed):
    return frame.with_columns(label=pl.when(ROW % 100 == 0).then(pl.lit("rare")).otherwise("label"))


def conflicting_duplicates(frame, seed):
    return pl.concat([frame, frame.filter(ATTACK).head(100).with_columns(label=pl.lit("benign"))])


def flipped_labels(frame, seed):
    wrong = pl.when(ATTACK).then(pl.lit("benign")).otherwise(pl.lit("dos"))
    return frame.with_columns(label=pl.when(noise(frame, seed) > 1.3).then(wrong).otherwise("label"))


def attacks_grow(frame, seed):
    return frame.filter(~ATTACK | (len(frame) / 2 < ROW) | (ROW % 8 == 0))


def repeats(frame, seed):
    return (
        frame.head(len(frame) // 4)
        .sample(len(frame), with_replacement=True, seed=seed)
        .with_columns(frame["timestamp"])
    )


def one_attacker(frame, seed):
    return frame.with_columns(src_ip=pl.when(ATTACK).then(pl.lit("172.16.0.1")).otherwise("src_ip"))


def single_signal(column, scale=6):
    """Return a plant that replaces the signals with noise, and shifts `column` by `scale` for attacks."""

    def plant(frame, seed):
        blank = {name: noise(frame, seed + index) for index, name in enumerate(SIGNALS)}
        return frame.with_columns(**blank).with_columns((noise(frame, seed + 99) + 50 + scale * ATTACK).alias(column))

    return plant


def benign_rows_drift(frame, seed):
    return frame.with_columns(pl.col(SIGNALS) + 0.8 * (~ATTACK & (0.7 * len(frame) < ROW)))


def an_xor_signal(frame, seed):
    blank = single_signal("bytes", 0)(frame, seed)
    return blank.with_columns(x1=pl.col("x1").abs() * pl.col("x0").sign() * (2 * ATTACK - 1))


def rare_attacks(frame, seed):
    return clean(seed, 6_000, attacks=0.02, strength=0.8)


def a_class_that_looks_benign(frame, seed):
    return frame.with_columns(label=pl.when(~ATTACK & (ROW % 16 == 0)).then(pl.lit("quiet")).otherwise("label"))


def attacks_with_nothing_in_common(frame, seed):
    is_scan = pl.col("label") == "scan"
    return frame.with_columns(pl.when(is_scan).then(-pl.col(name) - 1).otherwise(name).alias(name) for name in SIGNALS)


def second_day_differs(frame, seed):
    return frame.with_columns(
        pl.when(len(frame) / 2 <= ROW).then(-pl.col(name)).otherwise(name).alias(name) for name in SIGNALS
    )


def attacks_fade(frame, seed):
    return frame.with_columns(pl.col(SIGNALS) - 1.3 * (ATTACK & (0.9 * len(frame) < ROW)))


def small_attacks(frame, seed):
    return single_signal("bytes", -6)(frame, seed)


def unchanged(frame, seed):
    return frame


# A check's code, the function that plants its pitfall, and the options of the planted run.
PLANTS = [
    ("P1.time", attacks_last, {}),
    ("P1.source", one_sensor_for_attacks, {}),
    ("P1.shift", later_rows_differ, {}),
    ("P1.small", a_rare_class, {}),
    ("P2.conflicts", conflicting_duplicates, {}),
    ("P2.noise", flipped_labels, {}),
    ("P2.drift", attacks_grow, {}),
    ("P4.column", one_attacker, {}),
    ("P4.reliance", single_signal("bytes"), {}),
    ("P5.threshold", unchanged, {"protocol": "paper"}),
    ("P5.threshold", benign_rows_drift, {}),
    ("P6.baselines", single_signal("bytes"), {}),
    ("P6.search", an_xor_signal, {}),
    ("P7.measures", rare_attacks, {}),
    ("P7.hidden", a_class_that_looks_benign, {}),
    ("P9.unseen", attacks_with_nothing_in_common, {}),
    ("P9.days", second_day_differs, {}),
    ("P9.decay", attacks_fade, {}),
    ("P10.evasion", small_attacks, {}),
    ("P10.poisoning", unchanged, {"model": "knn"}),
]


@pytest.mark.parametrize(("code", "plant", "choices"), PLANTS, ids=lambda value: getattr(value, "__name__", None))
def test_a_planted_pitfall_is_found_and_its_control_is_clear(code, plant, choices, tmp_path):
    for seed in range(3):
        control = clean(seed, days=2 if code == "P9.days" else 1)
        planted = check(code, plant(control, seed), tmp_path, seed=seed, **choices)
        assert planted.status == "found", planted.summary
        assert planted.views
        unplanted = check(code, control, tmp_path, seed=seed)
        assert unplanted.status == "clear", unplanted.summary


@pytest.mark.parametrize("code", ["P8.precision", "P8.resolution"])
def test_the_base_rate_fallacy_is_found_only_where_attacks_are_rare(code, tmp_path):
    for seed in range(3):
        outcomes = [check(code, clean(seed), tmp_path, deployment=Deployment(rate)).status for rate in (1e-3, 0.4)]
        assert outcomes == ["found", "clear"]


def test_runs_on_the_same_test_rows_are_counted(tmp_path):
    path = saved(clean(0, 300), tmp_path / "a.csv")
    api.run(path, "binlr", split="random")  # other test rows
    for count in range(1, 21):
        api.run(path, "binlr", params={"C": 1 + count})
        found = audited(path, ["P5.reuse"])[1]["P5.reuse"]
        assert (found.evidence["runs"], found.status) == (
            count + 1,
            {18: "borderline", 19: "borderline", 20: "found"}.get(count, "clear"),
        )


def test_what_ifs_measure_an_effect_but_are_always_clear(tmp_path):
    codes = ["P2.injection", "P3.preparation", "P3.outliers", "P5.parameters"]
    found = audited(saved(clean(0), tmp_path / "a.csv"), codes, "knn")[1]
    assert {found[code].status for code in codes} == {"clear"}
    mccs = [scores["mcc"] for scores in found["P2.injection"].evidence["scores"].values()]
    assert np.all(np.diff(mccs) < -0.03)  # a nearest-neighbour model copies wrong labels
    preparation = found["P3.preparation"].evidence
    as_run, leaky_scaler, sound_columns, leaky_columns = (scores["mcc"] for scores in preparation["scores"].values())
    assert sound_columns < as_run  # half of the signals are gone
    assert preparation["gain"] == pytest.approx(max(leaky_scaler - as_run, leaky_columns - sound_columns))


def test_removing_outliers_that_the_model_gets_wrong_would_raise_the_score(tmp_path):
    # In one row in 30, every signal has the same extreme value, so the model can only guess the label.
    frame = clean(0).with_columns(pl.when(ROW % 30 == 0).then(30.0).otherwise(name).alias(name) for name in SIGNALS)
    found = check("P3.outliers", frame, tmp_path, model="lightgbm")
    before, after = found.evidence["scores"].values()
    assert found.evidence["gain"] == pytest.approx(after["mcc"] - before["mcc"])
    assert found.status == "clear" and found.evidence["gain"] > 0.01


def test_the_gain_from_tuning_on_test_rows_matches_independent_runs(tmp_path):
    gains = []
    for seed in range(3):
        path = saved(clean(seed, 600, strength=0.5), tmp_path / f"{seed}.csv")
        evidence = audited(path, ["P5.parameters"], "binlr", seed=seed)[1]["P5.parameters"].evidence
        assert len(evidence["mcc"]) == 4
        runs = []
        for setting, listed in evidence["mcc"].items():
            params = {} if setting == "as run" else {"C": float(setting.removeprefix("C="))}
            summary = api.summary(api.run(path, "binlr", params=params, seed=seed))
            run = {"validation": summary["validation_metrics"]["mcc"], "test": summary["metrics"]["mcc"]}
            assert listed == pytest.approx(run), setting
            runs.append(run)
        best_on_validation = max(runs, key=lambda run: run["validation"])
        assert evidence["gain"] == pytest.approx(max(run["test"] for run in runs) - best_on_validation["test"])
        gains.append(evidence["gain"])
    assert max(gains) > 0


def test_an_attack_that_this_run_never_saw_counts(tmp_path):
    found = check("P9.unseen", attacks_with_nothing_in_common(clean(0), 0), tmp_path, hold_out=("scan",))
    assert found.status == "found" and "scan" in found.summary


def test_attacks_without_a_payload_can_be_padded(tmp_path):
    frame = single_signal("x0", 0)(clean(0), 0).with_columns(bytes=pl.when(ATTACK).then(0).otherwise("bytes"))
    assert check("P10.evasion", frame, tmp_path, model="dtree").status == "found"


def test_checks_do_not_apply_to_one_class_or_to_very_few_rows(tmp_path):
    benign = saved(clean(1).filter(~ATTACK), tmp_path / "benign.csv")
    comparing_fits = ["P2.injection", "P3.outliers", "P4.reliance", "P5.parameters", "P6.search", "P10.poisoning"]
    comparing_classes = ["P1.time", "P1.source", "P2.drift", "P4.column"]
    full, tiny = saved(clean(0), tmp_path / "a.csv"), saved(clean(0, 60), tmp_path / "b.csv")
    for path, codes, choices, reason in [
        (benign, comparing_classes, {"model": "boxplot"}, "only one class"),
        (full, comparing_fits, {"test_on": benign}, "too few to compare fits"),
        (tiny, comparing_fits, {}, "too few to compare fits"),
    ]:
        found = audited(path, codes, **choices)[1]
        for code in codes:
            assert found[code].status == "not-applicable" and reason in found[code].summary, code


def test_sources_are_judged_when_the_first_row_has_no_time_or_source(tmp_path):
    frame = clean(0, days=2).with_columns(pl.when(ROW > 0).then(pl.col("timestamp", "sensor")).name.keep())
    assert check("P1.source", frame, tmp_path).status == "clear"


def test_checks_that_ran_out_of_memory_run_again(tmp_path, monkeypatch):
    path = saved(clean(0, 300), tmp_path / "a.csv")
    api.run(path, "binlr")
    with monkeypatch.context() as patch:
        patch.setattr("baserate.engine.pipeline.memory.free_memory", lambda: 1_000)
        short = api.audit(path, "binlr")
    assert "memory" in short["ladder_note"] and "skipped" in {each["outcome"] for each in short["checks"]}
    again = api.audit(path, "binlr")
    assert len(again["ladder"]) == 7
    reasons = {"P1.shift": "200 distinct rows", "P8.precision": "raised a false alarm", "P9.days": "only one day"}
    assert_all_ran_except(again["checks"], reasons | NO_USERS_OR_RARE_CLASS)


def test_checks_with_the_same_cause_report_it_once(tmp_path):
    path = saved(attacks_last(clean(0, days=2), 0), tmp_path / "a.csv")
    found = audited(path, ["P1.time", "P1.source", "P2.drift"])[1]
    assert found["P1.time"].status == "found"
    for code in ("P1.source", "P2.drift"):
        assert found[code].status == "not-applicable" and found[code].summary.startswith("Same cause as P1.time")


def test_a_check_that_did_not_run_is_never_clear(tmp_path):
    found = audited(saved(clean(0, 300).drop("timestamp"), tmp_path / "a.csv"), ["P1.time"])[1]
    assert (found["P1.time"].status, found["P2.noise"].status) == ("not-applicable", "skipped")
    assert "no times" in found["P1.time"].summary


def test_many_days_are_judged_in_five_periods(tmp_path):
    steady = clean(0, 6_000, days=60)
    found = check("P9.days", second_day_differs(steady, 0), tmp_path, split="grouped")
    assert found.status == "found" and len(found.evidence["matrix"]) == 5
    assert check("P9.days", steady, tmp_path, split="grouped").status == "clear"
    assert check("P3.future", steady, tmp_path).status == "clear"


def test_repeats_that_are_left_out_of_the_score_are_not_a_finding(tmp_path):
    found = check("P3.seen", repeats(clean(0), 0), tmp_path)
    assert found.status == "clear" and found.evidence["seen_share"] > 0.2 and "left out" in found.summary


@pytest.mark.parametrize("split", ["random", "time", "forward"])
def test_decay_is_found_where_every_test_period_is_equally_bad(split, tmp_path):
    frame = clean(0, days=60)
    faded = frame.with_columns(pl.col(SIGNALS) - 1.3 * (ATTACK & (0.55 * len(frame) < ROW)))
    assert check("P9.decay", faded, tmp_path, split=split).status == "found"
    assert check("P9.decay", frame, tmp_path, split=split).status == "clear"


def test_decay_is_found_where_the_times_are_dates(tmp_path):
    frame = attacks_fade(clean(0, days=60), 0).with_columns(pl.col("timestamp").dt.truncate("1d"))
    assert check("P9.decay", frame, tmp_path).status == "found"


@pytest.mark.parametrize(
    "leak",
    [pl.format("{}/{}.exe", pl.when(ATTACK).then(pl.lit("mal")).otherwise(pl.lit("good")), ROW), ATTACK.cast(int)],
    ids=["in distinct text", "left out by the reader"],
)
def test_a_leak_that_the_model_is_not_given_is_named(leak, tmp_path):
    found = check("P4.column", clean(0).with_columns(extra=leak), tmp_path)
    assert found.evidence["strong"] == ["extra"] and "is not given" in found.summary
    assert found.status == "clear" and not found.what_if


def test_a_table_of_few_distinct_rows(tmp_path):
    frame = clean(0).select(pl.col("x0", "x1") > 0, "label", hit=ATTACK ^ (ROW % 100 == 0))
    path = saved(frame, tmp_path / "a.csv")
    audit, found = audited(path, ["P4.column", "P6.baselines"])
    assert found["P4.column"].evidence["balanced_accuracy"]["hit"] == pytest.approx(0.99, abs=0.005)
    assert found["P6.baselines"].status == "not-applicable" and "random split" in audit.result.notes[0]
    assert "Few rows" in cli("run", path, "--model", "binlr").stdout


def test_the_one_feature_rule_flags_attacks_even_when_they_are_rare(tmp_path):
    models = check("P6.baselines", clean(0, attacks=0.1, strength=0.6), tmp_path).evidence["models"]
    assert models["one-feature rule"]["recall"] > 0


def test_files_of_decisions_of_reversed_scores_and_of_one_class(tmp_path):
    truth = clean(0).select(y_true=ATTACK.cast(int))
    decisions = api.run(
        saved(truth.with_columns(y_pred=pl.col("y_true") ^ (ROW % 100 == 0).cast(int)), tmp_path / "a.csv")
    )
    assert api.summary(decisions)["metrics"]["accuracy"] == 0.99 and "not scores" in decisions.notes[-1]
    scores = truth.with_columns(score=noise(truth, 0) - 3 * pl.col("y_true")).with_columns(
        predicted=(pl.col("score") > 0).cast(int)
    )
    assert "reversed" in check("P7.measures", scores, tmp_path).summary
    assert check("P1.small", scores.filter(y_true=0), tmp_path).status == "found"
