"""The base dialog, and dialogs that ask one question. Escape always closes them without a change."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from baserate.engine.views.values import Table
from baserate.tui.render import notes_text, one_line, plain
from baserate.tui.widgets.pickers import Checklist, DataTree
from baserate.tui.widgets.views import ViewWidget
lazy from baserate.datasets.readers.files import OPENABLE_SUFFIXES


class Dialog[Answer](ModalScreen[Answer | None]):
    """A modal box with a question, a body, an error line and a key hint. It is dismissed with None if cancelled."""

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

    def ask(self, app: App[None], on_answer: Callable[[Answer], object]) -> None:
        """Open the dialog. `on_answer` is called only if the user answers."""

        def answered(answer: Answer | None) -> None:
            if answer is not None:
                on_answer(answer)

        app.push_screen(self, answered)

    def show_error(self, problem: object) -> None:
        self.query_one(".problem", Static).update(plain(str(problem)))
        self.query_one(".problem").display = bool(problem)

    def answer(self, answer: Answer | None) -> None:
        if self.is_active:  # a second key press may arrive before the dialog has closed
            self.dismiss(answer)

    def action_leave(self) -> None:
        self.answer(None)


class Pick[Answer](Dialog[Answer]):
    """Choose one option. `options` maps each label to its answer. A long list can be filtered by typing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "step(1)", show=False),
        Binding("up", "step(-1)", show=False),
    ]

    def __init__(self, question: str, options: Mapping[str, Answer]) -> None:
        super().__init__(question)
        self._options, self._matching = options, list(options)

    def body(self) -> ComposeResult:
        if len(self._options) > 10:
            yield Input(placeholder="type to filter", compact=True)
        yield OptionList(*map(one_line, self._options), compact=True)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._matching = [option for option in self._options if event.value.casefold() in option.casefold()]
        self.query_one(OptionList).set_options(map(one_line, self._matching)).action_first()

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def action_step(self, step: int) -> None:
        options = self.query_one(OptionList)
        if step > 0:
            options.action_cursor_down()
        else:
            options.action_cursor_up()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._options[self._matching[event.option_index]])


class PickMany(Dialog[tuple[str, ...]]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "accept", priority=True), Binding("a", "toggle_all")]
    HINT = "Space: tick · a: all or none · Enter: run · Esc: back"

    def __init__(self, question: str, options: Mapping[str, str], ticked: Collection[str]) -> None:
        super().__init__(question)
        self._list = Checklist(options, ticked, show_descriptions=True)

    def body(self) -> ComposeResult:
        yield self._list

    def action_toggle_all(self) -> None:
        all_ticked = len(self._list.ticked) == len(self._list.names)
        self._list.set_ticked(() if all_ticked else self._list.names)

    def action_accept(self) -> None:
        if self._list.ticked:
            self.answer(self._list.ticked)
        else:
            self.show_error("Tick at least one.")


class PickData(Dialog[str]):
    HINT = "Enter: open · ↓ after a name: needs a download · Esc: back"

    def __init__(self, data_dir: str | None, current: str) -> None:
        super().__init__("Data")
        self._tree = DataTree(data_dir, current)

    def body(self) -> ComposeResult:
        yield self._tree
        yield Static(classes="dataset-description")

    def on_tree_node_highlighted(self, event: DataTree.NodeHighlighted[str]) -> None:
        self.query_one(".dataset-description", Static).update(plain(self._tree.description(event.node.data)))

    def on_data_tree_chosen(self, event: DataTree.Chosen) -> None:
        event.stop()
        self.answer(event.name)


class PickFile(Pick[str]):
    """Choose a path by typing or browsing. The list shows the entries that match the text so far."""

    HINT = "Type or paste a path · ↑↓ Enter: open · Esc: back"
    THIS_FOLDER = "(all tables in this folder)"
    _MAX_LISTED = 500

    def __init__(self, question: str = "Open a file, a zip or a folder") -> None:
        super().__init__(question, {})

    def body(self) -> ComposeResult:
        yield Input(placeholder="path", compact=True)
        yield OptionList(compact=True)

    def on_mount(self) -> None:
        self._list_matches()

    def _folder_and_prefix(self) -> tuple[str, str]:
        folder, slash, prefix = self.query_one(Input).value.strip().strip("'\"").rpartition("/")
        return folder + slash, prefix

    def on_input_changed(self, event: Input.Changed) -> None:
        event.prevent_default()  # skips Pick's handler
        self._list_matches()

    def _list_matches(self) -> None:
        folder, prefix = self._folder_and_prefix()

        def is_listed(path: Path) -> bool:
            if path.name == prefix:  # typed in full, so even a hidden file or an unknown suffix is listed
                return True
            return not path.name.startswith(".") and (path.is_dir() or path.suffix.lower() in OPENABLE_SUFFIXES)

        try:
            paths = sorted(
                Path(folder or ".").expanduser().iterdir(), key=lambda path: (path.name != prefix, path.name)
            )
            paths = [path for path in paths if path.name.casefold().startswith(prefix.casefold())][: self._MAX_LISTED]
            self._matching = [path.name + ("/" if path.is_dir() else "") for path in paths if is_listed(path)]
        except OSError, RuntimeError, ValueError:
            self._matching = []
        if not prefix:
            self._matching = [self.THIS_FOLDER, "../", *self._matching]
        self.query_one(OptionList).set_options(map(one_line, self._matching)).action_first()

    def on_input_submitted(self) -> None:
        if not self._matching:  # otherwise Pick's handler, which runs next, selects the highlighted entry
            self.answer("".join(self._folder_and_prefix()))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.prevent_default()  # skips Pick's handler
        folder, prefix = self._folder_and_prefix()
        name = self._matching[event.option_index]
        if not prefix and event.option_index == 0:  # THIS_FOLDER
            self.answer(folder or ".")
        elif name.endswith("/"):
            field = self.query_one(Input)
            field.value = folder + name
            field.cursor_position = len(field.value)
        else:
            self.answer(folder + name)


class TableDialog(Dialog[None]):
    HINT = "Esc: back"

    def __init__(self, table: Table) -> None:
        super().__init__(table.heading)
        self._table = table

    def body(self) -> ComposeResult:
        widget = ViewWidget()
        widget.view = self._table
        yield VerticalScroll(widget)
        yield Static(notes_text(self._table.notes), classes="hint")
