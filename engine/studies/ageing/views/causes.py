"""The page on why a model decays: attacks of new families, and features that move."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from baserate.engine.metrics.operating import Counts
from baserate.engine.studies.ageing.drift import MAX_ROWS, MovedFeature
from baserate.engine.studies.ageing.experiment import Ageing, Run
from baserate.engine.studies.study import Page, ReportedValue
from baserate.engine.views import formatting
from baserate.engine.views.formatting import fraction, percent
from baserate.engine.views.values import Cell, Column, Prose, Table, View

_STRETCHES, _FAMILIES_SHOWN = 6, 8


def causes_page(ageing: Ageing, run: Run) -> Page:
    """`run` is the model that is never retrained."""
    dataset, all_periods = ageing.job.dataset, range(len(run.periods))
    stretches = [each.tolist() for each in np.array_split(all_periods, min(_STRETCHES, len(all_periods)))]
    known, new = _known_and_new(run, all_periods)
    views: list[View] = [_families_table(ageing, run, stretches), _missed_table(ageing, run)]
    if len(dataset.classes) == 2:
        note = "The data has one class of attack, so known families cannot be told from new ones."
        views = [Prose("Known and new families", [note], name="families", marks=dataset.marks)]
    views.append(_moved_table(ageing, ageing.moved_features(len(stretches[-1])), _span(run, stretches[-1])))
    values = {"known_families.recall": known.recall, "new_families.recall": new.recall}
    values["new_families.share"] = new.attacks / (known.attacks + new.attacks) if known.attacks + new.attacks else None
    return Page("Why", views, [ReportedValue(name, value, None, dataset.provenance) for name, value in values.items()])


def _known_and_new(run: Run, periods: Sequence[int]) -> tuple[Counts, Counts]:
    """Count the attacks in these periods whose family the model was trained on, and the others."""
    attacks, caught = Counter[bool](), Counter[bool]()
    for period in periods:
        for _, is_new, rows, hits in run.classes[period]:
            attacks[is_new] += rows
            caught[is_new] += hits
    return Counts(caught[False], attacks[False], 0, 0), Counts(caught[True], attacks[True], 0, 0)


def _span(run: Run, periods: Sequence[int]) -> str:
    first, last = run.periods[periods[0]].name, run.periods[periods[-1]].name
    return first if len(periods) == 1 else f"{first} to {last}"


def _families_table(ageing: Ageing, run: Run, stretches: list[list[int]]) -> Table:
    all_periods, rows = range(len(run.periods)), []
    for name, periods in [*((_span(run, each), each) for each in stretches), ("all", all_periods)]:
        known, new = _known_and_new(run, periods)
        attacks = known.attacks + new.attacks
        rows.append(
            [
                Cell(name, tone="strong" if periods is all_periods else ""),
                formatting.count_cell(attacks),
                formatting.percent_cell(new.attacks / attacks if attacks else None),
                *(Cell(fraction(each.recall, 3), each.recall) for each in (known, new)),
            ]
        )
    known, new = _known_and_new(run, all_periods)
    missed = known.attacks + new.attacks - known.tp - new.tp
    notes = ["A family is known if the training span has it. The model is never retrained."]
    if missed:
        notes.insert(
            0,
            f"New families are {percent(new.attacks / (known.attacks + new.attacks))} of the attacks, and "
            f"{percent((new.attacks - new.tp) / missed)} of the {missed:,} that it misses.",
        )
    columns = [Column("", left=True), *map(Column, ("attacks", "new families", "recall: known", "new"))]
    return Table("Known and new families", columns, rows, notes=notes, name="families", marks=ageing.job.dataset.marks)


def _missed_table(ageing: Ageing, run: Run) -> Table:
    attacks, missed = Counter[int](), Counter[int]()
    since: dict[int, str] = {}
    for period, classes in zip(run.periods, run.classes, strict=True):
        for label, is_new, rows, hits in classes:
            attacks[label] += rows
            missed[label] += rows - hits
            since.setdefault(label, period.name if is_new else "training")
    dataset = ageing.job.dataset
    table_rows = [
        [
            Cell(formatting.shortened(dataset.classes[label], 30)),
            Cell(since[label]),
            *map(formatting.count_cell, (attacks[label], count)),
            Cell(fraction(1 - count / attacks[label], 3), 1 - count / attacks[label]),
        ]
        for label, count in missed.most_common(_FAMILIES_SHOWN)
        if count
    ]
    columns = [
        Column("family", left=True),
        Column("first seen", left=True),
        *map(Column, ("attacks", "missed", "recall")),
    ]
    notes = [] if table_rows else ["It misses no attack."]
    return Table("Families missed most", columns, table_rows, notes=notes, name="missed-families", marks=dataset.marks)


def _moved_table(ageing: Ageing, moved: Sequence[MovedFeature], late_span: str) -> Table:
    def value_cell(feature: MovedFeature, value: float) -> Cell:
        return formatting.percent_cell(value) if feature.is_flag else Cell(formatting.number(value), value)

    rows = [
        [
            Cell("attacks" if feature.is_of_attacks else "benign"),
            Cell(formatting.shortened(feature.name, 80), short_text=formatting.shortened(feature.name, 44)),
            value_cell(feature, feature.early),
            value_cell(feature, feature.late),
            Cell(f"{feature.distance:.2f}", feature.distance, "strong"),
        ]
        for feature in moved
    ]
    columns = [Column("among", left=True), Column("feature", left=True), *map(Column, ("early", "late", "moved"))]
    notes = [
        f"Early is the training span, and late is {late_span}. A percentage is how often a feature is present, and any "
        "other value is its median. Moved is the Kolmogorov-Smirnov distance, from 0 to 1."
    ]
    marks = ageing.job.dataset.marks
    if any(feature.is_sampled for feature in moved):
        marks = [*marks, "sampled"]
        notes.append(f"On at most {MAX_ROWS:,} rows of each class and time.")
    return Table("Features that moved most", columns, rows, notes=notes, name="moved-features", marks=marks)
