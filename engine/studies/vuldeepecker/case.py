"""The study's command and knobs. Light to import."""

from baserate.datasets.common.params import ChoiceParam, FloatParam, IntParam
from baserate.datasets.kinds import GADGETS
from baserate.engine.models.registry import MODELS
from baserate.engine.studies.case import Case, Knob
from baserate.engine.studies.vuldeepecker.paper import FPR

CASE = Case(
    name="vuldeepecker",
    title="Vulnerable code: VulDeePecker against simple baselines",
    about="""Vulnerable code: VulDeePecker against simple baselines (Arp et al., Tables 2 to 4).

    PATH is a file of code gadgets, such as cwe119_cgd.txt. Without one, the study reads the dataset
    `vuldeepecker`. The network needs the `deep` extra, and is trained only when --network asks.
    """,
    recipe="baserate.engine.studies.vuldeepecker.recipe:pages",
    kinds=(GADGETS,),
    knobs=(
        Knob("gadget", IntParam(1), "Which test gadget the Gadget page shows."),
        Knob("fpr", FloatParam(FPR, maximum=1), "The FPR that TPRs are read at.", (0.001, 0.003, 0.01, FPR, 0.05, 0.1)),
        Knob(
            "network",
            ChoiceParam("stored", choices=("stored", "tiny", "full")),
            "stored: trains none; tiny: takes seconds; full: the paper's, takes minutes.",
            ("stored", "tiny", "full"),
        ),
        Knob("svm_c", FloatParam(0.1), "The SVM's C. The paper has 1.", (0.001, 0.01, 0.1, 1, 10)),
        Knob("candidates", MODELS["auto"].params["candidates"], "Models that the search may try.", (1, 4, 10, 25)),
        Knob("seed", IntParam(0, minimum=0), "The seed of the splits and the models."),
    ),
)
