"""Error analysis for the command and for Python, where filters and columns are given as text."""

from collections.abc import Sequence
from dataclasses import replace

from baserate.datasets.common.names import match_name
from baserate.engine.analysis.disagreement import Disagreement
from baserate.engine.analysis.rows import tested_dataset_of
from baserate.engine.analysis.slices import error_kinds
from baserate.engine.core.deployment import Deployment
from baserate.engine.pipeline.column_names import split_on_commas
from baserate.engine.results.result import Result
from baserate.engine.views.errors import DisagreementKey, disagreement_row_list, disagreement_table, slices_table
from baserate.engine.views.rows import RowList, Selection, tested_row_list
from baserate.engine.views.values import Table


def error_rows(
    result: Result,
    other: Result | None,
    deployment: Deployment,
    where: Sequence[str] = (),
    sort: str | None = None,
    columns: Sequence[str] = (),
) -> RowList:
    """Return the run's test rows, worst first; or with `other`, those on which the two differ."""
    dataset = tested_dataset_of(result)
    if other:
        disagreement = Disagreement.between(result, other, deployment.rule)
        listed = disagreement_row_list(disagreement, dataset, DisagreementKey(None, None))
    else:
        listed = tested_row_list(result, deployment, dataset, Selection(tuple(range(len(result.done.classes)))))
    rows = listed.all_rows
    return replace(
        listed,
        conditions=tuple(map(rows.parsed_condition, where)),
        sort_by=match_name("column", sort.removeprefix("-"), rows.columns) if sort else None,
        is_descending=bool(sort and sort.startswith("-")),
        chosen_columns=tuple(
            match_name("column", name, rows.columns) for name in split_on_commas(columns, rows.columns)
        ),
    )


def error_table(
    result: Result, other: Result | None, deployment: Deployment, where: Sequence[str], count_by: str | None
) -> Table:
    """Return the counts by a column if one is given, and otherwise the disagreements or the slices."""
    if count_by:
        listed = error_rows(result, other, deployment, where)
        return listed.counts(match_name("column", count_by, listed.all_rows.columns))
    if other:
        return disagreement_table(Disagreement.between(result, other, deployment.rule))
    return slices_table(result, deployment, error_kinds(result, deployment.rule, tested_dataset_of(result)))
