"""The table of a comparison, as a paper would print it: means with intervals, the best in bold, and a verdict."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mean

from baserate.datasets.common.options import options_of, values_of
from baserate.datasets.errors import join_names
from baserate.engine.core.experiment import ANY_SCALER, Experiment, model_name
from baserate.engine.metrics.table import AUC_BOUND, COMPARED_METRICS, PRECISION_AT_BASE_RATE
from baserate.engine.models.registry import model_of, model_title
from baserate.engine.results.comparison import Comparison
from baserate.engine.results.difference import SIGNIFICANCE
from baserate.engine.results.repeats import Estimate, RepeatedRun
from baserate.engine.views import formatting
from baserate.engine.views.style import Style
from baserate.engine.views.values import Cell, Column, Table
from baserate.engine.views.varied import Varied, run_labels, training_names, varied_options

VERDICT = "vs best"
SAME_TRAFFIC = "† The two datasets are releases or samples of the same traffic, so this is no test on new traffic."
UNLIKE_ROWS = "With fewer columns more test rows repeat a training row and are left out, so these runs' rows differ."
_SHOWN_IN_SET_UP = ("hold_out", "keep", "drop", "rows", "train_share", "imbalance", "calibrate", "select")


def varied_in(comparison: Comparison) -> list[Varied]:
    runs = comparison.runs
    return varied_options([run.first.experiment for run in runs], [run.deployment for run in runs])


def legend_labels(comparison: Comparison, style: Style, varied: Sequence[Varied] | None = None) -> list[str]:
    """Return a label for each run. `varied` is what to name besides the model; by default, all that varies."""
    experiments = [result.experiment for result in comparison.results]
    renamed = [_renamed(each, style) for each in (varied_in(comparison) if varied is None else varied)]
    return [", ".join(map(style.shown, parts)) for parts in run_labels(experiments, renamed)]


def _renamed(varied: Varied, style: Style) -> Varied:
    cells = [replace(cell, text=style.shown(cell.text)) for cell in varied.cells]
    return Varied(varied.name, style.shown(varied.title, varied.name), cells)


def renamable(comparison: Comparison) -> list[str]:
    """Return every name that a Style may replace."""
    names = ["model", VERDICT, "id", "time", *(model_name(result.experiment) for result in comparison.results)]
    for varied in varied_in(comparison):
        names += [varied.name, varied.title, *(cell.text for cell in varied.cells)]
    return [*dict.fromkeys(names), *COMPARED_METRICS, *(metric.heading for metric in COMPARED_METRICS.values())]


def metric_title(comparison: Comparison, key: str, style: Style) -> str:
    metric, base_rates = COMPARED_METRICS[key], {run.deployment.base_rate for run in comparison.runs}
    title = metric.heading
    if metric is PRECISION_AT_BASE_RATE and len(base_rates) == 1:
        title = formatting.real_alarms_column(base_rates.pop()).title
    elif metric.is_averaged:
        title = metric.title_for(all(result.is_binary for result in comparison.results))
    return style.shown(title, key, metric.heading)


def comparison_table(comparison: Comparison, style: Style | None = None) -> Table:
    style = style or Style()
    runs, keys = comparison.runs, style.columns or _default_metrics(comparison)
    varied = [_renamed(each, style) for each in varied_in(comparison)]
    names = [_name_cell(run.first.experiment, style) for run in runs]
    by_column = [(Column(style.shown("model"), left=True), names)]
    by_column += [(Column(each.title, left=not each.is_numeric), _marked(comparison, each)) for each in varied]
    for position, key in enumerate(keys):
        if key in COMPARED_METRICS:
            # A narrow screen keeps the metric that is tested, and then those on the left.
            column = Column(metric_title(comparison, key, style), optional=0 if key == comparison.metric else position)
            if column.title == formatting.real_alarms_column(runs[0].deployment.base_rate).title:
                column = formatting.real_alarms_column(runs[0].deployment.base_rate, column.optional)
            by_column.append((column, metric_cells(comparison, key)))
        else:
            by_column.append((Column(style.shown(key), left=key == "id"), [_extra_cell(run, key) for run in runs]))
    if comparison.groups_on_unlike_rows:
        by_column.append((Column("test rows", optional=1), list(map(_test_rows_cell, runs))))
        title = f"gap in {metric_title(comparison, comparison.metric, style)}"
        by_column.append((Column(title), [_gap_cell(comparison, run) for run in runs]))
    verdicts = [_verdict_cell(comparison, run) for run in runs]
    if any(cell.text for cell in verdicts):
        by_column.append((Column(style.shown(VERDICT), left=True), verdicts))
    return Table(
        describe_data(comparison),
        [column for column, _ in by_column],
        [list(row) for row in zip(*(cells for _, cells in by_column), strict=True)],
        notes=list(_notes(comparison, keys, style)),
        name="comparison",
        marks=formatting.marks_of(comparison.results),
    )


def _name_cell(experiment: Experiment, style: Style) -> Cell:
    name = model_name(experiment)
    return Cell(name, long_text=model_title(experiment)) if style.shown(name) == name else Cell(style.shown(name))


def _default_metrics(comparison: Comparison) -> list[str]:
    results = comparison.results
    if all(result.is_binary for result in results):
        keys = ["recall", "fpr", PRECISION_AT_BASE_RATE.key, "f1"]
    else:
        keys = ["macro_f1", "mcc", "balanced_accuracy"]
    if any(result.experiment.calibrate != "none" for result in results):
        keys = ["f1", "brier", "ece"]
    return list(dict.fromkeys([*keys, comparison.metric]))


def _marked(comparison: Comparison, varied: Varied) -> list[Cell]:
    pairs = zip(varied.cells, comparison.results, strict=True)
    is_test_data = varied.name == "test_on"
    return [
        replace(cell, text=f"{cell.text}†") if is_test_data and each.is_same_traffic else cell for cell, each in pairs
    ]


def metric_cells(comparison: Comparison, key: str) -> list[Cell]:
    """Return a cell for each run. The best of each group of comparable runs is marked, with any that prints alike."""
    estimates = {run: run.estimate(key) for run in comparison.runs}
    margins = sorted(each.margin for each in estimates.values() if each)
    digits: int | None = 4 if margins and margins[len(margins) // 2] < 0.002 else 3
    if COMPARED_METRICS[key].is_small:
        lowest = min((each.mean or each.margin for each in estimates.values() if each), default=1.0)
        digits = 3 if lowest >= 0.01 else 4 if lowest >= 5e-4 else None
    cells = {run: estimate_cell(estimate, digits) for run, estimate in estimates.items()}
    choose = max if COMPARED_METRICS[key].higher_is_better else min
    for group in comparison.groups:
        scored = [run for run in group if estimates[run]]
        if len(scored) > 1 and group not in comparison.groups_on_unlike_rows:
            best = cells[choose(scored, key=lambda run: cells[run].value or 0.0)].short_text
            cells |= {
                run: replace(cells[run], is_best=True, tone="strong") for run in scored if cells[run].short_text == best
            }
    return list(cells.values())


def estimate_cell(estimate: Estimate | None, digits: int | None) -> Cell:
    """Show the mean and the margin with this many decimals, or else in scientific notation."""
    if estimate is None:
        return formatting.fraction_cell(None)
    if digits is None:
        value, margin = formatting.rate(estimate.mean), formatting.rate(estimate.margin)
    else:
        value = formatting.fraction(estimate.mean, digits)
        margin = f"{formatting.round_outwards((0.0, estimate.margin), digits)[1]:.{digits}f}"
    return Cell(f"{value} ± {margin}", estimate.mean, short_text=value, interval=estimate.interval)


def _extra_cell(run: RepeatedRun, key: str) -> Cell:
    if key == "id":
        return Cell(run.first.id)
    seconds = mean(result.model_seconds for result in run.results)
    return Cell(formatting.seconds(seconds), seconds) if run.first.features else Cell(formatting.DASH)


def _test_rows_cell(run: RepeatedRun) -> Cell:
    return (
        Cell("") if run.unfinished else formatting.count_cell(round(mean(len(each.test) for each in run.evaluations)))
    )


def _gap_cell(comparison: Comparison, run: RepeatedRun) -> Cell:
    standing = comparison.standings.get(run)
    return formatting.difference_cell(standing.difference.gap) if standing and standing.difference else Cell("")


def _verdict_cell(comparison: Comparison, run: RepeatedRun) -> Cell:
    if run.unfinished:
        return Cell(run.unfinished.status, tone="warn")
    standing = comparison.standings.get(run) if comparison.repeats > 1 else None
    if standing is None:
        return Cell("")
    return Cell(standing.verdict or "not repeated", tone="strong" if standing.verdict == "best" else "")


def describe_data(comparison: Comparison) -> str:
    """Return a title that names the data, unless that varies."""
    results = [result for result in comparison.results if result.features] or comparison.results
    trained = set(training_names([result.experiment for result in results]))
    tested = {result.test_origin and result.test_origin.name for result in results}
    if any(each.name == "test_on" for each in varied_in(comparison)):
        tested = set()
    title = f"Results on {trained.pop()}" if len(trained) == 1 else "Results"
    return f"{title}, tested on {tested.pop()}" if len(tested) == 1 and None not in tested else title


def _notes(comparison: Comparison, keys: Sequence[str], style: Style) -> Iterator[str]:
    """Yield the sentences of the caption. Each fact is said once, and only if the table needs it."""
    yield from describe_shared_options(comparison, style)
    yield describe_intervals(comparison)
    metrics = [COMPARED_METRICS[key] for key in keys if key in COMPARED_METRICS]
    if any(not metric.from_curve for metric in metrics):
        yield from describe_rules(comparison, style)
    if "bounded_auc" in (*keys, comparison.metric if comparison.repeats > 1 else ""):
        yield f"{metric_title(comparison, 'bounded_auc', style)} is the mean recall up to FPR {AUC_BOUND}."
    if PRECISION_AT_BASE_RATE in metrics:
        title = metric_title(comparison, PRECISION_AT_BASE_RATE.key, style)
        yield f"'{title}' is the precision at that base rate."
    yield from _verdict_notes(comparison, style)
    if any(result.is_same_traffic for result in comparison.results):
        has_marks = any(each.name == "test_on" for each in varied_in(comparison))
        yield SAME_TRAFFIC if has_marks else SAME_TRAFFIC.removeprefix("† ")
    if any(run.estimate(metric.key) is None for run in comparison.finished for metric in metrics):
        yield f"{formatting.DASH} is undefined."
    failures = (run.unfinished for run in comparison.runs if run.unfinished)
    yield from dict.fromkeys(f"{model_name(each.experiment)} {each.status}: {each.reason}" for each in failures)


def describe_shared_options(comparison: Comparison, style: Style) -> Iterator[str]:
    """Yield the split, and the other settings that all runs share and that are not defaults."""
    experiments = [result.experiment for result in comparison.results if result.features]
    if not experiments:
        return
    first, varied = experiments[0], {each.name for each in varied_in(comparison)}
    facts = (
        [] if "split" in varied else [f"Split: {', or '.join(dict.fromkeys(each.split_name for each in experiments))}"]
    )
    if "protocol" not in varied and first.protocol != Experiment.protocol:
        facts.append(f"protocol: {first.protocol}")
    for option in options_of(Experiment):
        value = values_of(first)[option.name]
        if option.name in _SHOWN_IN_SET_UP and option.name not in varied and value != option.param.default:
            text = dict(first.value_names).get(option.name) or join_names(option.param.texts(value), 3)
            facts.append(f"{option.label}: {text}")
    if tuned := [style.shown(model_name(each)) for each in experiments if each.tune and "tune" not in varied]:
        facts.append(f"tuned: {join_names(dict.fromkeys(tuned))}")
    for scaler in dict.fromkeys(each.scaler for each in experiments if "scaler" not in varied):
        if scaler not in (ANY_SCALER, "none"):
            names = dict.fromkeys(style.shown(model_name(each)) for each in experiments if each.scaler == scaler)
            facts.append(f"{scaler} scaling for {join_names(names)}")
    if facts:
        sentence = "; ".join(facts)
        yield f"{sentence[0].upper()}{sentence[1:]}."
    detectors = [
        each for each in experiments if model_of(each).is_detector and (each.imbalance or each.calibrate != "none")
    ]
    if names := dict.fromkeys(style.shown(model_name(each)) for each in detectors):
        yield f"Trained on benign rows only, and so neither balanced nor calibrated: {join_names(names)}."
    if names := dict.fromkeys(
        style.shown(model_name(each.experiment)) for each in comparison.results if each.experiment.scores
    ):
        yield f"Scored elsewhere, on the same test rows but with their own columns and training: {join_names(names)}."


def describe_intervals(comparison: Comparison) -> str:
    if comparison.repeats == 1:
        return "One run each; ± is the longer side of a 95% interval for the test rows alone."
    counts = sorted({len(run.results) for run in comparison.runs})
    repeats = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    return f"Means of {repeats} repeats; ± is the longer side of a 95% interval for test rows, training rows and seed."


def describe_rules(comparison: Comparison, style: Style) -> Iterator[str]:
    if len({run.deployment.rule for run in comparison.runs}) > 1:
        return  # the table has a column for it
    names_by_rule: dict[str, dict[str, None]] = defaultdict(dict)
    for run in comparison.finished:
        for evaluation in (each for each in run.evaluations if each.predictions.has_benign):
            names_by_rule[formatting.rule(evaluation)][style.shown(model_name(run.first.experiment))] = None
    if names_by_rule:
        usual, *others = sorted(names_by_rule, key=lambda rule: -len(names_by_rule[rule]))
        exceptions = "".join(f"; for {join_names(names_by_rule[rule])}, by {rule}" for rule in others)
        yield f"Rows are flagged by {usual}{exceptions}."


def _verdict_notes(comparison: Comparison, style: Style) -> Iterator[str]:
    groups = [group for group in comparison.groups if len(group) > 1]
    if len(comparison.groups) > 1:
        yield "Only runs on the same data and test rows are compared."
    if not groups:
        return
    if comparison.groups_on_unlike_rows:
        yield f"{UNLIKE_ROWS} The gap is a run less the best, on the rows that they share."
    if len(comparison.groups_on_unlike_rows) < len(groups):
        yield "Bold marks the best mean." if comparison.repeats > 1 else "Bold marks the best figure."
    if comparison.repeats > 1:
        part = "validation" if all(map(comparison.is_ranked_on_validation, groups)) else "test"
        corrected = ", Holm-corrected" if max(map(len, groups)) > 2 else ""
        best = "best of the repeated runs" if any(len(run.results) == 1 for run in comparison.runs) else "best"
        yield (
            f"The {best} has the best {metric_title(comparison, comparison.metric, style)} on the {part} rows. "
            f"The others are compared with it by a paired test at {SIGNIFICANCE:.0%}{corrected}."
        )
