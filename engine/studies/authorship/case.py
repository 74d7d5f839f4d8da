"""Light to import."""

from baserate.datasets.common.params import ChoiceParam, IntParam
from baserate.datasets.kinds import PROGRAMS
from baserate.engine.studies.case import Case, Knob

# What each value of `remove` takes out, of the unused code.
REMOVALS = {
    "all": ("function", "global", "local", "alias", "record", "macro", "header"),
    "code": ("function", "global", "local", "alias", "record"),
    "macros": ("macro",),
    "headers": ("header",),
}
BARE = "bare"  # all, and then every comment and directive, though the program needs them

CASE = Case(
    "authorship",
    "Authorship: style, or templates?",
    """Name the author of a C++ program, with and without its unused code (Arp et al., Figures 6 and 7).

    PATH is a folder or an archive of <author>/<file>. Without one, the study takes gcj2017.
    """,
    "baserate.engine.studies.authorship.recipe:pages",
    (PROGRAMS,),
    (
        Knob("program", IntParam(1), "The program on the Code page; 1 is the one that loses most."),
        Knob(
            "remove",
            ChoiceParam("all", choices=(*REMOVALS, BARE)),
            "all unused, or only code, macros or headers; bare: comments and # lines too.",
            (*REMOVALS, BARE),
        ),
        Knob("trees", IntParam(100, maximum=500), "Trees in each forest.", (10, 30, 100, 300)),
        Knob("seed", IntParam(0, minimum=0), "Seeds the forests."),
    ),
)
