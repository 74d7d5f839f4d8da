"""The lists of datasets, models and scalers, and the sidebar that shows them where there is room."""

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
from baserate.engine.core.experiment import SCALERS
from baserate.engine.models.registry import MODELS
from baserate.tui.choices import Choices
from baserate.tui.render import plain

OPEN_A_FILE = ""
_STATE_MARKS = {"fetch": " ↓", "by hand": " ?"}


class DataTree(Tree[str]):
    """● marks the open dataset, ↓ one to download, and ? one to place by hand."""

    class Chosen(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    class _Surveyed(Message):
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
        families: dict[Release, TreeNode[str]] = {}
        for name, entry in CATALOGUE.items():
            if "/" in name and entry.release not in families:
                families[entry.release] = self.root.add(entry.release.title)
            self._leaves[name] = families.get(entry.release, self.root).add_leaf("", name)

    def on_mount(self) -> None:
        self.mark(self._current)
        self.call_after_refresh(self.survey)

    def survey(self) -> None:
        def theme() -> None:
            from baserate.datasets.catalogue.locate import DataDirectory
            from baserate.engine.views.catalogue import describe

            with suppress(InputError):  # reported when a dataset is opened
                shelf = DataDirectory(self._data_dir)
                self.post_message(self._Surveyed({name: describe(entry, shelf) for name, entry in CATALOGUE.items()}))

        threading.Thread(target=theme, daemon=True).start()

    def on_data_tree__surveyed(self, event: _Surveyed) -> None:
        event.stop()
        self._entries = event.entries
        self._label()
        if self.cursor_node:
            self.post_message(self.NodeHighlighted(self.cursor_node))

    def about(self, name: str | None) -> str:
        from baserate.engine.views.catalogue import about

        return about(self._entries[name]) if name in self._entries else ""

    def mark(self, current: str) -> None:
        if current in self._entries and not self._entries[current]["here"]:
            self.survey()  # it has just been downloaded
        self._current = current
        self._label()
        if (leaf := self._leaves.get(current)) and leaf.parent:
            leaf.parent.expand()
            self.call_after_refresh(self.move_cursor, leaf)

    def _label(self) -> None:
        for name, leaf in self._leaves.items():
            state = _STATE_MARKS.get(self._entries.get(name, {}).get("state", ""), "")
            label = ("● " if name == self._current else "  ") + name.rpartition("/")[2] + state
            leaf.set_label(Text(label, "dim" if state else ""))

    def on_tree_node_selected(self, event: Tree.NodeSelected[str]) -> None:
        event.stop()
        if event.node.data is not None:
            self.post_message(self.Chosen(event.node.data))


class Checklist(OptionList):
    """Textual's own selection list tells ticked from unticked by colour alone."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "select", show=False)]

    class Changed(Message):
        def __init__(self, checklist: "Checklist") -> None:
            super().__init__()
            self.checklist = checklist

    def __init__(self, options: Mapping[str, str], ticked: Collection[str], *, explain: bool, **rest: Any) -> None:
        self.names = list(dict.fromkeys([*options, *ticked]))
        self.ticked = tuple(name for name in self.names if name in ticked)
        self._meanings = options if explain else {}
        super().__init__(*map(self._prompt, self.names), compact=True, **rest)

    def _prompt(self, name: str) -> Text:
        box, style = ("[x]", "bold") if name in self.ticked else ("[ ]", "")
        return Text.assemble(plain(f"{box} {name:<10}", style), plain(self._meanings.get(name, ""), "dim"))

    def tick(self, names: Collection[str]) -> None:
        before, self.ticked = self.ticked, tuple(name for name in self.names if name in names)
        for name in set(before) ^ set(self.ticked):
            self.replace_option_prompt_at_index(self.names.index(name), self._prompt(name))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.tick(set(self.ticked) ^ {self.names[event.option_index]})
        self.post_message(self.Changed(self))


OPTIONS = {"scalers": SCALERS, "models": {name: model.title for name, model in MODELS.items()}}


class Sidebar(Vertical):
    def __init__(self, choices: Choices) -> None:
        super().__init__(id="sidebar")
        self._first = choices

    def compose(self) -> ComposeResult:
        yield DataTree(self._first.base.data.data_dir, self._first.base.data.name)
        for kind, options in OPTIONS.items():
            yield Checklist(options, getattr(self._first, kind), explain=False, id=kind)

    def on_mount(self) -> None:
        for widget, title in zip(self.children, ("data", *OPTIONS), strict=True):
            widget.border_title = title.capitalize()

    def show(self, data: str, choices: Choices) -> None:
        self.query_one(DataTree).mark(data)
        for kind in OPTIONS:
            self.query_one(f"#{kind}", Checklist).tick(getattr(choices, kind))
