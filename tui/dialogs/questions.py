"""Small questions. Escape always leaves without a change."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from baserate.engine.views.values import Table
from baserate.tui.render import notes_text, one_line, plain
from baserate.tui.widgets.pickers import Checklist, DataTree
from baserate.tui.widgets.views import ViewWidget

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "leave", "back")]
    HINT = "Enter: choose · Esc: back"

    def __init__(self, question: str) -> None:
        super().__init__()
        self.question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(plain(self.question), classes="question")
            yield from self.body()
            yield Static(classes="problem")
            yield Static(plain(self.HINT), classes="hint")

    def body(self) -> ComposeResult:
        yield from ()

    def ask(self, app: App[None], then: Callable[[Answer], object]) -> None:
        """`then` is called only if the user answers."""

        def answered(answer: Answer | None) -> None:
            if answer is not None:
                then(answer)

        app.push_screen(self, answered)

    def complain(self, problem: object) -> None:
        self.query_one(".problem", Static).update(plain(str(problem)))
        self.query_one(".problem").display = bool(problem)

    def answer(self, answer: Answer | None) -> None:
        if self.is_active:  # a second key may arrive before the dialog has gone
            self.dismiss(answer)

    def action_leave(self) -> None:
        self.answer(None)


class Pick(Dialog[Answer]):
    """Choose one option. `options` maps each label to its answer. A long list narrows as the user types."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "step(1)", show=False),
        Binding("up", "step(-1)", show=False),
    ]

    def __init__(self, question: str, options: Mapping[str, Answer]) -> None:
        super().__init__(question)
        self._options, self._matching = options, list(options)

    def body(self) -> ComposeResult:
        if len(self._options) > 10:
            yield Input(placeholder="type to narrow", compact=True)
        yield OptionList(*map(one_line, self._options), compact=True)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._matching = [option for option in self._options if event.value.casefold() in option.casefold()]
        self.query_one(OptionList).set_options(map(one_line, self._matching)).action_first()

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def action_step(self, step: int) -> None:
        options = self.query_one(OptionList)
        options.action_cursor_down() if step > 0 else options.action_cursor_up()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._options[self._matching[event.option_index]])


class PickMany(Dialog[tuple[str, ...]]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "accept", priority=True), Binding("a", "tick_all")]
    HINT = "Space: tick · a: all or none · Enter: run · Esc: back"

    def __init__(self, question: str, options: Mapping[str, str], ticked: Collection[str]) -> None:
        super().__init__(question)
        self._list = Checklist(options, ticked, explain=True)

    def body(self) -> ComposeResult:
        yield self._list

    def action_tick_all(self) -> None:
        self._list.tick(() if len(self._list.ticked) == len(self._list.names) else self._list.names)

    def action_accept(self) -> None:
        self.answer(self._list.ticked) if self._list.ticked else self.complain("Tick at least one.")


class PickData(Dialog[str]):
    HINT = "Enter: open · ↓ after a name: to download · Esc: back"

    def __init__(self, data_dir: str | None, current: str) -> None:
        super().__init__("Data")
        self._tree = DataTree(data_dir, current)

    def body(self) -> ComposeResult:
        yield self._tree
        yield Static(classes="about-data")

    def on_tree_node_highlighted(self, event: DataTree.NodeHighlighted[str]) -> None:
        self.query_one(".about-data", Static).update(plain(self._tree.about(event.node.data)))

    def on_data_tree_chosen(self, event: DataTree.Chosen) -> None:
        event.stop()
        self.answer(event.name)


class PickFile(Pick[str]):
    """Type a path, or walk to it. The list shows what matches the text so far."""

    HINT = "Type or paste a path · ↑↓ Enter: open · Esc: back"
    THIS_FOLDER = "(all tables in this folder)"
    _MOST_LISTED = 500

    def __init__(self, question: str = "Open a file, a zip or a folder") -> None:
        super().__init__(question, {})

    def body(self) -> ComposeResult:
        yield Input(placeholder="path", compact=True)
        yield OptionList(compact=True)

    def on_mount(self) -> None:
        self._list_matches()

    def _folder_and_stem(self) -> tuple[str, str]:
        folder, slash, stem = self.query_one(Input).value.strip().strip("'\"").rpartition("/")
        return folder + slash, stem

    def on_input_changed(self, event: Input.Changed) -> None:
        event.prevent_default()
        self._list_matches()

    def _list_matches(self) -> None:
        from baserate.datasets.readers.files import OPENABLE_SUFFIXES

        folder, stem = self._folder_and_stem()
        try:
            paths = sorted(Path(folder or ".").expanduser().iterdir(), key=lambda path: (path.name != stem, path.name))
            paths = [path for path in paths if path.name.casefold().startswith(stem.casefold())][: self._MOST_LISTED]
            self._matching = [
                path.name + ("/" if path.is_dir() else "")
                for path in paths
                if path.name == stem
                or (not path.name.startswith(".") and (path.is_dir() or path.suffix.lower() in OPENABLE_SUFFIXES))
            ]
        except (OSError, RuntimeError, ValueError):
            self._matching = []
        if not stem:
            self._matching = [self.THIS_FOLDER, "../", *self._matching]
        self.query_one(OptionList).set_options(map(one_line, self._matching)).action_first()

    def on_input_submitted(self) -> None:
        if not self._matching:
            self.answer("".join(self._folder_and_stem()))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.prevent_default()
        folder, stem = self._folder_and_stem()
        name = self._matching[event.option_index]
        if not stem and event.option_index == 0:  # THIS_FOLDER
            self.answer(folder or ".")
        elif name.endswith("/"):
            typed = self.query_one(Input)
            typed.value = folder + name
            typed.cursor_position = len(typed.value)
        else:
            self.answer(folder + name)


class Shown(Dialog[None]):
    HINT = "Esc: back"

    def __init__(self, table: Table) -> None:
        super().__init__(table.heading)
        self._table = table

    def body(self) -> ComposeResult:
        drawn = ViewWidget()
        drawn.view = self._table
        yield VerticalScroll(drawn)
        yield Static(notes_text(self._table.notes), classes="hint")
