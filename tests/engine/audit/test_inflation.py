"""Each cause of inflation is found, measured and cured; and its harmless look-alike is not called inflation."""

import numpy as np
import polars as pl
import pytest

from baserate.engine import api
from baserate.engine.audit.audit import all_check_codes
from baserate.engine.audit.remedies import as_fields
from helpers import saved
from planting import SIGNALS, audited, check, clean, noise

ATTACK = pl.col("label") != "benign"
ROW = pl.int_range(pl.len())
FOREST = {"model": "rforest", "params": (("n_estimators", 20),)}


def overlapping(seed, rows=2_400):
    return clean(seed, rows, strength=0.5)


def shifted(frame, shifts):
    return frame.with_columns(pl.col(name) + shift for name, shift in zip(SIGNALS, shifts.T, strict=True))


def repeats(frame, rng):
    return frame.drop("timestamp")[rng.integers(len(frame) // 2, size=len(frame))], {"split": "random"}


def jittered(copies):
    def plant(frame, rng):
        rows = frame.drop("timestamp")[rng.integers(len(frame) // copies, size=len(frame))]
        return shifted(rows, rng.normal(0, 0.05, (len(frame), 10))), {}

    plant.__name__ = f"jittered_{copies}"
    return plant


def users(frame, rng):
    user = 2 * rng.integers(60, size=len(frame)) + frame.select(ATTACK).to_series().to_numpy()
    return shifted(frame, rng.normal(0, 2, (120, 10))[user]).with_columns(user_id=user), {}


def drift(frame, rng):
    period = np.arange(len(frame)) * 3 // len(frame)
    is_attack = frame.select(ATTACK).to_numpy()
    return shifted(frame, 4 * is_attack * np.eye(10)[period] * [1, 1, -1, *[0] * 7]), {"split": "random"}


def leaked_feature(frame, rng):
    return frame.with_columns(risk=noise(frame, 0) + 5 * ATTACK), {}


def kept_port(frame, rng):
    port = pl.when(ATTACK & (ROW % 3 > 0)).then(80).otherwise(pl.Series(rng.integers(1_024, 60_000, len(frame))))
    return frame.with_columns(dst_port=port), {"keep": ("dst_port",)}


def rare_marker(frame, rng):
    is_rare = ~ATTACK & (ROW % 7 == 0)
    label = pl.when(is_rare).then(pl.lit("rare")).otherwise("label")
    return frame.with_columns(label=label, bytes=pl.when(is_rare).then(4_000).otherwise("bytes")), {}


def missing_in_attacks(frame, rng):
    gaps = {name: ATTACK & pl.Series(rng.random(len(frame)) < 0.25) for name in SIGNALS}
    return frame.with_columns(pl.when(~gap).then(name).alias(name) for name, gap in gaps.items()), {}


def biased_sensor(frame, rng):
    is_north = ATTACK ^ pl.Series(rng.random(len(frame)) < 0.15)
    sensor = pl.when(is_north).then(pl.lit("north")).otherwise(pl.lit("south"))
    return frame.with_columns(pl.col("bytes") + 2_000 * is_north, sensor=sensor), {"drop": ("sensor",)}


def busy_periods(frame, rng):
    is_busy = ROW // 200 % 2 == 0
    kept = frame.with_columns(pl.col("bytes") + 2_000 * is_busy)
    return kept.filter((is_busy == ATTACK) | pl.Series(rng.random(len(frame)) < 0.25)), {}


# The check, the plant, and whether an option cures it.
PLANTS = [
    ("P3.seen", repeats, True),
    ("P3.near", jittered(2), False),
    ("P3.near", jittered(12), False),  # no test row is far from training, so the model is refitted
    ("P3.entities", users, True),
    ("P3.future", drift, True),
    ("P4.column", leaked_feature, True),
    ("P4.column", kept_port, True),
    ("P4.rare", rare_marker, True),
    ("P4.missing", missing_in_attacks, False),
    ("P1.source", biased_sensor, False),
    ("P1.time", busy_periods, False),
]


def inflation(findings):
    found = [each for each in findings.values() if each.counts and each.kind == "inflation"]
    return [each.code for each in sorted(found, key=lambda each: each.rank)]


@pytest.mark.parametrize(("code", "plant", "has_option"), PLANTS, ids=lambda value: getattr(value, "__name__", None))
def test_planted_inflation_is_named_first_and_its_option_cures_it(code, plant, has_option, tmp_path):
    frame, choices = plant(overlapping(0, 4_000 if plant is busy_periods else 2_400), np.random.default_rng(0))
    path = saved(frame, tmp_path / "a.csv")
    audit, found = audited(path, all_check_codes(fast_only=True), **FOREST, **choices)
    assert inflation(found)[0] == code, found[code].summary
    assert found[code].effect.size > 0.05 and found[code].views
    assert bool(found[code].what_if) == has_option
    if has_option:
        cured, again = audited(path, [code], **FOREST, **choices | as_fields(found[code].what_if))
        assert again[code].status == "clear", again[code].summary
        before, after = (api.summary(each.result)["metrics"]["mcc"] for each in (audit, cured))
        # P3.seen scores the same model on the new rows; the others make the very run that their option gives.
        assert found[code].effect.size == pytest.approx(before - after, abs=0.1 if code == "P3.seen" else 1e-9)


@pytest.mark.parametrize(
    ("change", "choices"),
    [
        (lambda frame: frame, {}),
        (lambda frame: frame, {"split": "random"}),  # nothing drifts, so the future is like the past
        (lambda frame: frame, {"protocol": "paper"}),
        (lambda frame: frame.with_columns(pl.col(SIGNALS) + 4 * ATTACK), {}),  # every column separates the classes
        (lambda frame: frame.with_columns(dst_port=pl.when(ATTACK).then(80).otherwise(ROW)), {}),
        (lambda frame: frame.with_columns(risk=noise(frame, 0) + 5 * ATTACK), {"drop": ("risk",)}),
        (lambda frame: frame.with_columns(user_id=ROW % 97), {}),
        (lambda frame: frame.with_columns(pl.when(ROW % 7 > 0).then("x0")), {}),
        (lambda frame: frame.select("x0", "x1", "label"), {}),  # with two columns, every row has a close neighbour
    ],
    ids=["default", "random", "paper", "separable", "unused port", "dropped leak", "users", "gaps", "two columns"],
)
def test_a_look_alike_is_not_inflation(change, choices, tmp_path):
    path = saved(change(overlapping(1)), tmp_path / "a.csv")
    assert inflation(audited(path, all_check_codes(fast_only=True), **FOREST, **choices)[1]) == []


def test_a_source_that_holds_one_class_only_cannot_be_judged(tmp_path):
    frame = overlapping(0).with_columns(sensor=pl.when(ATTACK).then(pl.lit("north")).otherwise(pl.lit("south")))
    found = check("P1.source", frame, tmp_path)
    assert (found.status, found.kind, found.effect) == ("found", "too-little-data", None)


def test_the_best_of_many_seeds_is_inflation_and_the_others_are_not(tmp_path):
    path, tree = saved(overlapping(0, 400), tmp_path / "a.csv"), {"params": (("max_features", 2),)}
    runs = [api.run(path, "dtree", params=dict(tree["params"]), model_seed=seed) for seed in range(8)]
    mccs = np.array([api.summary(run)["metrics"]["mcc"] for run in runs])
    best, worst = (
        audited(path, ["P5.reuse"], "dtree", model_seed=int(seed), **tree)[1]["P5.reuse"]
        for seed in (mccs.argmax(), mccs.argmin())
    )
    assert (best.status, best.kind, worst.status) == ("found", "inflation", "clear")
    assert best.effect.size == pytest.approx(mccs.max() - np.median(mccs))


def test_a_fall_on_the_ladder_is_inflation_only_for_a_run_that_skips_the_step(tmp_path):
    frame, choices = kept_port(overlapping(0), np.random.default_rng(0))
    kept, left_out = (check("P9.ladder", frame, tmp_path, **FOREST, **each) for each in (choices, {}))
    assert (kept.status, kept.kind, left_out.status) == ("found", "inflation", "clear")
    assert "no identifiers" in kept.summary and "no identifiers" in left_out.summary
    assert kept.remedy == "Take that step: remove --keep=dst_port."


@pytest.mark.parametrize(("strength", "attacks"), [(0.2, 0.4), (0.35, 0.5), (0.5, 0.4), (0.7, 0.4), (0.5, 0.1)])
def test_overlapping_classes_are_not_taken_for_wrong_labels(strength, attacks, tmp_path):
    found = check("P2.noise", clean(0, attacks=attacks, strength=strength), tmp_path)
    assert (found.status, found.evidence["share"]) == ("clear", 0)
    assert found.evidence["contradicted"]["all"] > 0.08


@pytest.mark.parametrize("fraction", [0.05, 0.15])
def test_the_fraction_of_wrong_labels_is_estimated(fraction, tmp_path):
    frame = clean(0)
    is_flipped = pl.Series(np.random.default_rng(1).random(len(frame)) < fraction)
    found = check("P2.noise", frame.with_columns(label=(ATTACK ^ is_flipped).cast(int)), tmp_path)
    assert found.status == "found" and found.evidence["share"] == pytest.approx(fraction, abs=0.03)


def test_scores_that_only_shrink_are_not_taken_for_poisoning(tmp_path):
    found = check("P10.poisoning", overlapping(0, 6_000), tmp_path, model="rforest")
    as_labelled, poisoned, _ = found.evidence["scores"].values()
    assert as_labelled["recall"] - poisoned["recall"] > 0.05  # by the model's own cut
    assert found.status == "clear"
