"""What a reader needs to trust and repeat some results."""

from collections.abc import Sequence

from baserate.datasets.catalogue import CICIDS2017, lookup
from baserate.engine.experiment import PROTOCOLS, SPLITS
from baserate.engine.models.registry import OTHER_TOOL
from baserate.engine.reading import Reading
from baserate.engine.result import Result
from baserate.engine.studies.case import ARP
from baserate.engine.studies.dhooge.paper import CITATION
from baserate.engine.tuning.vote import TIE_BREAK
from baserate.engine.views.repeating import repeat_command
from baserate.engine.views.values import Prose

_PREPARATION = "Imputers, encoders and scalers see training rows only. No labelled row is dropped."


def methods(results: Sequence[Result], reading: Reading) -> list[Prose]:
    experiments = [result.experiment for result in results if result.experiment.model != OTHER_TOOL]
    origins = [origin for result in results for origin in (result.origin, result.test_origin) if origin]
    entries = filter(None, (lookup(origin.name) for origin in origins))
    releases = [entry.release for entry in entries]
    if any("cicids2017" in origin.name.lower() for origin in origins):
        releases.append(CICIDS2017)
    sections = {
        "Methods": [
            *(f"Protocol {each.protocol}: {PROTOCOLS[each.protocol]}." for each in experiments),
            *(f"Split {each.split}: {SPLITS[each.split or '']}." for each in experiments),
            *(_PREPARATION for _ in experiments),
            *(
                f"Tuned on five folds of the training rows, by a vote of five metrics. {TIE_BREAK}"
                for each in experiments
                if each.tune
            ),
            "A threshold is the lowest score that keeps the validation rows within the target FPR; without "
            "validation rows, the test rows. Intervals are 95%: Clopper-Pearson for rates, and a bootstrap over "
            "groups of equal rows for pooled metrics.",
            f"Precision at the base rate b = {reading.base_rate:g} is b TPR / (b TPR + (1 - b) FPR).",
        ],
        "Data": [
            f"{each.name}: {each.rows:,} rows, {each.provenance}, fingerprint {each.fingerprint}." for each in origins
        ],
        "Versions": [f"{name} {version}" for result in results for name, version in result.versions.items()],
        "Citations": [*(f"{release.title}: {release.citation}." for release in releases), f"{CITATION}.", f"{ARP}."],
        "To repeat each run": [repeat_command([result], reading) for result in results],
    }
    sections["Versions"] = [f"Made with {', '.join(dict.fromkeys(sections['Versions']))}."]
    return [Prose(title, list(dict.fromkeys(lines))) for title, lines in sections.items()]
