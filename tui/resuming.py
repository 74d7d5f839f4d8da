"""Saves the app's choices, so that the next start can resume an interrupted session. Light to import."""

import json
import os
import platform
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

lazy import psutil

from baserate.datasets.common.options import checked, fields_from, options_of, values_of
from baserate.datasets.common.paths import state_folder, write_in_home
from baserate.datasets.common.several import format_param_values, format_several, parse_param_values, parse_several
from baserate.datasets.errors import InputError
from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.models.registry import MODELS


def _resume_file() -> Path:
    """Return this process's resume file. Several apps may share one BASERATE_HOME, so each has its own."""
    return state_folder() / f"{platform.node()}.{os.getpid()}.json"


def save(choices: Choices, deployment: Deployment) -> None:
    sources = {name: source.absolute() for name in ("data", "test_on") if (source := getattr(choices.base, name))}
    options = {option.name: option for option in options_of(Experiment)}
    content = {
        "choices": {
            "base": replace(choices.base, **sources).to_json(),
            "models": choices.models,
            "scalers": choices.scalers,
            # As the user would type them, since JSON has neither tuples nor sweeps.
            "params": {
                model: {name: format_param_values(value) for name, value in params.items()}
                for model, params in choices.params.items()
            },
            "varied": {
                name: format_several(options[name].param, each)
                for name, each in choices.varied.items()
                if name in options
            },
        },
        "reading": values_of(deployment),
    }
    with suppress(OSError), write_in_home(_resume_file()) as file:
        file.write(json.dumps(content).encode())


def discard() -> None:
    with suppress(OSError):
        _resume_file().unlink()


def pop_interrupted() -> tuple[Choices, Deployment] | None:
    """Return the choices of the most recently interrupted app. All such files are deleted, so it is offered once."""
    latest = None
    with suppress(OSError):
        for path in sorted(state_folder().glob("*.json"), key=lambda path: path.stat().st_mtime):
            host, _, pid = path.stem.rpartition(".")
            is_running = host == platform.node() and pid.isdigit() and psutil.pid_exists(int(pid))
            if not is_running:
                latest = _read(path) or latest
                path.unlink()
    return latest


def _read(path: Path) -> tuple[Choices, Deployment] | None:
    """Parse a resume file. Return None if it is invalid."""
    try:
        content = json.loads(path.read_bytes())
        stored = content["choices"]
        # Built-in models only: a file must never make the app import code.
        models = tuple(name for name in stored["models"] if name in MODELS)
        base = Experiment.from_json(stored["base"])
        params = {
            model: {name: parse_param_values(str(text)) for name, text in texts.items()}
            for model, texts in stored["params"].items()
        }
        texts = stored.get("varied", {})
        varied = {
            option.name: parse_several(option.name, option.param, [texts[option.name]])
            for option in options_of(Experiment)
            if option.name in texts
        }
        choices = Choices(base, models, tuple(stored["scalers"]), params).with_values(varied)
        deployment = checked(Deployment(**fields_from(Deployment, content["reading"])))
        return choices, deployment
    except ValueError, KeyError, TypeError, AttributeError, InputError:
        return None
