"""The Android study's knobs. Light to import."""

from baserate.datasets.common.params import FloatParam, IntParam
from baserate.datasets.kinds import APPS
from baserate.engine.studies.case import Case, Knob

CASE = Case(
    "android",
    "Android malware and its markets",
    """Does a malware detector learn the market instead of the malware?

    PATHs, in any order, are AndroZoo's list and folders or archives of Drebin features and of opcodes.
    Without the list, Figure 4 is the published one. Without apps, a simulated marketplace stands in.
    """,
    "baserate.engine.studies.android.recipe:pages",
    (APPS,),
    (
        Knob(
            "leak",
            FloatParam(0.8, allows_zero=True, maximum=1),
            "The share of simulated apps whose code shows their market.",
            (0, 0.2, 0.4, 0.6, 0.8, 1.0),
        ),
        Knob("runs", IntParam(10, maximum=100), "Repeats, each with its own sample and split.", (1, 3, 5, 10)),
        Knob("seed", IntParam(0, minimum=0), "Of the samples, the splits and the simulated marketplace."),
    ),
)
