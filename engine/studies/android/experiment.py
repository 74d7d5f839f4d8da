"""D1 and D2: the same benign apps, with malware from Chinese markets or from Google Play."""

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
COSTS = [0.01, 0.1, 1.0]
MARKS_A_MARKET = 0.3  # a gap between the two markets' malware in the share that has a feature
_FEWEST_APPS = 20
_LISTED = 6


_cache = StudyCache("baserate.engine.studies.android")


@dataclass(frozen=True)
class Feature:
    name: str
    weight: float
    shares: tuple[float, float]  # of the malware from Chinese markets, and from Google Play

    @property
    def marks_a_market(self) -> bool:
        return abs(self.shares[0] - self.shares[1]) >= MARKS_A_MARKET


@dataclass(frozen=True)
class Run:
    metrics: dict[str, float | None]
    chosen: str
    strongest: list[Feature]


def methods_for(dataset: Dataset) -> list[str]:
    return [method for method, features in METHODS.items() if features[0] in suitable_features(dataset)]


def pools(dataset: Dataset) -> dict[str, np.ndarray]:
    """The benign apps, and each market's malware. An app that both markets offer is in none."""
    if not dataset.source_column:
        raise InputError("The study needs each app's market. Give AndroZoo's list for the labels.")
    market, is_malware = dataset.table[dataset.source_column].to_numpy(), dataset.labels > 0
    found = {"benign": np.flatnonzero(~is_malware & (market == PLAY))}
    found |= {name: np.flatnonzero(is_malware & (market == origin)) for name, origin in MALWARE_FROM.items()}
    if min(map(len, found.values())) < _FEWEST_APPS:
        raise InputError(
            "The study needs {} apps of each kind. There are {:,} benign ones from Google Play, {:,} malicious ones "
            "from Chinese markets and {:,} from Google Play.".format(_FEWEST_APPS, *map(len, found.values()))
        )
    return found


def sizes(dataset: Dataset) -> tuple[int, int]:
    benign, *malware = map(len, pools(dataset).values())
    return min(benign, paper.BENIGN_APPS), min(*malware, paper.MALWARE)


def one_run(dataset: Dataset, method: str, name: str, seed: int) -> Run:
    key = (dataset.fingerprint, method, name, seed)
    run = _cache.memoize(key, lambda: asdict(_fit(dataset, method, name, seed)))
    return Run(run["metrics"], run["chosen"], [Feature(**feature) for feature in run["strongest"]])


def _fit(dataset: Dataset, method: str, name: str, seed: int) -> Run:
    """A quarter is test. C and the n-grams' length are chosen on five folds of the rest."""
    parts, rng, found = np.full(len(dataset), Part.UNUSED, np.int8), np.random.default_rng(seed), pools(dataset)
    for pool, size in zip((found["benign"], found[name]), sizes(dataset), strict=True):
        drawn = rng.permutation(pool)[:size]
        parts[drawn] = np.where(np.arange(size) < size // 4, Part.TEST, Part.TRAIN)
    base = Experiment(Source(dataset.name), "linsvc", protocol="paper", params=(("tol", 1e-3),))
    candidates = []
    with stage(f"{method} on {name.upper()}", 0), blas_threads():
        for features in METHODS[method]:
            job = plan(replace(base, features=features), dataset)
            split_data = prepare_split(job).split_as(parts)
            scores = search(job, split_data, {"C": list(COSTS)}).means[:, VOTING_METRICS.index("f1")]
            candidates += [(score, job, split_data, cost) for score, cost in zip(scores, COSTS, strict=True)]
        _, job, split_data, cost = max(candidates, key=lambda candidate: candidate[0])
        fitted, result = fit_and_score(
            plan(replace(job.experiment, params=(*base.params, ("C", cost))), dataset), split_data
        )
    strongest = _strongest(fitted, found) if method == "drebin" else []
    return Run(evaluate(result).metrics, f"{job.experiment.features}, C={cost:g}", strongest)


def _strongest(fitted: FittedModel, found: dict[str, np.ndarray]) -> list[Feature]:
    """Those that speak most for malware, and then those that speak most for a benign app."""
    weights, encoder = fitted.estimator.coef_[0], fitted.training.encoder
    order = np.argsort(-weights, kind="stable")
    columns = list(dict.fromkeys([*order[:_LISTED].tolist(), *order[-_LISTED:].tolist()]))
    chinese, play = (encoder.matrix(found[name])[:, columns].mean(axis=0).tolist() for name in MALWARE_FROM)
    return [
        Feature(encoder.name(column), float(weights[column]), (one, other))
        for column, one, other in zip(columns, chinese, play, strict=True)
    ]
