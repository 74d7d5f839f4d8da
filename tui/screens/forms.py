"""Dialogs with several fields: the set-up of the experiment, and a model's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Label, Select

from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.experiment import PROTOCOLS, SPLITS, TASKS, Experiment, Value
from baserate.engine.features.registry import FEATURES
from baserate.engine.models.registry import complete_params, find_model, parse_value, whole
from baserate.engine.resolving import suitable_features
from baserate.engine.studies.case import Knob
from baserate.tui.screens.dialogs import Dialog

Answer = TypeVar("Answer")
_AUTOMATIC = "auto"


class Form(Dialog[Answer]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]
    HINT = "Tab: next · Space: open a list · Enter: run · Esc: back"

    def text(self, name: str, value: object, example: str = "") -> Horizontal:
        field = Input("" if value is None else str(value), example, name=name, compact=True)
        return Horizontal(Label(name), field, classes="field")

    def choice(self, name: str, options: Mapping[str, str], value: str) -> Horizontal:
        prompts = [(f"{option}: {meaning}", option) for option, meaning in options.items()]
        return Horizontal(
            Label(name), _Choice(prompts, value=value, name=name, allow_blank=False, compact=True), classes="field"
        )

    def read(self, fields: dict[str, str]) -> Answer:
        raise NotImplementedError

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        fields = {field.name or "": str(field.value).strip() for field in (*self.query(Input), *self.query(Select))}
        try:
            self.answer(self.read(fields))
        except InputError as error:
            self.complain(error)


class _Choice(Select[str], inherit_bindings=False):
    """Leaves Enter and the arrows to the form."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space,right", "show_overlay"), Binding("enter", "screen.accept")]


class SetUp(Form[Experiment]):
    def __init__(self, base: Experiment, dataset: Dataset | None, check: Callable[[Experiment], object]) -> None:
        super().__init__("Experiment")
        self._base, self._check = base, check
        self._features = suitable_features(dataset) if dataset else []
        offered = {
            ("window", "seconds"): any(FEATURES[name].looks_back for name in self._features),
            ("select", "all terms"): any(FEATURES[name].is_sparse for name in self._features),
            ("train_packets", "most of the clean start"): dataset and dataset.content == "packets",
            ("fold", "0"): dataset and (dataset.group_column or base.group_column),
        }
        self._numbers = dict(field for field, suits in offered.items() if suits)

    def body(self) -> ComposeResult:
        base = self._base
        yield self.choice("split", {_AUTOMATIC: "what suits the data", **SPLITS}, base.split or _AUTOMATIC)
        yield self.text("group", base.group, "a column of users or hosts to keep apart, or none")
        if len(self._features) > 1:
            meanings = {name: FEATURES[name].meaning for name in self._features}
            yield self.choice("features", {_AUTOMATIC: "the model's own", **meanings}, base.features or _AUTOMATIC)
        yield self.choice("protocol", PROTOCOLS, base.protocol)
        yield self.choice("task", TASKS, base.task)
        yield self.text("hold out", ", ".join(base.hold_out), "attacks to keep out of training")
        yield self.text("test on", base.test_on and base.test_on.name, "another dataset's name or path")
        yield self.text("keep", ", ".join(base.keep), "identifiers to use, such as Destination Port")
        yield self.text("drop", ", ".join(base.drop), "columns to leave out")
        yield self.text("row budget", base.rows, "all training rows")
        yield self.text("seed", base.seed)
        yield self.text("model seed", base.model_seed, "the same as the seed")
        for name, example in self._numbers.items():
            yield self.text(name.replace("_", " "), getattr(base, name), example)

    def read(self, fields: dict[str, str]) -> Experiment:
        def names(field: str) -> tuple[str, ...]:
            return tuple(filter(None, map(str.strip, fields[field].split(","))))

        def number(field: str, least: int) -> int | None:
            value = parse_value(fields[field].replace(",", "") or "none")
            whole(None, None, least=least, most=2**31 - 1).check(f"The {field}", value)
            return value  # type: ignore[return-value]

        base, test_on = self._base, None
        if name := fields["test on"]:
            unchanged = base.test_on and base.test_on.name == name
            test_on = base.test_on if unchanged else Source(name, base.data.data_dir)
        texts = {name: fields[name.replace("_", " ")] for name in self._numbers}
        numbers: dict[str, Any] = {
            name: parse_value(text) if text else getattr(Experiment, name) for name, text in texts.items()
        }
        chosen = replace(
            base,
            **numbers,
            features=None if fields.get("features", _AUTOMATIC) == _AUTOMATIC else fields["features"],
            split=None if fields["split"] == _AUTOMATIC else fields["split"],
            group=fields["group"] or None,
            protocol=fields["protocol"],
            task=fields["task"],
            hold_out=names("hold out"),
            test_on=test_on,
            keep=names("keep"),
            drop=names("drop"),
            rows=number("row budget", 2),
            seed=number("seed", 0) or 0,
            model_seed=number("model seed", 0),
        )
        self._check(chosen)
        return chosen


class Parameters(Form[dict[str, Value]]):
    HINT = "Empty: the default · Tab: next · Enter: run · Esc: back"

    def __init__(self, model: str, protocol: str, chosen: Mapping[str, Value]) -> None:
        super().__init__(f"Parameters of {model}, {find_model(model).title}")
        self._model, self._protocol, self._chosen = model, protocol, chosen

    def body(self) -> ComposeResult:
        for name, default in (complete_params(self._model, self._protocol, {}) or self._chosen).items():
            yield self.text(name, str(self._chosen[name]) if name in self._chosen else "", str(default))

    def read(self, fields: dict[str, str]) -> dict[str, Value]:
        chosen = {name: parse_value(text) for name, text in fields.items() if text}
        complete_params(self._model, self._protocol, chosen)
        return chosen


class OneValue(Form[dict[str, Value]]):
    HINT = "Enter: run · Esc: back"

    def __init__(self, knob: Knob, value: Value) -> None:
        super().__init__(knob.meaning)
        self._knob, self._value = knob, value

    def body(self) -> ComposeResult:
        yield self.text(self._knob.name, self._value)

    def read(self, fields: dict[str, str]) -> dict[str, Value]:
        return {self._knob.name: self._knob.parse(fields[self._knob.name])}
