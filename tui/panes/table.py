"""The tabs, in their order."""

from baserate.tui.panes.audit import AuditPane
from baserate.tui.panes.classes import ClassesPane
from baserate.tui.panes.confusion import ConfusionPane
from baserate.tui.panes.curves import CurvesPane
from baserate.tui.panes.data import DataPane
from baserate.tui.panes.low_fpr import LowFprPane
from baserate.tui.panes.scaling import ScalingPane
from baserate.tui.panes.tuning import TuningPane

PANES = (LowFprPane, ClassesPane, ConfusionPane, CurvesPane, ScalingPane, AuditPane, DataPane, TuningPane)
