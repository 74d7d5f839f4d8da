"""The tabs, and the views that each of them holds."""

from typing import NamedTuple

from baserate.tui.panes.answer import AnswerPane
from baserate.tui.panes.audit import AuditPane, LadderPane
from baserate.tui.panes.base import Pane
from baserate.tui.panes.classes import ClassesPane, MetricsPane
from baserate.tui.panes.confusion import ConfusionPane
from baserate.tui.panes.curves import LowFprPane, RocPane, ScoresPane, ThresholdsPane
from baserate.tui.panes.data import DataPane
from baserate.tui.panes.errors import DisagreementsPane, SlicesPane
from baserate.tui.panes.scaling import DistancesPane, FeaturePane, ScalingPane
from baserate.tui.panes.tuning import TuningPane


class TabGroup(NamedTuple):
    title: str
    panes: tuple[type[Pane], ...]


TABS = (
    TabGroup("Summary", (AnswerPane,)),
    TabGroup("Classes", (ClassesPane, MetricsPane)),
    TabGroup("Errors", (ConfusionPane, SlicesPane, DisagreementsPane)),
    TabGroup("Curves", (LowFprPane, ThresholdsPane, RocPane, ScoresPane)),
    TabGroup("Scaling", (ScalingPane, DistancesPane, FeaturePane)),
    TabGroup("Audit", (AuditPane, LadderPane)),
    TabGroup("Set-up", (DataPane, TuningPane)),
)
PANES = {pane.TITLE: pane for tab in TABS for pane in tab.panes}


def tab_of(pane: type[Pane]) -> int:
    return next(index for index, tab in enumerate(TABS) if pane in tab.panes)
