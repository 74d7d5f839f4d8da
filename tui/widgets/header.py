"""The explorer's top line: the data, and how it is being tested."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from baserate.engine.core.experiment import SPLITS, Experiment
from baserate.tui.render import plain
from baserate.tui.session import Opened


class Header(Horizontal):
    DEFAULT_CLASSES = "bar"
    _shown: tuple[Opened, Sequence[Experiment]] | None = None

    def compose(self) -> ComposeResult:
        yield Static(Text("baserate", "bold"), id="headline")
        yield Static(id="set-up")
        yield Static(id="split")

    def on_resize(self) -> None:
        if self._shown:
            self.show(*self._shown)

    def show(self, opened: Opened, planned: Sequence[Experiment]) -> None:
        from baserate.engine.views.data import headline

        self._shown = opened, planned
        dataset, other, base = opened.dataset, opened.test_dataset, opened.choices.base
        marks = sorted({data.provenance for data in (dataset, other) if data} - {"real"})
        badges = [Text.assemble((f" {mark.upper()} ", "reverse"), " ") for mark in marks]
        name = plain(dataset.name + (f" → {other.name}" if other else ""), "bold")
        facts = headline(dataset, brief=self.size.width < 98)
        self.query_one("#headline", Static).update(Text.assemble(*badges, name, f" · {facts}"))

        split = "/".join(dict.fromkeys(each.split_name for each in planned))
        is_what_if = base.hold_out or base.keep or base.drop or opened.choices.params
        words = [
            planned[0].task if planned else base.task,
            *(["what-if"] if is_what_if else []),
            *(["tuned"] if base.tune else []),
            split,
        ]
        protocol = Text(" PAPER ", "reverse") if base.protocol == "paper" else Text(base.protocol)
        is_fitted = dataset.kind.has_features
        self.query_one("#set-up", Static).update(Text(" · ").join([protocol, *map(plain, words)]) if is_fitted else "")
        self.query_one("#split", Static).update(_explained(planned) if is_fitted else "")


def _explained(planned: Sequence[Experiment]) -> str:
    splits = {str(each.split) for each in planned}
    if splits == {"time"}:
        return " (the optimistic split in time)"
    return f" split ({SPLITS[splits.pop()] if len(splits) == 1 else 'each on its own test rows'})"
