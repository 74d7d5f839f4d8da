"""The Mirai study and its knobs. Light to import."""

from baserate.engine.models.registry import one_of, positive, whole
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
    ("packets",),
    (
        Knob(
            "window",
            positive(WINDOW, most=1e7),
            "Seconds in which packets are counted.",
            (1, 2, 5, 10, 20, 30, 60, 120),
        ),
        Knob(
            "factor",
            positive(FACTOR, 0, most=1e6),
            "The fences lie this many IQRs outside the quartiles.",
            (0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 10),
        ),
        Knob(
            "train_packets",
            whole(AUTO, AUTO, least=2, most=2**31),
            f"Clean packets to calibrate on. {AUTO}: {TRAIN_PACKETS:,}, or 2/3 of a short clean start.",
            (1_000, 2_500, 5_000, 10_000, 25_000, AUTO, 75_000, 100_000),
        ),
        Knob("counting", one_of("sliding", "fixed"), "A window that slides, or fixed bins.", ("sliding", "fixed")),
    ),
)
