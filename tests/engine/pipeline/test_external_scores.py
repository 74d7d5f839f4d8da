"""Another tool's scores, and what text and JSON say of a result."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score, roc_auc_score

from baserate.engine.api import Source, audit, run, summary
from cases import gaussian
from helpers import cli, cli_json, saved

CLASSES = np.array(["benign", "dos", "scan", "bot"])


def tool(rows=3_000, seed=0):
    rng = np.random.default_rng(seed)
    is_attack = rng.random(rows) < 0.3
    parts = rng.choice(["validation", "test"], rows)
    return pl.DataFrame({"label": is_attack.astype(int), "part": parts, "score": rng.normal(3 * is_attack)})


def scored(frame, folder, *options):
    (figures,) = cli_json("score", saved(frame, folder / "s.csv"), *options)
    return figures


@pytest.mark.parametrize("rows", [60, 3_000])
def test_reversed_scores(tmp_path, rows):
    right = scored(tool(rows), tmp_path)
    assert "Leave out --lower-is-attack" in cli("score", tmp_path / "s.csv", "--lower-is-attack", status=2).stderr
    path = saved(tool(rows).with_columns(score=7 - pl.col("score")), tmp_path / "r.csv")
    for command in ("score", "run", "audit"):
        assert "--lower-is-attack" in cli(command, path, status=2).stderr
    assert cli_json("score", path, "--lower-is-attack")[0]["metrics"] == right["metrics"]
    assert summary(run(Source(str(path), lower_is_attack=True)))["metrics"] == right["metrics"]
    assert "may be reversed" in cli_json("score", path, "--higher-is-attack")[0]["warnings"][-1]
    cli("score", path, "--higher-is-attack", "-o", tmp_path / "a.md")
    assert "--higher-is-attack" in (tmp_path / "a.md").read_text()


def test_a_tool_without_skill_is_not_called_reversed(tmp_path):
    for seed in range(20):
        frame = tool(40, seed).with_columns(score=np.random.default_rng(seed + 99).random(40))
        assert run(saved(frame, tmp_path / f"{seed}.csv")).status == "done"


@pytest.mark.parametrize("name", ["score", "anomaly_score", "my detector"])
def test_small_scores(tmp_path, name):
    frames = (
        tool().with_columns((pl.col("score") + shift) * scale).rename({"score": name})
        for shift, scale in ((10, 1e-4), (10, 0.1), (0, 1e-3), (-50, 1e6))
    )
    matrices = [scored(frame, tmp_path)["confusion"]["matrix"] for frame in frames]
    assert matrices[1:] == matrices[:-1] and matrices[0][1][1] > matrices[0][1][0]


@pytest.mark.parametrize(
    ("name", "cut"), [("probability", 0.5), ("attack_proba", 0.5), ("p_attack", 0.5), ("logit", 0)]
)
def test_a_probability_and_a_logit_have_their_own_cut(tmp_path, name, cut):
    logit = pl.col("score") - 1.5
    frame = tool().with_columns(score=1 / (1 + (-logit).exp()) if cut else logit)
    test = frame.filter(part="test")
    figures = scored(frame.rename({"score": name}), tmp_path)
    assert figures["metrics"]["f1"] == pytest.approx(f1_score(test["label"], test["score"] >= cut))
    assert figures["decision"]["rule"].endswith(f" {cut}")


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("form", ["{}", "p_{}", "prob({})", "logit_{}", "probability", "confidence", "score"])
def test_several_classes(tmp_path, classes, form):
    rng = np.random.default_rng(classes)
    truth = rng.integers(classes, size=2_000) * (rng.random(2_000) < 0.7)
    logits = rng.normal(3 * np.eye(classes)[truth])
    proba, frame = softmax(logits, axis=1), pl.DataFrame({"label": CLASSES[truth]})
    if "{}" in form:
        values = logits if "logit" in form else proba
        frame = frame.hstack(pl.DataFrame(values, [form.format(name) for name in CLASSES[:classes]]))
    else:
        frame = frame.with_columns(pl.Series(form, proba.max(axis=1)), predicted=CLASSES[proba.argmax(axis=1)])
    figures = scored(frame, tmp_path)
    is_exact = classes == 2 or ("{}" in form and "logit" not in form)
    expected = roc_auc_score(truth > 0, 1 - proba[:, 0])
    assert figures["metrics"]["roc_auc"] == pytest.approx(expected, abs=1e-9 if is_exact else 0.01)
    assert figures["metrics"]["f1"] == pytest.approx(f1_score(truth > 0, proba.argmax(axis=1) > 0))
    assert figures["approximate"] == (classes > 2 and "{}" not in form)
    assert "logit" in form or summary(run(tmp_path / "s.csv"))["metrics"] == figures["metrics"]


def test_a_column_called_attack_may_be_a_probability(tmp_path):
    attack = 1 / (1 + (1.5 - pl.col("score")).exp())
    frame = tool().select(
        label=pl.Series(["benign", "attack"]).gather(tool()["label"]), benign=1 - attack, attack=attack
    )
    assert scored(frame, tmp_path)["metrics"]["roc_auc"] == pytest.approx(
        roc_auc_score(tool()["label"], tool()["score"])
    )


def test_a_confidence_without_its_class_is_asked_about(tmp_path):
    frame = tool().select("label", confidence=0.5 + pl.col("score").abs().tanh() / 2)
    assert "was predicted?" in cli("score", saved(frame, tmp_path / "s.csv"), status=2).stderr


def test_the_note_on_infinite_scores_is_true(tmp_path):
    frame = tool().with_columns(score=pl.when(pl.col("score") > 1.3).then(np.inf).otherwise(pl.col("score") + 10))
    figures, benign = scored(frame, tmp_path), frame.filter(part="validation", label=0)
    assert "No threshold reaches an FPR of 1%" in figures["notes"][-1]
    assert f"{benign['score'].is_infinite().sum()} of {len(benign):,} benign validation rows" in figures["notes"][-1]


def test_what_the_text_warns_of_is_in_the_json(tmp_path):
    figures = scored(tool(25).drop("part"), tmp_path)
    text = cli("score", tmp_path / "s.csv").stdout
    assert len(figures["warnings"]) == 3 and all(warning in text for warning in figures["warnings"])


@pytest.mark.parametrize(("benign", "attacks"), [(1_000, 100), (300, 12), (20_000, 500)])
def test_no_false_alarm(tmp_path, benign, attacks):
    precisions = []
    for fp in range(4):
        flags = [1] * fp + [0] * (benign - fp) + [1] * attacks
        decision = scored(pl.DataFrame({"label": [0] * benign + [1] * attacks, "y_pred": flags}), tmp_path)["decision"]
        precisions.append(decision["precision_at_base_rate"])
        low, high = decision["precision_at_base_rate_interval"]
        text = cli("score", tmp_path / "s.csv").stdout
        assert low < precisions[-1] < high and f"{precisions[-1]:.1%} (" in text
        assert f"{decision['false_alarms_per_day']:,.0f} false ones" in text
    assert 1 > precisions[0] > precisions[1] > precisions[2] > precisions[3]


def test_copies_in_a_file_of_scores_widen_its_intervals_and_rounding_does_not(tmp_path):
    frames = tool(600).select(pl.all().repeat_by(30).explode()), tool(18_000).with_columns(pl.col("score").round(2))
    effects = [scored(frame, tmp_path)["decision"]["design_effects"]["recall"] for frame in frames]
    assert effects == pytest.approx([30, 1], rel=0.1)


def test_a_merged_table_marks_a_row_that_misses_its_target(tmp_path):
    shifted = tool(12_000).with_columns(pl.col("score") + 2 * (pl.col("part") == "test"))
    ids = [run(saved(frame, tmp_path / f"{at}.csv")).id for at, frame in enumerate((tool(12_000), shifted))]
    lines = cli("runs", *ids, "--target-fpr", "1e-3").stdout.splitlines()
    assert "1e-3" not in lines[1]
    assert [" !" in next(line for line in lines if line.startswith(each)) for each in ids] == [False, True]
    cli("report", *ids, "--target-fpr", "1e-3", "-o", tmp_path / "a.csv")
    assert "FPR 1e-3" in pl.read_csv(tmp_path / "a.csv")["threshold"]


@pytest.mark.parametrize("target", [[], ["--target-fpr", "1e-2"]])
def test_one_result_has_one_threshold_and_one_interval(data, target):
    day = [data / "cicids2017-improved/wednesday.csv", "--model", "binlr", *target]
    (figures,), text = cli_json("run", *day), cli("run", *day).stdout
    decision, checks = figures["decision"], {each["code"]: each for each in cli_json("audit", *day, "--fast")["checks"]}
    assert figures["intervals"]["recall"] == pytest.approx(decision["recall_interval"], abs=1e-12)
    assert figures["classes"]["BENIGN"]["recall_interval"][0] == pytest.approx(1 - decision["fpr_interval"][1])
    row = dict(zip(*(re.split(r"\s{2,}", line) for line in text.splitlines()[1:3]), strict=False))
    assert (row["F1"], row["recall"]) == (f"{figures['metrics']['f1']:.4f}", f"{decision['recall']:.4f}")
    assert row["real alarms at 1 in 1,000"].lstrip("~") == f"{decision['precision_at_base_rate']:.1%}"
    for said in (text, checks["P8.precision"]["summary"]):
        assert decision["rule"] in said and f"{decision['precision_at_base_rate']:.1%}" in said


def test_the_ladder_shows_the_step_that_keeps_users_apart(tmp_path):
    rng = np.random.default_rng(0)
    user = rng.integers(200, size=3_000)
    frame = pl.DataFrame(rng.normal(size=(200, 5))[user] + rng.normal(0, 0.1, (3_000, 5)))
    path = saved(frame.with_columns(user_id=user, label=user % 2), tmp_path / "a.csv")
    steps = audit(path, "knn")["ladder"]
    assert steps[2]["metrics"]["f1"] > 0.95 > 0.75 > steps[3]["metrics"]["f1"] and "user_id" in steps[3]["note"]


@pytest.mark.parametrize(
    "winner", [lambda logits: 100 * softmax(logits, axis=1).max(axis=1), lambda logits: logits.max(axis=1)]
)
def test_a_winners_score_that_is_no_probability_is_asked_about(tmp_path, winner):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2_000)
    logits = rng.normal(3 * np.eye(4)[truth])
    frame = pl.DataFrame(
        {"label": CLASSES[truth], "top_class": CLASSES[logits.argmax(axis=1)], "score": winner(logits)}
    )
    assert "does not separate" in cli("score", saved(frame, tmp_path / "s.csv"), status=2).stderr


def test_exported_predictions_keep_their_intervals_on_bursts(tmp_path):
    path = saved(gaussian(np.random.default_rng(0), 9_000, "bursts"), tmp_path / "a.csv")
    (ours,) = cli_json("run", path, "--model", "binlr", "--predictions", tmp_path / "p.csv")
    assert cli_json("score", tmp_path / "p.csv")[0]["intervals"] == ours["intervals"]


def test_a_runs_predictions_keep_validation_duplicates_out_of_the_test_figures(tmp_path):
    (first,) = cli_json("run", "demo/wednesday", "--model", "binlr", "--predictions", tmp_path / "p.csv")
    assert "validation_repeat" in pl.read_csv(tmp_path / "p.csv")["part"]
    assert cli_json("score", tmp_path / "p.csv")[0]["all_rows"]["metrics"]["fpr"] == first["all_rows"]["metrics"]["fpr"]
