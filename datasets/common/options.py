"""Declaring an option once, for the command line, the app's form, Python, stored files and the repeat command.

An option is a dataclass field made with `option(...)`. Light to import.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Self

from baserate.datasets.common.params import ChoiceParam, FlagParam, IntParam, Param, Value
from baserate.datasets.errors import unknown_name_error


@dataclass(frozen=True)
class Option:
    name: str  # the keyword in Python and the key in stored files; never change it
    param: Param
    help: str
    metavar: str = ""
    default_text: str = ""  # what the default means, if its value does not say
    flag_name: str = ""  # if the flag is not the name
    form_label: str = ""  # likewise
    shown_if: Callable[[Any, Any], object] | None = None  # of the dataset and the settings: whether a form offers it
    steps: tuple[Value, ...] = ()  # the values that the arrow keys go through on a study's screen
    key: str = ""  # a key that goes to the next of them
    attribute: str = ""  # the field that holds its value

    @property
    def flag(self) -> str:
        return f"--{(self.flag_name or self.name).replace('_', '-')}"

    @property
    def label(self) -> str:
        return self.form_label or self.name.replace("_", " ")

    def flag_for(self, value: Any) -> str:
        """Return the flag that sets this value, since a FlagParam is set to False by its opposite."""
        return self.param.opposite if isinstance(self.param, FlagParam) and not value else self.flag

    def with_choices(self, choices: Mapping[str, str]) -> Self:
        """Narrow a text option to these names, where only a higher layer knows them."""
        return replace(self, param=ChoiceParam(self.param.default, choices=choices))

    def stepped(self, value: Any, direction: int) -> Any:
        """Return the next value up (1) or down (-1), or the same value at the end. Without steps, count by one."""
        if not self.steps:
            if isinstance(self.param, IntParam):
                return min(max(value + direction, self.param.minimum), self.param.maximum)
            return value
        steps: Sequence[Any] = self.steps[::direction]
        if value in steps:
            return steps[min(steps.index(value) + 1, len(steps) - 1)]
        numbers = (step for step in steps if isinstance(step, int | float) and isinstance(value, int | float))
        return next((step for step in numbers if (step - value) * direction > 0), value)

    def arguments(self, value: Any) -> list[str]:
        """Return the command-line arguments that give this value. The default needs none."""
        if value == self.param.default:
            return []
        if isinstance(self.param, FlagParam):
            return [self.flag_for(value)]
        return [f"{self.flag}={text}" for text in self.param.texts(value) if text]


def option(name: str, param: Param, help: str, **details: Any) -> Any:
    """Declare a dataclass field as an option. The name is written out, so renaming the field changes no interface."""
    return field(default=param.default, metadata={"option": Option(name, param, help, **details)})


@cache
def options_of(settings_class: type) -> tuple[Option, ...]:
    declared = (each for each in fields(settings_class) if "option" in each.metadata)
    return tuple(replace(each.metadata["option"], attribute=each.name) for each in declared)


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown_name_error("option", name, known)


def fields_from(settings_class: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the class's options out of values by option name, and return them as arguments for its constructor."""
    return {each.attribute: values[each.name] for each in options_of(settings_class) if each.name in values}


def values_of(settings: Any) -> dict[str, Any]:
    """Return the options' values by option name."""
    return {each.name: getattr(settings, each.attribute) for each in options_of(settings.__class__)}


def changed_values(settings: Any) -> dict[str, Any]:
    """Like `values_of`, for the options that differ from their defaults."""
    defaults = {each.name: each.param.default for each in options_of(settings.__class__)}
    return {name: value for name, value in values_of(settings).items() if value != defaults[name]}


def _standard_values(settings: Any) -> dict[str, Any]:
    values = values_of(settings)
    return {each.attribute: each.param.check(each.name, values[each.name]) for each in options_of(settings.__class__)}


def checked[Settings](settings: Settings) -> Settings:
    """Return a copy with every option in its standard form, or raise InputError."""
    return replace(settings, **_standard_values(settings))  # type: ignore[type-var]


def command_arguments(settings: Any, skip: Collection[str] = ()) -> list[str]:
    """Return the command-line arguments for the options that differ from their defaults."""
    values = values_of(settings)
    wanted = (each for each in options_of(settings.__class__) if each.name not in skip)
    return [argument for each in wanted for argument in each.arguments(values[each.name])]


def fields_from_json(settings_class: type, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Like `fields_from`, with lists turned back into tuples. An option that was not stored keeps its default."""
    return {attribute: _as_tuples(value) for attribute, value in fields_from(settings_class, stored).items()}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
