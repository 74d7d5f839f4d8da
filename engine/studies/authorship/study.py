"""The authorship study: its options and its data. Light to import."""

from baserate.datasets.common.options import Option
from baserate.datasets.common.params import ChoiceParam, IntParam
from baserate.datasets.kinds import PROGRAMS
from baserate.datasets.source import Source
from baserate.engine.studies.study import Study, load_dataset

# The kinds of unused code that each value of `remove` removes.
REMOVALS = {
    "all": ("function", "global", "local", "alias", "record", "macro", "header"),
    "code": ("function", "global", "local", "alias", "record"),
    "macros": ("macro",),
    "headers": ("header",),
}
BARE = "bare"  # like "all", plus every comment and directive, even those that the program needs


def _load_data(source: Source) -> object:
    return load_dataset(source, "gcj2017", STUDY.kinds, "programs. Give a folder or an archive of <author>/<file>.cpp")


STUDY = Study(
    "authorship",
    "Authorship: style, or templates?",
    """Name the author of a C++ program, with and without its unused code (Arp et al., Figures 6 and 7).

    PATH is a folder or an archive of <author>/<file>. Without one, the study takes gcj2017.
    """,
    outcome="The fall without unused code reproduces; its size does not (18 to 25 points, against 48).",
    kinds=(PROGRAMS,),
    load_data=_load_data,
    options=(
        Option("program", IntParam(1), "The program on the Code page; 1 has the most code removed."),
        Option(
            "remove",
            ChoiceParam("all", choices=(*REMOVALS, BARE)),
            "Unused parts to remove. bare: all, plus comments and # lines.",
            steps=(*REMOVALS, BARE),
        ),
        Option("trees", IntParam(100, maximum=500), "Trees in each forest.", steps=(10, 30, 100, 300)),
        Option("seed", IntParam(0, minimum=0), "Seeds the forests."),
    ),
)
