"""The audit's answer: how far the headline can be trusted, what it is without the inflation, and what to do first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from baserate.datasets.errors import join_names
from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import CHANCE, CHECKS, INFLATION, TOO_LITTLE_DATA, WEAKNESS
from baserate.engine.audit.findings import Finding
from baserate.engine.core.deployment import Deployment
from baserate.engine.models.registry import OTHER_TOOL
from baserate.engine.results.evaluation import evaluate
from baserate.engine.views import formatting

VerdictStatus = Literal["inflated", "no-inflation-found", "no-skill", "cannot-tell", "incomplete"]
# Of the weaknesses, these say most about whether the detector is of any use.
_GRAVEST_FIRST = ("P7.hidden", "P9.decay", "P5.threshold", "P8.precision")


@dataclass(frozen=True)
class Verdict:
    status: VerdictStatus
    sentences: Sequence[str]
    mcc: float | None  # the headline, by the model's own decision
    mcc_without_inflation: float | None = None  # without its largest measured cause
    first: Finding | None = None  # the finding to act on first

    @property
    def text(self) -> str:
        return " ".join(self.sentences)


def verdict_of(audit: Audit, findings: Sequence[Finding], deployment: Deployment) -> Verdict:
    """Judge the headline MCC. Effects are measured by the model's own decision, so the verdict uses that too."""
    evaluation = evaluate(audit.result)
    mcc = evaluation.metrics["mcc"]
    if not audit.has_kinds:
        sentence = "This audit was stored by a version that did not measure inflation."
        return Verdict("incomplete", [sentence, "Run it again for a verdict."], mcc)
    headline = "MCC undefined" if mcc is None else f"MCC {formatting.fraction(mcc, 3)}"
    if deployment.rule is not None:
        headline += f" by {formatting.rule(evaluation)}"
    counted = sorted((found for found in findings if found.counts), key=lambda found: found.rank)
    inflation = [found for found in counted if found.kind == INFLATION]
    if inflation:
        return _inflated(headline, mcc, inflation)

    can_inflate = [found for found in findings if _can_inflate(found) and not found.is_ignored]
    unfinished = [
        found.code for found in can_inflate if found.status == "skipped" and CHECKS[found.code].speed == "fast"
    ]
    if unfinished:
        sentences = [
            f"No inflation of the headline ({headline}) is found so far.",
            f"Not checked yet: {join_names(unfinished, 3)}.",
        ]
        return Verdict("incomplete", sentences, mcc)

    return _not_inflated(audit, headline, counted, _caveats(findings))


def _not_inflated(audit: Audit, headline: str, counted: list[Finding], caveats: str) -> Verdict:
    evaluation = evaluate(audit.result)
    mcc, interval = evaluation.metrics["mcc"], evaluation.intervals["mcc"]
    if mcc is not None and interval:
        headline += f", 95% interval {formatting.format_interval(interval)}"
    weaknesses = sorted((found for found in counted if found.kind == WEAKNESS), key=_gravity)
    doubts = [found for found in counted if found.kind == TOO_LITTLE_DATA and _can_inflate(found)]
    chance = next((found for found in counted if found.code == CHANCE), None)
    if chance and chance.kind == WEAKNESS:
        sentence = f"The detector's decisions are little or no better than chance ({CHANCE})."
        return Verdict("no-skill", [sentence, chance.summary, _first_step(chance)], mcc, first=chance)

    status: VerdictStatus = "cannot-tell"
    if evaluation.metrics["balanced_accuracy"] is None:
        sentence = "The headline cannot be judged: the test rows have only one class."
    elif chance or evaluation.test.has_too_few_rows:
        sentence = f"The headline ({headline}) rests on too few test rows to trust."
        doubts = [chance] if chance else []
    elif audit.result.experiment.model == OTHER_TOOL:
        sentence = f"The headline ({headline}) cannot be checked for leaks, since a file of scores has no features."
    elif doubts:
        sentence = f"The headline ({headline}) may be inflated, and this test cannot tell: {_named(doubts[0])}."
    else:
        status = "no-inflation-found"
        sentence = f"The headline ({headline}) holds for rows like these: no inflation is found{caveats}."
    sentences = [sentence, *(f"The main weakness: {_named(found)}." for found in weaknesses[:1])]
    first = next(iter([*doubts, *weaknesses, *counted]), None)
    sentences.append(_first_step(first) if first else "No check that has run asks for a change.")
    return Verdict(status, sentences, mcc, first=first)


def _inflated(headline: str, mcc: float | None, inflation: list[Finding]) -> Verdict:
    first, others = inflation[0], [found.code for found in inflation[1:]]
    without = None
    if first.effect and mcc is not None:
        # The effect may be measured on a sample or on the new rows alone, so it is taken off the headline.
        without = max(mcc - first.effect.size, min(first.effect.after, 0.0))
        second = f"Without that, MCC is {about(without)}"
    else:
        second = "Its effect on MCC could not be measured"
    if others:
        second += f"; {join_names(others, 3)} may lower it further"
    sentences = [f"The headline ({headline}) is inflated: {_named(first)}.", f"{second}.", _first_step(first)]
    return Verdict("inflated", sentences, mcc, without, first)


def about(mcc: float) -> str:
    return f"about {mcc:z.{3 if mcc > 0.95 else 2}f}"


def _can_inflate(found: Finding) -> bool:
    check = CHECKS[found.code]
    return check.kind == INFLATION and not check.is_what_if


def _caveats(findings: Sequence[Finding]) -> str:
    """Return a clause on the inflation that is ignored or borderline, or "" if there is none."""
    ignored = [each.code for each in findings if each.is_ignored and each.status == "found" and each.kind == INFLATION]
    if ignored:
        return f" apart from {join_names(ignored, 3)}, which you ignore"
    borderline = [each.code for each in findings if each.status == "borderline" and _can_inflate(each)]
    return f", though {join_names(borderline, 3)} came close" if borderline else ""


def _gravity(found: Finding) -> int:
    return _GRAVEST_FIRST.index(found.code) if found.code in _GRAVEST_FIRST else len(_GRAVEST_FIRST)


def _named(found: Finding) -> str:
    return f"{_uncapitalised(found.title)} ({found.code})"


def _first_step(found: Finding) -> str:
    return f"First, {_uncapitalised(found.remedy)}"


def _uncapitalised(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
