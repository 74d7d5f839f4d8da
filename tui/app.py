"""The main app, which opens on the explorer screen."""

from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.workers.config import ExecutorConfig
from baserate.tui import resuming
from baserate.tui.base_app import BaseApp
from baserate.tui.screens.explorer import Explorer
from baserate.tui.theme import Theme


class Baserate(BaseApp):
    def __init__(
        self,
        choices: Choices,
        deployment: Deployment | None = None,
        config: ExecutorConfig | None = None,
        theme: Theme | None = None,
        *,
        offer_resume: bool = False,
    ) -> None:
        executor = (config or ExecutorConfig()).executor(is_for_app=True)
        self.explorer = Explorer(choices, deployment or Deployment(), executor, offer_resume)
        super().__init__(self.explorer, executor, theme)

    async def action_quit(self) -> None:
        resuming.discard()  # a clean exit leaves nothing to resume
        await super().action_quit()
