"""`baserate reproduce FILE`"""

from pathlib import Path
from typing import Any

import click

from baserate.cli import options as shared
from baserate.cli.settings import executor_config_from, start_executor
lazy from baserate.cli.output import print_json, print_message, print_views
lazy from baserate.cli.waiting import exit_if_unfinished, wait_for_fits
lazy from baserate.engine.reports import paper
lazy from baserate.engine.reports.comparison_summary import run_summaries
lazy from baserate.engine.reports.experiment_file import read_experiment_file
lazy from baserate.engine.workers.planning import Planner, all_jobs


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="The folder to write.")
@click.option("--allow-import", is_flag=True, help="Let the file name models to import. That runs their code.")
@click.option("--refit", is_flag=True, help="Fit imported models again, even if their code is unchanged.")
@click.option("--force", is_flag=True, help="Also replace files in DIR that were edited, or that are not ours.")
@shared.executor_options
@shared.json_option
def reproduce(
    file: Path, out: Path, allow_import: bool, refit: bool, force: bool, as_json: bool, **options: Any
) -> None:
    """Run an experiment file, and write every table and figure.

    Only the runs that are not stored yet are fitted, so after an interruption it carries on where it stopped.
    """
    config = executor_config_from(options)

    requests = read_experiment_file(file, allow_import=allow_import)
    paper.check_folder(out)
    with paper.importing_beside(file, allow_import):
        executor = start_executor(config)
        tables = paper.plan_tables(requests, Planner(executor))
        jobs = all_jobs([run for table in tables for run in table.runs])
        results = wait_for_fits(jobs, executor, trust_external=not refit)
    if any(result.status == "cancelled" for result in results.values()):
        raise click.ClickException("Stopped. Finished runs are stored, and the same command carries on from them.")
    comparisons = paper.write_paper(file, tables, results, out, force=force)
    if as_json:
        print_json({name: run_summaries(comparison) for name, comparison in comparisons.items()})
    else:
        print_views(paper.captioned_table(each, comparisons[each.name]) for each in requests)
    print_message(f"Wrote {out}. index.html and index.tex there show every table and figure.")
    exit_if_unfinished(results.values())
