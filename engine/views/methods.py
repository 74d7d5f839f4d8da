"""The methods section of a report: protocol, data, versions, citations and commands."""

from collections.abc import Sequence

from baserate.datasets.catalogue.entries import CICIDS2017, lookup
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import IMBALANCE, LEFT_OUT_OF_REPEAT, PROTOCOLS
from baserate.engine.models.registry import OTHER_TOOL
from baserate.engine.results.result import Result
from baserate.engine.results.tuning import TIE_BREAK
from baserate.engine.views.citations import ARP, DHOOGE
from baserate.engine.views.formatting import describe_split
from baserate.engine.views.reproduce import repeat_command
from baserate.engine.views.values import Prose

_PREPARATION = "Imputers, encoders and scalers see training rows only. No row is dropped for its values."
_REPEATS = "Validation and test rows that repeat a training row are left out of thresholds and headline figures."
_THRESHOLDS = {
    "sound": "A threshold meets its target FPR with 95% confidence on rows like the validation rows, by the "
    "Neyman-Pearson order statistic. Runs are ranked on those rows by bounded AUC, or by macro F1 if multiclass.",
    "paper": "A threshold is the lowest score that keeps the test rows within the target FPR.",
}
_INTERVALS = (
    "Intervals are 95%: Clopper-Pearson on the effective number of rows, which allows for repeats, bursts in time and "
    "entities. For pooled metrics, the per-class intervals are combined by MOVER."
)


_REPEATED = (
    "Each repeat has a new seed. A random split is drawn again; under a fixed split, each repeat but the first leaves "
    f"out {LEFT_OUT_OF_REPEAT:.0%} of the training rows, in whole entities, stretches of time or sets of duplicates. "
    "The variance of a mean or of a paired difference adds a block jackknife of the test rows to the remaining "
    "variance between repeats."
)


def methods(results: Sequence[Result], deployment: Deployment, repeats: int = 1) -> list[Prose]:
    experiments = [result.experiment for result in results if result.experiment.model != OTHER_TOOL]
    origins = [origin for result in results for origin in (result.origin, result.test_origin) if origin]
    entries = filter(None, (lookup(origin.name) for origin in origins))
    releases = [entry.release for entry in entries]
    if any("cicids2017" in origin.name.lower() for origin in origins):
        releases.append(CICIDS2017)
    rules = [
        *(f"Protocol {each.protocol}: {PROTOCOLS[each.protocol]}." for each in experiments),
        *(f"Split {describe_split(each)}." for each in experiments),
        *(_REPEATS for each in experiments if each.sets_repeats_aside),
        *(_PREPARATION for _ in experiments),
        *(
            f"Tuned on five folds of the training rows, by a vote of five metrics. {TIE_BREAK}"
            for each in experiments
            if each.tune
        ),
        *(_THRESHOLDS[result.experiment.protocol] for result in results),
        *(f"Imbalance {each.imbalance}: {IMBALANCE[each.imbalance]}." for each in experiments if each.imbalance),
        _INTERVALS,
        *([_REPEATED] if repeats > 1 else []),
        f"Precision at the base rate b = {deployment.base_rate:g} is b TPR / (b TPR + (1 - b) FPR), "
        "where zero false alarms count as 0.5.",
    ]
    data = [f"{each.name}: {each.rows:,} rows, {each.provenance}, fingerprint {each.fingerprint}." for each in origins]
    versions = [f"{name} {version}" for result in results for name, version in result.versions.items()]
    citations = [*(f"{release.title}: {release.citation}." for release in releases), f"{DHOOGE}.", f"{ARP}."]
    commands = list(filter(None, (repeat_command([result], deployment) for result in results)))
    return [
        Prose("Methods", _unique(rules), name="methods"),
        Prose("Data", _unique(data), name="data"),
        Prose("Versions", [f"Made with {', '.join(_unique(versions))}."], name="versions"),
        Prose("Citations", _unique(citations), name="citations"),
        Prose("To repeat each run", _unique(commands), is_code=True, name="to-repeat-each-run"),
    ]


def _unique(lines: list[str]) -> list[str]:
    return list(dict.fromkeys(lines))
