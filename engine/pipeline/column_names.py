"""Finding the columns that a user names, exactly or by a pattern such as `*IAT*`."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from baserate.datasets.common.names import match_name
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.readers.tables.cicflowmeter import column_name
from baserate.engine.core.experiment import Experiment


def split_on_commas(texts: Iterable[str], known: Collection[str]) -> list[str]:
    """Split on commas, unless the whole text is a known name."""
    return [name for text in texts for name in ([text] if text in known else map(str.strip, text.split(",")))]


def find_column(name: str, dataset: Dataset) -> str:
    ours = column_name(name)
    return match_name("column", ours if ours and ours in dataset.roles else name, dataset.roles)


def with_chosen_columns(experiment: Experiment, dataset: Dataset) -> Experiment:
    """Return the experiment with `keep` and `drop` as the columns' own names.

    A name wins over a pattern, and a pattern to keep wins over one to drop.
    """
    kept, keep_patterns = _names_and_patterns(experiment.keep, dataset)
    dropped, drop_patterns = _names_and_patterns(experiment.drop, dataset)
    by_pattern = {name for pattern in drop_patterns for name in _matches("--drop", pattern, dataset)} - kept
    features, identifiers = by_pattern.intersection(dataset.columns("feature")), set(dataset.columns("identifier"))
    for pattern in keep_patterns:
        matches = _matches("--keep", pattern, dataset) - dropped
        # `--drop '*' --keep 'Flow*'` means the flow features, and must not bring in Flow ID.
        if matches & features:
            by_pattern -= matches & features
        elif matches & identifiers:
            kept |= matches & identifiers
        else:
            raise InputError(
                f"--keep {pattern!r} matches only columns that the model gets. To keep no other, add --drop '*'."
            )
    names = dict(experiment.value_names)
    for option, patterns in (("keep", keep_patterns), ("drop", drop_patterns)):
        if patterns:
            names.setdefault(option, ", ".join(getattr(experiment, option)))
    return replace(
        experiment,
        keep=tuple(sorted(kept)),
        drop=tuple(sorted(dropped | (by_pattern - kept))),
        value_names=tuple(names.items()),
    )


def _names_and_patterns(texts: Iterable[str], dataset: Dataset) -> tuple[set[str], list[str]]:
    names, patterns = set(), []
    for text in split_on_commas(texts, dataset.roles):
        is_name = text in dataset.roles or not re.search(r"[*?]", text)
        if is_name:
            names.add(find_column(text, dataset))
        else:
            patterns.append(text)
    return names, patterns


def _matches(flag: str, pattern: str, dataset: Dataset) -> set[str]:
    """Return the features and identifiers that match, whatever their case. Only * and ? are special."""
    candidates, glob = dataset.columns("feature", "identifier"), pattern.casefold().replace("[", "[[]")
    matches = {name for name in candidates if fnmatchcase(name.casefold(), glob)}
    if not matches:
        raise InputError(f"{flag} {pattern!r} matches no column of {dataset.name}: {join_names(candidates)}.")
    return matches
