"""P3: the model learns from data that it would not have in practice."""

from baserate.engine.audit.pitfalls.p03_data_snooping.mistakes import outliers, preparation
from baserate.engine.audit.pitfalls.p03_data_snooping.near_duplicates import near
from baserate.engine.audit.pitfalls.p03_data_snooping.repeats import seen
from baserate.engine.audit.pitfalls.p03_data_snooping.splits import entities, future

__all__ = ["entities", "future", "near", "outliers", "preparation", "seen"]
