"""The lists of datasets, models and scalers, and the sidebar that holds them in a wide window."""

import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import OptionList, Tree
from textual.widgets.tree import TreeNode

from baserate.datasets.catalogue.entries import CATALOGUE, Release
from baserate.datasets.errors import InputError
from baserate.engine.core.choices import Choices
from baserate.engine.core.experiment import SCALERS
from baserate.engine.models.registry import MODELS
from baserate.tui.render import one_line, plain
lazy from baserate.datasets.catalogue.locate import DataDirectory
lazy from baserate.engine.views.catalogue import describe, entry_summary

OPEN_A_FILE = ""  # used in place of a dataset name for the "Open a file…" entry
_STATE_MARKS = {"fetch": " ↓", "by hand": " ?"}


class DataTree(Tree[str]):
    """The dataset catalogue. ● marks the open dataset, ↓ one to download, and ? one that the user must obtain."""

    class Chosen(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    class _Scanned(Message):
        def __init__(self, entries: dict[str, dict[str, Any]]) -> None:
            super().__init__()
            self.entries = entries

    def __init__(self, data_dir: str | None, current: str) -> None:
        super().__init__("Data")
        self.show_root, self.guide_depth, self.show_guides = False, 2, False
        self._data_dir, self._current = data_dir, current
        self._entries: dict[str, dict[str, Any]] = {}
        self._leaves: dict[str, TreeNode[str]] = {}
        self.root.add_leaf("Open a file…", OPEN_A_FILE)
        release_nodes: dict[Release, TreeNode[str]] = {}
        for name, entry in CATALOGUE.items():
            if "/" in name and entry.release not in release_nodes:
                release_nodes[entry.release] = self.root.add(entry.release.title)
            self._leaves[name] = release_nodes.get(entry.release, self.root).add_leaf("", name)

    def on_mount(self) -> None:
        self.set_current(self._current)
        self.call_after_refresh(self._scan)

    def _scan(self) -> None:
        """Check in the background which datasets are on disk."""

        def scan() -> None:
            with suppress(InputError):  # the error is reported when a dataset is opened
                directory = DataDirectory(self._data_dir)
                entries = {name: describe(entry, directory) for name, entry in CATALOGUE.items()}
                self.post_message(self._Scanned(entries))

        threading.Thread(target=scan, daemon=True).start()

    def on_data_tree__scanned(self, event: _Scanned) -> None:
        event.stop()
        self._entries = event.entries
        self._update_labels()
        if self.cursor_node:
            self.post_message(self.NodeHighlighted(self.cursor_node))

    def description(self, name: str | None) -> str:
        return entry_summary(self._entries[name]) if name in self._entries else ""

    def set_current(self, current: str) -> None:
        if current in self._entries and not self._entries[current]["here"]:
            self._scan()  # it has just been downloaded
        self._current = current
        self._update_labels()
        leaf = self._leaves.get(current)
        if leaf and leaf.parent:
            leaf.parent.expand()
            self.call_after_refresh(self.move_cursor, leaf)

    def _update_labels(self) -> None:
        for name, leaf in self._leaves.items():
            state = _STATE_MARKS.get(self._entries.get(name, {}).get("state", ""), "")
            label = ("● " if name == self._current else "  ") + name.rpartition("/")[2] + state
            leaf.set_label(Text(label, "dim" if state else ""))

    def on_tree_node_selected(self, event: Tree.NodeSelected[str]) -> None:
        event.stop()
        if event.node.data is not None:
            self.post_message(self.Chosen(event.node.data))


class Checklist(OptionList):
    """A list with [x] boxes. Textual's SelectionList shows its state by colour alone."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "select", show=False)]

    class Changed(Message):
        def __init__(self, checklist: Checklist) -> None:
            super().__init__()
            self.checklist = checklist

    def __init__(
        self, options: Mapping[str, str], ticked: Collection[str], *, show_descriptions: bool, **rest: Any
    ) -> None:
        self.names = list(dict.fromkeys([*options, *ticked]))
        self.ticked = tuple(name for name in self.names if name in ticked)
        self._descriptions, self._shows_descriptions = options, show_descriptions
        super().__init__(*map(self._prompt, self.names), compact=True, **rest)

    def _prompt(self, name: str) -> Text:
        box, style = ("[x]", "bold") if name in self.ticked else ("[ ]", "")
        if not self._shows_descriptions:
            return one_line(f"{box} {MODELS[name].title if name in MODELS else name}", style)
        return Text.assemble(plain(f"{box} {name:<9} ", style), plain(self._descriptions.get(name, ""), "dim"))

    def set_ticked(self, names: Collection[str]) -> None:
        before, self.ticked = self.ticked, tuple(name for name in self.names if name in names)
        for name in set(before) ^ set(self.ticked):
            self.replace_option_prompt_at_index(self.names.index(name), self._prompt(name))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.set_ticked(set(self.ticked) ^ {self.names[event.option_index]})
        self.post_message(self.Changed(self))


# The items and their descriptions, keyed by the field of Choices that each checklist sets.
CHECKLISTS = {
    "scalers": SCALERS,
    "models": {name: model.title + (f" ({model.about})" if model.about else "") for name, model in MODELS.items()},
}


class Sidebar(Vertical):
    def __init__(self, choices: Choices) -> None:
        super().__init__(id="sidebar")
        self._initial_choices = choices

    def compose(self) -> ComposeResult:
        yield DataTree(self._initial_choices.base.data.data_dir, self._initial_choices.base.data.name)
        for kind, options in CHECKLISTS.items():
            yield Checklist(options, getattr(self._initial_choices, kind), show_descriptions=False, id=kind)

    def on_mount(self) -> None:
        for widget, title in zip(self.children, ("data", *CHECKLISTS), strict=True):
            widget.border_title = title.capitalize()

    def show(self, dataset_name: str, choices: Choices) -> None:
        self.query_one(DataTree).set_current(dataset_name)
        for kind in CHECKLISTS:
            self.query_one(f"#{kind}", Checklist).set_ticked(getattr(choices, kind))
