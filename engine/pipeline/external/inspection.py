"""Looking at an external estimator before it is planned: what kind it is, and a fingerprint of its code."""

import ast
import inspect
import io
import pickle
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudpickle
import xxhash
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from baserate.datasets.common.hashing import digest, file_digest, library_version
from baserate.datasets.common.params import Value
from baserate.datasets.errors import InputError
from baserate.engine.core.external_model import ExternalModel
from baserate.engine.core.failures import type_and_message
from baserate.engine.pipeline.external.building import make_estimator
from baserate.engine.pipeline.external.importing import is_users_file
from baserate.engine.pipeline.external.traits import encodes_text, is_detector, last_step

_CHANGES_BY_INITIALISING = 3  # PyTorch counts the changes to a tensor, and each step of training is one
_NOT_CODE = ("__dict__", "__weakref__", "__slotnames__", "_abc_impl", "__firstlineno__")  # among a class's members


def inspect_named(name: str, params: Mapping[str, Value]) -> ExternalModel:
    """Describe `package.module:name`. This imports it, so the app and the commands call it in a worker."""
    estimator = make_estimator(name, ExternalModel(), params)
    return _describe(estimator, [name.partition(":")[0]], "")


def inspect_object(estimator: Any) -> tuple[str, ExternalModel]:
    """Return a name for an estimator object, and its description. Whatever it has learnt already is left out."""
    if inspect.isclass(estimator) or not hasattr(estimator, "fit"):
        raise InputError(
            f"The model must be a name, such as 'binlr', or an estimator object with a fit method, not {estimator!r}."
        )
    final = type(last_step(estimator)[1])
    name = f"{final.__module__}:{final.__name__}"
    try:
        unfitted = clone(estimator, safe=False)
        pickled, hasher = cloudpickle.dumps(unfitted), _Hasher()
        hasher.dump(unfitted)
        original = _Hasher()
        if hasher.weights:  # a network that the copy still holds
            original.dump(estimator)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"Cannot copy the {final.__name__}: {type_and_message(error)}") from error
    if any(each.grad is not None or each._version > _CHANGES_BY_INITIALISING for each in original.weights):
        raise InputError(
            f"This {final.__name__} holds a network that has been trained, perhaps on test rows, and a copy keeps "
            "its weights. Pass a new one, or build the network inside fit."
        )
    external = replace(_describe(unfitted, hasher.modules, hasher.digest()), is_object=True, pickled=pickled)
    make_estimator(name, external, {})  # raises InputError for what is no classifier or detector
    return name, external


def _describe(estimator: Any, modules: Iterable[str], state: str) -> ExternalModel:
    files, libraries = _code_behind(modules)
    return ExternalModel(
        fingerprint=digest(state, sorted(map(file_digest, files)), libraries),
        is_detector=is_detector(estimator),
        is_pipeline=isinstance(estimator, Pipeline),
        encodes_text=encodes_text(estimator),
        libraries=tuple(sorted(libraries.items())),
    )


class _Hasher(cloudpickle.Pickler):
    """Hashes an object with the code of any class or function from a script or notebook, and lists its modules."""

    def __init__(self) -> None:
        self._bytes = io.BytesIO()
        self.modules: set[str] = set()
        self.weights: list[Any] = []  # PyTorch's trainable parameters
        super().__init__(self._bytes)

    def reducer_override(self, value: Any) -> Any:
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.nn.Parameter) and value.requires_grad:
            self.weights.append(value)
        if inspect.isclass(value) or inspect.isfunction(value):
            self.modules.add(str(value.__module__))
        if inspect.isclass(value) and (value.__module__ == "__main__" or "<locals>" in value.__qualname__):
            # cloudpickle gives such a class a random id, so that the same code would hash differently each time.
            members = {name: member for name, member in vars(value).items() if name not in _NOT_CODE}
            return str, (value.__qualname__,), (value.__bases__, members)
        if inspect.iscode(value):  # without its file and line, which change as a notebook's cells are run again
            return tuple, ((value.co_code, value.co_consts, value.co_names),)
        return super().reducer_override(value)

    def digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(self._bytes.getvalue())


def _code_behind(modules: Iterable[str]) -> tuple[list[Path], dict[str, str]]:
    """Follow the imports from these modules. Return the user's own files, and the versions of the libraries."""
    files: list[Path] = []
    libraries: dict[str, str] = {}
    waiting = {name.partition(".")[0] for name in modules}
    seen = {"__main__", "baserate", *sys.stdlib_module_names}
    while waiting - seen:
        package = min(waiting - seen)
        seen.add(package)
        if own := _users_files(package):
            files += own
            waiting |= {name for file in own for name in _imported_packages(file)}
        else:
            libraries |= {name: str(library_version(name)) for name in _distributions().get(package, ())}
    return files, libraries


def _users_files(package: str) -> list[Path]:
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):  # this imports nothing, as the name has no dot
            folders = [Path(folder) for folder in spec.submodule_search_locations or () if "-packages" not in folder]
            files = [file for folder in folders for file in folder.rglob("*.py")] or [Path(spec.origin or "")]
            return [file for file in files if is_users_file(str(file))]
    return []


def _imported_packages(file: Path) -> set[str]:
    """Return the packages that a file imports, also inside its functions."""
    names = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
