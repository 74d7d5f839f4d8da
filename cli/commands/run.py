"""`baserate run DATA`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import (
    choices_from,
    deployment_from,
    executor_config_from,
    plan_runs,
    start_executor,
    style_from,
)
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
lazy from baserate.cli.output import export_results, print_json, print_views
lazy from baserate.cli.waiting import exit_if_unfinished, wait_for_fits
lazy from baserate.engine.reports import export
lazy from baserate.engine.reports.comparison_summary import run_summaries
lazy from baserate.engine.reports.experiment_file import experiment_file_text
lazy from baserate.engine.reports.overview import printed_views
lazy from baserate.engine.reports.summary import predictions_table
lazy from baserate.engine.results.comparison import Comparison
lazy from baserate.engine.views.comparison import renamable
lazy from baserate.engine.workers.planning import PlannedRun, all_jobs, comparison_of, distinct


@click.command()
@click.argument("data", nargs=-1, required=True)
@shared.experiment_options
@shared.click_options(Deployment, can_vary=True)
@shared.click_options(Source, can_vary=True)
@click.option("--predictions", type=click.Path(dir_okay=False, path_type=Path), help="Write every row's score as CSV.")
@shared.export_options(default=None)
@shared.style_options
@shared.json_option
def run(data: tuple[str, ...], predictions: Path | None, force: bool, as_json: bool, **options: Any) -> None:
    """Fit models and print how good they are.

    The default model is lightgbm for a table, and depends on the kind of data otherwise. The default scaler is
    standard, for models that need one.

    An option may take several values, as in --seed 0,1 or --drop 'none|*IAT*', and every combination is run.
    --out FILE.toml writes an experiment file for `baserate reproduce`.
    """
    choices, deployment, style = choices_from(data, options), deployment_from(options), style_from(options)
    out = options["out"]
    if predictions and (choices.size > choices.repeats or choices.scores):
        raise InputError("--predictions takes one model and one scaler.")
    if not out and (options["view"] or style.caption or style.tex_label):
        raise InputError("--view, --caption and --tex-label are for an export. Add --out FILE.")
    executor = start_executor(executor_config_from(options))

    if predictions:
        export.check_target(predictions, force, choices.sources, any_ending=True)
    if out:
        export.check_target(out, force, choices.sources, also=[export.EXPERIMENT_FILE])
    if predictions and out:
        export.check_distinct_outputs(predictions, out)
    runs = plan_runs(choices, deployment, executor)
    results = wait_for_fits(all_jobs(runs), executor)
    comparison = comparison_of(runs, results, choices.rank_by)
    style.check_names(renamable(comparison))
    if as_json:
        print_json(_summaries(runs, comparison))
    else:
        print_views(printed_views(comparison, style))
    if out and out.suffix.lower() == export.EXPERIMENT_FILE:
        export.write(out, experiment_file_text(choices, deployment, out.parent, style).encode())
    else:
        export_results(comparison, options, choices)
    if predictions and comparison.results[0].predictions:
        export.write_rows(predictions_table(comparison.results[0], deployment.rule), predictions)
    exit_if_unfinished(results.values())


def _summaries(runs: Sequence[PlannedRun], comparison: Comparison) -> list[dict[str, Any]]:
    """Return one entry per model and scaler, even where a model ignores scale and its entries share one run."""
    summaries = dict(zip((run.identity for run in distinct(runs)), run_summaries(comparison), strict=True))
    return [summaries[run.identity] | {"scaler": run.scaler} for run in runs]
