"""The choices of an app that was cut off, kept for the next start. Light to import."""

import json
import os
import platform
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from baserate.datasets.common.options import checked, fields_from, values_of
from baserate.datasets.common.paths import state_folder, write_in_home
from baserate.datasets.errors import InputError
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.models.registry import MODELS
from baserate.tui.choices import Choices


def _own_file() -> Path:
    """One for each running app, as several may share a home."""
    return state_folder() / f"{platform.node()}.{os.getpid()}.json"


def remember(choices: Choices, deployment: Deployment) -> None:
    sources = {name: source.absolute() for name in ("data", "test_on") if (source := getattr(choices.base, name))}
    content = {
        "choices": {
            "base": replace(choices.base, **sources).to_json(),
            "models": choices.models,
            "scalers": choices.scalers,
            "params": choices.params,
        },
        "reading": values_of(deployment),
    }
    with suppress(OSError), write_in_home(_own_file()) as file:
        file.write(json.dumps(content).encode())


def forget() -> None:
    with suppress(OSError):
        _own_file().unlink()


def take_left_behind() -> tuple[Choices, Deployment] | None:
    """Those of the app that was cut off last. They are offered once."""
    import psutil

    found = None
    with suppress(OSError):
        for path in sorted(state_folder().glob("*.json"), key=lambda path: path.stat().st_mtime):
            host, _, process = path.stem.rpartition(".")
            if not (host == platform.node() and process.isdigit() and psutil.pid_exists(int(process))):
                found = _read(path) or found
                path.unlink()
    return found


def _read(path: Path) -> tuple[Choices, Deployment] | None:
    try:
        content = json.loads(path.read_bytes())
        stored = content["choices"]
        models = tuple(name for name in stored["models"] if name in MODELS)  # a file never names code to import
        base = Experiment.from_json(stored["base"])
        return Choices(base, models, tuple(stored["scalers"]), dict(stored["params"])), checked(
            Deployment(**fields_from(Deployment, content["reading"]))
        )
    except (ValueError, KeyError, TypeError, InputError):
        return None
