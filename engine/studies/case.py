"""What every case study is made of. Light to import."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal

from baserate.datasets.catalogue import CATALOGUE
from baserate.datasets.common.params import IntParam, Param, Value
from baserate.datasets.kinds import Kind
from baserate.datasets.source import Source
from baserate.engine.imports import named
from baserate.engine.views.values import View

if TYPE_CHECKING:
    from baserate.engine.views.repeating import OfCommand

ARP = "Arp et al., Dos and Don'ts of Machine Learning in Computer Security, USENIX Security 2022"
# Each has a package beside this module, whose `case.py` defines CASE.
CASES = ("mirai", "vuldeepecker", "authorship", "android", "label-noise")


@dataclass(frozen=True)
class Knob:
    """A what-if: an option of the command, and a live control on the screen."""

    name: str
    param: Param  # its default, and what it accepts
    meaning: str
    steps: tuple[Value, ...] = ()  # where the arrow keys go; without any, a whole number goes up and down by one

    @property
    def option(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    def parse(self, text: str) -> Value:
        return self.param.parse(self.name.replace("_", " ").capitalize(), text)

    def stepped(self, value: Any, direction: int) -> Value:
        """The next value in that direction, or the same one at the end."""
        if not self.steps:
            return (
                min(max(value + direction, self.param.minimum), self.param.maximum)
                if isinstance(self.param, IntParam)
                else value
            )
        steps: Sequence[Any] = self.steps[::direction]
        if value in steps:
            return steps[min(steps.index(value) + 1, len(steps) - 1)]
        numbers = (step for step in steps if isinstance(step, int | float) and isinstance(value, int | float))
        return next((step for step in numbers if (step - value) * direction > 0), value)


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    about: str  # the command's help; it says what PATH may be
    recipe: str  # package.module:generator, from a Setting to Pages. It runs in a worker.
    kinds: tuple[Kind, ...]  # the kinds of dataset that it can take from the explorer
    knobs: tuple[Knob, ...] = ()

    @property
    def defaults(self) -> dict[str, Value]:
        return {knob.name: knob.param.default for knob in self.knobs}


@dataclass(frozen=True)
class Setting:
    source: Source  # its name is "" where the user gave no path
    knobs: Mapping[str, Any] = field(default_factory=dict)

    def source_or(self, name: str) -> Source:
        return self.source if self.source.name else replace(self.source, name=name)


@dataclass(frozen=True)
class Figure:
    name: str
    ours: float | None
    published: float | None
    data: Literal["real", "partial", "published", "simulated"]


@dataclass(frozen=True)
class Page:
    """One tab. A later page with the same title replaces it, so slow work can fill in."""

    title: str
    views: Sequence[View]
    figures: Sequence[Figure] = ()


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def find_case(name: str) -> Case:
    return named(f"baserate.engine.studies.{name.replace('-', '_')}.case:CASE")


def case_context(case: Case, setting: Setting) -> "OfCommand":
    from baserate.engine.views.repeating import OfCommand, data_words

    turned = [knob for knob in case.knobs if setting.knobs[knob.name] != knob.param.default]
    options = (f"{knob.option}={setting.knobs[knob.name]}" for knob in turned)
    # With no path, a study reads the named dataset that is its own.
    sources = [setting.source] if setting.source.name else [setting.source_or(name) for name in CATALOGUE]
    return OfCommand(["study", case.name, *data_words(setting.source), *options], sources)


def study_summary(case: Case, setting: Setting, pages: Iterable[Page]) -> dict[str, Any]:
    figures = [
        {"name": figure.name, "ours": figure.ours, "published": figure.published, "data": figure.data}
        for page in pages
        for figure in page.figures
    ]
    return {"study": case.name, "citation": ARP, "settings": dict(setting.knobs), "figures": figures}
