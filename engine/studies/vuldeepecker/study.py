"""The VulDeePecker study: its options and its data. Light to import."""

from baserate.datasets.common.options import Option
from baserate.datasets.common.params import ChoiceParam, FloatParam, IntParam
from baserate.datasets.kinds import GADGETS
from baserate.datasets.source import Source
from baserate.engine.models.registry import MODELS
from baserate.engine.studies.study import Study, load_dataset
from baserate.engine.studies.vuldeepecker.paper import FPR


def _load_data(source: Source) -> object:
    return load_dataset(source, "vuldeepecker", STUDY.kinds, "code gadgets such as those of cwe119_cgd.txt")


STUDY = Study(
    name="vuldeepecker",
    title="Vulnerable code: VulDeePecker against simple baselines",
    help="""Vulnerable code: VulDeePecker against simple baselines (Arp et al., Tables 2 to 4).

    PATH is a file of code gadgets, such as cwe119_cgd.txt. Without one, the study reads the dataset
    `vuldeepecker`. The network needs the `deep` extra, and is trained only if --network is tiny or full.
    """,
    outcome="The SVM beats the network, as published; the paper's TPRs are not reached.",
    kinds=(GADGETS,),
    load_data=_load_data,
    options=(
        Option("gadget", IntParam(1), "Which test gadget the Gadget page shows."),
        Option(
            "fpr",
            FloatParam(FPR, maximum=1),
            "The FPR that TPRs are read at.",
            steps=(0.001, 0.003, 0.01, FPR, 0.05, 0.1),
        ),
        Option(
            "network",
            ChoiceParam("stored", choices=("stored", "tiny", "full")),
            "stored: no training; tiny: takes seconds; full: the paper's, takes minutes.",
            steps=("stored", "tiny", "full"),
        ),
        Option("svm_c", FloatParam(1.0), "The SVM's C; the paper's is 1.", steps=(0.001, 0.01, 0.1, 1.0, 10)),
        Option(
            "candidates", MODELS["auto"].params["candidates"], "Models that the search may try.", steps=(1, 4, 10, 25)
        ),
        Option("seed", IntParam(0, minimum=0), "The seed of the splits and the models."),
    ),
)
