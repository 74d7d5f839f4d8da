"""The Experiment: every choice that decides a result. Light to import."""

from dataclasses import dataclass, replace
from typing import Any, Self

from baserate.datasets.source import Source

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
ANY_SCALER = "any"  # stands for every scaler where a model ignores scale
NO_GROUP = "none"

Value = bool | int | float | str | None


@dataclass(frozen=True)
class Experiment:
    data: Source
    model: str = "lightgbm"
    scaler: str = "standard"
    task: str = "binary"
    protocol: str = "sound"
    split: str | None = None  # None takes the protocol's own
    hold_out: tuple[str, ...] = ()
    test_on: Source | None = None
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    params: tuple[tuple[str, Value], ...] = ()
    tune: bool = False  # chooses the parameters that `params` leaves open
    rows: int | None = None
    seed: int = 0  # of the split and the row budget
    features: str | None = None  # None takes the first that suits the data and the model
    select: int | None = None  # keeps this many of a document's terms
    window: float = 10.0  # seconds, for the features that count in one
    test_share: float | None = None  # None is a third
    train_packets: int | None = None  # under the prefix split
    fold: int = 0  # the group that the leave-out split tests on
    preview: bool = False  # samples the validation and test rows too
    group: str | None = None  # a column of entities to keep on one side. None looks for one; NO_GROUP takes none
    model_seed: int | None = None  # None takes `seed`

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
        """As it is shown. The time split is the optimistic one, so its name says what it does."""
        name = "within each attack" if self.split == "time" else str(self.split)
        return f"{name} by {self.group_column}" if self.group_column else name

    @property
    def sets_repeats_aside(self) -> bool:
        """Whether validation and test rows that repeat a training row are scored apart."""
        is_by_entity = self.split == "grouped" and bool(self.group_column)
        return self.protocol == "sound" and (self.split in SPLITS_IN_TIME or is_by_entity)

    def shared(self) -> Self:
        """What the runs of one comparison have in common."""
        return replace(self, model="", scaler="", features=None, params=(), tune=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "data": self.data.to_json(),
            "test_on": self.test_on.to_json() if self.test_on else None,
            "model": self.model,
            "scaler": self.scaler,
            "task": self.task,
            "protocol": self.protocol,
            "split": self.split,
            "hold_out": self.hold_out,
            "keep": self.keep,
            "drop": self.drop,
            "params": self.params,
            "tune": self.tune,
            "rows": self.rows,
            "seed": self.seed,
            "features": self.features,
            "select": self.select,
            "window": self.window,
            "test_share": self.test_share,
            "train_packets": self.train_packets,
            "fold": self.fold,
            "preview": self.preview,
            "group": self.group,
            "model_seed": self.model_seed,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        restored: dict[str, Any] = {name: tuple(fields[name]) for name in ("hold_out", "keep", "drop")}
        restored |= {name: Source.from_json(fields[name]) for name in ("data", "test_on") if fields[name]}
        restored["params"] = tuple(map(tuple, fields["params"]))
        return cls(**fields | restored)
