"""P3: the model learns from what it could not have had."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from baserate.engine.audit.bench import Bench, some_of
from baserate.engine.audit.evidence import change, changed, comparison, scores_of
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.power import Probe
from baserate.engine.evaluation import Evaluation
from baserate.engine.execute import with_curve
from baserate.engine.features.scalers import signed_log
from baserate.engine.fitting import encoder_for, targets
from baserate.engine.pipeline.default_split import default_split
from baserate.engine.pipeline.time_cuts import strata
from baserate.engine.result import Part
from baserate.engine.views import wording
from baserate.engine.views.values import Cell, Column, Table

SEEN_SHARE = FUTURE_SHARE = 0.05
TRIMMED = 0.05


def _only(evaluation: Evaluation, kept: np.ndarray) -> Evaluation:
    return evaluation.on(some_of(evaluation.test, kept, evaluation.outcome.has_benign))


def seen(bench: Bench) -> Finding:
    bench.need_rows_that_can_repeat()
    if len(bench.result.done.repeats):
        return _set_aside(bench.evaluation)
    test, runs = bench.evaluation.test, {"all test rows": bench.evaluation}
    share = bench.evaluation.seen_share
    of_attacks = float(test.seen[test.labels > 0].mean()) if test.labels.any() else 0.0
    summary = f"{wording.percent(share)} of test rows were seen in training"
    if of_attacks >= SEEN_SHARE > share:
        summary = f"{wording.percent(of_attacks)} of the test attacks were seen in training"
    if 0 < share < 1:
        runs["unseen rows alone"] = _only(bench.evaluation, ~test.seen)
        summary += f"; on the others alone {changed(*reversed(runs.values()))}"
    evidence = {"seen_share": share, "seen_share_of_attacks": of_attacks, "scores": scores_of(runs)}
    summary = f"{summary}." if share else "No test row was seen in training."
    is_found = max(share, of_attacks) >= SEEN_SHARE
    what_if = {} if bench.experiment.split == "grouped" else {"split": "grouped"}
    return finding(
        is_found,
        summary,
        evidence,
        comparison("Seen and unseen rows", runs, name="seen-and-unseen-rows"),
        what_if=what_if,
    )


def _set_aside(evaluation: Evaluation) -> Finding:
    outcome = evaluation.outcome
    everything = evaluation.on(with_curve(outcome.test.joined(outcome.repeats), outcome.has_benign))
    runs = {"new rows, as reported": evaluation, "with the repeats": everything}
    summary = (
        f"{wording.percent(evaluation.seen_share)} of test rows repeat a training row and are left out; "
        f"with them {changed(everything, evaluation)}."
    )
    evidence = {"seen_share": evaluation.seen_share, "scores": scores_of(runs)}
    return finding(False, summary, evidence, comparison("Seen and unseen rows", runs, name="seen-and-unseen-rows"))


def future(bench: Bench) -> Finding:
    times, trial = bench.times, bench.trial
    rows = np.flatnonzero(np.isin(trial.parts, (Part.TRAIN, Part.TEST)) & ~np.isnat(times))
    micros, is_test = times[rows].view(np.int64), trial.parts[rows] == Part.TEST
    if is_test.all() or not is_test.any():
        raise NotApplicable("The training or the test rows have no times.")

    def is_early(keys: np.ndarray) -> np.ndarray:
        """For each test row, whether a training row of the same key comes later."""
        early = np.zeros(len(rows), bool)
        for each in strata(keys):
            early[each] = micros[each] < micros[each][~is_test[each]].max(initial=micros.min())
        return early[is_test]

    labels = trial.labels[rows]
    # Benign rows fill every hour, so only for an attack does the time split promise an order.
    is_attack = (labels > 0)[is_test] | (not trial.has_benign)
    overall = float(is_early(np.zeros_like(labels)).mean())
    same_attack = float(is_early(labels)[is_attack].mean()) if is_attack.any() else overall
    summary = "Test rows come after all training rows."
    if same_attack >= FUTURE_SHARE:
        summary = f"{wording.percent(same_attack)} of test attacks come before a training row of their own class."
    elif overall:
        summary = (
            f"Each attack is in time order, though {wording.percent(overall)} of test rows precede some training row."
        )
    shares = {"of the same attack": same_attack, "of any class": overall}
    table = Table(
        "Test rows before training rows",
        [Column("a later training row", left=True), Column("test rows")],
        [[Cell(name), wording.percent_cell(share)] for name, share in shares.items()],
        notes=["The first is a share of the attacks. Only the forward split rules out both."],
        name="test-rows-before-training-rows",
    )
    in_time = default_split(bench.dataset, replace(bench.experiment, protocol="sound"), bench.job.model)
    split = in_time if in_time == "time" and bench.experiment.split != "time" else "forward"
    evidence = {"within_attack": same_attack, "overall": overall}
    return finding(same_attack >= FUTURE_SHARE, summary, evidence, table, what_if={"split": split})


def preparation(bench: Bench) -> Finding:
    bench.need_a_fair_test()
    trial = bench.sample
    everything = np.flatnonzero(trial.parts <= Part.TEST)
    what = "vocabulary" if bench.features.column else "scaler"
    runs, gains = {"as run": bench.reference.evaluation}, []
    if bench.job.scaler != "none" or bench.features.column:
        snooping = bench.training_set(trial)
        snooping.encoder = encoder_for(trial, everything, bench.job.scaler)
        runs[f"{what} fitted on all rows"] = bench.refit(trial, training=snooping).evaluation
        gains.append(change(*reversed(runs.values())))
    if bench.experiment.features == "columns" and trial.table.width >= 4 and not bench.job.model.is_detector:
        count = min(trial.table.width // 2, 10)
        for name, rows in {"training rows": trial.rows(Part.TRAIN), "all rows": everything}.items():
            probe = Probe(rows, targets(trial.labels[rows], bench.experiment.task), trial.groups[rows], bench.rng())
            best = sorted(list(probe.powers(trial.table[probe.rows]))[:count])
            runs[f"{count} columns chosen on {name}"] = bench.refit(replace(trial, table=trial.table[best])).evaluation
        gains.append(change(*reversed(list(runs.values())[-2:])))
    if len(runs) == 1:
        raise NotApplicable("The model takes no scaler, and there is nothing to select.")
    gain = max(gains)
    summary = f"This run prepares on training rows only; doing so on all rows would change MCC by {gain:+z.3f} at best."
    table = comparison("Preparing on all rows", runs, name="preparing-on-all-rows")
    return finding(False, summary, {"gain": gain, "scores": scores_of(runs)}, table, sampled=bench.is_sampled)


def outliers(bench: Bench) -> Finding:
    bench.need_a_fair_test()
    rows, tested = bench.sample.rows(Part.TEST), bench.trial.rows(Part.TEST)
    matrix = bench.encoder.matrix(rows)
    sizes = signed_log(np.diff(matrix.indptr)[:, None] if issparse(matrix) else matrix)
    distance = (((sizes - sizes.mean(axis=0)) / sizes.std(axis=0).clip(1e-9)) ** 2).mean(axis=1)
    usual = rows[distance <= np.quantile(distance, 1 - TRIMMED)]
    runs = {
        name: _only(bench.evaluation, np.isin(tested, kept))
        for name, kept in {"as run": rows, f"the oddest {TRIMMED:.0%} removed": usual}.items()
    }
    gain = change(*reversed(runs.values()))
    summary = f"This run keeps every test row; dropping the oddest {TRIMMED:.0%} would change MCC by {gain:+z.3f}."
    table = comparison("Removing outliers from the test rows", runs, name="removing-outliers-from-the-test-rows")
    return finding(False, summary, {"gain": gain, "scores": scores_of(runs)}, table, sampled=len(rows) < len(tested))
