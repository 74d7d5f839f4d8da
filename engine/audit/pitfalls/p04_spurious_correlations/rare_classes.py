"""Columns that give away one rare class. They hardly move a score over all rows, so P4.column misses them."""

from itertools import islice
from typing import Any

import numpy as np

from baserate.datasets.errors import join_names
from baserate.engine.audit.context import AuditContext
from baserate.engine.audit.findings import Effect, Finding, NotApplicable, finding
from baserate.engine.audit.methods.ablation import refit_without
from baserate.engine.audit.methods.effects import MIN_Z, Outcomes, effect_between
from baserate.engine.audit.methods.univariate import MARGIN, UnivariateScorer, standing_out
from baserate.engine.audit.remedies import use_options
from baserate.engine.audit.tables import MAX_LISTED, sorted_by_value
from baserate.engine.audit.what_ifs import without_columns
from baserate.engine.core.grouping import unique_first_seen
from baserate.engine.views import formatting
from baserate.engine.views.values import Cell, Column, Table

RARE_FRACTION = 0.1  # of all rows
SCORE_THRESHOLD = 0.97  # a column's univariate score for one class against the others
RECALL_LOSS_THRESHOLD = 0.2  # of that class, by a refit without the column
_MIN_ROWS = 20  # of a class


def rare(context: AuditContext) -> Finding:
    """Score every column for each rare class, and measure that class's recall without a column that stands out."""
    scores = _scores_by_rare_class(context)
    suspects = {label: standing_out(by_column, SCORE_THRESHOLD) for label, by_column in scores.items()}
    suspects = {label: names for label, names in suspects.items() if names}
    classes = context.split_data.classes
    evidence: dict[str, Any] = {
        "balanced_accuracy": {classes[label]: dict(islice(scores[label].items(), 3)) for label in scores}
    }
    if not suspects:
        nearly = [label for label in scores if standing_out(scores[label], SCORE_THRESHOLD - MARGIN)]
        if nearly:
            name, score = next(iter(scores[nearly[0]].items()))
            summary = (
                f"{name} nearly gives {classes[nearly[0]]} away: {score:.3f}, against a threshold of {SCORE_THRESHOLD}."
            )
            return finding("borderline", summary, evidence, _rare_table(classes, scores, {}))
        return finding("clear", "No column stands out for a rare class.", evidence, _rare_table(classes, scores, {}))

    names = list(dict.fromkeys(name for each in suspects.values() for name in each))
    if len(names) >= max(map(len, scores.values())):
        raise NotApplicable("Every column stands out for some class, so none is suspect.")
    before, after = Outcomes.of(context.baseline), Outcomes.of(refit_without(context, context.sample, names))
    recalls = {label: _recalls(before, after, label) for label in suspects if (before.rows.labels == label).any()}
    if not recalls:
        raise NotApplicable(f"{join_names(names)} gives a rare class away, but that class has no test rows.")
    label = max(recalls, key=lambda label: (recalls[label].is_significant, recalls[label].size))
    recall = recalls[label]
    summary = (
        f"{classes[label]} can be told from {join_names(suspects[label])} alone. Without that, its recall goes from "
        f"{formatting.fraction(recall.before, 2)} to {formatting.fraction(recall.after, 2)}."
    )
    evidence["recall"] = {
        classes[label]: {"as run": each.before, "without": each.after} for label, each in recalls.items()
    }
    what_if, action = without_columns(context, names), "Leave the suspect out, unless it is a real sign of that attack"
    return finding(
        recall.judged(RECALL_LOSS_THRESHOLD),
        summary,
        evidence,
        _rare_table(classes, scores, recalls),
        cause=f"column {suspects[label][0]}",
        what_if=what_if,
        effect=effect_between(before, after),
        own_remedy=use_options(action, what_if, context.experiment),
        sampled=context.is_sampled,
    )


def _scores_by_rare_class(context: AuditContext) -> dict[int, dict[str, float]]:
    """Return, for each rare attack, the univariate score of each of the model's features, highest first."""
    labels = context.dataset.labels
    sizes = np.bincount(labels)
    if not context.dataset.benign or np.count_nonzero(sizes[1:]) < 2:
        raise NotApplicable("It needs benign rows and several attacks; P4.column judges the classes as a whole.")
    is_rare = (sizes >= _MIN_ROWS) & (sizes < RARE_FRACTION * len(labels))
    is_rare[0] = False
    if not is_rare.any():
        raise NotApplicable(f"No attack has under {RARE_FRACTION:.0%} of the rows, and at least {_MIN_ROWS}.")
    rows = np.arange(len(labels))
    scorer = UnivariateScorer(rows, labels, context.split_data.groups[rows], context.rng())
    columns = [each for each in scorer.model_columns(context) if each.name not in context.split_data.identifiers]
    by_column = {each.name: scorer.score_by_class(each) for each in columns}
    return {
        int(label): sorted_by_value({name: float(scores[index]) for name, scores in by_column.items()})
        for index, label in enumerate(np.flatnonzero(sizes))
        if is_rare[label]
    }


def _recalls(before: Outcomes, after: Outcomes, label: int) -> Effect:
    """Return one class's recall in both runs, which have the same test rows. Significance is by McNemar's test."""
    members = np.flatnonzero(before.rows.labels == label)
    was_right, is_right = ((each.predicted == each.truth)[members] for each in (before, after))
    distinct = unique_first_seen(before.rows.groups[members])[0]
    lost, gained = (np.count_nonzero(mask[distinct]) for mask in (was_right & ~is_right, is_right & ~was_right))
    return Effect(float(was_right.mean()), float(is_right.mean()), bool(lost - gained > MIN_Z * np.sqrt(lost + gained)))


def _rare_table(classes: tuple[str, ...], scores: dict[int, dict[str, float]], recalls: dict[int, Effect]) -> Table:
    rows = []
    for label in sorted(scores, key=lambda label: label not in recalls)[:MAX_LISTED]:
        names, values = list(scores[label]), list(scores[label].values())
        recall = recalls.get(label)
        rows.append(
            [
                Cell(formatting.shortened(classes[label], 20)),
                Cell(formatting.shortened(names[0], 22)),
                formatting.fraction_cell(values[0]),
                formatting.fraction_cell(values[1] if len(values) > 1 else None),
                formatting.fraction_cell(recall.before if recall else None),
                formatting.fraction_cell(recall.after if recall else None),
            ]
        )
    columns = [
        Column("class", left=True),
        Column("best column", left=True),
        *map(Column, ("score", "next", "recall", "without")),
    ]
    note = "The balanced accuracy of the best column alone and of the next best; and the class's recall without it."
    return Table("Each rare class's best column", columns, rows, notes=[note], name="each-rare-class")
