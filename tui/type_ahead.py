"""Keeps keys that are typed ahead of a dialog, as they are over a slow connection. Light to import."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual.app import App
from textual.events import Event
from textual.message_pump import MessagePump

_MAX_WAIT_SECONDS = 2  # for one widget, which may be removed before it answers


class KeyQueue:
    """Holds each key until the one before it has had its effect.

    Textual sends a key to the focused widget at once, and runs its binding later. So the keys after one that opens a
    dialog would go to the screen behind it.
    """

    def __init__(self, app: App[None], deliver: Callable[[Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._waiting: deque[Event] = deque()
        self._task: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    async def add(self, event: Event) -> None:
        """Call this from the app's own message loop."""
        if self._task:
            self._waiting.append(event)
        else:
            await self._send(event)

    async def _send(self, event: Event) -> None:
        receiver = self._app.focused or self._app.screen
        self._task = asyncio.create_task(self._wait_for_effect(receiver))
        await self._deliver(event)

    async def _wait_for_effect(self, receiver: MessagePump) -> None:
        await _drained(self._app)  # the key has been delivered
        await self._bubbled_from(receiver)
        settled_on = None
        # The screen that it opened has to mount and take the focus. One that it closed has to pass on its answer.
        while self._app.screen_stack and settled_on is not (self._app.focused or self._app.screen):
            settled_on = self._app.focused or self._app.screen
            await self._bubbled_from(settled_on)
        self._app.call_later(self._send_next)

    async def _send_next(self) -> None:
        self._task = None
        if self._waiting:
            await self._send(self._waiting.popleft())

    async def _bubbled_from(self, node: MessagePump) -> None:
        for each in dict.fromkeys([*getattr(node, "ancestors_with_self", ()), self._app]):
            await _drained(each)


async def _drained(node: MessagePump) -> None:
    """Wait until the node has handled the messages that it has now."""
    handled = asyncio.Event()
    if node.call_later(handled.set):
        with suppress(TimeoutError):
            await asyncio.wait_for(handled.wait(), _MAX_WAIT_SECONDS)
