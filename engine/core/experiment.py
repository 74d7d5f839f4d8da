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
SCALERS = {
    "none": "values as they are",
    "minmax": "training range to 0..1",
    "standard": "mean 0, deviation 1",
    "robust": "median 0, quartile range 1",
    "log": "sign(x) log(1 + |x|)",
    "quantile": "rank among training values, 0..1",
}
PAPER_SCALERS = ("none", "minmax", "standard")
ANY_SCALER = "any"  # replaces the scaler's name for a model that ignores scale
NO_GROUP = "none"

MAX_SELECTED = 2_000  # terms; few enough to be held as a dense matrix
_MAX_ROWS, _MAX_SEED = 2**31, 2**63


@dataclass(frozen=True)
class Experiment:
    """The fields made with `option` appear by themselves in the commands, the app's form and Python."""

    data: Source
    model: str = "lightgbm"
    scaler: str = "standard"
    params: tuple[tuple[str, Value], ...] = ()
    preview: bool = False  # samples the validation and test rows too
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
    keep: tuple[str, ...] = option("keep", NamesParam(()), "Use an identifier as a feature.", metavar="COL")
    drop: tuple[str, ...] = option("drop", NamesParam(()), "Leave a column out.", metavar="COL")
    rows: int | None = option(
        "rows",
        IntParam(None, minimum=2, maximum=_MAX_ROWS),
        "Train on a weighted sample of N rows.",
        metavar="N",
        default_text="all",
        form_label="row budget",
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
        "Keep a document's N most informative terms.",
        metavar="N",
        default_text="all terms",
        shown_if=lambda dataset, _: dataset.kind.document_columns,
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

    @property
    def sources(self) -> list[Source]:
        return [source for source in (self.data, self.test_on) if source]

    @property
    def group_column(self) -> str | None:
        return None if self.group == NO_GROUP else self.group

    @property
    def fit_seed(self) -> int:
        return self.seed if self.model_seed is None else self.model_seed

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
        return replace(self, model="", scaler="", features=None, params=(), tune=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "data": self.data.to_json(),
            "model": self.model,
            "scaler": self.scaler,
            "params": self.params,
            "preview": self.preview,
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
            **fields_from_json(cls, stored | {"test_on": test_on}),
        )
