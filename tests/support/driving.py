"""Helpers that drive the app through Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager
from itertools import product

from baserate.datasets.source import Source
from baserate.engine import api
from baserate.engine.core.choices import Choices
from baserate.engine.core.experiment import Experiment
from baserate.tui.app import Baserate


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.explorer = pilot, pilot.app, getattr(pilot.app, "explorer", None)

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def words(self):
        """The screen's text on one line, without borders."""
        return " ".join(self.text.replace("│", " ").split())

    @property
    def notices(self):
        return " ".join(notice.message for notice in self.app._notifications)

    @property
    def runs(self):
        return self.explorer.session.runs

    async def until(self, condition):
        """Wait for the condition, and then for the screen to redraw."""
        deadline = time.monotonic() + 75
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.02)
        await self.pilot.pause()
        await self.pilot.pause()

    async def settle(self):
        """Wait until the data is open and every run has ended."""
        await self.pilot.pause()
        await self.until(lambda: not self.app.keys.is_busy)
        await self.until(lambda: not self.explorer.is_opening and all(run.result for run in self.runs))

    async def finish(self):
        """Also wait for the work that a view starts by itself, such as the audit."""
        await self.until(lambda: not self.explorer.results.is_busy)
        await self.until(lambda: not self.explorer.results.is_busy)  # one piece of work may start another

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.settle()


@asynccontextmanager
async def opened(data, models=("ncentroid",), scalers=("standard",), size=(80, 24), stored=True, **choices):
    """Start the app and yield its Driver. With `stored`, the runs are fitted first, so that no worker has to start."""
    if stored:
        for model, scaler in product(models, scalers):
            api.run(data, model, scaler, **choices)
    app = Baserate(Choices(Experiment(Source(str(data)), **choices), models, scalers))
    async with app.run_test(size=size) as pilot:
        yield Driver(pilot)
