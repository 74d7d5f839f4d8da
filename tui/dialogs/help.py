"""The help dialog: the keys, taken from the bindings, and a glossary."""

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from baserate.engine.metrics.table import METRICS
from baserate.tui.dialogs.questions import Dialog

GLOSSARY = {
    **{
        METRICS[key].heading: METRICS[key].help
        for key in ("fpr", "recall", "f1", "mcc", "roc_auc", "average_precision")
    },
    "base rate": "the share of attacks in the traffic that you expect",
    "real alarms": "the share of alarms that are attacks, at the base rate",
    "score": "mean recall up to FPR 0.01 on validation rows; runs rank by it",
    "threshold": "what turns scores into alarms: the default, or a target FPR",
    "default": "the model's own decision, such as a probability of 0.5",
    "duplicates": "test rows that equal a training row; splits in time omit them",
    "new rows": "test rows that equal no training row",
    "partial data": "the files hold only part of the published dataset",
    "few rows": "fewer than 30 distinct test rows; see the Classes tab",
    "n/a": "does not apply, such as a scaler to a tree",
    "▸": "the threshold in use",
    "*": "too few independent benign rows to guarantee this target FPR",
    "~": "approximate; where there is no false alarm, 0.5 is assumed",
    "!": "the test FPR is above its target",
    "»": "a weak value, such as a recall under 0.9",
    "–": "undefined; the Metrics view says why",
}


class HelpDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "leave")]
    HINT = "↑↓: scroll · Esc: back"

    def __init__(self, bindings: Iterable[BindingType], introduction: str = "") -> None:
        super().__init__("Keys and terms")
        self._introduction = introduction
        # An empty `key_display` marks a key that another key's line already describes.
        self._keys = {
            binding.key_display or binding.key: binding.tooltip
            for binding in bindings
            if isinstance(binding, Binding) and binding.tooltip and binding.key_display != ""
        }

    def body(self) -> ComposeResult:
        with VerticalScroll():
            if self._introduction:
                yield Static(Text(f"{self._introduction}\n"))
            for entries in (self._keys, GLOSSARY):
                lines = [Text.assemble((f"{name:>12}  ", "bold"), meaning) for name, meaning in entries.items()]
                yield Static(Text("\n").join([*lines, Text()]))
