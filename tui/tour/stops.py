"""The tour's stops. No number is hard-coded: each answer is computed from the runs on screen."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.catalogue.locate import DataDirectory
from baserate.datasets.source import Source
from baserate.engine.audit.checks import INFLATION
from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import PAPER_SCALERS, Experiment
from baserate.engine.results.evaluation import Evaluation, evaluate
from baserate.engine.results.result import Result
from baserate.engine.studies.study import ReportedValue
from baserate.engine.views import formatting
from baserate.engine.views.formatting import fraction, percent
from baserate.engine.views.values import Table, View, with_marks
from baserate.tui.panes.answer import AnswerPane
from baserate.tui.panes.audit import AuditPane, LadderPane
from baserate.tui.panes.base import Pane
from baserate.tui.panes.classes import ClassesPane
from baserate.tui.panes.confusion import ConfusionPane
from baserate.tui.panes.curves import LowFprPane
from baserate.tui.panes.errors import SlicesPane
from baserate.tui.panes.scaling import ScalingPane

if TYPE_CHECKING:
    from baserate.engine.audit.audit import Audit


@dataclass(frozen=True)
class ScreenState:
    """What the explorer currently shows."""

    results: list[Result]  # the selected run comes first
    deployment: Deployment
    tab: type[Pane]
    views: Sequence[View]  # those of the tab
    audit: Audit

    @property
    def evaluation(self) -> Evaluation:
        return evaluate(self.results[0], self.deployment.rule)

    @property
    def name(self) -> str:
        return formatting.run_title(self.results[0].experiment)


@dataclass(frozen=True)
class Stop:
    """One step of the tour: a question, the key that answers it, and the runs that it needs."""

    question: str
    key: str
    answer: Callable[[ScreenState], str | None]  # returns None until the key has had its effect
    day: str = "wednesday"
    models: tuple[str, ...] = ("lightgbm",)
    scalers: tuple[str, ...] = ("standard",)
    tab: type[Pane] = AnswerPane  # the tab that is open at the start
    is_audited: bool = False

    def choices(self, data_dir: str | None) -> Choices:
        """Return the stop's runs, on the real CICIDS2017 day if it is available and otherwise on the simulated one."""
        family = "cicids2017" if DataDirectory(data_dir).has(CATALOGUE[f"cicids2017/{self.day}"]) else "demo"
        return Choices(Experiment(Source(f"{family}/{self.day}", data_dir)), self.models, self.scalers)


@dataclass(frozen=True)
class StudyStop:
    """A step that opens a study, whose second page answers the question."""

    question: str
    study: str
    answer: Callable[[Mapping[str, ReportedValue]], str | None]  # from the figures so far, by name
    key: str = "2"


def _accuracy(state: ScreenState) -> str | None:
    if state.results[0].experiment.protocol != "paper":
        return None
    accuracy = state.evaluation.metrics["accuracy"]
    return (
        f"With a random split, and identifiers such as ports as features, {state.name} has "
        f"an accuracy of {fraction(accuracy)}."
    )


def _majority(state: ScreenState) -> str | None:
    if state.results[0].experiment.model != "majority":
        return None
    counts = state.evaluation.counts
    return (
        "Always predicting the majority class has an accuracy of "
        f"{fraction(state.evaluation.metrics['accuracy'])}. It catches "
        f"{counts.tp:,} of {counts.attacks:,} attacks, with {counts.fp:,} false alarms."
    )


def _weakest_class(state: ScreenState) -> str | None:
    attacks = [figures for figures in state.evaluation.classes[1:] if figures.support]
    if state.tab is not ClassesPane or not attacks:
        return None
    worst = min(attacks, key=lambda figures: figures.recall or 0)
    return (
        f"Recall over all attacks is {fraction(state.evaluation.metrics['recall'])}. "
        f"The weakest class is {worst.name}: {worst.correct:,} of {worst.support:,} caught."
    )


def _mistakes(state: ScreenState) -> str | None:
    if state.tab is not ConfusionPane:
        return None
    counts = state.evaluation.counts
    return (
        f"It misses {formatting.pluralize(counts.attacks - counts.tp, 'attack')} and flags "
        f"{formatting.pluralize(counts.fp, 'benign flow')}. Enter on a cell lists them, to filter and count."
    )


def _slices(state: ScreenState) -> str | None:
    if state.tab is not SlicesPane:
        return None
    table = next((view for view in state.views if isinstance(view, Table)), None)
    if table is None:
        return "Searching the columns…"
    found = [row[-1].text for row, key in zip(table.rows, table.keys, strict=True) if getattr(key, "is_slice", False)]
    return f"{found[0]}. Enter shows those rows." if found else "Nothing: no slice of the rows stands out from chance."


