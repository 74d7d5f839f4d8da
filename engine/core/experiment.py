"""The Experiment: every choice that decides a result, each declared once. Light to import."""

from dataclasses import dataclass, replace
from typing import Any, Self

from baserate.datasets.common.options import fields_from_json, option, values_of
from baserate.datasets.common.params import (
    ChoiceParam,
    FlagParam,
    FloatParam,
    IntParam,
    NamesParam,
    RateParam,
    TextParam,
    Value,
)
from baserate.datasets.source import Source, SourceParam
from baserate.engine.core.external_model import ExternalModel

TASKS = {"binary": "benign against attack", "multiclass": "name the class"}
PROTOCOLS = {
    "sound": "no identifiers; thresholds set on validation rows",
    "paper": "as D'hooge et al.: random split, identifiers kept",
}
SPLITS = {
    "time": "within each attack, so training has every kind",
    "forward": "one cut in time for all rows",
    "grouped": "equal rows, or an entity's rows, stay together",
    "random": "stratified; repeats may cross",
    "given": "the publisher's test file, or a column of parts",
    "prefix": "early benign rows train; all the rest is test",
    "leave-out": "one group, such as a challenge, is the test",
}
SPLITS_IN_TIME = ("time", "forward", "prefix")
FIXED_SPLITS = (*SPLITS_IN_TIME, "given")  # a seed does not move their test rows
LEFT_OUT_OF_REPEAT = 0.2  # the fraction of training rows, under a fixed split
SCALERS = {
    "none": "values as they are",
    "minmax": "training range to 0..1",
    "standard": "mean 0, deviation 1",
    "robust": "median 0, quartile range 1",
    "log": "sign(x) log(1 + |x|)",
    "quantile": "rank among training values, 0..1",
}
IMBALANCE = {
    "none": "every row counts the same",
    "weights": "each class has the same total weight",
    "undersample": "draw each class down to the smallest",
    "smote": "add synthetic rows up to the largest class",
}
CALIBRATIONS = {"none": "the model's own scores", "sigmoid": "Platt scaling", "isotonic": "a rising step function"}
PAPER_SCALERS = ("none", "minmax", "standard")
ANY_SCALER = "any"  # replaces the scaler's name for a model that ignores scale
NO_GROUP = "none"

MAX_SELECTED = 2_000  # terms; few enough to be held as a dense matrix
_MAX_ROWS, _MAX_SEED = 2**31, 2**63
_SEED_STEP = 1_000_003  # between repeats; large, so that the repeats of seed 0 do not reuse seeds 1, 2, ...


