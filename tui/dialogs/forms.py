"""Dialogs with input fields: the experiment's set-up, a model's parameters, and one option of a study."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Select

from baserate.datasets.common.options import Option, options_of, values_of
from baserate.datasets.common.params import ChoiceParam, FlagParam
from baserate.datasets.common.several import (
    SEPARATOR,
    Several,
    format_param_values,
    format_several,
    map_values,
    parse_param_values,
    parse_several,
)
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine.core.choices import Choices
from baserate.engine.core.experiment import Experiment
from baserate.engine.features.registry import FEATURES
from baserate.engine.metrics.table import COMPARED_METRICS
from baserate.engine.models.registry import checked_params, default_params, find_model
from baserate.engine.pipeline.validation import suitable_features
from baserate.tui.dialogs.questions import Dialog

_AUTOMATIC = "auto"
_OFFERED_AS_A_SWEEP = ("imbalance", "calibrate", "protocol")
_MORE = "another"


class Form[Answer](Dialog[Answer]):
    """A dialog of labelled fields. Subclasses yield the fields from `body` and implement `parse`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]
    HINT = "Tab: next · Space: open a list · Enter: run · Esc: back"

    def text_field(self, name: str, value: object, placeholder: str = "") -> Horizontal:
        field = Input("" if value is None else str(value), placeholder, name=name, compact=True)
        return Horizontal(Label(name), field, classes="field")

    def choice_field(self, name: str, options: Mapping[str, str], value: str) -> Horizontal:
        prompts = [(f"{option}: {meaning}" if meaning else option, option) for option, meaning in options.items()]
        return Horizontal(
            Label(name), _FormSelect(prompts, value=value, name=name, allow_blank=False, compact=True), classes="field"
        )

    def option_field(self, option: Option, value: Any) -> Horizontal:
        """Build the field for an option: a drop-down list for a flag or a choice, and otherwise a text input."""
        param = option.param
        if isinstance(value, Several):
            return self.text_field(option.label, format_several(param, value), option.help)
        if isinstance(param, FlagParam):
            return self.choice_field(option.label, {"false": "", "true": option.help}, str(value).lower())
        if isinstance(param, ChoiceParam) and isinstance(param.choices, Mapping):
            automatic = {_AUTOMATIC: option.default_text} if param.default is None else {}
            selected = value if value in param.choices else _AUTOMATIC
            every = {SEPARATOR.join(param.choices): "compare them"} if option.name in _OFFERED_AS_A_SWEEP else {}
            return self.choice_field(option.label, {**automatic, **param.choices, **every}, selected)
        hint = f"{option.help.removesuffix('.')} ({option.default_text})" if option.default_text else option.help
        return self.text_field(option.label, format_several(param, value), hint)

    def parse(self, fields: dict[str, str]) -> Answer:
        """Turn the fields' texts, keyed by label, into the answer. An InputError is shown in the form."""
        raise NotImplementedError

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        fields = {field.name or "": str(field.value).strip() for field in (*self.query(Input), *self.query(Select))}
        try:
            self.answer(self.parse(fields))
        except InputError as error:
            self.show_error(error)


def parse_field(option: Option, text: str, *, can_vary: bool = False) -> Any:
    """Return the value of an option's field, or Several. An empty field gives the default."""
    param, name = option.param, option.label.capitalize()
    is_automatic = isinstance(param, ChoiceParam) and param.default is None and text == _AUTOMATIC
    if not text or is_automatic:
        return param.default
    if can_vary and (SEPARATOR in text or not param.is_list):
        return parse_several(name, param, [text])
    if param.is_list:
        return param.check(name, [item.strip() for item in text.split(",") if item.strip()])
    return param.parse(name, text)


