"""The Mirai study and its knobs. Light to import."""

from baserate.datasets.common.params import ChoiceParam, FloatParam, IntParam
from baserate.datasets.kinds import PACKETS
from baserate.engine.studies.case import Case, Knob

WINDOW, FACTOR, TRAIN_PACKETS = 10, 1.5, 50_000  # the paper's
AUTO = "auto"

CASE = Case(
    "mirai",
    "Mirai: a boxplot against Kitsune",
    """A count of packets in a window, against Kitsune's autoencoders (pitfalls P6 and P9).

    PATH is a capture (pcap, pcapng or tshark's TSV), several in a row, or flows with times. Label a capture with
    --labels or --attack-from. With no PATH it takes the capture that `baserate fetch mirai` gets, or else the
    paper's counts of it.""",
    "baserate.engine.studies.mirai.recipe:run",
    (PACKETS,),
    (
        Knob(
            "window",
            FloatParam(WINDOW, maximum=1e7),
            "Seconds in which packets are counted.",
            (1, 2, 5, 10, 20, 30, 60, 120),
        ),
        Knob(
            "factor",
            FloatParam(FACTOR, allows_zero=True, maximum=1e6),
            "The fences lie this many IQRs outside the quartiles.",
            (0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 10),
        ),
        Knob(
            "train_packets",
            IntParam(AUTO, (AUTO,), minimum=2, maximum=2**31),
            f"Clean packets to calibrate on. {AUTO}: {TRAIN_PACKETS:,}, or 2/3 of a short clean start.",
            (1_000, 2_500, 5_000, 10_000, 25_000, AUTO, 75_000, 100_000),
        ),
        Knob(
            "counting",
            ChoiceParam("sliding", choices=("sliding", "fixed")),
            "A window that slides, or fixed bins.",
            ("sliding", "fixed"),
        ),
    ),
)