def _scaling(state: ScreenState) -> str | None:
    f1 = {
        result.experiment.scaler: evaluate(result).metrics["f1"]
        for result in state.results
        if result.experiment.model == "rbfsvc"
    }
    if state.tab is not ScalingPane or not set(PAPER_SCALERS) <= set(f1):
        return None
    return (
        f"The SVM's F1 is {fraction(f1['none'])} unscaled, {fraction(f1['minmax'])} with minmax and "
        f"{fraction(f1['standard'])} "
        "standardised. A tree ignores scale."
    )


def _ladder(state: ScreenState) -> str | None:
    steps = [step.counts for step in state.audit.ladder.steps if step.counts]
    if state.tab is not LadderPane:
        return None
    if not (steps and state.audit.ladder.is_complete):
        return "Each step removes one advantage and refits the model…"
    first, last = steps[0], steps[-1]
    return (
        f"With one target FPR, recall goes from {fraction(first.recall, 3)} under the paper's protocol to "
        f"{fraction(last.recall, 3)} at the last step, which tests on {formatting.pluralize(last.attacks, 'attack')}."
    )


def _findings(state: ScreenState) -> str | None:
    kinds = [each.kind for each in state.audit.findings(state.deployment) if each.counts]
    text = (
        f"The audit has {formatting.pluralize(len(kinds), 'finding')} so far, {kinds.count(INFLATION)} of inflation. "
        "↓ and Enter show the evidence; u runs the slow checks."
    )
    return text if state.tab is AuditPane else None


def _base_rate(state: ScreenState) -> str | None:
    if state.deployment.base_rate == Deployment.base_rate:
        return None
    before, now = (
        f"{percent(state.evaluation.counts.precision_at(rate))} at {formatting.one_in(rate)}"
        for rate in (Deployment.base_rate, state.deployment.base_rate)
    )
    return f"The model is the same. The share of its alarms that are real goes from {before} to {now}."


def _threshold(state: ScreenState) -> str | None:
    if state.deployment.rule is None:
        return None
    before, now = evaluate(state.results[0]).counts, state.evaluation.counts
    if before == now:
        return f"No change: {now.benign:,} benign test rows are too few to tell stricter thresholds apart. Try →."
    return (
        f"On the test rows, false alarms go from {before.fp:,} to {now.fp:,}, "
        f"and missed attacks from {before.attacks - before.tp:,} to {now.attacks - now.tp:,}."
    )


def _mirai(figures: Mapping[str, ReportedValue]) -> str | None:
    if not {"boxplot.auc", "kitsune.auc"} <= set(figures):
        return None
    boxplot, kitsune = figures["boxplot.auc"], figures["kitsune.auc"]
    kitsune_auc = (
        f"is {fraction(kitsune.ours, 3)}" if kitsune.ours else f"was published as {fraction(kitsune.published, 3)}"
    )
    return (
        f"Counting packets has an AUC of {fraction(boxplot.ours, 3)}. The AUC of Kitsune's autoencoders "
        f"{kitsune_auc}. On page 1, ←→ move the window."
    )


def _ageing(figures: Mapping[str, ReportedValue]) -> str | None:
    if "uncertain.aut" not in figures:
        return "Retraining month by month…" if "never.aut" in figures else None
    split, never, retrained = (figures[name] for name in ("random_split.f1", "never.aut", "uncertain.aut"))
    answer = (
        f"F1 is {fraction(split.ours, 2)} on a random split and {fraction(never.ours, 2)} over time. Labelling the "
        f"apps nearest the boundary gives {fraction(retrained.ours, 2)}. ←→ change how many."
    )
    return with_marks(answer, [] if never.data == "real" else [never.data])


_WEB_ATTACK_DAY = "thursday-web"
STOPS = (
    Stop("Can the papers' protocol give us 99.9% accuracy too?", "p", _accuracy, _WEB_ATTACK_DAY),
    Stop(
        "How accurate is a model that never looks at the flow?",
        "j",
        _majority,
        _WEB_ATTACK_DAY,
        ("lightgbm", "majority"),
    ),
    Stop("What does the average hide?", "2", _weakest_class, _WEB_ATTACK_DAY),
    Stop("Which flows does it get wrong?", "3", _mistakes, _WEB_ATTACK_DAY),
    Stop("What do those mistakes have in common?", "w", _slices, _WEB_ATTACK_DAY, tab=ConfusionPane),
    Stop(
        "Does it matter to an SVM how the features are scaled?",
        "5",
        _scaling,
        models=("rbfsvc", "dtree"),
        scalers=PAPER_SCALERS,
    ),
    Stop("What is wrong with this experiment?", "6", _findings, is_audited=True),
    Stop("How much of the score comes from the lab's set-up?", "w", _ladder, tab=AuditPane, is_audited=True),
    Stop("What if attacks are ten times rarer?", "[", _base_rate, tab=LowFprPane),
    Stop("What does a stricter threshold gain and lose?", "←", _threshold, tab=LowFprPane),
)
STUDY_STOPS = (
    StudyStop("Does a detector stay this good as time passes?", "ageing", _ageing),
    StudyStop("Does it take deep learning to detect the Mirai botnet?", "mirai", _mirai),
)
