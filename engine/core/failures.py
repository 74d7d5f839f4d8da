"""Why work can fail, and how a failure is described to the user. Light to import."""

import traceback
from contextlib import suppress

USE_FEWER_ROWS = "Try a row budget (--rows)."


class Unsuitable(Exception):
    """The model cannot be fitted to these rows, through no fault of its own."""


class TooLarge(Unsuitable):
    """The fit needs more memory than is free now."""


def type_and_message(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def log_and_describe(error: BaseException) -> str:
    """Log the traceback of an unexpected error, and return its cause in one line."""
    with suppress(OSError):  # the log may be on a full disk
        traceback.print_exception(error)
    if isinstance(error, SystemExit):
        return f"The model's code called sys.exit({error.code!r})."
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {USE_FEWER_ROWS}"
    return type_and_message(error)
