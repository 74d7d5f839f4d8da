"""Asking before a download, and showing it go."""

import threading
import time
from concurrent.futures import CancelledError
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Static

from baserate.datasets.catalogue import Release
from baserate.datasets.download import announcement, fetch
from baserate.datasets.errors import InputError
from baserate.tui.screens.dialogs import Dialog


class Download(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "start")]
    HINT = "Enter: download · Esc: back, or stop"

    class Heard(Message):
        def __init__(self, text: str = "", error: InputError | None = None, done: bool = False) -> None:
            super().__init__()
            self.text, self.error, self.done = text, error, done

    def __init__(self, release: Release) -> None:
        super().__init__(f"Download {announcement(release)}")
        self._release = release
        self._thread: threading.Thread | None = None
        self._left = threading.Event()
        self._told_at = 0.0

    def body(self) -> ComposeResult:
        yield Static(classes="meter")

    def action_start(self) -> None:
        if not (self._thread and self._thread.is_alive()):
            self.complain("")
            self._thread = threading.Thread(target=self._download, daemon=True)
            self._thread.start()

    def _download(self) -> None:
        try:
            fetch(self._release, self._progress)
        except InputError as error:
            self.post_message(self.Heard(error=error))
        except CancelledError:
            pass
        else:
            self.post_message(self.Heard(done=True))

    def _progress(self, received: int, size: int | None) -> None:
        from baserate.engine.views.wording import transfer

        if self._left.is_set():
            raise CancelledError
        if time.monotonic() - self._told_at > 0.25:
            self._told_at = time.monotonic()
            self.post_message(self.Heard(transfer(received, size)))

    def on_download_heard(self, event: Heard) -> None:
        self.query_one(".meter", Static).update(event.text)
        self.complain(event.error or "")
        if event.done:
            self.answer(True)

    def on_unmount(self) -> None:
        self._left.set()
