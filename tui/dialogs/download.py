"""The dialog that confirms a download and shows its progress."""

import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from baserate.datasets.catalogue.download import download_notice, fetch
from baserate.datasets.catalogue.entries import Release
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.background import run_in_background
from baserate.tui.dialogs.questions import Dialog
lazy from baserate.engine.views.formatting import download_progress


class DownloadDialog(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "start")]
    HINT = "Enter: download · Esc: back, or stop"

    def __init__(self, release: Release) -> None:
        super().__init__(f"Download {download_notice(release)}")
        self._release = release
        self._downloading: StopRequest | None = None
        self._reported_at = 0.0

    def body(self) -> ComposeResult:
        yield Static(classes="progress")

    def action_start(self) -> None:
        if not self._downloading:
            self.show_error("")
            self._downloading = run_in_background(self, self._download, self.answer, self._on_end)

    def _download(self, stop: StopRequest) -> Iterator[bool]:
        with suppress(CancelledError):
            fetch(self._release, partial(self._report_progress, stop))
            yield True

    def _report_progress(self, stop: StopRequest, received: int, size: int | None) -> None:
        if stop.now.is_set():
            raise CancelledError
        if time.monotonic() - self._reported_at > 0.25:
            self._reported_at = time.monotonic()
            self.call_later(self._show_progress, download_progress(received, size))

    def _show_progress(self, text: str) -> None:
        self.query_one(".progress", Static).update(text)

    def _on_end(self, problem: str) -> None:
        self._downloading = None
        if problem:
            self._show_progress("")
            self.show_error(problem)

    def on_unmount(self) -> None:
        if self._downloading:
            self._downloading.now.set()
