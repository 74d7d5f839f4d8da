"""Score the audit's verdict on simulated experiments. See docs/audit.md.

uv run python -m benchmarks.audit_verdict [--development] [--verbose]
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np

from baserate.engine import api
from benchmarks.audit_verdict.cases import PLANTS, Draw, Plant, Setup, sound
from benchmarks.audit_verdict.populations import DEVELOPMENT, HELD_OUT, Population
from benchmarks.measuring import empty_home, heading, line

MIN_RAISE = 0.05  # of MCC; a plant that raises it less need not be found
TARGET = 0.9
_SOUND_GRID = {
    "rows": (600, 3_000, 20_000),
    "attacks": (0.5, 0.2, 0.03),
    "separation": (1.2, 3, 7),
    "is_timed": (False, True),
}
_SOUND_MODELS, _PLANTED_MODELS = ("lightgbm", "binlr", "rforest", "dtree"), ("lightgbm", "rforest")
_CONTROL_SEEDS = 3


@dataclass(frozen=True)
class Settings:
    populations: tuple[Population, ...]
    seed: int
    is_verbose: bool


@dataclass(frozen=True)
class PlantedCase:
    plant: Plant
    raised: float  # MCC with the flaw, less MCC without it
    audit: dict[str, Any]

    @property
    def is_named(self) -> bool:
        return self.plant.code in _inflation(self.audit)

    @property
    def is_named_first(self) -> bool:
        return _inflation(self.audit)[:1] == [self.plant.code]

    @property
    def effect_error(self) -> float:
        return abs(float(_check(self.audit, self.plant.code)["effect"]) - self.raised)


def _check(audit: dict[str, Any], code: str) -> dict[str, Any]:
    return next(check for check in audit["checks"] if check["code"] == code)


def _inflation(audit: dict[str, Any]) -> list[str]:
    return [code for code in audit["findings"] if _check(audit, code)["kind"] == "inflation"]


def _saved(setup: Setup, path: Path) -> Path:
    setup.table.write_parquet(path)
    return path


def _mcc(path: Path, options: dict[str, Any]) -> float:
    return api.summary(api.run(path, **options))["metrics"]["mcc"] or 0.0


def _audit(setup: Setup, model: str, *, fast: bool) -> dict[str, Any]:
    with empty_home() as home:
        path, options = _saved(setup, home / "data.parquet"), {"model": model, "jobs": 1} | setup.options
        if setup.seeds_tried:
            options["model_seed"] = max(
                range(setup.seeds_tried), key=lambda seed: _mcc(path, options | {"model_seed": seed})
            )
        return api.audit(path, fast=fast, **options)


def _control_mcc(setup: Setup, model: str, *, vary: str) -> float:
    """Return the mean MCC of the experiment without its flaw, over several values of the seed that `vary` names."""
    with empty_home() as home:
        path, options = _saved(setup, home / "data.parquet"), {"model": model, "jobs": 1} | setup.options
        return fmean(_mcc(path, options | {vary: 100 + seed}) for seed in range(_CONTROL_SEEDS))


def _sound_audits(settings: Settings) -> Iterator[dict[str, Any]]:
    for index, values in enumerate(product(*_SOUND_GRID.values())):
        rng, shape = np.random.default_rng([settings.seed, index]), dict(zip(_SOUND_GRID, values, strict=True))
        population = settings.populations[rng.integers(len(settings.populations))]
        model = _SOUND_MODELS[rng.integers(len(_SOUND_MODELS))]
        audit = _audit(sound(population, rng, **shape), model, fast=False)
        if settings.is_verbose and _inflation(audit):
            print(population.__name__, model, shape, audit["verdict"]["text"])
        yield audit


def _planted_cases(plant: Plant, settings: Settings) -> Iterator[PlantedCase]:
    for index, (population, strength) in enumerate(product(settings.populations, plant.strengths)):
        rng = np.random.default_rng([settings.seed, PLANTS.index(plant), index])
        flawed, control = plant.make(Draw(population, rng), strength)
        model = _PLANTED_MODELS[index % len(_PLANTED_MODELS)]
        audit = _audit(flawed, model, fast=True)  # the slow checks name no cause of their own
        truth = _control_mcc(control, model, vary="model_seed" if flawed.seeds_tried else "seed")
        case = PlantedCase(plant, (audit["verdict"]["mcc"] or 0.0) - truth, audit)
        if settings.is_verbose and case.raised >= MIN_RAISE and not case.is_named_first:
            print(
                population.__name__,
                model,
                strength,
                f"{case.raised:.3f}",
                _inflation(audit),
                _check(audit, plant.code)["summary"],
            )
        yield case


def _fraction(count: int, total: int, *, has_target: bool = False) -> str:
    missed = f" MISSED ({TARGET:.0%})" if has_target and count < TARGET * total else ""
    return f"{count} of {total} ({count / max(total, 1):.0%}){missed}"


def _report_sound(settings: Settings) -> None:
    audits = list(_sound_audits(settings))
    heading("Sound experiments (simulated)", ["", "experiments"])
    line("No inflation", _fraction(sum(not _inflation(audit) for audit in audits), len(audits), has_target=True))
    line("Of those, cannot tell", sum(audit["verdict"]["status"] == "cannot-tell" for audit in audits))
    line("Wrong labels found, though none is", sum("P2.noise" in audit["findings"] for audit in audits))


def _report_planted(settings: Settings) -> None:
    columns = ["planted", "check", "cases", f"raise MCC by {MIN_RAISE}", "found and named", "named first"]
    heading("Planted inflation (simulated)", columns)
    raised: list[PlantedCase] = []
    for plant in PLANTS:
        cases = list(_planted_cases(plant, settings))
        large = [case for case in cases if case.raised >= MIN_RAISE]
        named, first = sum(case.is_named for case in large), sum(case.is_named_first for case in large)
        line(
            plant.name + (" (a limit)" if plant.is_limit else ""),
            f"`{plant.code}`",
            len(cases),
            len(large),
            named,
            first,
        )
        raised += large
    detectable = [case for case in raised if not case.plant.is_limit]
    named_cases = [case for case in detectable if case.is_named]
    print(f"\nFound and named, without the limits: {_fraction(len(named_cases), len(detectable), has_target=True)}")
    print(f"Named first: {_fraction(sum(case.is_named_first for case in detectable), len(detectable))}")
    print(f"Found and named, with the limits: {_fraction(sum(case.is_named for case in raised), len(raised))}")
    print(f"Median error of the reported effect: {np.median([case.effect_error for case in named_cases]):.3f} of MCC")


@click.command(help=__doc__)
@click.option("--development", is_flag=True, help="Use the cases that thresholds are set on, not the held-out ones.")
@click.option("--verbose", is_flag=True, help="Print each case that goes wrong.")
def main(development: bool, verbose: bool) -> None:
    populations, seed = (DEVELOPMENT, 1) if development else (HELD_OUT, 2)
    settings = Settings(populations, seed, verbose)
    _report_sound(settings)
    _report_planted(settings)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
