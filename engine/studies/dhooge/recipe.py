"""What the study is to run. Light to import."""

from dataclasses import dataclass

from baserate.datasets.cicids2017 import DAYS
from baserate.datasets.source import Source
from baserate.engine.experiment import PAPER_SCALERS
from baserate.engine.studies.dhooge.paper import MODELS

STUDY_DAYS = (*(day for day in DAYS if day != "monday"), "all")


@dataclass(frozen=True)
class Recipe:
    data_dir: str | None = None
    simulated: bool | None = None  # None takes the real files if any is here
    days: tuple[str, ...] = STUDY_DAYS
    models: tuple[str, ...] = MODELS
    scalers: tuple[str, ...] = PAPER_SCALERS
    protocols: tuple[str, ...] = ("paper", "sound")
    seeds: int = 1
    tune: bool = False
    rows: int | None = None

    @property
    def sources(self) -> list[Source]:
        return [Source(f"cicids2017/{day}", self.data_dir) for day in self.days]

    @property
    def words(self) -> list[str]:
        """Of the command that runs it."""
        lists = {"day": "days", "model": "models", "scaler": "scalers", "protocol": "protocols"}
        words = ["study", "dhooge", *(["demo"] if self.simulated else [])]
        for option, name in lists.items():
            if (chosen := getattr(self, name)) != getattr(Recipe, name):
                words.append(f"--{option}={','.join(chosen)}")
        for name in ("data_dir", "seeds", "rows"):
            if (value := getattr(self, name)) != getattr(Recipe, name):
                words.append(f"--{name.replace('_', '-')}={value}")
        return [*words, "--tune"] if self.tune else words
