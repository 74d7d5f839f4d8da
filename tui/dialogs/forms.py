"""Dialogs with input fields: the experiment's set-up, a model's parameters, and one option of a study."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Select

from baserate.datasets.common.options import Option, fields_from, options_of, values_of
from baserate.datasets.common.params import ChoiceParam, FlagParam, Value, parse_value
from baserate.datasets.dataset import Dataset
from baserate.datasets.errors import InputError
from baserate.engine.core.experiment import Experiment
from baserate.engine.features.registry import FEATURES
from baserate.engine.models.registry import complete_params, find_model
from baserate.engine.pipeline.validation import suitable_features
from baserate.tui.dialogs.questions import Dialog

Answer = TypeVar("Answer")
_AUTOMATIC = "auto"


class Form(Dialog[Answer]):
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
        if isinstance(param, FlagParam):
            return self.choice_field(option.label, {"false": "", "true": option.help}, str(value).lower())
        if isinstance(param, ChoiceParam) and isinstance(param.choices, Mapping):
            automatic = {_AUTOMATIC: option.default_text} if param.default is None else {}
            selected = value if value in param.choices else _AUTOMATIC
            return self.choice_field(option.label, {**automatic, **param.choices}, selected)
        hint = f"{option.help.removesuffix('.')} ({option.default_text})" if option.default_text else option.help
        return self.text_field(option.label, ", ".join(param.texts(value)), hint)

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


def parse_field(option: Option, text: str) -> Any:
    """Return the value of an option's field. An empty field gives the default."""
    param, name = option.param, option.label.capitalize()
    is_automatic = isinstance(param, ChoiceParam) and param.default is None and text == _AUTOMATIC
    if not text or is_automatic:
        return param.default
    if param.is_list:
        return param.check(name, [item.strip() for item in text.split(",") if item.strip()])
    return param.parse(name, text)


class _FormSelect(Select[str], inherit_bindings=False):
    """A drop-down list that opens with Space or →, so that Enter, ↑ and ↓ still reach the form."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space,right", "show_overlay"), Binding("enter", "screen.accept")]


class _FieldList(VerticalScroll, can_focus=False, inherit_bindings=False):
    """Scrolls to follow the focus. It has no keys of its own, so that ↑ and ↓ still move between fields."""


class SetUpForm(Form[Experiment]):
    """Has a field for each experiment option that is set or applies to the dataset."""

    def __init__(self, base: Experiment, dataset: Dataset | None, validate: Callable[[Experiment], object]) -> None:
        super().__init__("Experiment")
        self._base, self._validate, self._values = base, validate, values_of(base)
        self._options = []
        for option in options_of(Experiment):
            is_set = self._values[option.name] != option.param.default
            applies = not option.shown_if or (dataset and option.shown_if(dataset, base))
            if option.name == "features":
                suitable = suitable_features(dataset) if dataset else []
                if len(suitable) > 1:
                    self._options.append(option.with_choices({name: FEATURES[name].meaning for name in suitable}))
            elif is_set or applies:
                self._options.append(option)

    def body(self) -> ComposeResult:
        with _FieldList(classes="fields"):
            for option in self._options:
                yield self.option_field(option, self._values[option.name])

    def parse(self, fields: dict[str, str]) -> Experiment:
        base = self._base
        values = {option.name: parse_field(option, fields[option.label]) for option in self._options}
        chosen = replace(base, **fields_from(Experiment, values))
        if chosen.test_on:  # the field holds only a name, without the options for reading it
            is_unchanged = base.test_on and base.test_on.name == chosen.test_on.name
            test_on = base.test_on if is_unchanged else base.data.for_test_data(chosen.test_on.name)
            chosen = replace(chosen, test_on=test_on)
        self._validate(chosen)
        return chosen


class ParametersForm(Form[dict[str, Value]]):
    HINT = "Empty: the default · Tab: next · Enter: run · Esc: back"

    def __init__(self, model: str, protocol: str, chosen: Mapping[str, Value]) -> None:
        super().__init__(f"Parameters of {model}, {find_model(model).title}")
        self._model, self._protocol, self._chosen = model, protocol, chosen

    def body(self) -> ComposeResult:
        for name, default in (complete_params(self._model, self._protocol, {}) or self._chosen).items():
            yield self.text_field(name, str(self._chosen[name]) if name in self._chosen else "", str(default))

    def parse(self, fields: dict[str, str]) -> dict[str, Value]:
        chosen = {name: parse_value(text) for name, text in fields.items() if text}
        complete_params(self._model, self._protocol, chosen)  # raises InputError for an invalid value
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
