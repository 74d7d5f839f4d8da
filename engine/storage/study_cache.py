"""The cache of work that studies have done, as JSON files among the cached datasets."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from baserate.datasets.cache import mark_used
from baserate.datasets.common.hashing import digest
from baserate.datasets.common.paths import cache_folder, shared_folders, write_in_home
from baserate.engine.core.versions import study_version


class StudyCache:
    """A key must hold the data's fingerprint and every choice. `modules` are the study's own code."""

    def __init__(self, *modules: str) -> None:
        self._modules = modules
        self._unsaved: dict[str, str] = {}  # by file name; what the disk would not take is kept in memory

    def load_cached(self, key: object) -> Any:
        """Return the value that was cached under the key, or None."""
        name = self._file_name(key)
        if name in self._unsaved:
            return json.loads(self._unsaved[name])
        for folder in (cache_folder(), *shared_folders("cache")):
            with suppress(OSError, ValueError):
                value = json.loads((folder / name).read_bytes())
                mark_used(cache_folder() / name)
                return value
        return None

    def memoize(self, key: object, compute: Callable[[], Any]) -> Any:
        """Return the cached value, or compute and cache it. Either way it has been through JSON."""
        value = self.load_cached(key)
        if value is not None:
            return value
        name, text = self._file_name(key), json.dumps(compute())
        try:
            with write_in_home(cache_folder() / name) as file:
                file.write(text.encode())
        except OSError:
            self._unsaved[name] = text
        return json.loads(text)

    def _file_name(self, key: object) -> str:
        return f"{digest(key, study_version(*self._modules))}.json"
