"""Follow-up questions for data that cannot be used as it is, such as an ambiguous label column or a missing file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from baserate.datasets.catalogue.entries import CATALOGUE, lookup
from baserate.datasets.catalogue.locate import MissingDatasetError
from baserate.datasets.errors import AmbiguousInputError
from baserate.datasets.readers.scores.predictions import ReversedScoresError
from baserate.datasets.source import Source
from baserate.engine.core.choices import Choices
from baserate.engine.pipeline.validation import OneClass
from baserate.tui.dialogs.download import DownloadDialog
from baserate.tui.dialogs.questions import Dialog, Pick, PickFile
from baserate.tui.session import Opened, OpenFailed


@dataclass(frozen=True)
class FollowUp:
    """A dialog, and the function that turns its answer into new choices."""

    dialog: Dialog[Any]
    apply: Callable[[Any], Choices]


def follow_up_for_error(failure: OpenFailed) -> FollowUp | None:
    """Return a question whose answer can fix the error, or None if there is none."""
    choices, base = failure.choices, failure.choices.base

    def with_base(**fields: Any) -> Choices:
        return replace(choices, base=replace(base, **fields))

    match failure.error:
        case AmbiguousInputError() as error if failure.source:
            source = failure.source
            field = "data" if source == base.data else "test_on"
            dialog: Dialog[Any] = Pick(error.question, {choice: choice for choice in error.choices})
            return FollowUp(dialog, lambda answer: with_base(**{field: replace(source, **{error.option: answer})}))
        case ReversedScoresError():
            options = {"A lower score means an attack": True, "A higher score means an attack; keep the scores": False}
            dialog = Pick("These scores look reversed: attacks score lower than benign rows.", options)
            return FollowUp(dialog, lambda answer: with_base(data=replace(base.data, lower_is_attack=answer)))
        case MissingDatasetError() as missing if missing.entry.release.downloads:
            return FollowUp(DownloadDialog(missing.entry.release), lambda _: choices)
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


def follow_up_for_labels(opened: Opened) -> FollowUp | None:
    """Ask where the attack starts in several unlabelled captures. Usually a benign capture comes first."""
    dataset, choices, source = opened.dataset, opened.choices, opened.choices.base.data
    is_labelled = dataset.attack_rows or source.labels or source.attack_from is not None
    if is_labelled or not dataset.kind.is_stream or len(dataset.files) < 2 or source.read_every > 1:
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
