"""`baserate runs`"""

from contextlib import closing
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import deployment_from, executor_config_from
from baserate.datasets.errors import InputError
from baserate.engine.core.choices import USUAL_REPEATS
from baserate.engine.core.deployment import Deployment
lazy from baserate.cli.output import print_json, print_message, print_views
lazy from baserate.cli.waiting import show_progress_events
lazy from baserate.engine.reports.comparison_summary import run_summaries
lazy from baserate.engine.reports.overview import printed_views
lazy from baserate.engine.reports.summary import run_header
lazy from baserate.engine.results.difference import Pair
lazy from baserate.engine.storage import results as store
lazy from baserate.engine.views.difference import difference_table
lazy from baserate.engine.views.history import history_table
lazy from baserate.engine.workers.repeating import repeat_pair


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--compare", is_flag=True, help="Test how two runs differ on the same test rows, by repeating them.")
@click.option(
    "--repeats",
    type=click.IntRange(1, 100),
    metavar="N",
    help=f"For --compare; 1 fits nothing. [default: {USUAL_REPEATS}]",
)
@shared.executor_options
@click.option("--delete", is_flag=True, help="Delete the results with these IDS.")
@shared.deployment_options
@shared.json_option
def runs(ids: tuple[str, ...], compare: bool, delete: bool, as_json: bool, **options: Any) -> None:
    """List stored results, or show those with these IDS. A prefix of an id is enough."""
    deployment = deployment_from(options)
    if (compare and (delete or len(ids) != 2)) or (delete and not ids):
        raise InputError("--compare takes two ids, and --delete at least one. They cannot be combined.")
    if options["repeats"] and not compare:
        raise InputError("--repeats is for --compare.")
    if not ids and deployment.rule is not None:
        flag = "--target-fpr" if deployment.alerts_per_day is None else "--alerts-per-day"
        raise InputError(f"{flag} needs result ids. The list uses each model's own decision.")
    if delete:
        print_message(f"Deleted {', '.join(store.delete(ids))}.")
    elif compare:
        _compare(ids, deployment, as_json, options)
    elif ids:
        comparison = store.with_repeats(map(store.load, ids), deployment)
        if as_json:
            print_json(run_summaries(comparison))
        else:
            print_views(printed_views(comparison))
    else:
        stored, problems = store.list_stored()
        for problem in problems:
            print_message(problem)
        if as_json:
            print_json([run_header(listed.result, listed.marks) | {"metrics": listed.metrics} for listed in stored])
        else:
            print_views([history_table(stored)])


def _compare(ids: tuple[str, ...], deployment: Deployment, as_json: bool, options: dict[str, Any]) -> None:
    results = list(map(store.load, ids))
    with closing(executor_config_from(options).executor()) as executor:
        (pair,) = show_progress_events(repeat_pair(results, options["repeats"], deployment, executor))
    if not as_json:
        print_views([difference_table(pair.first, pair.second, pair.problem)])
        return
    if pair.problem:
        print_message(pair.problem)
    print_json(
        [
            {
                "metric": each.metric,
                "first": each.first,
                "second": each.second,
                "difference": each.gap,
                "interval": each.interval,
                "p_value": each.p_value,
                "exceeds_noise": each.exceeds_noise,
            }
            for each in Pair(pair.first, pair.second).differences()
        ]
    )
