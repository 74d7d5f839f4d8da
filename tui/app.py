"""The app: it opens the explorer and little else."""

from baserate.engine.reading import Reading
from baserate.engine.workers.config import ExecutorConfig
from baserate.tui import resuming
from baserate.tui.choices import Choices
from baserate.tui.frame import Frame
from baserate.tui.look import Look
from baserate.tui.screens.explorer import Explorer


class Baserate(Frame):
    def __init__(
        self,
        choices: Choices,
        reading: Reading | None = None,
        config: ExecutorConfig | None = None,
        look: Look | None = None,
        *,
        offers_to_resume: bool = False,
    ) -> None:
        executor = (config or ExecutorConfig()).executor()
        self.explorer = Explorer(choices, reading or Reading(), executor, offers_to_resume)
        super().__init__(self.explorer, executor, look)

    async def action_quit(self) -> None:
        resuming.forget()
        await super().action_quit()
