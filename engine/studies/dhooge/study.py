"""The study of D'hooge et al.: its options. Light to import."""

from dataclasses import replace

from baserate.datasets.catalogue.cicids2017 import DAYS
from baserate.datasets.common.options import Option, options_of
from baserate.datasets.common.params import ChoiceParam, IntParam, NamesParam
from baserate.engine.core.experiment import PAPER_SCALERS, PROTOCOLS, Experiment
from baserate.engine.studies.study import Study
from baserate.engine.views.citations import DHOOGE

STUDY_DAYS = (*(day for day in DAYS if day != "monday"), "all")
_EXPERIMENT_OPTIONS = {option.name: option for option in options_of(Experiment)}
_PROTOCOLS = ("both", *PROTOCOLS)
_SOLVERS = ("auto", "paper", "newton")

STUDY = Study(
    "dhooge",
    "Nine classifiers on CICIDS2017",
    """Nine classifiers and three scalers on each day of CICIDS2017, beside the figures of D'hooge et al.

    Each runs once as in the paper, with a random split and identifiers kept, and once under the sound protocol.
    PATH is a folder that holds the files, or `demo`. With no files, the simulated week is used.
    Finished fits are stored, so the same command carries on where it stopped.
    """,
    outcome="On samples, the gain from scaling reproduces and the trees' does not; the complete files were never run.",
    options=(
        Option("seeds", IntParam(1, maximum=100), "Repeats of every cell.", steps=(1, 3, 5, 10), key="n"),
        replace(_EXPERIMENT_OPTIONS["tune"], steps=(False, True), key="g"),
        Option("protocol", ChoiceParam("both", choices=_PROTOCOLS), "The rules of evaluation.", steps=_PROTOCOLS),
        Option(
            "solver",
            ChoiceParam("auto", choices=_SOLVERS),
            "For the linear models under the paper's protocol. auto: the paper's, except where that takes hours.",
            steps=_SOLVERS,
        ),
        Option("day", NamesParam(()), f"Any of {', '.join(STUDY_DAYS)} (the merged week).", "A,B", "each"),
        Option("model", NamesParam(()), "Any models that `run` takes.", "A,B", "all"),
        Option(
            "scaler", NamesParam(()), f"Any scalers that `run` takes; all is {', '.join(PAPER_SCALERS)}.", "A,B", "all"
        ),
        replace(_EXPERIMENT_OPTIONS["rows"], form_label="", default_text="all", steps=(1_000, 10_000, 100_000, None)),
    ),
    citation=DHOOGE,
    is_grid=True,
)
