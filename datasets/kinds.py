"""The table of dataset kinds. Code asks for a kind's traits, never for its name. Light to import."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    name: str  # stored in the cache
    noun: str  # what its rows are called
    default_models: tuple[str, ...] = ("lightgbm", "rforest", "binlr")  # a command runs only the first
    is_table: bool = False  # its own columns are the features
    has_features: bool = True  # if not, there is nothing to fit
    is_stream: bool = False  # its rows are in order of arrival, and a row's features depend on those before it
    rows_can_repeat: bool = True  # equal rows are copies, which must not be both trained and tested on
    is_recorded_by_day: bool = True  # its times say when it was captured, so each day is a source of rows
    document_columns: tuple[str, ...] = ()  # long texts or lists of names, which features are extracted from


FLOWS = Kind("flows", "flows", is_table=True)
ROWS = Kind("rows", "rows", is_table=True)
SCORES = Kind("scores", "rows", has_features=False)
PACKETS = Kind("packets", "packets", ("kitsune", "boxplot", "iforest"), is_stream=True, rows_can_repeat=False)
GADGETS = Kind("gadgets", "gadgets", ("linsvc", "binlr"), document_columns=("code", "tokens"))
PROGRAMS = Kind("programs", "programs", ("rforest", "ncentroid"), document_columns=("code",))
APPS = Kind(
    "apps", "apps", ("linsvc", "binlr", "lightgbm"), is_recorded_by_day=False, document_columns=("features", "opcodes")
)

KINDS = {kind.name: kind for kind in (FLOWS, ROWS, SCORES, PACKETS, GADGETS, PROGRAMS, APPS)}
