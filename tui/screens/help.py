"""Every key, from the bindings themselves, and what the figures mean."""

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from baserate.tui.screens.dialogs import Dialog

TERMS = {
    "FPR": "the share of benign rows that are flagged",
    "recall": "the share of attacks that are flagged",
    "base rate": "the share of attacks in the traffic that you expect",
    "prec@1:N": "alarms that are real at the ▸ threshold, with 1 attack in N rows",
    "val F1": "F1 on the validation rows: choose by this, not by the test rows",
    "seen": "test rows that have an equal among the training rows",
    "few rows": "under 30 test rows are distinct; Classes has the notes",
    "own": "the model's own decision, rather than a threshold of ours",
    "*": "too few benign rows to resolve this target",
    "≥": "a lower bound, as no false alarm was seen",
    "!": "the test FPR is clearly above its target; in Classes, recall under 0.9",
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
