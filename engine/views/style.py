"""How a comparison's table and plots are laid out for a paper. Light to import."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from baserate.datasets.common.names import match_name
from baserate.datasets.common.options import option
from baserate.datasets.common.params import NamesParam, TextParam
from baserate.datasets.errors import InputError, unknown_name_error
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.models.registry import MODELS

EXTRA_COLUMNS = ("id", "time")


@dataclass(frozen=True)
class Style:
    metrics: tuple[str, ...] = option(
        "metrics", NamesParam(()), "The comparison's columns, such as f1,mcc,fpr; also id and time.", metavar="A,B"
    )
    rename: tuple[str, ...] = option(
        "rename", NamesParam(()), "Show a run, a column or a value under another name.", metavar="OLD=NEW"
    )
    caption: str | None = option("caption", TextParam(None), "The first sentence of a table's caption.", metavar="TEXT")
    tex_label: str | None = option(
        "tex_label", TextParam(None), "The table's \\label.", metavar="TEXT", default_text="tab:, and the file's name"
    )

    def __post_init__(self) -> None:
        _ = self.columns, self._names  # a mistake is reported before any fit

    @cached_property
    def columns(self) -> list[str]:
        """The chosen columns by their keys. A metric may also be given by its title."""
        keys = {name: name for name in (*COMPARED_METRICS, *EXTRA_COLUMNS)}
        names = (name.strip() for text in self.metrics for name in text.split(","))
        titles = {
            title.casefold(): key for key, each in COMPARED_METRICS.items() for title in (each.title, each.heading)
        }
        return [titles.get(name.casefold()) or match_name("metric", name, keys) for name in names if name]

    @property
    def first_metric(self) -> str | None:
        return next((key for key in self.columns if key in COMPARED_METRICS), None)

    @cached_property
    def _names(self) -> dict[str, str]:
        if bad := [text for text in self.rename if "=" not in text]:
            raise InputError(f"--rename takes OLD=NEW, not {bad[0]!r}.")
        return {old.strip(): new.strip() for old, _, new in (text.partition("=") for text in self.rename)}

    def shown(self, name: str, *other_names: str) -> str:
        """Return the new name of something that goes by any of these names, or else the first of them."""
        return next((self._names[each] for each in (name, *other_names) if each in self._names), name)

    @classmethod
    def readable(cls) -> Style:
        """Return the style that calls each built-in model by its title."""
        return cls(rename=tuple(f"{name}={model.title}" for name, model in MODELS.items()))

    def check_names(self, known: Collection[str]) -> None:
        for name in self._names:
            if name not in known:
                raise unknown_name_error("run, column or value to rename called", name, known)
