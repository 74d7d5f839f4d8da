"""The Android study: Figure 4, Table 1 and what the SVM has learnt."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

from baserate.datasets.common.hashing import digest
from baserate.datasets.dataset import Dataset
from baserate.datasets.simulator.market import SEED, simulate_market
from baserate.engine.studies.android import paper, views
from baserate.engine.studies.android.data import AndroidData
from baserate.engine.studies.android.experiment import MALWARE_FROM, Run, methods_for, run_once
from baserate.engine.studies.study import Page, StudySettings


def pages(settings: StudySettings, data: AndroidData) -> Iterator[Page]:
    leak, repeats, seed = (settings.options[name] for name in ("leak", "runs", "seed"))
    dataset = _simulated_market(leak, seed) if data.apps is None else data.apps
    runs: dict[tuple[str, str], list[Run]] = {cell: [] for cell in product(methods_for(dataset), MALWARE_FROM)}
    for repeat in range(repeats):
        for (method, name), finished in runs.items():
            finished.append(run_once(dataset, method, name, 1_000 * seed + repeat))
        yield views.table_1(dataset, runs, repeats, leak)
        if repeat == 0:
            yield views.features(dataset, runs)
            if data.origins:
                yield views.figure_4(data.origins.fractions, data.origins.apps)
            else:
                yield views.figure_4(paper.FIGURE_4, None)


@lru_cache(maxsize=8)
def _simulated_market(leak: float, seed: int) -> Dataset:
    dataset = simulate_market(leak, SEED + seed, paired=True)
    return replace(dataset, fingerprint=digest("market", leak, seed))
