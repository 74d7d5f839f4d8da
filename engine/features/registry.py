"""The table of feature sets: the ways in which rows become a matrix. Light to import."""

from dataclasses import dataclass

from baserate.datasets.kinds import APPS, GADGETS, KINDS, PROGRAMS, Kind
from baserate.engine.core.experiment import Experiment

_HERE = "baserate.engine.features"
_TABLES = tuple(kind for kind in KINDS.values() if kind.is_table)
_STREAMS = tuple(kind for kind in KINDS.values() if kind.is_stream)


@dataclass(frozen=True)
class FeatureSet:
    meaning: str
    encoder: str  # package.module:function, from SplitData, its training rows and a scaler to a FeatureEncoder
    kinds: tuple[Kind, ...]  # the kinds of dataset that it suits
    column: str | None = None  # the column of documents, if the features come from one
    is_sparse: bool = False
    is_sequence: bool = False  # token numbers in order, which only a network reads
    reads_table: bool = False  # it includes the table's own columns
    is_temporal: bool = False  # a row's values depend on the rows before it in time
    libraries: tuple[str, ...] = ()  # beyond those that every fit uses; their versions are part of a result's id

    @property
    def is_scalable(self) -> bool:
        return self.column is None


def _in_window(meaning: str, encoder: str, *kinds: Kind, reads_table: bool = False) -> FeatureSet:
    return FeatureSet(
        meaning, f"{_HERE}.traffic:{encoder}", (*kinds, *_STREAMS), reads_table=reads_table, is_temporal=True
    )


def _of_apps(meaning: str, encoder: str, column: str) -> FeatureSet:
    return FeatureSet(meaning, f"{_HERE}.apps:{encoder}", (APPS,), column, is_sparse=True)


# A dataset's default is the first that suits it.
FEATURES = {
    "columns": FeatureSet("the table's own columns", f"{_HERE}.encoding:columns", _TABLES, reads_table=True),
    "damped": _in_window("Kitsune's 115 damped statistics", "damped"),
    "rate": _in_window("rows in a sliding window", "rate", *_TABLES),
    "columns+rate": _in_window(
        "the table's columns, and rows in a sliding window", "columns_and_rate", *_TABLES, reads_table=True
    ),
    "host-rate": _in_window("the sender's rows in a sliding window", "host_rate", *_TABLES),
    "byte-rate": _in_window("bytes in a sliding window", "byte_rate"),
    "binned-rate": _in_window("rows in a fixed bin", "binned_rate", *_TABLES),
    "ngrams": FeatureSet("which 1- to 3-grams of tokens occur", f"{_HERE}.gadgets:ngrams", (GADGETS,), "tokens", True),
    "raw-ngrams": FeatureSet(
        "the same, with names and numbers", f"{_HERE}.gadgets:raw_ngrams", (GADGETS,), "code", True
    ),
    "sequence": FeatureSet(
        "50 tokens in order, for blstm", f"{_HERE}.gadgets:sequence", (GADGETS,), "tokens", is_sequence=True
    ),
    "raw-sequence": FeatureSet(
        "the same, with names and numbers", f"{_HERE}.gadgets:raw_sequence", (GADGETS,), "code", is_sequence=True
    ),
    "abuhamad": FeatureSet("tf-idf of the best 800 word n-grams", f"{_HERE}.programs:abuhamad", (PROGRAMS,), "code"),
    "caliskan": FeatureSet(
        "layout, words and the syntax tree",
        f"{_HERE}.programs:caliskan",
        (PROGRAMS,),
        "code",
        libraries=("tree-sitter", "tree-sitter-cpp"),
    ),
    "drebin": _of_apps("which permissions, calls and addresses occur", "drebin", "features"),
    **{f"opseqs{n}": _of_apps(f"which opcode {n}-grams occur", f"opseqs{n}", "opcodes") for n in (2, 3, 4)},
}


def experiment_features(experiment: Experiment) -> FeatureSet:
    """Return the feature set of an experiment that has been planned."""
    return FEATURES[experiment.features or ""]
