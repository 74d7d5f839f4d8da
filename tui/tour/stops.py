"""The tour's stops. No figure is written here: each answer reads its own off the runs on screen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import PAPER_SCALERS, Experiment
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import Result
from baserate.engine.studies.study import Page
from baserate.engine.views import formatting
from baserate.engine.views.formatting import fraction, percent
from baserate.tui.choices import Choices
from baserate.tui.panes.audit import AuditPane
from baserate.tui.panes.base import Pane
from baserate.tui.panes.classes import ClassesPane
from baserate.tui.panes.confusion import ConfusionPane
from baserate.tui.panes.low_fpr import LowFprPane
from baserate.tui.panes.scaling import ScalingPane

if TYPE_CHECKING:
    from baserate.engine.audit.audit import Audit


@dataclass(frozen=True)
class OnScreen:
    results: list[Result]  # the one under the cursor first
    deployment: Deployment
    tab: type[Pane]
    is_switched: bool
    audit: "Audit"

    @property
    def evaluation(self) -> Evaluation:
        return evaluate(self.results[0], self.deployment.target_fpr)

    @property
    def name(self) -> str:
        return formatting.run_name(self.results[0])


@dataclass(frozen=True)
class Stop:
    question: str
    key: str
    answer: Callable[[OnScreen], str | None]  # None until the key has done its work
    day: str = "wednesday"
    models: tuple[str, ...] = ("lightgbm",)
    scalers: tuple[str, ...] = ("standard",)
    tab: type[Pane] = LowFprPane  # where it begins
    is_audited: bool = False

    def choices(self, data_dir: str | None) -> Choices:
        """On the real day if it is here."""
        family = "cicids2017" if DataDirectory(data_dir).has(CATALOGUE[f"cicids2017/{self.day}"]) else "demo"
        return Choices(Experiment(Source(f"{family}/{self.day}", data_dir)), self.models, self.scalers)


def _accuracy(seen: OnScreen) -> str | None:
    if seen.results[0].experiment.protocol != "paper":
        return None
    accuracy = seen.evaluation.metrics["accuracy"]
    return (
        f"With a random split, and identifiers such as ports as features, {seen.name} has "
        f"an accuracy of {fraction(accuracy)}."
    )


def _majority(seen: OnScreen) -> str | None:
    if seen.results[0].experiment.model != "majority":
        return None
    counts = seen.evaluation.counts
    return (
        "Always giving the commonest answer has an accuracy of "
        f"{fraction(seen.evaluation.metrics['accuracy'])}. It catches "
        f"{counts.tp:,} of {counts.attacks:,} attacks, with {counts.fp:,} false alarms."
    )


def _weakest(seen: OnScreen) -> str | None:
    attacks = [figures for figures in seen.evaluation.classes[1:] if figures.support]
    if seen.tab is not ClassesPane or not attacks:
        return None
    worst = min(attacks, key=lambda figures: figures.recall or 0)
    return (
        f"Recall over all attacks is {fraction(seen.evaluation.metrics['recall'])}. The weakest class is {worst.name}: "
        f"{worst.correct:,} of {worst.support:,} caught."
    )


def _mistakes(seen: OnScreen) -> str | None:
    counts = seen.evaluation.counts
    text = (
        f"It misses {formatting.counted(counts.attacks - counts.tp, 'attack')} and flags "
        f"{formatting.counted(counts.fp, 'benign flow')}."
    )
    return f"{text} Enter on a cell shows them, and w there says why." if seen.tab is ConfusionPane else None


def _scaling(seen: OnScreen) -> str | None:
    f1 = {
        result.experiment.scaler: evaluate(result).metrics["f1"]
        for result in seen.results
        if result.experiment.model == "rbfsvc"
    }
    if seen.tab is not ScalingPane or not set(PAPER_SCALERS) <= set(f1):
        return None
    return (
        f"The SVM's F1 is {fraction(f1['none'])} unscaled, {fraction(f1['minmax'])} with minmax and "
        f"{fraction(f1['standard'])} "
        "standardised. A tree ignores scale."
    )


def _ladder(seen: OnScreen) -> str | None:
    steps = [step.counts for step in seen.audit.ladder.steps if step.counts]
    if seen.tab is not AuditPane:
        return None
    if not (steps and seen.audit.ladder.is_complete):
        return "Each step takes one advantage away, and fits again…"
    first, last = (
        formatting.precision_cell(counts, seen.deployment.base_rate).text for counts in (steps[0], steps[-1])
    )
    return (
        f"At {formatting.one_in(seen.deployment.base_rate)}, precision goes from {first} under the paper's "
        f"protocol to {last} at the last step, which tests on {formatting.counted(steps[-1].attacks, 'attack')}."
    )


def _findings(seen: OnScreen) -> str | None:
    found = [each.code for each in seen.audit.findings(seen.deployment) if each.status == "found"]
    text = f"The audit has {len(found)} findings so far. ↓ and Enter show each one's evidence; u runs the slow checks."
    return text if seen.tab is AuditPane and seen.is_switched else None


def _base_rate(seen: OnScreen) -> str | None:
    if seen.deployment.base_rate == Deployment.base_rate:
        return None
    before, now = (
        f"{percent(seen.evaluation.counts.precision_at(rate))} at {formatting.one_in(rate)}"
        for rate in (Deployment.base_rate, seen.deployment.base_rate)
    )
    return f"The model is the same. The share of its alarms that are real goes from {before} to {now}."


def _threshold(seen: OnScreen) -> str | None:
    if seen.deployment.target_fpr is None:
        return None
    before, now = evaluate(seen.results[0]).counts, seen.evaluation.counts
    if before == now:
        return f"Nothing: {now.benign:,} benign test rows are too few to tell stricter thresholds apart. Try →."
    return (
        f"On the test rows, false alarms go from {before.fp:,} to {now.fp:,}, "
        f"and missed attacks from {before.attacks - before.tp:,} to {now.attacks - now.tp:,}."
    )


def mirai_answer(pages: Mapping[str, Page]) -> str | None:
    figures = {figure.name: figure for page in pages.values() for figure in page.figures}
    if not {"boxplot.auc", "kitsune.auc"} <= set(figures):
        return None
    boxplot, kitsune = figures["boxplot.auc"], figures["kitsune.auc"]
    theirs = f"is {fraction(kitsune.ours, 3)}" if kitsune.ours else f"was published as {fraction(kitsune.published, 3)}"
    return (
        f"Counting packets has an AUC of {fraction(boxplot.ours, 3)}. That of Kitsune's autoencoders "
        f"{theirs}. On page 1, ←→ move the window."
    )


_WEB = "thursday-web"
STOPS = (
    Stop("Papers report 99.9% accuracy. Can we, by their rules?", "p", _accuracy, _WEB),
    Stop("How accurate is a model that never looks at the flow?", "j", _majority, _WEB, ("lightgbm", "majority")),
    Stop("What does the average hide?", "2", _weakest, _WEB),
    Stop("Which flows does it get wrong?", "3", _mistakes, _WEB),
    Stop(
        "Does it matter to an SVM how the features are scaled?",
        "5",
        _scaling,
        models=("rbfsvc", "dtree"),
        scalers=PAPER_SCALERS,
    ),
    Stop("How much of the score comes from the lab's set-up?", "6", _ladder, is_audited=True),
    Stop("What else is wrong with this experiment?", "w", _findings, tab=AuditPane, is_audited=True),
    Stop("What if attacks are ten times rarer?", "[", _base_rate),
    Stop("What does a stricter threshold buy, and cost?", "←", _threshold),
)
MIRAI_QUESTION, MIRAI_KEY = "Does it take deep learning to detect the Mirai botnet?", "2"