class _FormSelect(Select[str], inherit_bindings=False):
    """A drop-down list that opens with Space or →, so that Enter, ↑ and ↓ still reach the form."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space,right", "show_overlay"), Binding("enter", "screen.accept")]


class _FieldList(VerticalScroll, can_focus=False, inherit_bindings=False):
    """Scrolls to follow the focus. It has no keys of its own, so that ↑ and ↓ still move between fields."""


class SetUpForm(Form[Choices]):
    """Has a field for each experiment option that is set or applies to the dataset."""

    HINT = "Tab: next · Space: open a list · a|b: try both · Enter: run · Esc: back"

    def __init__(self, choices: Choices, dataset: Dataset | None, validate: Callable[[Choices], object]) -> None:
        super().__init__("Experiment")
        base = choices.base
        self._choices, self._validate = choices, validate
        self._values = values_of(base) | values_of(choices) | choices.varied
        self._options = []
        for option in (*options_of(Experiment), *options_of(Choices)):
            is_set = self._values[option.name] != option.param.default
            applies = not option.shown_if or (dataset and option.shown_if(dataset, base))
            if option.name == "features":
                suitable = suitable_features(dataset) if dataset else []
                if len(suitable) > 1:
                    self._options.append(option.with_choices({name: FEATURES[name].meaning for name in suitable}))
            elif option.name == "rank_by":
                self._options.append(option.with_choices({key: each.title for key, each in COMPARED_METRICS.items()}))
            elif is_set or applies:
                self._options.append(option)

    def body(self) -> ComposeResult:
        with _FieldList(classes="fields"):
            for option in self._options:
                yield self.option_field(option, self._values[option.name])

    def parse(self, fields: dict[str, str]) -> Choices:
        fixed = ("name", *(option.name for option in options_of(Choices)))
        values = {
            option.name: parse_field(option, fields[option.label], can_vary=option.name not in fixed)
            for option in self._options
        }
        values["test_on"] = map_values(self._test_source, values["test_on"])
        chosen = self._choices.with_values(values)
        self._validate(chosen)
        return chosen

    def _test_source(self, typed: Source | None) -> Source | None:
        """The field holds only a name, so add the options for reading it."""
        if typed is None:
            return None
        base = self._choices.base
        return base.test_on if base.test_on and base.test_on.name == typed.name else base.data.for_test_data(typed.name)


class ParametersForm(Form[dict[str, Any]]):
    HINT = "Empty: the default · 1,2: try both, or tune on them · Enter: run · Esc: back"

    def __init__(self, experiment: Experiment, chosen: Mapping[str, Any]) -> None:
        super().__init__(f"Parameters of {find_model(experiment.model).title}")
        self._experiment, self._chosen = replace(experiment, tune=False), chosen

    def body(self) -> ComposeResult:
        defaults = default_params(self._experiment)
        for name in defaults or self._chosen:
            text = format_param_values(self._chosen[name]) if name in self._chosen else ""
            yield self.text_field(name, text, str(defaults.get(name, "")))
        if find_model(self._experiment.model).is_external:
            yield self.text_field(_MORE, "", "NAME=VALUE")

    def parse(self, fields: dict[str, str]) -> dict[str, Any]:
        if another := fields.pop(_MORE, ""):
            name, equals, text = (piece.strip() for piece in another.partition("="))
            if not (name and equals):
                raise InputError("Write another parameter as NAME=VALUE.")
            fields[name] = text
        chosen = {name: parse_param_values(text) for name, text in fields.items() if text}
        for name, value in chosen.items():
            for each in value.values if isinstance(value, Several) else (value,):
                checked_params(self._experiment.model, {name: each})  # raises InputError for an invalid value
        return chosen


class OptionForm(Form[dict[str, Any]]):
    HINT = "Enter: run · Esc: back"

    def __init__(self, option: Option, value: Any) -> None:
        super().__init__(option.help)
        self._option, self._value = option, value

    def body(self) -> ComposeResult:
        option = self._option
        yield self.text_field(option.label, ", ".join(option.param.texts(self._value)), option.default_text)

    def parse(self, fields: dict[str, str]) -> dict[str, Any]:
        return {self._option.name: parse_field(self._option, fields[self._option.label])}
