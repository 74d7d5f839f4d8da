"""baserate from Python. It shares the app's store.

Fits and audits run in the calling process, unless a `time_limit` or a `scheduler` is given.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from baserate.datasets.common.options import checked, fields_from, refuse_unknown, values_of
from baserate.datasets.common.params import FlagParam, IntParam, Value
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.load import Loader
from baserate.datasets.source import Source, as_source
from baserate.engine.api.options import (
    Data,
    DeploymentOptions,
    ExecutorOptions,
    ExperimentOptions,
    Names,
    PredictOptions,
    ReadingOptions,
    RunOptions,
    Swept,
    lists_options,
)
from baserate.engine.api.planning import Arguments, executor_for, results_of, settings_from
from baserate.engine.api.prediction import Prediction
from baserate.engine.api.results import Comparison, Result
from baserate.engine.audit import storage
from baserate.engine.audit.audit import Audit, all_check_codes
from baserate.engine.audit.driver import apply_finding, run_audit
from baserate.engine.audit.selection import AuditSettings
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.parts import Part
from baserate.engine.reports import error_analysis, paper
from baserate.engine.reports.audit_summary import audit_summary
from baserate.engine.reports.comparison_summary import repeats_summary, run_summaries
from baserate.engine.reports.experiment_file import read_experiment_file
from baserate.engine.reports.summary import parts_table, predictions_table
from baserate.engine.results import comparison
from baserate.engine.results import prediction as engine_prediction
from baserate.engine.results import result as engine_result
from baserate.engine.results.prediction import NewScores
from baserate.engine.results.repeats import RepeatedRun
from baserate.engine.studies.runner import StudyRunner, StudyState
from baserate.engine.studies.study import StudySettings, find_study
from baserate.engine.workers.config import ExecutorConfig
from baserate.engine.workers.executor import InProcess
from baserate.engine.workers.planning import Planner, comparison_of
from baserate.engine.workers.predicting import new_source, read_new, score_new
from baserate.engine.workers.protocol import Progress, WorkerFailed
lazy from baserate.datasets.flows.export import FlowExport
lazy from baserate.engine.pipeline.prepare import prepare_split

__all__ = [
    "Comparison",
    "InputError",
    "Prediction",
    "Result",
    "Source",
    "WorkerFailed",
    "audit",
    "compare",
    "error_rows",
    "flows",
    "load",
    "predict",
    "predictions",
    "reproduce",
    "run",
    "split",
    "study",
    "summary",
]


@lists_options
def load(data: Data, **options: Unpack[ReadingOptions]) -> Dataset:
    """Read a dataset's name, a path, a Source or a DataFrame."""
    refuse_unknown(options, ReadingOptions.__annotations__)
    loader = Loader()
    return loader.read(as_source(replace(loader.source_of(data), **fields_from(Source, options))))


