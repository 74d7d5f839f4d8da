"""The five things that a reader asks first, each answered in a sentence."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum

from baserate.datasets.errors import InputError
from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import INFLATION, TOO_LITTLE_DATA
from baserate.engine.audit.verdict import about, verdict_of
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.models.registry import model_title
from baserate.engine.results.comparison import Comparison, Standing
from baserate.engine.results.difference import Pair, are_comparable
from baserate.engine.results.evaluation import ClassMetrics, evaluate
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.formatting import amount, fraction, percent, pluralize
from baserate.engine.views.low_fpr import daily_false_cell
from baserate.engine.views.values import Cell, Column, Table
from baserate.engine.views.warnings import warnings

MAX_RIVALS = 2


class Question(Enum):
    BEST = "Best model"
    NOISE = "Beyond noise?"
    ALARMS = "Real alarms"
    MISSED = "Misses most"
    INFLATION = "Inflated by"


# For each question, the names of the views that show its evidence, best first.
EVIDENCE: dict[Hashable, tuple[str, ...]] = {
    Question.BEST: ("results", "comparison"),
    Question.NOISE: ("comparison",),
    Question.ALARMS: ("operating-points",),
    Question.MISSED: ("classes",),
    Question.INFLATION: ("verdict",),
}


@dataclass(frozen=True)
class Inflation:
    """What the audit says inflates a run, and the check that shows it."""

    text: str
    code: str | None = None
    is_found: bool = False


def answer_table(
    ranked: Sequence[Result], shown: Result, deployment: Deployment, noise: str, inflation: Inflation
) -> Table:
    """`ranked` has the best run first. The last three answers are about `shown`. A row's key is its Question."""
    by_own = " That is by the model's own decision." if inflation.is_found and deployment.rule is not None else ""
    answers = {
        Question.BEST: Cell(_best(ranked, shown, deployment)),
        Question.NOISE: Cell(noise),
        Question.ALARMS: Cell(_real_alarms(shown, deployment)),
        Question.MISSED: Cell(_most_missed(shown, deployment)),
        Question.INFLATION: Cell(inflation.text + by_own, tone="warn" if inflation.is_found else ""),
    }
    rows = [[Cell(question.value, tone="strong"), answer] for question, answer in answers.items()]
    columns = [Column("", left=True), Column("", left=True, wraps=True)]
    notes = warnings(shown, deployment)
    return Table("The answer", columns, rows, list(answers), notes, name="answer", marks=formatting.marks_of(ranked))


def _title(experiment: Experiment) -> str:
    """The scaler is in brackets, since a comma would run into the sentence."""
    model = model_title(experiment)
    scaler = formatting.run_title(experiment).removeprefix(model).removeprefix(", ")
    return f"{model} ({scaler})" if scaler else model


def _best(ranked: Sequence[Result], shown: Result, deployment: Deployment) -> str:
    best = ranked[0]
    title, evaluation = _title(best.experiment), evaluate(best, deployment.rule)
    if len(ranked) == 1:
        text = f"{title} is the only finished run."
    elif not all(are_alike(best, other) for other in ranked[1:]):
        text = f"{title} leads, but the runs are tested on different rows."
    else:
        text = f"{title}, chosen on {'test' if evaluation.ranking_score is None else 'validation'} rows."
    if shown is not best:
        return f"{text} The last three lines are about {_title(shown.experiment)}."
    if not best.done.has_benign:
        return f"{text} It names the class of {percent(evaluation.metrics['accuracy'])} of the test rows."
    counts = evaluation.counts
    facts = [f"catches {percent(counts.recall)} of the test attacks"] if counts.attacks else []
    if counts.benign:
        kind = "benign " if best.has_test_labels else ""
        facts.append(f"flags {counts.fp:,} of {counts.benign:,} {kind}{best.origin.noun}")
    return f"{text} It {' and '.join(facts)}, by {formatting.rule(evaluation)}."


def are_alike(one: Result, other: Result) -> bool:
    """A quick stand-in for `are_comparable`, from the runs' settings alone."""
    first, second = one.experiment, other.experiment
    return (one.origin, one.test_origin, first.split) == (other.origin, other.test_origin, second.split)


def _real_alarms(result: Result, deployment: Deployment) -> str:
    if not result.done.has_benign:
        return "There is no benign class, so there are no alarms."
    if not result.has_test_labels:
        return "Unknown, since the test rows have no labels."
    evaluation = evaluate(result, deployment.rule)
    counts, noun = evaluation.counts, result.origin.noun
    false_alarms = daily_false_cell(counts, deployment).text
    if not (counts.attacks and counts.benign):
        daily = (
            f" It raises {false_alarms} false alarms in {deployment.flows_per_day:,} {noun}." if counts.benign else ""
        )
        return f"Unknown: {evaluation.why_undefined()}.{daily}"
    if counts.recall is None or not counts.tp + counts.fp:
        return "It raises no alarm at all."
    real = formatting.precision_cell(counts, deployment.base_rate).text
    interval = formatting.percents_between(counts.precision_interval(deployment.base_rate))
    true_alarms = amount(counts.recall * deployment.base_rate * deployment.flows_per_day)
    return (
        f"{real} ({interval}), if {formatting.one_in(deployment.base_rate)} {noun} is an attack: "
        f"{true_alarms} true alarms and {false_alarms} false ones in {deployment.flows_per_day:,} {noun} a day."
    )


