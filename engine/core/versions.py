"""Hashes of the code and libraries that decide stored work. Work is reused only while its hash is the same."""

from collections.abc import Iterable

from baserate.datasets.common.hashing import code_digest, digest, library_versions, reader_version

# The layers below storage. The import contract keeps a fit from running any other code.
RESULT_CODE = tuple(
    f"baserate.engine.{layer}" for layer in ("core", "metrics", "results", "features", "models", "pipeline")
)
_LIBRARIES = ("numpy", "scipy", "numba", "polars", "scikit-learn")
# Only some models, features and options use these.
SPECIAL_LIBRARIES = ("lightgbm", "torch", "tree-sitter", "tree-sitter-cpp", "imbalanced-learn")
ALL_LIBRARIES = (*_LIBRARIES, *SPECIAL_LIBRARIES, "matplotlib")


def result_version(special_libraries: Iterable[str] = SPECIAL_LIBRARIES) -> str:
    """Hash what decides a result, besides its data and its experiment."""
    return digest(code_digest(*RESULT_CODE), reader_version(), library_versions([*_LIBRARIES, *special_libraries]))


def audit_version() -> str:
    return digest(code_digest("baserate.engine.audit"), result_version(["lightgbm"]))


def study_version(*modules: str) -> str:
    """Hash what decides a study's cached work. Its views only present that work, so they are left out."""
    return digest(code_digest(*modules, without=("views",)), result_version())