@lists_options
def run(
    data: Data,
    model: Any = None,
    scaler: str | None = None,
    *,
    params: Mapping[str, Value] | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Run one experiment, or load its stored result: `run(frame, "binlr", test_share=0.2, repeats=5)`.

    `model` is a built-in name, "package.module:Class", or an estimator object, which is copied and never changed.
    `scaler` is "standard" by default, and "none" for a Pipeline. `tune` may be a grid, such as {"C": [0.1, 1]}.
    Bad data or options raise InputError. A fit that goes wrong gives a result whose `status` and `reason` say so.
    """
    refuse_unknown(options, RunOptions.__annotations__)
    arguments = Arguments(data, options, allows_several=False)
    with executor_for(options) as executor:
        planned = arguments.plan_one(model, scaler, params, executor)
        return Result.of(planned.finished(results_of([planned], executor)))


@lists_options
def compare(
    data: Swept[Data],
    models: Mapping[str, Any] | Sequence[Any] | Any = None,
    scaler: Swept[str | None] = None,
    **options: Unpack[RunOptions],
) -> Comparison:
    """Run several models, and test each against the best: `compare(frame, {"ours": pipe, "SVM": "linsvc"}, repeats=5)`.

    A model is what `run` takes; or a dict with `model` and any of `params`, `tune` and options of its own; or a frame
    or file of scores that were made elsewhere on the rows that `split` gives.
    Any option, and the data, may take a list of values, or a dict that names each. Every combination is run.
    """
    refuse_unknown(options, RunOptions.__annotations__)
    arguments = Arguments(data, {**options, "scaler": scaler}, allows_several=True)
    with executor_for(options) as executor:
        planned = arguments.plan_several(models, executor)
        return Comparison(comparison_of(planned, results_of(planned, executor), options.get("rank_by")))


@lists_options
def predict(
    data: Data,
    on: Data,
    model: Any = None,
    scaler: str | None = None,
    *,
    all_benign: bool = False,
    params: Mapping[str, Value] | None = None,
    **options: Unpack[PredictOptions],
) -> Prediction:
    """Fit a model as `run` does, and score the rows of `on`, which need no labels: `predict(frame, "lab.pcap").rows`.

    Rows are flagged by the threshold for the lowest FPR that the validation rows resolve, unless you set another.
    `all_benign` says that `on` holds no attack, so that whatever is flagged is a false alarm.
    """
    refuse_unknown(options, PredictOptions.__annotations__)
    all_benign = FlagParam(False).check("all_benign", all_benign)
    arguments = Arguments(data, options, allows_several=False)
    with executor_for(options) as executor:
        planned = arguments.plan_one(model, scaler, params, executor)
        job, source = planned.first, arguments.loader.source_of(on)
        source = source if isinstance(on, Source) else new_source(job.experiment.data, source.name)
        new = read_new(job, source, arguments.loader.read)
        *_, scores = (event for event in score_new(job, new, executor) if isinstance(event, NewScores))
    verdicts = engine_prediction.Prediction(scores, planned.deployment, all_benign)
    return Prediction(verdicts, new, [*job.experiment.sources, source])


@lists_options
def flows(capture: Source | str | Path | Sequence[str | Path], **options: Unpack[ReadingOptions]) -> pl.DataFrame:
    """Return what `baserate flows` writes: the flows of one or more captures, in the corrected CICIDS2017's columns."""
    refuse_unknown(options, ReadingOptions.__annotations__)
    if isinstance(capture, list | tuple) and capture:
        capture = Source(capture[0], more=tuple(capture[1:]))
    return FlowExport(as_source(replace(as_source(capture), **fields_from(Source, options)))).frame()


@lists_options
def split(data: Data, *, repeat: int = 0, **options: Unpack[ExperimentOptions]) -> pl.DataFrame:
    """Return the `row`, `part` and `label` of every row, as a classifier gets them in one repeat, counted from 0.

    Train elsewhere on the "train" rows, add a `score` for the others, and pass the frame to `compare`.
    """
    refuse_unknown(options, ExperimentOptions.__annotations__)
    job = Arguments(data, options, allows_several=False).plan_one("majority", None, None, InProcess(None)).first
    split_data = prepare_split(job.repeated(IntParam(0, minimum=0).check("repeat", repeat)))
    parts = np.where(split_data.parts == Part.SPARE, Part.UNUSED, split_data.parts)
    return parts_table(parts, split_data.labels, split_data.classes, len(job.dataset))


@lists_options
def audit(
    data: Data,
    model: Any = None,
    scaler: str | None = None,
    *,
    fast: bool = False,
    fail_on_findings: bool = False,
    fail_on: Names = (),
    ignore: Names = (),
    apply: str | None = None,
    params: Mapping[str, Value] | None = None,
    **options: Unpack[RunOptions],
) -> dict[str, Any]:
    """Audit the experiment that `run` would run, and return what `baserate audit --json` prints.

    `fast`, `ignore` and `apply` are as in the command. `fail_on_findings` and `fail_on` fill the list under "failing".
    With `repeats`, the first is audited.
    """
    refuse_unknown(options, RunOptions.__annotations__)
    settings = checked(AuditSettings(fast, fail_on_findings, fail_on, ignore, apply))  # type: ignore[arg-type]
    settings.validate()
    wanted = all_check_codes(settings.fast)
    arguments = Arguments(data, options, allows_several=False)
    with executor_for(options) as executor:
        planned = arguments.plan_one(model, scaler, params, executor)
        repeated = planned.finished(results_of([planned], executor))
        if failed := repeated.unfinished:
            raise InputError(f"There is no result to audit. The run is {failed.status}: {failed.reason}")
        events = run_audit(planned.first, storage.load_audit(repeated.first), wanted, executor)
        *_, finished = (event for event in events if isinstance(event, Audit))
        finished, applied = replace(finished.only(wanted), ignored=settings.ignored_names), None
        if settings.applied_code:
            runs = apply_finding(planned.first, finished.finding(settings.applied_code, planned.deployment), executor)
            (applied,) = (event for event in runs if not isinstance(event, Progress))
    repeats = repeats_summary(comparison.Comparison([repeated]), repeated)
    return audit_summary(finished, planned.deployment, settings, applied) | {"repeated": repeats}


@lists_options
def reproduce(
    file: str | Path,
    out: str | Path,
    *,
    allow_import: bool = False,
    refit: bool = False,
    force: bool = False,
    **options: Unpack[ExecutorOptions],
) -> dict[str, Comparison]:
    """Do what `baserate reproduce FILE --out DIR` does, and return each table's comparison by its name."""
    refuse_unknown(options, ExecutorOptions.__annotations__)
    flags = {"allow_import": allow_import, "refit": refit, "force": force}
    allow_import, refit, force = (FlagParam(False).check(name, value) for name, value in flags.items())
    file, out = Path(file).expanduser(), Path(out).expanduser()
    requests = read_experiment_file(file, allow_import=allow_import)
    paper.check_folder(out)
    with paper.importing_beside(file, allow_import), executor_for(options) as executor:
        tables = paper.plan_tables(requests, Planner(executor))
        results = results_of([each for table in tables for each in table.runs], executor, trust_external=not refit)
    return {name: Comparison(each) for name, each in paper.write_paper(file, tables, results, out, force=force).items()}


def study(name: str, data: Source | str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Run a published study, and return what `baserate study NAME --json` prints.

    `options` are those of that command, with underscores: `study("label-noise", "my.csv", share=0.2)`.
    """
    chosen = find_study(name)
    own = [each.name for each in chosen.options]
    refuse_unknown(options, [*own, *ExecutorOptions.__annotations__, *ReadingOptions.__annotations__])
    given = {
        each.name: each.param.check(each.name, options[each.name]) for each in chosen.options if each.name in options
    }
    reading = fields_from(Source, {key: value for key, value in options.items() if key not in own})
    source = as_source(replace(Source("") if data is None else as_source(data), **reading))
    settings = StudySettings(source, chosen.defaults | given)
    state = StudyState(chosen, settings)
    with closing(settings_from(ExecutorConfig, options).executor()) as executor:
        for event in StudyRunner(chosen, executor).run(settings):
            state.update(event)
    return state.summary()


@lists_options
def summary(result: Result, **options: Unpack[DeploymentOptions]) -> dict[str, Any]:
    """Return what `baserate run --json` prints for one run."""
    refuse_unknown(options, DeploymentOptions.__annotations__)
    return run_summaries(comparison.Comparison([_run_of(result, options)]))[0]


def predictions(result: Result, target_fpr: float | None = None, **options: Any) -> pl.DataFrame:
    """Return what `--predictions` writes: the part, label, score and prediction of every row."""
    refuse_unknown(options, ["target_fpr", "alerts_per_day", "alert_gap"])
    run = _run_of(result, options if target_fpr is None else {"target_fpr": target_fpr, **options})
    if result.predictions is None:
        raise InputError(f"There are no predictions. The run is {result.status}: {result.reason}")
    return predictions_table(result, run.deployment.rule)


def error_rows(result: Result, against: Result | None = None, **options: Unpack[DeploymentOptions]) -> pl.DataFrame:
    """Return the test rows, worst first, with `class`, `called`, `wrong` and `score` before the data's own columns.

    With `against`, return only the rows on which the two runs decide differently. For where errors gather, see
    `result.table("slices")`.
    """
    refuse_unknown(options, DeploymentOptions.__annotations__)
    run, other = _run_of(result, options), against and _run_of(against, {}).first
    for each in (result, against):
        if each and each.predictions is None:
            raise InputError(f"There are no rows. The run is {each.status}: {each.reason}")
    return error_analysis.error_rows(run.first, other, run.deployment).frame()


def _run_of(result: object, options: Mapping[str, Any]) -> RepeatedRun:
    """Return the result with its repeats, under the deployment that it was run with and these changes to it."""
    if not isinstance(result, engine_result.Result):
        raise InputError(f"The result must be what `run` returns, not a {type(result).__name__}.")
    run = result.run if isinstance(result, Result) else RepeatedRun((result,), Deployment())
    has_new_rule = "target_fpr" in options or "alerts_per_day" in options
    kept = run.deployment.with_rule() if has_new_rule else run.deployment
    return RepeatedRun(run.results, settings_from(Deployment, {**values_of(kept), **options}))
