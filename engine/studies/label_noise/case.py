"""The label-noise study's knobs. Light to import."""

from baserate.datasets.common.params import ChoiceParam, FloatParam, IntParam
from baserate.datasets.kinds import KINDS
from baserate.engine.models.registry import ALL_MODELS
from baserate.engine.studies.case import Case, Knob

_MODELS = tuple(dict.fromkeys(["linsvc", *ALL_MODELS]))

CASE = Case(
    "label-noise",
    "Wrong labels, and cleansing them",
    """Flip some training labels, find them by confident learning, and see what comes back.

    PATH is any dataset; without one, drebin215. Test labels are never touched.
    """,
    "baserate.engine.studies.label_noise.recipe:pages",
    tuple(kind for kind in KINDS.values() if kind.has_features and not kind.is_stream),
    (
        Knob(
            "share",
            FloatParam(0.097, maximum=0.5),
            "The share of training labels to flip.",
            (0.02, 0.05, 0.097, 0.2, 0.3, 0.4),
        ),
        Knob("model", ChoiceParam(_MODELS[0], choices=_MODELS), "The model that is trained on them.", _MODELS),
        Knob("runs", IntParam(3, maximum=100), "Repeats, each with its own split and flips.", (1, 3, 5, 10)),
    ),
)
