"""`baserate predict DATA --on NEW --out FILE`"""

from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import choices_from, deployment_from, executor_config_from, plan_runs, start_executor
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.deployment import Deployment
lazy from baserate.cli.output import output_width, print_json, print_message, print_views
lazy from baserate.cli.waiting import show_progress_events
lazy from baserate.datasets.summary import reading_remarks
lazy from baserate.engine.reports import export
lazy from baserate.engine.reports.prediction_summary import prediction_json, prediction_rows
lazy from baserate.engine.results.prediction import Prediction
lazy from baserate.engine.views.prediction import prediction_views
lazy from baserate.engine.workers.predicting import new_source, read_new, score_new


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--on", "names", multiple=True, required=True, metavar="NEW", help="A table or capture to score.")
@click.option("-o", "--out", type=click.Path(dir_okay=False, path_type=Path), help="A .csv or .parquet file of scores.")
@click.option("--force", is_flag=True, help="Replace a file that exists.")
@click.option("--all-benign", is_flag=True, help="NEW holds no attack, so whatever is flagged is a false alarm.")
@shared.experiment_options
@shared.click_options(Deployment, "target_fpr", "alerts_per_day", "alert_gap")
@shared.click_options(Source)
@shared.json_option
def predict(
    data: tuple[str, ...],
    names: tuple[str, ...],
    out: Path | None,
    force: bool,
    all_benign: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a model on DATA as `run` does, and score new rows that need no labels.

    Rows are flagged by the threshold for the lowest FPR that DATA's validation rows resolve, unless you set another.
    """
    choices, deployment = choices_from(data, options), deployment_from(options)
    if choices.size > 1 or choices.scores or choices.rank_by:
        raise InputError("predict fits one model once, so it takes no sweep, --repeats, --rank-by or --scores.")
    executor = start_executor(executor_config_from(options))

    source = new_source(choices.base.data, names[0], names[1:])
    if out:
        export.check_rows_target(out, force, [*choices.sources, source])
    job = plan_runs(choices, deployment, executor)[0].first
    new = read_new(job, source)
    for remark in reading_remarks(new, with_labels=False):
        print_message(remark)
    (scores,) = show_progress_events(score_new(job, new, executor))
    prediction = Prediction(scores, deployment, all_benign)
    if out:
        export.write_rows(prediction_rows(prediction, new), out)
    if as_json:
        print_json(prediction_json(prediction))
    else:
        print_views(prediction_views(prediction, min(output_width(), 100)))
    if out:
        print_message(f"Wrote {len(new):,} rows to {out}.")
