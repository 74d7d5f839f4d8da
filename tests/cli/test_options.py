"""One declaration of each option drives the command line, the app's form, Python and the repeat command."""

import json
import shlex

import numpy as np
import pytest

from baserate.cli.commands.run import run as run_command
from baserate.cli.settings import choices_from, deployment_from, executor_config_from
from baserate.datasets.common.options import command_arguments, options_of, values_of
from baserate.datasets.errors import InputError
from baserate.datasets.source import Source
from baserate.engine import api
from baserate.engine.core.choices import Choices
from baserate.engine.core.deployment import Deployment
from baserate.engine.core.experiment import Experiment
from baserate.engine.metrics.table import METRICS
from baserate.engine.workers.config import ExecutorConfig
from baserate.tui.dialogs.forms import SetUpForm, parse_field
from driving import opened
from helpers import cli, cli_json, own_estimators, saved, table

CLASSES = (Source, Experiment, Deployment, ExecutorConfig)
OPTIONS = [pytest.param(each, option, id=option.name) for each in CLASSES for option in options_of(each)]
DAY = "demo/wednesday"


def non_default_value(option):
    """Return a valid non-default value, so that a new option is tested without being listed here."""
    candidates = [*getattr(option.param, "choices", ()), True, False, 7, 0.25, "ngrams", ["a=category"]]
    for candidate in candidates:
        try:
            value = option.param.check(option.name, candidate)
        except InputError:
            continue
        if value != option.param.default:
            return value
    raise AssertionError(f"no candidate suits {option.name}")


def settings_with(settings_class, option):
    required = {Source: ("x",), Experiment: (Source("x"),)}.get(settings_class, ())
    return settings_class(*required, **{option.attribute: non_default_value(option)})


@pytest.mark.parametrize(("settings_class", "option"), OPTIONS)
def test_an_option_round_trips_through_the_repeat_command(settings_class, option, monkeypatch):
    monkeypatch.setattr("os.environ", {})  # --jobs sets an environment variable
    settings = settings_with(settings_class, option)
    arguments = command_arguments(settings)
    assert len(arguments) == 1
    given = run_command.make_context("run", ["x", *arguments]).params
    base = choices_from(["x"], given, ["standard"]).base
    parsed = {
        Source: base.data,
        Experiment: base,
        Deployment: deployment_from(given),
        ExecutorConfig: executor_config_from(given),
    }
    assert parsed[settings_class] == settings


@pytest.mark.parametrize(("settings_class", "option"), OPTIONS[: len(options_of(Source) + options_of(Experiment))])
def test_an_option_is_stored_and_read_back(settings_class, option):
    settings = settings_with(settings_class, option)
    assert settings_class.from_json(json.loads(json.dumps(settings.to_json()))) == settings


@pytest.mark.parametrize("option", options_of(Experiment), ids=lambda option: option.name)
def test_the_form_offers_an_option_that_is_set_and_reads_it_back(option):
    value = non_default_value(option)
    assert parse_field(option, ", ".join(option.param.texts(value))) == value
    form = SetUpForm(Choices(settings_with(Experiment, option)), api.load(DAY), lambda experiment: None)
    assert option.name in [offered.name for offered in form._options]


@pytest.mark.parametrize(("settings_class", "option"), OPTIONS)
@pytest.mark.parametrize("bad", [object(), b"\xff", {1: 2}, [[1]], 1j], ids=lambda bad: type(bad).__name__)
def test_python_refuses_a_value_of_the_wrong_type(settings_class, option, bad):
    with pytest.raises(InputError, match=option.name):
        if settings_class is Source:
            api.run(Source(DAY, **{option.name: bad}))
        else:
            api.audit(DAY, **{option.name: bad})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": 100.5}, "rows must be a whole number"),
        ({"rows": "100"}, "rows must be a whole number"),
        ({"seed": True}, "seed must be a whole number"),
        ({"seed": None}, "seed must be a whole number"),
        ({"tune": "no"}, "tune must be true or false"),
        ({"jobs": -1}, "jobs must be a whole number"),
        ({"window": float("nan")}, "window must be a number"),
        ({"test_share": 30}, "test_share must be a number above 0 and up to 0.9"),
        ({"split": "randon"}, "split must be one of time"),
        ({"sed": 1}, "Did you mean 'seed'"),
        ({"preview": True}, "no option 'preview'"),
        ({"label": "kind"}, "no column 'kind'"),
        ({"model": 3}, "model must be a name"),
        ({"scaler": ["log"]}, "no scaler"),
        ({"params": [("C", 1)]}, "params must be a dict"),
        ({"model": "binlr", "params": {"C": [1]}}, "binlr.C must be a number"),
        ({"model": "sklearn.svm:SVC", "params": {"C": object()}}, "must be a number, text"),
    ],
)
def test_python_names_the_mistake(options, message):
    with pytest.raises(InputError, match=message):
        api.run(DAY, **options)


def test_the_other_functions_check_their_arguments_too():
    result = api.run(DAY, "majority")
    for call in (
        lambda: api.run(None),
        lambda: api.load(3),
        lambda: api.load(DAY, label="kind"),
        lambda: api.run(DAY, scheduler=""),
        lambda: api.run(DAY, "binlr", params={"C": 10**400}),
        lambda: Source(DAY, lable="kind"),
        lambda: api.audit(DAY, fast="yes"),
        lambda: api.summary(result, baserate=0.1),
        lambda: api.summary(result, base_rate="rare"),
        lambda: api.summary(result, base_rate=1),
        lambda: api.summary("a1b2"),
        lambda: api.predictions(result, 2),
    ):
        with pytest.raises(InputError):
            call()


def test_numpy_numbers_and_paths_are_taken_as_plain_ones(tmp_path):
    path = saved(table(), tmp_path / "a.csv")
    plain = api.run(str(path), "binlr", rows=100, seed=1, params={"C": 0.5}, drop=["rate"])
    other = api.run(Source(path), "binlr", rows=1e2, seed=np.int64(1), params={"C": np.float32(0.5)}, drop="rate")
    assert (other.id, other.finished) == (plain.id, plain.finished)


def test_the_printed_command_repeats_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(table(), tmp_path / "a.csv")
    options = "--model binlr --column proto=identifier --test-share 1/4 --hold-out scan --model-seed 3 --target-fpr 5%"
    (first,) = cli_json("run", "a.csv", *options.split(), "--out", "a.md")
    command = shlex.split((tmp_path / "a.md").read_text().splitlines()[-1])
    assert cli_json(*command[1:], "--force") == [first]


def test_a_failed_run_has_every_key_of_a_finished_one(tmp_path, monkeypatch):
    own_estimators(tmp_path, monkeypatch)
    finished, failed = cli_json("run", DAY, "--model", "stump,mine:Broken", status=1)
    assert (finished["status"], failed["status"]) == ("done", "failed")
    assert list(failed) == list(finished)
    for name in ("rows", "repeats", "seconds", "metrics", "intervals", "confusion", "decision"):
        assert list(failed[name]) == list(finished[name]), name
    assert list(finished["metrics"]) == list(METRICS)


def test_a_bad_value_names_its_flag():
    assert "--rows must be a whole number" in cli("run", DAY, "--rows", "many", status=2).stderr


async def test_the_form_sets_the_test_share():
    async with opened(DAY) as app:
        await app.settle()
        await app.press("c")
        next(field for field in app.app.screen.query("Input") if field.name == "test share").focus()
        await app.press(*"20%", "enter")
        assert values_of(app.runs[0].experiment)["test_share"] == 0.2
