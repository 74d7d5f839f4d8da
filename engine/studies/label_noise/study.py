"""The label-noise study: its options and its data. Light to import."""

from baserate.datasets.common.options import Option
from baserate.datasets.common.params import ChoiceParam, FloatParam, IntParam
from baserate.datasets.kinds import KINDS
from baserate.datasets.source import Source
from baserate.engine.models.registry import ALL_MODELS
from baserate.engine.studies.study import Study, load_dataset

_MODELS = tuple(dict.fromkeys(["linsvc", *ALL_MODELS]))


def _load_data(source: Source) -> object:
    return load_dataset(source, "drebin215", STUDY.kinds, "rows that a classifier could learn labels from")


STUDY = Study(
    "label-noise",
    "Wrong labels, and cleansing them",
    """Flip some training labels, find them by confident learning, and measure how much F1 recovers.

    PATH is any dataset; without one, drebin215. Test labels are never touched.
    """,
    outcome="Finding most flipped labels reproduces; winning back most of the lost F1 does not.",
    kinds=tuple(kind for kind in KINDS.values() if kind.has_features and not kind.is_stream),
    load_data=_load_data,
    options=(
        Option(
            "share",
            FloatParam(0.097, maximum=0.5),
            "The fraction of training labels to flip.",
            steps=(0.02, 0.05, 0.097, 0.2, 0.3, 0.4),
        ),
        Option("model", ChoiceParam(_MODELS[0], choices=_MODELS), "The model that is trained on them.", steps=_MODELS),
        Option("runs", IntParam(3, maximum=100), "Repeats, each with its own split and flips.", steps=(1, 3, 5, 10)),
    ),
)
