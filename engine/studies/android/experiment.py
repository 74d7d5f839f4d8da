"""Fitting on the paper's datasets. Both have the same benign apps.

The malware of D1 comes from Chinese markets, and that of D2 from Google Play.
"""

from dataclasses import asdict, dataclass, replace

import numpy as np

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.readers.android.androzoo import CHINESE, PLAY
from baserate.datasets.source import Source
from baserate.engine.core.experiment import Experiment
from baserate.engine.core.kernels import blas_threads
from baserate.engine.core.parallel import stage
from baserate.engine.core.parts import Part
from baserate.engine.pipeline.execute import fit_and_score
from baserate.engine.pipeline.fitting import FittedModel
from baserate.engine.pipeline.job import plan
from baserate.engine.pipeline.prepare import prepare_split
from baserate.engine.pipeline.tuning.search import search
from baserate.engine.pipeline.validation import suitable_features
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.tuning import VOTING_METRICS
from baserate.engine.storage.study_cache import StudyCache
from baserate.engine.studies.android import paper

MALWARE_FROM = {"d1": CHINESE, "d2": PLAY}
METHODS = {"drebin": ("drebin",), "opseqs": ("opseqs2", "opseqs3", "opseqs4")}
C_VALUES = [0.01, 0.1, 1.0]
MIN_MARKET_GAP = 0.3  # a feature is market-specific if its frequency in the two markets' malware differs this much
_MIN_APPS = 20
_TOP_FEATURES = 6  # listed for each class

_cache = StudyCache("baserate.engine.studies.android")


@dataclass(frozen=True)
class Feature:
    name: str
    weight: float
    shares: tuple[float, float]  # the fraction of malware that has it, in Chinese markets and in Google Play

    @property
    def is_market_specific(self) -> bool:
        return abs(self.shares[0] - self.shares[1]) >= MIN_MARKET_GAP


@dataclass(frozen=True)
class Run:
    metrics: dict[str, float | None]
    chosen: str  # the feature set and C that tuning chose
    strongest: list[Feature]


def methods_for(dataset: Dataset) -> list[str]:
    return [method for method, features in METHODS.items() if features[0] in suitable_features(dataset)]


def pools(dataset: Dataset) -> dict[str, np.ndarray]:
    """Return the rows of the benign apps and of each market's malware. Apps offered in both markets are left out."""
    if not dataset.source_column:
        raise InputError("The study needs each app's market. Give AndroZoo's list for the labels.")
    market, is_malware = dataset.table[dataset.source_column].to_numpy(), dataset.labels > 0
    app_pools = {"benign": np.flatnonzero(~is_malware & (market == PLAY))}
    app_pools |= {name: np.flatnonzero(is_malware & (market == origin)) for name, origin in MALWARE_FROM.items()}
    if min(map(len, app_pools.values())) < _MIN_APPS:
        raise InputError(
            "The study needs {} apps of each kind. There are {:,} benign ones from Google Play, {:,} malicious ones "
            "from Chinese markets and {:,} from Google Play.".format(_MIN_APPS, *map(len, app_pools.values()))
        )
    return app_pools


def sizes(dataset: Dataset) -> tuple[int, int]:
    """Return how many benign and how many malicious apps each run samples."""
    benign, *malware = map(len, pools(dataset).values())
    return min(benign, paper.BENIGN_APPS), min(*malware, paper.MALWARE)


def run_once(dataset: Dataset, method: str, name: str, seed: int) -> Run:
    """Fit and score one method on one dataset (`name` is "d1" or "d2"), or load the cached run."""
    key = (dataset.fingerprint, method, name, seed)
    run = _cache.memoize(key, lambda: asdict(_fit(dataset, method, name, seed)))
    return Run(run["metrics"], run["chosen"], [Feature(**feature) for feature in run["strongest"]])


def _fit(dataset: Dataset, method: str, name: str, seed: int) -> Run:
    """Hold out a quarter for testing, choose C and the n-gram length on five folds of the rest, and fit."""
    parts, rng, app_pools = np.full(len(dataset), Part.UNUSED, np.int8), np.random.default_rng(seed), pools(dataset)
    for pool, size in zip((app_pools["benign"], app_pools[name]), sizes(dataset), strict=True):
        sample = rng.permutation(pool)[:size]
        parts[sample] = np.where(np.arange(size) < size // 4, Part.TEST, Part.TRAIN)
    base = Experiment(Source(dataset.name), "linsvc", protocol="paper", params=(("tol", 1e-3),))
    candidates = []
    with stage(f"{method} on {name.upper()}", 0), blas_threads():
        for features in METHODS[method]:
            job = plan(replace(base, features=features), dataset)
            split_data = prepare_split(job).split_as(parts)
            scores = search(job, split_data, {"C": list(C_VALUES)}).means[:, VOTING_METRICS.index("f1")]
            candidates += [(score, job, split_data, c_value) for score, c_value in zip(scores, C_VALUES, strict=True)]
        _, job, split_data, c_value = max(candidates, key=lambda candidate: candidate[0])
        fitted, result = fit_and_score(
            plan(replace(job.experiment, params=(*base.params, ("C", c_value))), dataset), split_data
        )
    strongest = _strongest_features(fitted, app_pools) if method == "drebin" else []
    return Run(evaluate(result).metrics, f"{job.experiment.features}, C={c_value:g}", strongest)


def _strongest_features(fitted: FittedModel, app_pools: dict[str, np.ndarray]) -> list[Feature]:
    """Return the features with the highest weights (malware), then those with the lowest (benign)."""
    weights, encoder = fitted.estimator.coef_[0], fitted.training.encoder
    order = np.argsort(-weights, kind="stable")
    columns = list(dict.fromkeys([*order[:_TOP_FEATURES].tolist(), *order[-_TOP_FEATURES:].tolist()]))
    chinese, play = (encoder.matrix(app_pools[name])[:, columns].mean(axis=0).tolist() for name in MALWARE_FROM)
    return [
        Feature(encoder.name(column), float(weights[column]), (one, other))
        for column, one, other in zip(columns, chinese, play, strict=True)
    ]
