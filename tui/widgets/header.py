"""The explorer's top line, which shows the dataset, protocol, task and split."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from baserate.engine.core.experiment import SPLITS, Experiment
from baserate.tui.render import plain
from baserate.tui.session import Opened
lazy from baserate.engine.views.data import headline

_BADGES = {"partial": "PARTIAL DATA", "simulated": "SIMULATED"}


class Header(Horizontal):
    DEFAULT_CLASSES = "bar"
    _last_shown: tuple[Opened, Sequence[Experiment]] | None = None

    def compose(self) -> ComposeResult:
        yield Static(Text("baserate", "bold"), id="headline")
        yield Static(id="set-up")

    def on_resize(self) -> None:
        if self._last_shown:
            self.show(*self._last_shown)

    def show(self, opened: Opened, experiments: Sequence[Experiment]) -> None:
        self._last_shown = opened, experiments
        dataset, test_dataset, base = opened.dataset, opened.test_dataset, opened.choices.base
        provenances = sorted({data.provenance for data in (dataset, test_dataset) if data} - {"real"})
        badges = [Text.assemble((f" {_BADGES[provenance]} ", "reverse"), " ") for provenance in provenances]
        name = plain(dataset.name + (f" → {test_dataset.name}" if test_dataset else ""), "bold")

        split = "/".join(dict.fromkeys(each.split_name for each in experiments))
        is_what_if = base.hold_out or base.keep or base.drop or opened.choices.params
        words = [experiments[0].task if experiments else base.task]
        if is_what_if:
            words.append("what-if")
        if base.tune:
            words.append("tuned")
        words.append(split)
        protocol = Text(" PAPER ", "reverse") if base.protocol == "paper" else Text(base.protocol)
        set_up = Text(" · ").join([protocol, *map(plain, words)])
        has_set_up = dataset.kind.has_features  # nothing is fitted on a file of scores
        title, set_up = Text.assemble(*badges, name), set_up if has_set_up else Text()
        # What does not fit whole is left out, the least important first.
        room = self.size.width - title.cell_len - set_up.cell_len - 2
        facts = (f" · {headline(dataset, brief=is_brief)}" for is_brief in (False, True))
        size = next((text for text in facts if len(text) <= room), "")
        title += plain(size)
        explanation = _split_explanation(experiments) if has_set_up else ""
        set_up += plain(explanation if len(explanation) <= room - len(size) else "")
        self.query_one("#headline", Static).update(title)
        self.query_one("#set-up", Static).update(set_up)


def _split_explanation(experiments: Sequence[Experiment]) -> str:
    splits = {str(each.split) for each in experiments}
    if splits == {"time"}:
        return " (the optimistic split in time)"
    return f" split ({SPLITS[splits.pop()] if len(splits) == 1 else 'each on its own test rows'})"