@dataclass(frozen=True)
class Experiment:
    """The fields made with `option` appear by themselves in the commands, the app's form and Python."""

    data: Source
    model: str = "lightgbm"
    scaler: str = "standard"
    params: tuple[tuple[str, Value], ...] = ()
    preview: bool = False  # samples the validation and test rows too
    grid: tuple[tuple[str, tuple[Value, ...]], ...] = ()  # the values to tune on, in place of the model's own grid
    repeat: int = 0  # 0 is the plain run; each later repeat has other training rows and seeds
    external: ExternalModel | None = None
    scores: Source | None = None  # made elsewhere on this experiment's split, and used in place of a model
    # For display, what the user called an option's value: a pattern such as *IAT*, or a name from a sweep.
    value_names: tuple[tuple[str, str], ...] = ()
    split: str | None = option(
        "split", ChoiceParam(None, choices=SPLITS), "How rows are divided.", default_text="what suits the data"
    )
    group: str | None = option(
        "group",
        TextParam(None),
        "Keep each user or host in one part.",
        metavar=f"COL|{NO_GROUP}",
        default_text="found by name",
    )
    features: str | None = option(
        "features", TextParam(None), "How rows become numbers.", metavar="NAME", default_text="what suits the model"
    )
    protocol: str = option("protocol", ChoiceParam("sound", choices=PROTOCOLS), "The rules of evaluation.")
    task: str = option("task", ChoiceParam("binary", choices=TASKS), "Detect attacks, or name their class.")
    hold_out: tuple[str, ...] = option("hold_out", NamesParam(()), "Keep an attack out of training.", metavar="CLASS")
    test_on: Source | None = option(
        "test_on", SourceParam(None), "Test on other data, with this data's thresholds.", metavar="DATA"
    )
    keep: tuple[str, ...] = option(
        "keep", NamesParam(()), "Use an identifier as a feature. * and ? are wildcards.", metavar="COL"
    )
    drop: tuple[str, ...] = option("drop", NamesParam(()), "Leave a column out. * and ? are wildcards.", metavar="COL")
    rows: int | None = option(
        "rows",
        IntParam(None, minimum=2, maximum=_MAX_ROWS),
        "Train on a weighted sample of N rows.",
        metavar="N",
        default_text="all",
        form_label="row budget",
    )
    train_share: float = option(
        "train_share", RateParam(1.0), "Train on this fraction of each class, as for a learning curve.", metavar="R"
    )
    seed: int = option("seed", IntParam(0, minimum=0, maximum=_MAX_SEED), "Seeds the split and the model.", metavar="N")
    model_seed: int | None = option(
        "model_seed",
        IntParam(None, minimum=0, maximum=_MAX_SEED),
        "Seeds the model alone.",
        metavar="N",
        default_text="the same as the seed",
    )
    test_share: float | None = option(
        "test_share",
        RateParam(None, maximum=0.9),
        "The fraction of rows to test on.",
        metavar="R",
        default_text="a third",
    )
    tune: bool = option("tune", FlagParam(False), "Choose parameters on five folds of the training rows.")
    imbalance: str | None = option(
        "imbalance",
        ChoiceParam(None, choices=IMBALANCE),
        "How to balance the training classes.",
        default_text="what the model does by itself",
    )
    calibrate: str = option(
        "calibrate", ChoiceParam("none", choices=CALIBRATIONS), "Turn scores into probabilities, on training folds."
    )
    window: float = option(
        "window",
        FloatParam(10.0, maximum=1e7),
        "The window of the rate features.",
        metavar="SECONDS",
        shown_if=lambda dataset, _: dataset.time_column and (dataset.kind.is_table or dataset.kind.is_stream),
    )
    select: int | None = option(
        "select",
        IntParam(None, maximum=MAX_SELECTED),
        "Keep the N most informative columns or terms.",
        metavar="N",
        default_text="all",
    )
    train_packets: int | None = option(
        "train_packets",
        IntParam(None, minimum=2, maximum=_MAX_ROWS),
        "A detector learns from the first N packets.",
        metavar="N",
        default_text="most of the clean start",
        shown_if=lambda dataset, _: dataset.kind.is_stream,
    )
    fold: int = option(
        "fold",
        IntParam(0, minimum=0, maximum=_MAX_ROWS),
        "The group that the leave-out split tests on.",
        metavar="N",
        shown_if=lambda dataset, experiment: dataset.group_column or experiment.group_column,
    )
    name: str | None = option("name", TextParam(None), "What tables and plots call the run.", metavar="TEXT")

    @property
    def sources(self) -> list[Source]:
        return [source for source in (self.data, self.test_on, self.scores) if source]

    @property
    def group_column(self) -> str | None:
        return None if self.group == NO_GROUP else self.group

    @property
    def fit_seed(self) -> int:
        seed = self.seed if self.model_seed is None else self.model_seed
        return seed + self.repeat * _SEED_STEP

    @property
    def split_seed(self) -> list[int]:
        return [self.seed, self.repeat]

    @property
    def split_name(self) -> str:
        """The split's name for display. `time` is spelled out, since it is more optimistic than it sounds."""
        name = "within each attack" if self.split == "time" else str(self.split)
        return f"{name} by {self.group_column}" if self.group_column else name

    @property
    def sets_repeats_aside(self) -> bool:
        """Whether validation and test rows that repeat a training row are scored apart."""
        is_by_entity = self.split == "grouped" and bool(self.group_column)
        return self.protocol == "sound" and (self.split in SPLITS_IN_TIME or is_by_entity)

    def shared(self) -> Self:
        """Return the experiment without the choices that vary within one comparison."""
        return replace(
            self,
            model="",
            scaler="",
            features=None,
            params=(),
            tune=False,
            grid=(),
            external=None,
            scores=None,
            name=None,
            value_names=(),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "data": self.data.to_json(),
            "model": self.model,
            "scaler": self.scaler,
            "params": self.params,
            "preview": self.preview,
            "grid": self.grid,
            "repeat": self.repeat,
            "external": self.external.to_json() if self.external else None,
            "scores": self.scores.to_json() if self.scores else None,
            "value_names": dict(self.value_names),
            **values_of(self),
            "test_on": self.test_on.to_json() if self.test_on else None,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        test_on = Source.from_json(stored["test_on"]) if stored["test_on"] else None
        return cls(
            data=Source.from_json(stored["data"]),
            model=stored["model"],
            scaler=stored["scaler"],
            params=tuple(map(tuple, stored["params"])),
            preview=stored["preview"],
            # Older files lack the next five keys.
            grid=tuple((name, tuple(values)) for name, values in stored.get("grid", ())),
            repeat=stored.get("repeat", 0),
            external=ExternalModel.from_json(stored["external"]) if stored.get("external") else None,
            scores=Source.from_json(stored["scores"]) if stored.get("scores") else None,
            value_names=tuple(stored.get("value_names", {}).items()),
            **fields_from_json(cls, stored | {"test_on": test_on}),
        )


def model_name(experiment: Experiment) -> str:
    return experiment.name or experiment.model
