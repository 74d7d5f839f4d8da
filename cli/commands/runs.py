"""`baserate runs`"""

from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import deployment_from
from baserate.datasets.errors import InputError


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--compare", is_flag=True, help="Show how two runs differ on the same test rows.")
@click.option("--delete", is_flag=True, help="Delete the results with these IDS.")
@shared.deployment_options
@shared.json_option
def runs(ids: tuple[str, ...], compare: bool, delete: bool, as_json: bool, **options: Any) -> None:
    """List stored results, or show those with these IDS. A prefix of an id is enough."""
    from baserate.cli.output import print_json, print_message, print_views
    from baserate.engine.reports.overview import comparison_views
    from baserate.engine.reports.summary import result_summary, run_header
    from baserate.engine.results.difference import paired
    from baserate.engine.storage import results as store
    from baserate.engine.views.difference import difference_table
    from baserate.engine.views.history import history_table

    deployment = deployment_from(options)
    if (compare and (delete or len(ids) != 2)) or (delete and not ids):
        raise InputError("--compare takes two ids, and --delete at least one. They cannot be combined.")
    if not ids and deployment.target_fpr is not None:
        raise InputError("--target-fpr needs result ids. The list uses each model's own decision.")
    if delete:
        print_message(f"Deleted {', '.join(store.delete(ids))}.")
    elif compare:
        first, second = map(store.load, ids)
        if as_json:
            differences = paired(first, second, deployment.target_fpr).differences
            print_json(
                [
                    {
                        "metric": each.metric,
                        "first": each.first,
                        "second": each.second,
                        "difference": each.gap,
                        "exceeds_noise": None,  # unknown: single fits do not show the variance of training
                    }
                    for each in differences
                ]
            )
        else:
            print_views([difference_table(first, second, deployment)])
    elif ids:
        results = [store.load(prefix) for prefix in ids]
        if as_json:
            print_json([result_summary(result, deployment) for result in results])
        else:
            print_views(comparison_views(results, deployment))
    else:
        stored, problems = store.list_stored()
        for problem in problems:
            print_message(problem)
        if as_json:
            print_json([run_header(listed.result, listed.marks) | {"metrics": listed.metrics} for listed in stored])
        else:
            print_views([history_table(stored)])
