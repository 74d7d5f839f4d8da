"""`baserate run DATA`"""

import sys
from itertools import cycle
from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import choices_from, deployment_from, executor_config_from, plan_jobs, start_executor
from baserate.datasets.errors import InputError
from baserate.engine.core.experiment import Experiment


@click.command()
@click.argument("data", nargs=-1, required=True)
@shared.experiment_options
@shared.deployment_options
@shared.data_options
@click.option("--predictions", type=click.Path(dir_okay=False, path_type=Path), help="Write every row's score as CSV.")
@shared.export_options(default=None)
@shared.json_option
def run(data: tuple[str, ...], predictions: Path | None, force: bool, as_json: bool, **options: Any) -> None:
    """Fit models and print how good they are.

    The default model is lightgbm for a table, and depends on the kind of data otherwise. The default scaler is
    standard, for models that need one.
    """
    choices = choices_from(data, options, [Experiment.scaler])
    deployment = deployment_from(options)
    if predictions and max(len(choices.models), len(choices.scalers)) > 1:
        raise InputError("--predictions takes one model and one scaler.")
    executor = start_executor(executor_config_from(options))

    from baserate.cli.output import export_results, print_json, print_views
    from baserate.cli.waiting import wait_for_fits
    from baserate.engine.reports.export import check_distinct_outputs, check_target, write_predictions
    from baserate.engine.reports.overview import comparison_views
    from baserate.engine.reports.summary import result_summary

    if predictions:
        check_target(predictions, force, choices.base.sources, any_ending=True)
    if options["out"]:
        check_target(options["out"], force, choices.base.sources)
    if predictions and options["out"]:
        check_distinct_outputs(predictions, options["out"])
    jobs = plan_jobs(choices)
    results = wait_for_fits(jobs, executor)
    in_order = [results[job_id] for job_id in dict.fromkeys(job.id for job in jobs)]
    if as_json:
        summaries = {job_id: result_summary(result, deployment) for job_id, result in results.items()}
        # One entry per model and scaler, even where a model ignores scale and its entries share one job.
        print_json([summaries[job.id] | {"scaler": scaler} for job, scaler in zip(jobs, cycle(choices.scalers))])
    else:
        print_views(comparison_views(in_order, deployment))
    export_results(in_order, deployment, options)
    if predictions and results[jobs[0].id].predictions:
        write_predictions(results[jobs[0].id], predictions, deployment.target_fpr)
    statuses = {result.status for result in results.values()}
    if "done" not in statuses or statuses & {"failed", "cancelled"}:
        sys.exit(1)
