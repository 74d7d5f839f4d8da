"""Reading the apps and AndroZoo's list, either of which may be absent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from baserate.datasets.common.progress import report
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.kinds import APPS
from baserate.datasets.readers.android.androzoo import ORIGINS, apps_by_origin, is_app_list
from baserate.datasets.source import Source
from baserate.engine.studies.android import paper
from baserate.engine.studies.study import load_dataset


@dataclass(frozen=True)
class Origins:
    """For each minimum number of antivirus detections: the fraction of apps from each origin, and the app count."""

    fractions: Mapping[str, Sequence[float]]
    apps: Sequence[int]


@dataclass(frozen=True)
class AndroidData:
    apps: Dataset | None
    origins: Origins | None


def load_data(source: Source) -> AndroidData:
    paths = [name for name in (source.name, *source.more) if name and name != "demo/apps"]
    lists = [source.labels] if source.labels else [name for name in paths if is_app_list(Path(name).expanduser())]
    app_paths = [name for name in paths if name not in lists]
    dataset = None
    if app_paths:
        apps = replace(source, name=app_paths[0], more=tuple(app_paths[1:]), labels=lists[0] if lists else None)
        dataset = load_dataset(apps, "", [APPS], "AndroZoo's list or a folder of apps named by SHA-256")
    else:
        replace(source, name="The marketplace").refuse_all_but(("more", "labels"), "simulated")
    return AndroidData(dataset, _count_origins(lists[0]) if lists else None)


def _count_origins(name: str) -> Origins:
    report(f"Reading {name}")
    counts = np.zeros((len(ORIGINS), len(paper.FIGURE_4[ORIGINS[0]])))
    for origin, detections, apps in apps_by_origin(Path(name).expanduser()):
        counts[ORIGINS.index(origin), : max(detections, 0) + 1] += apps
    report("")
    totals = counts.sum(axis=0)
    if not totals.any():
        raise InputError(f"{name} lists no app that was scanned.")
    fractions = counts[:, totals > 0] / totals[totals > 0]
    return Origins(dict(zip(ORIGINS, fractions.tolist(), strict=True)), totals[totals > 0].astype(int).tolist())
