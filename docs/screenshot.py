"""Draw the README's picture from the real app, on the simulated demo."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from baserate.datasets.catalogue.entries import DEFAULT
from baserate.datasets.source import Source
from baserate.engine.core.choices import Choices
from baserate.engine.core.experiment import Experiment
from baserate.tui.app import Baserate


async def screenshot() -> str:
    app = Baserate(Choices(Experiment(Source(DEFAULT))))
    async with app.run_test(size=(140, 40)) as pilot:
        while app.explorer.is_opening or not all(run.result for run in app.explorer.session.runs):
            await pilot.pause(0.2)
        await pilot.pause(0.5)
        while app.explorer.results.is_busy:  # the repeats and the audit behind the answer
            await pilot.pause(0.5)
        return app.export_screenshot()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["BASERATE_HOME"] = home
        svg = asyncio.run(screenshot())
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # so that viewing it downloads no fonts
    Path(__file__).with_suffix(".svg").write_text(svg)
