"""Faults in what the user gave us. Their messages are shown as they are, with no traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(Exception):
    """The message names the cause and, where there is one, the way out."""


class AmbiguousInputError(InputError):
    """The data allows several readings. `option` is the field of Source that settles it."""

    def __init__(self, question: str, option: str, choices: Sequence[str]) -> None:
        super().__init__(f"{question} Choose with --{option}: {join_names(choices)}.")
        self.question, self.option, self.choices = question, option, tuple(choices)


def join_names(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def unknown_name_error(kind: str, name: str, known: Iterable[str]) -> InputError:
    known = list(known)
    close = get_close_matches(name, known, n=1, cutoff=0.75)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {join_names(known, 60)}."
    return InputError(f"There is no {kind} {name!r}. {hint}")
