"""Errors in the user's input. Their messages are shown as they are, without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(Exception):
    """Input that cannot be used. The message names the cause and, if there is one, the fix."""


class AmbiguousInputError(InputError):
    """The data can be read in several ways. `option` is the field of Source that chooses one."""

    def __init__(self, question: str, option: str, choices: Sequence[str]) -> None:
        super().__init__(f"{question} Choose with --{option}: {join_names(choices)}.")
        self.question, self.option, self.choices = question, option, tuple(choices)


def join_names(names: Iterable[str], most: int = 12) -> str:
    """Join names with commas. Names beyond the first `most` become "and N more"."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def unknown_name_error(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for an unknown name, suggesting the closest known name or else listing the choices."""
    known = list(known)
    close = get_close_matches(name, known, n=1, cutoff=0.75)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {join_names(known, 60)}."
    return InputError(f"There is no {kind} {name!r}. {hint}")
