"""Tables 2 to 4 of Arp et al. (2022). Light to import."""

from typing import NamedTuple


class Published(NamedTuple):
    parameters: float
    auc: float
    tpr: float


FPR = 0.029
TEST_SHARE = 0.1
TOP = 10  # the tokens of each gadget that Table 3 counts

# Occurrences of each buffer size, and how many of them are in safe gadgets.
BUFFERS = {3: (70, 53), 32: (116, 115), 100: (6_364, 4_315), 128: (26, 24), 1024: (100, 96)}
TOKENS = {
    "INT1": 0.708,
    "(": 0.611,
    "*": 0.472,
    "INT2": 0.457,
    "INT0": 0.388,
    "char": 0.388,
    "]": 0.321,
    "+": 0.311,
    "VAR0": 0.287,
    ",": 0.260,
}
MODELS = {
    "svm": Published(6.6e4, 0.986, 0.963),
    "auto": Published(8.5e5, 0.982, 0.894),  # AutoSklearn
    "blstm": Published(1.2e6, 0.984, 0.818),
}
