import inspect
import pkgutil
from importlib import import_module

import pytest


@pytest.mark.parametrize("package", ["baserate.tui", "baserate.engine.api"])
def test_every_signature_can_be_read(package):
    """Textual reads each callback's signature, and `help` each of the API's. That evaluates their annotations."""
    found = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
    signatures = []
    for module in map(import_module, [package, *(each.name for each in found)]):
        own = [value for value in list(vars(module).values()) if getattr(value, "__module__", "") == module.__name__]
        methods = [value for owner in own if inspect.isclass(owner) for value in vars(owner).values()]
        signatures += [inspect.signature(value) for value in (*own, *methods) if inspect.isfunction(value)]
    assert len(signatures) > 20
