"""The ageing study: its options and its data. Light to import."""

from dataclasses import replace

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.common.options import Option, options_of
from baserate.datasets.common.params import ChoiceParam, FloatParam, IntParam, NamesParam
from baserate.datasets.errors import InputError
from baserate.datasets.kinds import KINDS
from baserate.datasets.source import Source
from baserate.engine.core.experiment import IMBALANCE, SCALERS, Experiment
from baserate.engine.models.registry import ALL_MODELS
from baserate.engine.studies.ageing import paper
from baserate.engine.studies.study import Study, load_dataset
lazy from baserate.datasets.catalogue.locate import DataDirectory
lazy from baserate.datasets.dataset import Dataset

UNITS = ("second", "minute", "hour", "day", "week", "month", "quarter", "year")
_MODELS = tuple(dict.fromkeys(["linsvc", *ALL_MODELS]))
_SELECT = next(option for option in options_of(Experiment) if option.name == "select")


def _load_data(source: Source) -> Dataset:
    is_downloaded = not source.name and DataDirectory(source.data_dir).has(CATALOGUE[paper.DATASET])
    default = paper.DATASET if is_downloaded else paper.SIMULATED_DATASET
    dataset = load_dataset(source, default, STUDY.kinds, "rows that a classifier could learn from")
    if not dataset.time_column:
        raise InputError(f"{dataset.name} has no times, so it cannot show ageing. Name them with --column COL=time.")
    if not (dataset.benign and 0 < dataset.attack_rows < len(dataset)):
        raise InputError(f"The study needs benign rows and attacks, and {dataset.name} does not have both.")
    return dataset


STUDY = Study(
    "ageing",
    "Ageing: a detector as time passes",
    """Train on the past, test period by period, and compare ways to retrain (after TESSERACT).

    PATH is any data with times. Without one, the study reads `apigraph`, or simulated apps if that is not downloaded.
    Each period is scored before any of its labels is used.
    """,
    outcome="Decay, and the gain from new labels, reproduce; TESSERACT's apps are untested.",
    kinds=tuple(kind for kind in KINDS.values() if kind.has_features and not kind.is_stream),
    needs_times=True,
    load_data=_load_data,
    citation=paper.CITATION,
    options=(
        Option(
            "budget", IntParam(paper.BUDGET), "Labels bought in each period.", "N", steps=(25, 50, 100, 200, 400, 800)
        ),
        Option(
            "delay",
            IntParam(0, minimum=0, maximum=1_000),
            "Periods that labels take to arrive.",
            "N",
            steps=(0, 1, 2, 3, 6, 12),
        ),
        Option(
            "floor",
            FloatParam(0.8, maximum=1),
            "The lowest F1 that you accept.",
            "F1",
            steps=(0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
        ),
        Option(
            "period",
            ChoiceParam(None, choices=UNITS),
            "The length of a period; chosen from the data unless you set it.",
            default_text="auto",
            steps=(None, *UNITS[::-1]),
        ),
        Option(
            "train",
            IntParam(None),
            "Train on the first N periods that have rows; about a tenth of the rows unless you set it.",
            "N",
            "auto",
            steps=(None, 1, 2, 3, 4, 7, 13, 25, 37),
        ),
        Option("model", ChoiceParam(_MODELS[0], choices=_MODELS), "The model.", steps=_MODELS),
        Option(
            "c",
            FloatParam(None),
            f"The C of an SVM or a logistic regression; {paper.C} unless you set it.",
            "C",
            "auto",
            steps=(None, 0.001, 0.01, 0.1, 1, 10),
        ),
        Option(
            "imbalance",
            ChoiceParam("none", choices=IMBALANCE),
            "How to balance the training classes.",
            steps=tuple(IMBALANCE),
        ),
        Option(
            "scaler",
            ChoiceParam(None, choices=SCALERS),
            "Scales a table's columns; standard unless you set it, or none if they are all 0 or 1.",
            default_text="auto",
            steps=(None, *SCALERS),
        ),
        replace(
            _SELECT,
            help="Keep the N most informative features of apps or code, chosen at each fit. Trees need it.",
            steps=(None, 10, 50, 200, 1_000),
        ),
        Option("retrain", NamesParam(()), "Which ways to compare: random, uncertain, all or never.", "A,B", "each"),
        Option("seed", IntParam(0, minimum=0), "Seeds the random labels, the random split and the model."),
    ),
)
