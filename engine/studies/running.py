"""What recipes run their experiments with, inside a worker."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from baserate.datasets.cache import mark_used
from baserate.datasets.dataset import Dataset
from baserate.datasets.digests import digest
from baserate.datasets.home import cache_folder, shared_folders, storing
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.core.versions import study_version


@lru_cache(maxsize=2)
def opened(source: Source) -> Dataset:
    """Read once, however often a knob moves."""
    return load(source)


def _file_name(key: object) -> str:
    return f"{digest(key, study_version('baserate.engine.studies'))}.json"


def recollected(key: object) -> Any:
    """What was remembered under the key, or None."""
    for folder in (cache_folder(), *shared_folders("cache")):
        with suppress(OSError, ValueError):
            known = json.loads((folder / _file_name(key)).read_bytes())
            mark_used(cache_folder() / _file_name(key))
            return known
    return None


def remembered(key: object, work: Callable[[], Any]) -> Any:
    """What `work` gives, as JSON, kept in the cache. The key must hold the data's fingerprint and every choice."""
    if (known := recollected(key)) is not None:
        return known
    text = json.dumps(work())
    with suppress(OSError), storing(cache_folder() / _file_name(key)) as file:
        file.write(text.encode())
    return json.loads(text)
