"""The Android study: Figure 4, Table 1 and what the SVM has learnt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.readers.androzoo import ORIGINS, apps_by_origin, is_list
from baserate.datasets.simulator.market import SEED, simulate_market
from baserate.engine.effort import report
from baserate.engine.studies.android import paper, views
from baserate.engine.studies.android.case import CASE
from baserate.engine.studies.android.experiment import MALWARE_FROM, Run, methods_for, one_run
from baserate.engine.studies.case import Page, Setting
from baserate.engine.studies.running import opened


def pages(setting: Setting) -> Iterator[Page]:
    source, knobs = setting.source, setting.knobs
    given = [name for name in (source.name, *source.more) if name and name != "demo/apps"]
    lists = [source.labels] if source.labels else [name for name in given if is_list(Path(name).expanduser())]
    apps = [name for name in given if name not in lists]
    if apps:
        report("reading the apps")
        dataset = opened(replace(source, name=apps[0], more=tuple(apps[1:]), labels=next(iter(lists), None)))
        if dataset.kind not in CASE.kinds:
            raise InputError(f"{apps[0]} is neither AndroZoo's list nor a folder of apps named by SHA-256.")
    else:
        dataset = _market(knobs["leak"], knobs["seed"])
    runs: dict[tuple[str, str], list[Run]] = {cell: [] for cell in product(methods_for(dataset), MALWARE_FROM)}
    for number in range(knobs["runs"]):
        for (method, name), done in runs.items():
            done.append(one_run(dataset, method, name, 1_000 * knobs["seed"] + number))
        yield views.table_1(dataset, runs, knobs["runs"], knobs["leak"])
        if not number:
            yield views.features(dataset, runs)
            yield views.figure_4(*_origins(lists[0])) if lists else views.figure_4(paper.FIGURE_4, None)


@lru_cache(maxsize=8)
def _market(leak: float, seed: int) -> Dataset:
    return simulate_market(leak, SEED + seed, paired=True)


@lru_cache(maxsize=1)
def _origins(name: str) -> tuple[Mapping[str, Sequence[float]], list[int]]:
    """Each origin's share among the apps with at least so many detections, and how many those are."""
    report("reading the list")
    levels = len(paper.FIGURE_4[ORIGINS[0]])
    counts = np.zeros((len(ORIGINS), levels))
    for origin, detections, apps in apps_by_origin(Path(name).expanduser()):
        counts[ORIGINS.index(origin), : max(detections, 0) + 1] += apps
    totals = counts.sum(axis=0)
    if not totals.any():
        raise InputError(f"{name} lists no app that was scanned.")
    shares = counts[:, totals > 0] / totals[totals > 0]
    return dict(zip(ORIGINS, shares.tolist(), strict=True)), totals[totals > 0].astype(int).tolist()
