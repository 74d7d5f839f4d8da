"""Follow-up questions for data that cannot be used as it is, such as an ambiguous label column or a missing file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from textual.app import App

from baserate.datasets.catalogue.entries import CATALOGUE, lookup
from baserate.datasets.catalogue.locate import MissingDatasetError
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import AmbiguousInputError
from baserate.datasets.readers.labels import NoLabelsError
from baserate.datasets.readers.scores.predictions import ReversedScoresError
from baserate.datasets.source import Source
from baserate.engine.core.choices import Choices
from baserate.engine.core.experiment import Experiment
from baserate.engine.pipeline.validation import OneClass
from baserate.tui.dialogs.download import DownloadDialog
from baserate.tui.dialogs.questions import Dialog, Pick, PickFile
from baserate.tui.session import Opened, OpenFailed


@dataclass(frozen=True)
class FollowUp:
    """A dialog, and the function that turns its answer into new choices or another question."""

    dialog: Dialog[Any]
    apply: Callable[[Any], Choices | FollowUp]

    def ask(self, app: App[None], choose: Callable[[Choices], object]) -> None:
        def answered(answer: Any) -> None:
            outcome = self.apply(answer)
            if isinstance(outcome, FollowUp):
                outcome.ask(app, choose)
            else:
                choose(outcome)

        self.dialog.ask(app, answered)


def follow_up_for_error(failure: OpenFailed) -> FollowUp | None:
    """Return a question whose answer can fix the error, or None if there is none."""
    choices, base = failure.choices, failure.choices.base

    def with_base(**fields: Any) -> Choices:
        return replace(choices, base=replace(base, **fields))

    match failure.error:
        case AmbiguousInputError() as error if failure.source:
            # By name, because the source that was read may have other options, such as --flows for test data.
            field = "data" if failure.source.name == base.data.name else "test_on"
            source = getattr(base, field)
            outcomes: dict[str, Choices | FollowUp] = {
                choice: with_base(**{field: replace(source, **{error.option: choice})}) for choice in error.choices
            }
            if error.option == "label":
                outcomes["(none; label the rows by a schedule of attacks)"] = follow_up_for_schedule(choices)
            return FollowUp(Pick(error.question, outcomes), lambda outcome: outcome)
        case NoLabelsError(has_times=True) if failure.source:
            return follow_up_for_schedule(choices, f"{Path(failure.source.name).name} has no labels. ")
        case ReversedScoresError():
            options = {"A lower score means an attack": True, "A higher score means an attack; keep the scores": False}
            dialog: Dialog[Any] = Pick("These scores look reversed: attacks score lower than benign rows.", options)
            return FollowUp(dialog, lambda answer: with_base(data=replace(base.data, lower_is_attack=answer)))
        case MissingDatasetError() as missing if missing.entry.release.downloads:
            return FollowUp(DownloadDialog(missing.entry.release), lambda _: choices)
        case OneClass() if failure.dataset and not failure.dataset.has_labels:
            return _follow_up_for_unlabelled(choices, failure.dataset)
        case OneClass() if failure.dataset:
            question = (
                f"{failure.dataset.name} has no attacks, so a model cannot be trained on it. "
                "It can still test for false alarms. Train on:"
            )
            entry = lookup(base.data.name)
            days = [name for name, other in CATALOGUE.items() if entry and other.release == entry.release]
            # Only single days with attacks.
            days = [name for name in days if not name.endswith(("/monday", "/all", "/apps"))]
            dialog = Pick(question, {day: day for day in days}) if days else PickFile(question)
            return FollowUp(dialog, lambda name: with_base(data=Source(name, base.data.data_dir), test_on=base.data))
    return None


def _follow_up_for_unlabelled(choices: Choices, dataset: Dataset) -> FollowUp:
    def train_on(name: str) -> Choices:
        base = choices.base
        return replace(choices, base=replace(base, data=Source(name, base.data.data_dir), test_on=base.data))

    options: dict[str, Choices | FollowUp] = {
        "Label them by a schedule of attacks (--attacks)": follow_up_for_schedule(choices),
        "Count them all as benign, and test a model of other data on them (--test-on)": FollowUp(
            PickFile("Train on:"), train_on
        ),
        "Count them all as benign, and fit an anomaly detector (--model iforest)": replace(
            choices, models=("iforest",)
        ),
    }
    question = f"The {len(dataset):,} {dataset.noun} of {dataset.name} have no labels."
    return FollowUp(Pick(question, options), lambda answer: answer)


def follow_up_for_schedule(choices: Choices, reason: str = "") -> FollowUp:
    """Ask for a schedule of attacks. Beside test data, it labels whichever of the two has no labels."""

    def labelled_by(path: str) -> Choices:
        data, test_on = choices.base.data, choices.base.test_on
        if test_on:
            base = replace(choices.base, data=replace(data, attacks=path), test_on=replace(test_on, attacks=path))
        else:
            data = replace(data, attacks=path, label=None, benign=None, unlabelled=None, labels=None, attack_from=None)
            base = replace(choices.base, data=data, hold_out=())
        return replace(choices, base=base)

    question = f"{reason}Choose a schedule of attacks: a table of class, attacker, victim, port, start and end"
    return FollowUp(PickFile(question), labelled_by)


def with_flows_toggled(choices: Choices) -> Choices:
    """Read a capture as flows if it was packets, or the reverse. Choices that suit only one of them are reset."""
    old = choices.base
    data = replace(old.data, flows=not old.data.flows, columns=(), unlabelled=None)
    base = Experiment(data, task=old.task, protocol=old.protocol, seed=old.seed, test_on=old.test_on)
    return replace(choices, base=base, models=())


def follow_up_for_labels(opened: Opened) -> FollowUp | None:
    """Ask where the attack starts in several unlabelled captures. Usually a benign capture comes first."""
    dataset, choices, source = opened.dataset, opened.choices, opened.choices.base.data
    if dataset.has_labels or not dataset.kind.is_stream or len(dataset.files) < 2 or source.read_every > 1:
        return None
    starts = accumulate(file.rows for file in dataset.files)
    options = {
        f"At the start of {file.name} (--attack-from {start})": start
        for file, start in zip(dataset.files[1:], starts, strict=False)
    }
    dialog = Pick("These packets have no labels, so all count as benign. Where does the attack start?", options)
    return FollowUp(
        dialog,
        lambda answer: replace(choices, base=replace(choices.base, data=replace(source, attack_from=answer))),
    )
