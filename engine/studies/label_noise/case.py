"""The label-noise study's knobs. Light to import."""

from baserate.engine.models.registry import ALL_MODELS, one_of, positive, whole
from baserate.engine.studies.case import Case, Knob

_MODELS = tuple(dict.fromkeys(["linsvc", *ALL_MODELS]))

CASE = Case(
    "label-noise",
    "Wrong labels, and cleansing them",
    """Flip some training labels, find them by confident learning, and see what comes back.

    PATH is any dataset; without one, drebin215. Test labels are never touched.
    """,
    "baserate.engine.studies.label_noise.recipe:pages",
    ("flows", "rows", "gadgets", "programs", "apps"),
    (
        Knob(
            "share",
            positive(0.097, most=0.5),
            "The share of training labels to flip.",
            (0.02, 0.05, 0.097, 0.2, 0.3, 0.4),
        ),
        Knob("model", one_of(*_MODELS), "The model that is trained on them.", _MODELS),
        Knob("runs", whole(3, most=100), "Repeats, each with its own split and flips.", (1, 3, 5, 10)),
    ),
)
