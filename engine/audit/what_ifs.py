"""The changes to an experiment that a finding proposes, as fields of its Experiment."""

from collections.abc import Collection
from typing import Any

from baserate.datasets.errors import InputError
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.methods.effects import Outcomes
from baserate.engine.audit.remedies import as_fields
from baserate.engine.core.failures import TooLarge, Unsuitable
from baserate.engine.results.evaluation import Evaluation


def without_columns(context: AuditContext, names: Collection[str]) -> dict[str, Any]:
    """Return the changes that take these columns from the model. None do if it has none of them, or no others."""
    experiment, table = context.experiment, context.split_data.table
    given = [name for name in names if name in table]
    if len(given) in (0, table.width):
        return {}
    changes: dict[str, Any] = {"drop": [*experiment.drop, *given]}
    if set(given) & set(experiment.keep):
        changes["keep"] = [name for name in experiment.keep if name not in given]
    return changes


def with_split(context: AuditContext, split: str) -> dict[str, Any]:
    """Return the changes that choose this split. Only the leave-out split may have a fold."""
    return {"split": split, "fold": 0} if context.experiment.fold else {"split": split}


def measure_variant(context: AuditContext, changes: dict[str, Any]) -> Evaluation | None:
    """Run the job with these changes. Return None if it then cannot be fitted, or has too few rows to score."""
    try:
        variant = context.run_like_baseline(**as_fields(changes))
    except TooLarge:
        raise  # a memory shortage may be temporary, so the check must run again
    except Unsuitable, InputError:
        return None
    return variant if Outcomes.of(variant).unseen.is_measurable else None
