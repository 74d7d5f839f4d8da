"""The Android study: its options and its data. Light to import."""

from baserate.datasets.common.options import Option
from baserate.datasets.common.params import FloatParam, IntParam
from baserate.datasets.kinds import APPS
from baserate.datasets.source import Source
from baserate.engine.studies.study import Study
lazy from baserate.engine.studies.android.data import load_data


def _load_data(source: Source) -> object:
    return load_data(source)


STUDY = Study(
    "android",
    "Android malware and its markets",
    """Does a malware detector learn the market instead of the malware?

    PATHs, in any order, are AndroZoo's list and folders or archives of Drebin features and of opcodes.
    Without the list, Figure 4 is the published one. Without apps, a simulated marketplace is used.
    """,
    outcome="The mechanism reproduces on simulated apps; the paper's figures are untested, as its apps are not public.",
    kinds=(APPS,),
    load_data=_load_data,
    options=(
        Option(
            "leak",
            FloatParam(0.8, allows_zero=True, maximum=1),
            "The fraction of simulated apps whose code reveals their market.",
            steps=(0, 0.2, 0.4, 0.6, 0.8, 1.0),
        ),
        Option("runs", IntParam(10, maximum=100), "Repeats, each with its own sample and split.", steps=(1, 3, 5, 10)),
        Option("seed", IntParam(0, minimum=0), "Seeds the samples, the splits and the simulated marketplace."),
    ),
)
