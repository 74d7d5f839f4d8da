"""Table 3, and one gadget with its tokens shaded by relevance."""

from collections.abc import Mapping

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.readers.code.tokens import lexemes
from baserate.engine.studies.study import Page, ReportedValue
from baserate.engine.studies.vuldeepecker import paper
from baserate.engine.studies.vuldeepecker.explaining import Explanation
from baserate.engine.studies.vuldeepecker.fits import SVM_SAMPLE, Run
from baserate.engine.studies.vuldeepecker.views.models import Fit, Scores
from baserate.engine.views.formatting import DASH, percent_cell, shortened
from baserate.engine.views.values import Cell, Column, Passage, Prose, Table, View, view_name

_MIN_MARKED_RELEVANCE = 0.4  # as a fraction of the strongest token's
_MAX_TOKENS = 2_000
_MAX_CHARACTERS = 20_000


def tokens_page(scores: Scores) -> Page:
    runs = {model: scores.runs[Fit(model, "random")] for model in ("blstm", "svm")}
    ranked = {model: dict(run.top_tokens) if isinstance(run, Run) else {} for model, run in runs.items()}
    rows = [[Cell(str(rank + 1), tone="dim")] for rank in range(paper.TOP)]
    for fractions in (paper.TOKENS, *ranked.values()):
        best = [*fractions.items(), *[(DASH, None)] * paper.TOP]
        for row, (token, fraction) in zip(rows, best, strict=False):
            row += [Cell(shortened(token, 12), tone="strong" if fraction else "dim"), percent_cell(fraction)]
    columns = [Column("#")]
    for title in ("paper", *map(scores.title, runs)):
        columns += [Column(title), Column("share")]
    notes = [
        f"The share of training gadgets where the token is among the {paper.TOP} that most support the prediction. "
        "Brackets and numbers say nothing about an overflow (P4).",
        f"Relevance comes from layer-wise relevance propagation for the network, and from the SVM's weights on a "
        f"sample of up to {SVM_SAMPLE:,} gadgets.",
        *(f"{scores.title(model)}: {run}" for model, run in runs.items() if isinstance(run, str)),
    ]
    figures = [
        ReportedValue(
            f"{scores.name('blstm')}.token.{token}",
            ranked["blstm"].get(token, 0.0) if ranked["blstm"] else None,
            None if scores.is_tiny else published,
            scores.dataset.provenance,
        )
        for token, published in paper.TOKENS.items()
    ]
    table = Table(
        "Table 3: the most relevant tokens", columns, rows, notes=notes, name="table-3", marks=scores.dataset.marks
    )
    return Page("Tokens", [table], figures)


def no_gadget_page(why: str) -> Page:
    return Page("Gadget", [Prose("A test gadget", [f"SVM: {why}"], name="a-test-gadget")])


def gadget_page(dataset: Dataset, row: int, explanations: Mapping[str, Explanation | str]) -> Page:
    gadget = dataset.table.row(row, named=True)
    code, label = gadget["code"], dataset.classes[dataset.labels[row]]
    line_ends = np.cumsum([len(lexemes(line)) for line in code.split("\n")]).tolist()
    legend = "▲ strong evidence for vulnerable, ▼ for safe."
    views: list[View] = [
        Prose(f"Row {row:,} is labelled {label}", [legend], name=view_name(f"row-{row:,}-is-labelled-{label}"))
    ]
    for model, explanation in explanations.items():
        views.append(
            Prose(model, [explanation], name=view_name(model))
            if isinstance(explanation, str)
            else _shaded(model, explanation, line_ends)
        )
    written = Cell(code[:_MAX_CHARACTERS] + ("…" if len(code) > _MAX_CHARACTERS else ""))
    return Page(
        "Gadget",
        [*views, Passage("As written", [written], [f"{gadget['program']} ({gadget['kind']})"], name="as-written")],
    )


def _shaded(model: str, explanation: Explanation, line_ends: list[int]) -> Passage:
    strengths = explanation.relevance / (np.abs(explanation.relevance).max(initial=0) or 1)
    tokens, breaks = explanation.tokens[:_MAX_TOKENS], set(line_ends)
    pieces = []
    for position, (token, strength) in enumerate(zip(tokens, strengths.tolist(), strict=False), explanation.start + 1):
        mark = ("▲" if strength >= _MIN_MARKED_RELEVANCE else "") + ("▼" if strength <= -_MIN_MARKED_RELEVANCE else "")
        pieces.append(Cell(token + mark, strength, "warn" if strength > 0 else "", abs(strength)))
        pieces.append(Cell("\n" if position in breaks else " "))
    first, last = explanation.start + 1, explanation.start + len(tokens)
    part = f", tokens {first:,}–{last:,} of {line_ends[-1]:,}" if len(tokens) < line_ends[-1] else ""
    predicted = "vulnerable" if explanation.score > 0 else "safe"
    return Passage(
        f"{model} says {predicted}: {explanation.score:+.2f} (bias {explanation.bias:+.2f}){part}",
        pieces[:-1],
        name=view_name(f"{model}-says-{predicted}"),
    )
