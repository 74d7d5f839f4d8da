"""Every key, from the bindings themselves, and what the figures mean."""

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from baserate.engine.metrics.table import METRICS
from baserate.tui.dialogs.questions import Dialog

TERMS = {
    **{
        METRICS[key].heading: METRICS[key].help
        for key in ("fpr", "recall", "f1", "mcc", "roc_auc", "average_precision")
    },
    "base rate": "the share of attacks in the traffic that you expect",
    "prec@1:N": "the share of alarms that are real, with 1 attack in N rows",
    "val bAUC": "mean recall up to FPR 0.01 on validation rows; runs rank by it",
    "cut": "the rule behind a line's figures: own, or a target FPR",
    "own": "the model's own decision, rather than a threshold of ours",
    "▸": "the rule in use",
    "seen": "test rows that repeat a training row; splits in time omit them",
    "few rows": "under 30 test rows are distinct; Classes has the notes",
    "*": "too few independent benign rows to promise this target",
    "~": "no false alarm was seen, so half of one is counted",
    "!": "the test FPR is above its target; in Classes, recall under 0.9",
    "–": "undefined; Classes gives the reason",
}


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "leave")]
    HINT = "↑↓: scroll · Esc: back"

    def __init__(self, bindings: Iterable[BindingType], about: str = "") -> None:
        super().__init__("Keys and terms")
        self._about = about
        self._keys = {
            binding.key_display or binding.key: binding.tooltip
            for binding in bindings
            if isinstance(binding, Binding) and binding.tooltip and binding.key_display != ""
        }

    def body(self) -> ComposeResult:
        with VerticalScroll():
            if self._about:
                yield Static(Text(f"{self._about}\n"))
            for entries in (self._keys, TERMS):
                lines = [Text.assemble((f"{name:>9}  ", "bold"), meaning) for name, meaning in entries.items()]
                yield Static(Text("\n").join([*lines, Text()]))
