"""`baserate runs`"""

from typing import Any

import click

from baserate.cli import options as shared
from baserate.datasets.errors import InputError


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--compare", is_flag=True, help="Show how two runs differ on the same test rows.")
@click.option("--delete", is_flag=True, help="Delete the results with these IDS.")
@shared.deployment_options
@shared.json_option
def runs(ids: tuple[str, ...], compare: bool, delete: bool, as_json: bool, **options: Any) -> None:
    """List stored results, or show those with these IDS. The start of an id is enough."""
    from baserate.cli.output import print_json, print_views, say
    from baserate.engine.reports.overview import comparison_views
    from baserate.engine.reports.summary import identity, result_summary
    from baserate.engine.results.difference import paired
    from baserate.engine.storage import results as store
    from baserate.engine.views.difference import difference_table
    from baserate.engine.views.history import history_table

    deployment = shared.deployment_of(options)
    if (compare and (delete or len(ids) != 2)) or (delete and not ids):
        raise InputError("--compare takes two ids, and --delete at least one; they do not go together.")
    if not ids and deployment.target_fpr is not None:
        raise InputError("The list goes by each model's own decision. For --target-fpr, name the results.")
    if delete:
        say(f"Deleted {', '.join(store.delete(ids))}.")
    elif compare:
        first, second = map(store.load, ids)
        if as_json:
            found = paired(first, second, deployment.target_fpr).differences
            # Single fits cannot show the luck of training, so there is no verdict.
            print_json(
                [
                    {
                        "metric": each.metric,
                        "first": each.first,
                        "second": each.second,
                        "difference": each.gap,
                        "exceeds_noise": None,
                    }
                    for each in found
                ]
            )
        else:
            print_views([difference_table(first, second, deployment)])
    elif results := [store.load(prefix) for prefix in ids]:
        if as_json:
            print_json([result_summary(result, deployment) for result in results])
        else:
            print_views(comparison_views(results, deployment))
    else:
        stored, problems = store.list_stored()
        for problem in problems:
            say(problem)
        if as_json:
            print_json([identity(listed.result, listed.marks) | {"metrics": listed.metrics} for listed in stored])
        else:
            print_views([history_table(stored)])
