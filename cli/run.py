"""`baserate run DATA`"""

import sys
from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.waiting import wait_for
from baserate.datasets.errors import InputError
from baserate.engine.experiment import Experiment


@click.command()
@click.argument("data", nargs=-1, required=True)
@shared.experiment_options
@shared.reading_options
@shared.data_options
@click.option("--predictions", type=click.Path(dir_okay=False, path_type=Path), help="Write every row's score as CSV.")
@shared.force_option
@shared.json_option
def run(data: tuple[str, ...], predictions: Path | None, force: bool, as_json: bool, **options: Any) -> None:
    """Fit models and print how good they are.

    Without --model and --scaler: lightgbm, and standard where a model needs a scaler.
    """
    choices = shared.choices_of(data, options, [Experiment.model], [Experiment.scaler])
    reading = shared.reading_of(options)
    if predictions and len(choices.models) * len(choices.scalers) > 1:
        raise InputError("--predictions takes one model and one scaler.")
    workplace = shared.workplace_of(options)
    warm = workplace.warm_up()

    from baserate.cli.output import print_json, print_views
    from baserate.datasets.load import load
    from baserate.engine.exports.files import check_target, write_predictions
    from baserate.engine.job import combinations, plan
    from baserate.engine.summary import result_summary
    from baserate.engine.views.overview import comparison_views

    if predictions:
        check_target(predictions, force, any_ending=True)
    base = choices.base
    dataset, other = load(base.data), load(base.test_on) if base.test_on else None
    experiments = combinations(base, choices.models, choices.scalers, choices.params)
    jobs = [plan(experiment, dataset, other) for experiment in experiments]
    results = wait_for(jobs, workplace, warm)
    if as_json:
        summaries = {job_id: result_summary(result, reading) for job_id, result in results.items()}
        print_json([summaries[job.id] | {"scaler": asked.scaler} for job, asked in zip(jobs, experiments, strict=True)])
    else:
        print_views(comparison_views([results[job_id] for job_id in dict.fromkeys(job.id for job in jobs)], reading))
    if predictions and results[jobs[0].id].outcome:
        write_predictions(results[jobs[0].id], predictions, reading.target_fpr)
    statuses = {result.status for result in results.values()}
    sys.exit(int("done" not in statuses or bool(statuses & {"failed", "cancelled"})))
