"""How often intervals cover the truth and thresholds miss their target. `pytest -m slow -n0 -s` prints the figures."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

from baserate.engine.api import run
from baserate.engine.metrics.confusion import ClassCounts
from baserate.engine.metrics.intervals import clopper_pearson, metric_intervals
from baserate.engine.metrics.operating import precision_at
from baserate.engine.pipeline.execute import with_curve
from baserate.engine.results.evaluation import evaluate, threshold_for
from cases import fitted, frame_of, gaussian, true_rates

pytestmark = pytest.mark.slow
RUNS = 300


def covers(interval, value):
    return interval[0] <= value <= interval[1]


@pytest.mark.parametrize(
    ("shape", "rows", "size"),
    [
        ("independent", 3_000, 1),
        ("independent in time", 9_000, 1),
        ("repeated", 30_000, 30),
        ("repeated", 3_000, 5),
        ("unevenly repeated", 12_000, 10),
        ("bursts", 6_000, 8),
        ("bursts", 30_000, 30),
        ("bursts", 30_000, 100),
        ("hosts", 9_000, 30),
    ],
)
def test_coverage(shape, rows, size):
    rng, covered, widths = np.random.default_rng(rows + size), [], []
    for _ in range(RUNS):
        frame = gaussian(rng, rows, shape, size)
        result = fitted(frame, "binlr")
        evaluation, point = evaluate(result), evaluate(result).leading_point
        fpr, recall = true_rates(frame, result, 0.0)
        low_fpr = true_rates(frame, result, point.threshold.value)[0]
        covered.append(
            {
                "FPR": covers(evaluation.counts.fpr_interval, fpr),
                "recall": covers(evaluation.counts.recall_interval, recall),
                "F1": covers(evaluation.intervals["f1"], 0.6 * recall / (0.3 + 0.3 * recall + 0.7 * fpr)),
                "precision at the base rate": covers(
                    evaluation.counts.precision_interval(1e-3), precision_at(1e-3, recall, fpr)
                ),
                "FPR at the leading threshold": covers(point.counts.fpr_interval, low_fpr),
                "target kept": low_fpr <= point.target_fpr or not point.threshold.resolvable,
            }
        )
        widths.append(
            np.ptp(evaluation.counts.fpr_interval)
            / np.ptp(clopper_pearson(evaluation.counts.fp, evaluation.counts.benign))
        )
    coverage = pl.DataFrame(covered).mean().row(0, named=True)
    print(
        f"\n{shape} of {size}:",
        {name: f"{each:.0%}" for name, each in coverage.items()},
        f"width {np.mean(widths):.2f}",
    )
    assert min(coverage.values()) >= 0.9
    assert size > 1 or np.mean(widths) < 1.05


@pytest.mark.parametrize(("attacks", "recall"), [(100, 0.99), (30, 0.97), (400, 0.998)])
def test_few_errors(attacks, recall):
    rng, covered = np.random.default_rng(attacks), []
    for _ in range(RUNS):
        is_attack = np.arange(4 * attacks) < attacks
        scores = rng.normal(np.where(is_attack, norm.ppf(recall), -4))
        intervals = evaluate(fitted(pl.DataFrame({"label": is_attack.astype(int), "logit": scores}))).intervals
        assert all(low < high for low, high in intervals.values())
        covered.append(covers(intervals["recall"], recall) and covers(intervals["f1"], 2 * recall / (1 + recall)))
    print(f"\n{attacks} attacks at recall {recall}: {np.mean(covered):.0%}")
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(("target", "benign"), [(1e-2, 299), (1e-3, 2_995), (1e-2, 1_000)])
def test_threshold_at_the_least_size_that_resolves_it(target, benign):
    rng, missed = np.random.default_rng(benign), []
    parts = np.repeat(
        ["train", "validation", "test", "train", "validation", "test"], [200, benign, benign, 200, 50, 50]
    )
    is_attack = np.arange(len(parts)) >= 200 + 2 * benign
    for _ in range(RUNS):
        frame = frame_of(rng.normal(2.5 * is_attack)[:, None], is_attack, split=parts)
        result = fitted(frame, "binlr")
        threshold = evaluate(result).leading_point.threshold
        assert threshold.resolvable and threshold.target_fpr == target
        missed.append(true_rates(frame, result, threshold.value)[0] > target)
    print(f"\ntarget {target} on {benign} benign rows: missed in {np.mean(missed):.0%}")
    assert np.mean(missed) <= 0.1


@pytest.mark.parametrize("sizes", [(500, 40, 5), (30,) * 10, (1,) * 200, (2_000, 300, 300, 50, 8, 3)])
def test_macro_averages_cover(sizes):
    rng, count = np.random.default_rng(len(sizes)), len(sizes)
    recalls = rng.uniform(0.7, 1, count)
    proba = np.diag(recalls) + (1 - np.eye(count)) * np.array(sizes)
    wrong = proba * (1 - np.eye(count))
    proba = np.diag(recalls) + wrong / wrong.sum(axis=1, keepdims=True) * (1 - recalls)[:, None]
    truth = ClassCounts.of_matrix(proba * np.array(sizes)[:, None]).metrics(False)
    matrices = [rng.multinomial(sizes, proba) for _ in range(RUNS)]
    intervals = [metric_intervals(matrix, np.ones(count), False) for matrix in matrices]
    coverage = {
        name: np.mean([covers(each[name], truth[name]) for each in intervals]) for name in ("recall", "f1", "mcc")
    }
    print(f"\n{count} classes:", coverage)
    if max(sizes) == 1:  # a known limit: with one row per class, macro F1 is biased, so test coverage of its mean
        mean = np.mean([ClassCounts.of_matrix(matrix).metrics(False)["f1"] for matrix in matrices])
        coverage["f1"] = np.mean([covers(each["f1"], mean) for each in intervals])
    assert min(coverage.values()) >= 0.9


@pytest.mark.parametrize("name", ["cicids2017-pooled.csv", "unsw-nb15"])
def test_real_repeats(data, name):
    """Treat the held-out benign rows as the population, and sample whole groups of duplicates from it."""
    test = run(data / name, test_share=0.7).done.test
    population, rng = test.take(test.labels == 0), np.random.default_rng(0)
    _, first, sizes = np.unique(population.groups, return_index=True, return_counts=True)
    threshold = np.quantile(population.scores, 0.99)
    covered, missed = [], []
    for _ in range(RUNS):
        drawn = rng.integers(len(first), size=len(first) // 4)
        sample = population.take(np.repeat(first[drawn], sizes[drawn]))
        sample.groups[:] = np.repeat(np.arange(len(drawn)), sizes[drawn])
        covered.append(
            covers(sample.counts(sample.scores > threshold).fpr_interval, np.mean(population.scores > threshold))
        )
        thresholds = [threshold_for(with_curve(sample), target, is_sound=True) for target in (1e-3, 1e-2)]
        missed.append(
            [each.resolvable and np.mean(population.scores >= each.value) > each.target_fpr for each in thresholds]
        )
    leading, loose = np.mean(missed, axis=0)
    print(f"\n{name}: covers {np.mean(covered):.0%}; misses 1e-3 in {leading:.0%} and 1e-2 in {loose:.0%}")
    assert np.mean(covered) >= 0.9 and leading <= 0.1
