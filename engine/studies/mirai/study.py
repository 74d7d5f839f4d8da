"""The Mirai study: its options and its data. Light to import."""

from dataclasses import replace

from baserate.datasets.catalogue.entries import CATALOGUE
from baserate.datasets.common.options import Option
from baserate.datasets.common.params import ChoiceParam, FloatParam, IntParam
from baserate.datasets.errors import InputError
from baserate.datasets.kinds import PACKETS
from baserate.datasets.source import Source
from baserate.engine.studies.study import Study, load_dataset
lazy from baserate.datasets.catalogue.locate import DataDirectory

WINDOW, FACTOR, TRAIN_PACKETS = 10, 1.5, 50_000  # the paper's
AUTO = "auto"


def _load_data(source: Source) -> object:
    """Return the capture, or None if there is none and the paper's counts are to be used."""
    is_asked_for = source.name or source.labels or source.attack_from is not None
    if not (is_asked_for or DataDirectory(source.data_dir).has(CATALOGUE["mirai"])):
        replace(source, name="The paper's capture").refuse_all_but((), "not here")
        return None
    dataset = load_dataset(source, "mirai")
    if not dataset.time_column:
        raise InputError(f"{dataset.name} has no times. This study takes a capture, or flows with times.")
    return dataset


STUDY = Study(
    "mirai",
    "Mirai: a boxplot against Kitsune",
    """A count of packets in a window, against Kitsune's autoencoders (pitfalls P6 and P9).

    PATH is a capture (pcap, pcapng or tshark's TSV), several in a row, or flows with times. Label a capture with
    --labels or --attack-from. With no PATH it takes the capture that `baserate fetch mirai` gets, or else the
    paper's counts of it.""",
    outcome="The boxplot's fences and scores reproduce; Kitsune's on the whole capture were never measured.",
    kinds=(PACKETS,),
    load_data=_load_data,
    options=(
        Option(
            "window",
            FloatParam(WINDOW, maximum=1e7),
            "Seconds in which packets are counted.",
            steps=(1, 2, 5, 10, 20, 30, 60, 120),
        ),
        Option(
            "factor",
            FloatParam(FACTOR, allows_zero=True, maximum=1e6),
            "The fences lie this many IQRs outside the quartiles.",
            steps=(0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 10),
        ),
        Option(
            "train_packets",
            IntParam(AUTO, (AUTO,), minimum=2, maximum=2**31),
            f"Clean packets to calibrate on. {AUTO}: {TRAIN_PACKETS:,}, or 2/3 of a short clean start.",
            steps=(1_000, 2_500, 5_000, 10_000, 25_000, AUTO, 75_000, 100_000),
        ),
        Option(
            "counting",
            ChoiceParam("sliding", choices=("sliding", "fixed")),
            "A window that slides, or fixed bins.",
            steps=("sliding", "fixed"),
        ),
    ),
)
