"""Refusals that a question to the user can mend."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from baserate.datasets.catalogue.entries import CATALOGUE, lookup
from baserate.datasets.catalogue.locate import MissingDatasetError
from baserate.datasets.errors import AmbiguousInputError
from baserate.datasets.readers.scores.predictions import ReversedScoresError
from baserate.datasets.source import Source
from baserate.engine.pipeline.validation import OneClass
from baserate.tui.choices import Choices
from baserate.tui.dialogs.download import Download
from baserate.tui.dialogs.questions import Dialog, Pick, PickFile
from baserate.tui.session import Opened, Refused


@dataclass(frozen=True)
class Remedy:
    dialog: Dialog[Any]
    then: Callable[[Any], Choices]


def remedy_for(refused: Refused) -> Remedy | None:
    choices, base = refused.choices, refused.choices.base

    def with_base(**fields: Any) -> Choices:
        return replace(choices, base=replace(base, **fields))

    match refused.error:
        case AmbiguousInputError() as doubt if refused.source:
            field, source = "data" if refused.source == base.data else "test_on", refused.source
            dialog: Dialog[Any] = Pick(doubt.question, {choice: choice for choice in doubt.choices})
            return Remedy(dialog, lambda answer: with_base(**{field: replace(source, **{doubt.option: answer})}))
        case ReversedScoresError():
            lower = {"A lower score means an attack": True, "A higher one does; the tool is that poor": False}
            dialog = Pick("These scores look reversed: attacks score lower than benign rows.", lower)
            return Remedy(dialog, lambda answer: with_base(data=replace(base.data, lower_is_attack=answer)))
        case MissingDatasetError() as missing if missing.entry.release.downloads:
            return Remedy(Download(missing.entry.release), lambda _: choices)
        case OneClass() if refused.dataset:
            question = (
                f"{refused.dataset.name} has no attacks, so there is nothing to learn from it. "
                "It makes a good false-alarm test: train on"
            )
            entry = lookup(base.data.name)
            days = [name for name, other in CATALOGUE.items() if entry and other.release == entry.release]
            days = [name for name in days if not name.endswith(("/monday", "/all", "/apps"))]
            dialog = Pick(question, {day: day for day in days}) if days else PickFile(question)
            return Remedy(dialog, lambda name: with_base(data=Source(name, base.data.data_dir), test_on=base.data))
    return None


def labels_for(opened: Opened) -> Remedy | None:
    """Several captures with no labels are most often a clean one and then the attack."""
    dataset, choices, source = opened.dataset, opened.choices, opened.choices.base.data
    if (
        not dataset.kind.is_stream
        or dataset.attack_rows
        or len(dataset.files) < 2
        or source.read_every > 1
        or source.labels
        or source.attack_from is not None
    ):
        return None
    starts = accumulate(file.rows for file in dataset.files)
    options = {
        f"At the start of {file.name} (--attack-from {start})": start
        for file, start in zip(dataset.files[1:], starts, strict=False)
    }
    dialog = Pick("These packets have no labels, so all count as benign. Where does the attack start?", options)
    return Remedy(
        dialog,
        lambda answer: replace(choices, base=replace(choices.base, data=replace(source, attack_from=answer))),
    )
