"""What recipes run their experiments with, inside a worker."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from baserate.datasets.dataset import Dataset
from baserate.datasets.digests import digest
from baserate.datasets.home import cache_folder, replacing, shared_folders
from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.job import code_version


@lru_cache(maxsize=2)
def opened(source: Source) -> Dataset:
    """Read once, however often a knob moves."""
    return load(source)


def remembered(key: object, work: Callable[[], Any]) -> Any:
    """What `work` gives, as JSON, kept in the cache. The key must hold the data's fingerprint and every choice."""
    name = f"{digest(key, code_version())}.json"
    for folder in (cache_folder(), *shared_folders("cache")):
        with suppress(OSError, ValueError):
            return json.loads((folder / name).read_bytes())
    text = json.dumps(work())
    with suppress(OSError), replacing(cache_folder() / name) as file:
        file.write(text.encode())
    return json.loads(text)
