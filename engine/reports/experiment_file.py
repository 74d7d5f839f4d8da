"""The experiment file: a TOML file that describes every table and figure of a paper."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from baserate.datasets.catalogue.entries import lookup
from baserate.datasets.common import limits
from baserate.datasets.common.options import changed_values, fields_from, options_of, refuse_unknown
from baserate.datasets.common.params import NamesParam, PathParam, TextParam, parse_value
from baserate.datasets.common.several import DEFAULT, Several
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.datasets.readers.detection import as_utf8
from baserate.datasets.readers.files import unreadable_error
from baserate.datasets.source import Source, as_source
from baserate.engine.core.choices import DATA, Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.models.registry import MODELS, find_model
from baserate.engine.reports.requests import OPTION_KEYS, Entry, RequestReader, at, choices_for, named_model
from baserate.engine.views.reproduce import can_be_named
from baserate.engine.views.style import Style

MAX_BYTES = 1_000_000
_STYLE_KEYS = tuple(each.name for each in options_of(Style))
_TABLE_KEYS = (*OPTION_KEYS, *_STYLE_KEYS, "models", "views")
_PATH_OPTIONS = tuple(each.name for each in options_of(Source) if isinstance(each.param, PathParam))
_RESERVED_NAMES = ("index", "manifest")


@dataclass(frozen=True)
class TableRequest:
    """One comparison of the file. Its files are called by its name."""

    name: str
    place: str  # for messages
    choices: Sequence[tuple[Choices, Deployment]]  # one for each model
    style: Style
    views: tuple[str, ...] | None  # to write besides the table; None means those that suit it


def read_experiment_file(path: Path, *, allow_import: bool) -> list[TableRequest]:
    """Read and check the whole file, without reading any data. An error names the key at fault."""
    try:
        limits.check_limit(MAX_BYTES, path.stat().st_size, f"bytes in {path.name}")
        content = tomllib.loads(as_utf8(path.read_bytes()).decode())
    except OSError as error:
        raise unreadable_error(error, str(path)) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from error
    return _FileReader(path, allow_import).tables(content)


class _FileReader:
    def __init__(self, path: Path, allow_import: bool) -> None:
        self._path, self._allow_import = path, allow_import
        self._values = RequestReader(
            self._source, self._model, lambda value: isinstance(value, dict) and "path" in value
        )

    def _place(self, *keys: str) -> str:
        quoted = (key if re.fullmatch(r"[\w-]+", key) else f'"{key}"' for key in keys if key)
        return f"{self._path.name}, at {'.'.join(quoted)}"

    def _placing(self, *keys: str) -> Callable[[str], str]:
        return lambda key: self._place(*keys, key)

    def tables(self, content: dict[str, Any]) -> list[TableRequest]:
        tables = content.pop("tables", None)
        shared = self._section(content, (), {})
        if tables is None:
            return [self._request("results", self._path.name, shared)]
        with at(self._place("tables")):
            if not (tables and isinstance(tables, dict)):
                raise InputError("Write each table as [tables.NAME].")
        if "tex_label" in shared and len(tables) > 1:
            raise InputError(f"{self._place('tex_label')}: a label belongs to one table. Move it there.")
        requests: list[TableRequest] = []
        for name, table in tables.items():
            with at(self._place("tables", name)):
                taken = (*_RESERVED_NAMES, *(each.name.casefold() for each in requests))
                if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,99}", name, re.ASCII) or name.casefold() in taken:
                    raise InputError("A table needs a name of its own, in letters, digits, - and _: its files get it.")
                if not isinstance(table, dict):
                    raise InputError("Write each table as [tables.NAME].")
            own = self._section(table, ("tables", name), shared.get("models", {}))
            own["rename"] = (*shared.get("rename", ()), *own.get("rename", ()))
            requests.append(self._request(name, self._place("tables", name), shared | own))
        return requests

    def _section(self, given: dict[str, Any], keys: tuple[str, ...], known: Mapping[str, Entry]) -> dict[str, Any]:
        """Check the top of the file, or one table. `known` are the models that the top of the file defines."""
        place, values = self._placing(*keys), {}
        for key, value in given.items():
            with at(place(key)):
                refuse_unknown([key], _TABLE_KEYS if keys else (*_TABLE_KEYS, "tables"))
                if key == "models":
                    values[key] = self._entries(value, (*keys, key), known)
                elif key == "views":
                    values[key] = NamesParam(()).check(key, value)
                elif key in _STYLE_KEYS:
                    values[key] = style_value(key, value)
                else:
                    value = self._beside_file(value) if key in _PATH_OPTIONS else value
                    values |= self._values.options({key: value}, place)
        return values

    def _entries(self, given: Any, keys: tuple[str, ...], known: Mapping[str, Entry]) -> dict[str, Entry]:
        if isinstance(given, dict) and given:
            return {
                name: self._values.entry(name, _with_parsed_params(each), self._placing(*keys, name))
                for name, each in given.items()
            }
        entries = {}
        for name in NamesParam(()).check("models", given):
            if name not in known and name not in MODELS and ":" not in name:
                raise unknown_name_error("model", name, [*known, *MODELS])
            entries[name] = known.get(name) or self._values.entry(None, name)
        if not entries:
            raise InputError("models has no value.")
        return entries

    def _request(self, name: str, place: str, values: dict[str, Any]) -> TableRequest:
        options = {key: value for key, value in values.items() if key in OPTION_KEYS}
        entries = values.get("models", {"": Entry(None)}).values()
        with at(place):
            choices = [choices_for(entry, options) for entry in entries]
            return TableRequest(name, place, choices, Style(**fields_from(Style, values)), values.get("views"))

    def _model(self, name: Any) -> tuple[str, None]:
        if find_model(name).is_external and not self._allow_import:
            raise InputError(f"{name} is code that would be imported and run. If you trust it, add --allow-import.")
        return named_model(name)

    def _source(self, given: Any) -> Source:
        """Read a name, a path, or a table with `path` and options for reading it."""
        options = dict(given) if isinstance(given, dict) else {"path": given}
        paths = NamesParam(()).check("path", options.pop("path", ()))
        refuse_unknown(options, [each.name for each in options_of(Source)])
        if not paths:
            raise InputError("A dataset needs a `path`.")
        options |= {key: self._beside_file(options[key]) for key in _PATH_OPTIONS if key in options}
        first, *more = (name if lookup(name) else self._beside_file(name) for name in paths)
        return as_source(Source(first, more=tuple(more), **options))

    def _beside_file(self, name: Any) -> str:
        """A path in the file is relative to the file, so that it works from any folder."""
        return os.path.abspath(self._path.parent / os.path.expanduser(TextParam("").check("A path", name)))  # noqa: PTH100, PTH111


def _with_parsed_params(entry: Any) -> Any:
    """Read a parameter that is text as --param does, so that "none" and "(64, 32)" are None and a tuple."""

    def parsed(value: Any) -> Any:
        if isinstance(value, list):
            return [parsed(each) for each in value]
        if isinstance(value, dict):  # TOML's keys are text, also in class_weight = {0 = 1, 1 = 5}
            return {int(key) if key.isdecimal() else key: each for key, each in value.items()}
        return parse_value(value) if isinstance(value, str) else value

    if not isinstance(entry, dict):
        return entry
    keys = (key for key in ("params", "tune") if isinstance(entry.get(key), dict))
    return entry | {key: {name: parsed(value) for name, value in entry[key].items()} for key in keys}


def style_value(key: str, value: Any) -> Any:
    """Check one option of a Style. `rename` may be a dict."""
    if key == "rename" and isinstance(value, Mapping):
        value = [f"{old}={new}" for old, new in value.items()]
    value = next(each for each in options_of(Style) if each.name == key).param.check(key, value)
    Style(**{key: value})
    return value


def experiment_file_text(choices: Choices, deployment: Deployment, folder: Path, style: Style | None = None) -> str:
    """Return an experiment file that runs these choices again, for saving in `folder`."""
    if not can_be_named(choices.base):
        raise InputError("A file cannot name a DataFrame or an estimator object.")
    base, varied = choices.base, dict(choices.varied)
    content: dict[str, Any] = {DATA: _written(varied.pop(DATA, base.data), folder)}
    for settings in (base, deployment, choices, style or Style()):
        content |= {name: _written(value, folder) for name, value in changed_values(settings).items()}
    content |= {name: _written(value, folder) for name, value in varied.items()}
    if choices.scalers:
        content["scaler"] = list(choices.scalers) if len(choices.scalers) > 1 else choices.scalers[0]
    models: dict[str, Any] = {}
    for model in choices.models:
        params = {name: _written_param(value) for name, value in choices.params.get(model, {}).items()}
        models[model] = {"model": model, "params": params} if params else model
    for name, tool in zip(choices.score_names, choices.scores, strict=True):
        models[f"{name} scores" if name in models else name] = {
            "scores": [_written(replace(each, score=each.score or None), folder) for each in tool]
        }
    header = "# `baserate reproduce THIS_FILE --out DIR` writes its tables and figures.\n"
    return header + tomli_w.dumps(content | ({"models": models} if models else {}) | {"tables": {"results": {}}})


def _written(value: Any, folder: Path) -> Any:
    if isinstance(value, Several):
        return [_written(each, folder) for each in value.values]
    if isinstance(value, Source):
        return _written_source(value.absolute(), folder)
    return DEFAULT if value is None else value


def _written_source(source: Source, folder: Path) -> Any:
    def relative(name: str) -> str:
        return name if lookup(name) else os.path.relpath(name, folder.resolve())

    options = changed_values(source)
    options |= {key: relative(options[key]) for key in _PATH_OPTIONS if key in options}
    paths = [relative(name) for name in (source.name, *source.more)]
    if len(paths) == 1 and not options:
        return paths[0]
    return {"path": paths if source.more else paths[0], **options}


def _written_param(value: Any) -> Any:
    """A list in the file is several values, and TOML has no None or tuple. Such a value is written as text."""
    if isinstance(value, Several):
        return [_written_param(each) for each in value.values]
    is_plain = isinstance(value, bool | int | float) or (isinstance(value, str) and parse_value(value) == value)
    return value if is_plain else repr(value)
