"""P4: shortcuts that correlate with the label but are unrelated to the attack."""

from baserate.engine.audit.pitfalls.p04_spurious_correlations.giveaways import column
from baserate.engine.audit.pitfalls.p04_spurious_correlations.importance import reliance
from baserate.engine.audit.pitfalls.p04_spurious_correlations.missing_pattern import missing
from baserate.engine.audit.pitfalls.p04_spurious_correlations.rare_classes import rare

__all__ = ["column", "missing", "rare", "reliance"]
