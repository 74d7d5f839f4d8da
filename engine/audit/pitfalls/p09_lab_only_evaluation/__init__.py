"""P9: an evaluation that ignores new attacks, change over time and running costs."""

from baserate.engine.audit.pitfalls.p09_lab_only_evaluation.ladder_fall import ladder
from baserate.engine.audit.pitfalls.p09_lab_only_evaluation.other_days import days
from baserate.engine.audit.pitfalls.p09_lab_only_evaluation.running_cost import cost
from baserate.engine.audit.pitfalls.p09_lab_only_evaluation.time_decay import decay
from baserate.engine.audit.pitfalls.p09_lab_only_evaluation.unseen_attacks import unseen

__all__ = ["cost", "days", "decay", "ladder", "unseen"]
