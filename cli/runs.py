"""`baserate runs`"""

from typing import Any

import click

from baserate.cli import options as shared


@click.command()
@click.argument("ids", nargs=-1)
@shared.reading_options
@shared.json_option
def runs(ids: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """List stored results, or show those with these IDS. The start of an id is enough."""
    from baserate.cli.output import print_json, print_views, say
    from baserate.engine.runs import store
    from baserate.engine.summary import identity, result_summary
    from baserate.engine.views.history import history_table
    from baserate.engine.views.overview import comparison_views

    reading = shared.reading_of(options)
    if results := [store.load(prefix) for prefix in ids]:
        if as_json:
            print_json([result_summary(result, reading) for result in results])
        else:
            print_views(comparison_views(results, reading))
        return
    stored = []
    for listed in store.listing():
        stored.append(listed) if isinstance(listed, store.Listed) else say(str(listed))
    if as_json:
        print_json([identity(listed.result, listed.marks) | {"metrics": listed.metrics} for listed in stored])
    else:
        print_views([history_table(stored)])
