"""`baserate report`"""

from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import deployment_from
from baserate.datasets.errors import InputError
from baserate.engine.core.choices import Choices
lazy from baserate.cli.output import export_results
lazy from baserate.engine.audit.storage import load_audit
lazy from baserate.engine.reports.export import check_target
lazy from baserate.engine.storage import results as store


@click.command()
@click.argument("ids", nargs=-1)
@shared.export_options(default="report.html")
@shared.style_options
@shared.click_options(Choices, "rank_by")
@shared.deployment_options
def report(ids: tuple[str, ...], **options: Any) -> None:
    """Export stored results. Without IDS: the newest, and all others with the same set-up.

    The extension sets the format: .html for a report; .csv, .md or .tex for a table; .pdf, .svg or .png for a plot.
    """
    results = [store.load(prefix) for prefix in ids or store.newest_comparison()]
    check_target(options["out"], options["force"], [each for result in results for each in result.experiment.sources])
    if not results:
        raise InputError("Nothing is stored yet. Run something first.")
    comparison = store.with_repeats(results, deployment_from(options), options["rank_by"])
    export_results(comparison, options, audits=list(map(load_audit, results)))
    print(options["out"])