def weakest_class(result: Result, deployment: Deployment) -> tuple[int, ClassMetrics] | None:
    """Return the attack whose recall is most surely low, so that one missed row of a tiny class does not decide it."""
    classes = list(enumerate(evaluate(result, deployment.rule).classes))[1 if result.done.has_benign else 0 :]

    def rank(each: ClassMetrics) -> tuple[float, float]:
        assert each.recall_interval
        return round(each.recall_interval[1], 1), each.correct - each.support

    missed = [(label, each) for label, each in classes if each.correct < each.support]
    return min(missed, key=lambda pair: rank(pair[1]), default=None)


def _most_missed(result: Result, deployment: Deployment) -> str:
    classes = evaluate(result, deployment.rule).classes[1 if result.done.has_benign else 0 :]
    tested, weakest = sum(each.support for each in classes), weakest_class(result, deployment)
    if not weakest:
        return f"Nothing: it gets all {tested:,} right." if tested else "Unknown: the test rows hold no attack."
    worst = weakest[1]
    missed, name = (
        worst.support - worst.correct,
        f"Class {worst.name}" if worst.name.isdigit() or len(worst.name) < 3 else worst.name,
    )
    verb = "missed" if result.is_binary else "wrong"
    if result.features and not worst.trained and result.done.trained_by_class[1:].any():
        name += ", which is not in training"
    text = f"{name}: {missed:,} of {worst.support:,} are {verb} ({percent(missed / worst.support)})."
    elsewhere = sum(each.support - each.correct for each in classes) - missed
    return f"{text} So are {elsewhere:,} of other classes." if elsewhere else text


def rivals_of(ranked: Sequence[Result]) -> list[Result]:
    """Return the next best runs on the same test rows: one for each other model, or else the same model's."""
    best = ranked[0]
    by_model: dict[str, Result] = {}
    for result in ranked[1:]:
        if result.experiment.model != best.experiment.model:
            by_model.setdefault(result.experiment.model, result)
    candidates = (result for result in by_model.values() or ranked[1:] if are_comparable(best, result))
    return [result for result, _ in zip(candidates, range(MAX_RIVALS), strict=False)]


def describe_noise(best: RepeatedRun, rivals: Sequence[RepeatedRun], rank_by: str | None, advice: str) -> str:
    """Say whether the best run beats each rival by more than noise. `advice` says how to get repeats."""
    if not rivals:
        return "No other run is open on the same test rows to compare it with."
    if any(len(run.results) == 1 or run.unfinished for run in (best, *rivals)):
        return f"Not tested, since one fit of each cannot tell. {advice}"
    metric = Comparison([best, *rivals], rank_by).metric
    names: dict[object, list[str]] = {"worse": [], "within noise": [], "better": [], None: []}
    for rival in rivals:
        try:
            verdict = Standing(best, Pair(rival, best).difference(metric)).verdict
        except InputError:  # a later repeat has other test rows
            verdict = None
        names[verdict].append(_title(rival.first.experiment))
    worse, tied, better, untested = (" and ".join(each) for each in names.values())
    how = f"({COMPARED_METRICS[metric].title}, {pluralize(len(best.results), 'repeat')})"
    if better:
        return f"No. On the test rows {better} did better, by more than noise {how}."
    if tied:
        return f"No. These data cannot tell it from {tied}{f', but it beats {worse}' if worse else ''} {how}."
    if untested:
        return f"It cannot be tested against {untested} {how}."
    return f"Yes. It beats {worse} by more than noise {how}."


def describe_inflation(audit: Audit | None, advice: str) -> Inflation:
    """Name the largest cause of inflation. `advice` says how to get an audit, or that one is running."""
    if audit is None or not (audit.has_results or not audit.result.features):
        return Inflation(advice)
    deployment = Deployment()  # effects are measured by the model's own decision
    verdict = verdict_of(audit, audit.findings(deployment), deployment)
    first = verdict.first
    code = first.code if first else None
    if verdict.status == "inflated" and first and first.kind == INFLATION:
        effect = "Its effect could not be measured."
        if verdict.mcc_without_inflation is not None:
            without = about(verdict.mcc_without_inflation)
            effect = f"Without that, MCC falls from {fraction(verdict.mcc, 3)} to {without}."
        return Inflation(f"{first.title}. {effect}", code, is_found=True)
    if verdict.status == "incomplete":
        return Inflation(advice)
    if verdict.status == "no-inflation-found":
        return Inflation("Nothing that the audit can find. The score holds for rows like these.")
    if verdict.status == "no-skill":
        return Inflation("Nothing: its decisions are little or no better than chance.", code)
    if first and first.kind == TOO_LITTLE_DATA and audit.result.features and verdict.mcc is not None:
        return Inflation(f"These test rows cannot tell. {first.title}.", code)
    return Inflation(verdict.sentences[0], code)
