"""P10: an attacker who knows that the detector is there. All of this acts on feature rows; no traffic is made."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

from baserate.datasets.errors import listing
from baserate.engine.audit.bench import Bench, relabelled, some
from baserate.engine.audit.evidence import comparison, scores_of
from baserate.engine.audit.findings import Finding, NotApplicable, finding
from baserate.engine.audit.padding import is_cicflowmeter, numbers_of, padded_and_delayed
from baserate.engine.features.encoding import Encoder
from baserate.engine.fitting import Fitted
from baserate.engine.result import Part
from baserate.engine.views import wording
from baserate.engine.views.values import Axis, Cell, Column, Plot, Series, Table

EVADED, POISONED_LOSS = 0.2, 0.05
POISONED = (0.1, 0.3)
PADDINGS, STRETCHES = (0, 4, 16, 64, 256, 1_024), (1, 1.1, 1.3, 2, 4, 10)
TOKENS = (0, 1, 2, 5, 10, 25)
_ATTACK_ROWS, _CANDIDATES = 500, 100


@dataclass(frozen=True)
class _Attack:
    powers: str
    budgets: list[str]
    adaptive: list[float]  # recall at each budget
    random: list[float]


def evasion(bench: Bench) -> Finding:
    bench.need_attacks()
    model, tested = bench.reference.model, bench.trial.rows(Part.TEST)
    rows = some(attacks := tested[bench.trial.labels[tested] > 0], _ATTACK_ROWS, bench.rng())
    matrix = model.training.encoder.matrix(rows)
    attack = _pad_and_delay(bench, model, rows, matrix) or _add_tokens(bench, model, rows, matrix)
    if not attack:
        raise NotApplicable(
            "No column is known here that an attacker could raise by padding, delaying or adding tokens."
        )
    before, after = attack.adaptive[0], attack.adaptive[-1]
    if before < EVADED:
        raise NotApplicable(
            f"It catches only {wording.percent(before)} of attacks as they are, so there is little to evade."
        )
    place = next((at for at, recall in enumerate(attack.adaptive) if before - recall >= EVADED), -1)
    summary = (
        f"With {attack.budgets[place]} an adaptive attacker takes recall from {wording.share(before, 2)} to "
        f"{wording.share(attack.adaptive[place], 2)}, and a random one to {wording.share(attack.random[place], 2)}."
    )
    lines = [
        [Cell(budget), *map(wording.share_cell, recalls)]
        for budget, *recalls in zip(attack.budgets, attack.adaptive, attack.random, strict=True)
    ]
    notes = [attack.powers, "This acts on feature rows only; whether the attack would still work is not tested."]
    table = Table(
        "Recall under evasion", [Column("budget", left=True), Column("adaptive"), Column("random")], lines, notes=notes
    )
    x = list(map(float, range(len(lines))))
    axis = Axis("budget", (0, x[-1]), {at: budget.split()[0] for at, budget in zip(x, attack.budgets, strict=True)})
    plot = Plot(
        "Evasion",
        axis,
        wording.share_axis("recall"),
        [Series("adaptive", x, attack.adaptive), Series("random", x, attack.random)],
    )
    return finding(
        before - after >= EVADED,
        summary,
        vars(attack),
        table,
        plot,
        sampled=bench.is_sampled or len(rows) < len(attacks),
    )


def _pad_and_delay(bench: Bench, model: Fitted, rows: np.ndarray, matrix: Any) -> _Attack | None:
    encoder = model.training.encoder
    if not isinstance(encoder, Encoder) or bench.experiment.features != "columns":
        return None
    # Columns that the model is not given still say how those that it is given move.
    data = bench.trial.datasets[-1]
    flows = numbers_of(data.table[data.columns("feature")][rows - (len(bench.trial.labels) - len(data))])
    if not is_cicflowmeter(flows):  # a name such as has_length may only be a flag
        flows = {
            name: values
            for name, values in flows.items()
            if not data.table[name].cast(pl.Float64).is_in([0.0, 1.0]).all()
        }
    if not (moved := [name for name in padded_and_delayed(flows, 1, 2) if name in encoder.spans]):
        return None
    caught = np.array(
        [
            [
                model.judge(encoder.altered(matrix, padded_and_delayed(flows, padding, stretch))).predicted > 0
                for stretch in STRETCHES
            ]
            for padding in PADDINGS
        ]
    )
    allowed = [caught[:budget, :budget] for budget in range(1, len(PADDINGS) + 1)]
    how = (
        "sizes, times and rates move together"
        if is_cicflowmeter(flows)
        else f"by their names, {listing(moved, 6)} move"
    )
    return _Attack(
        f"The attacker may pad each packet it sends and stretch its flows in time; {how}. "
        "The adaptive one has the model, and tries every pair of the amounts listed on each flow.",
        [
            f"{padding:,} bytes a packet and {stretch:g}x the time"
            for padding, stretch in zip(PADDINGS, STRETCHES, strict=True)
        ],
        [float(each.all(axis=(0, 1)).mean()) for each in allowed],
        [float(each.mean()) for each in allowed],
    )


def _add_tokens(bench: Bench, model: Fitted, rows: np.ndarray, matrix: Any) -> _Attack | None:
    columns, present = _tokens(bench, model)
    if not len(columns):
        return None

    def with_added(added: np.ndarray) -> Any:
        """`added` names, for each row, places among `columns`."""
        row, place = np.repeat(np.arange(len(rows)), added.shape[1]), added.ravel()
        if issparse(matrix):
            return csr_array(
                matrix.maximum(
                    csr_array(
                        (present[place], (row.astype(np.int32), columns[place].astype(np.int32))), matrix.shape
                    ).minimum(1)
                )
            )
        changed = matrix.copy()
        changed[row, columns[place]] = present[place]
        return changed

    coef = getattr(model.estimator, "coef_", np.zeros((0, 0)))
    if len(coef) == 1:
        effects, knows = (
            coef[0, columns] * (1 if issparse(matrix) else np.ptp(model.training.matrix[:, columns], axis=0)),
            "reads the weights",
        )
        best = np.argsort(effects, kind="stable")[:_CANDIDATES]
    else:
        training, knows = model.training, "asks the model about each token"
        lean = (
            np.where(training.labels > 0, 1 / max((training.labels > 0).sum(), 1), -1 / (training.labels == 0).sum())
            @ training.matrix
        )
        best = np.argsort(lean[columns], kind="stable")[:_CANDIDATES]
        best = best[
            np.argsort(
                [model.judge(with_added(np.full((len(rows), 1), each))).scores.mean() for each in best], kind="stable"
            )
        ]
    held = matrix[:, columns[best]]
    has = (held.toarray() if issparse(held) else held) == present[best]
    chosen = best[np.argsort(has, axis=1, kind="stable")]  # what a row already has costs nothing
    drawn = bench.rng().integers(len(columns), size=(len(rows), TOKENS[-1]))
    adaptive, random = (
        np.array([model.judge(with_added(added[:, :count])).predicted > 0 for count in TOKENS])
        for added in (chosen, drawn)
    )
    return _Attack(
        f"The attacker may add tokens, and remove none. The adaptive one {knows}.",
        [f"{count} added token{'s' * (count != 1)}" for count in TOKENS],
        np.logical_and.accumulate(adaptive).mean(axis=1).tolist(),
        random.mean(axis=1).tolist(),
    )


def _tokens(bench: Bench, model: Fitted) -> tuple[np.ndarray, np.ndarray]:
    """The matrix's columns that say whether something occurs, and the value by which each says yes."""
    encoder = model.training.encoder
    if bench.features.is_sparse:
        return np.arange(encoder.width), np.ones(encoder.width)
    flags = []
    if isinstance(encoder, Encoder) and bench.experiment.features == "columns":
        numbers = numbers_of(bench.trial.table[model.training.rows])
        flags = [name for name, values in numbers.items() if np.isin(values[~np.isnan(values)], (0, 1)).all()]
        if 2 * len(flags) > bench.trial.table.width:
            columns = np.array([encoder.spans[name].start for name in flags])
            return columns, encoder.altered(np.zeros((1, encoder.width)), dict.fromkeys(flags, np.ones(1)))[0, columns]
    return np.arange(0), np.ones(0)


def poisoning(bench: Bench) -> Finding:
    bench.need_a_fair_test()
    bench.need_supervision()
    bench.need_attacks()
    trial = bench.sample
    if not bench.reference.evaluation.counts.caught:
        raise NotApplicable("It catches no attack to begin with.")
    attacks = bench.rng().permutation(np.flatnonzero((trial.parts == Part.TRAIN) & (trial.labels > 0)))
    runs = {"as labelled": bench.reference.evaluation}
    for share in POISONED:
        poisoned = relabelled(trial, attacks[: int(share * len(attacks))], 0)
        runs[f"{share:.0%} of attacks called benign"] = bench.refit(poisoned).evaluation
    before, after = (each.counts.recall or 0.0 for each in list(runs.values())[:2])
    summary = (
        f"With {POISONED[0]:.0%} of training attacks labelled benign, recall goes from "
        f"{wording.share(before, 3)} to {wording.share(after, 3)}."
    )
    table = comparison(
        "Poisoned labels",
        runs,
        "The attacker has a random share of its training rows labelled benign, and changes no feature.",
    )
    return finding(
        before - after >= POISONED_LOSS, summary, {"scores": scores_of(runs)}, table, sampled=bench.is_sampled
    )
