"""Published facts about CICIDS2017 (Sharafaldin, Lashkari and Ghorbani, ICISSP 2018)."""

from dataclasses import dataclass
from datetime import date

BENIGN = "BENIGN"
BRUTE_FORCE = "Web Attack - Brute Force"
XSS = "Web Attack - XSS"
SQL_INJECTION = "Web Attack - SQL Injection"


@dataclass(frozen=True)
class Day:
    """One of the eight published files: its name, date, capture hours and rows per class."""

    stem: str
    date: date
    hours: tuple[str, str]
    counts: dict[str, int]

    @property
    def file(self) -> str:
        return f"{self.stem}.pcap_ISCX.csv"


DAYS = {
    "monday": Day("Monday-WorkingHours", date(2017, 7, 3), ("08:55", "17:00"), {BENIGN: 529_918}),
    "tuesday": Day(
        "Tuesday-WorkingHours", date(2017, 7, 4), ("08:55", "17:00"),
        {BENIGN: 432_074, "FTP-Patator": 7_938, "SSH-Patator": 5_897},
    ),
    "wednesday": Day(
        "Wednesday-workingHours", date(2017, 7, 5), ("08:45", "17:00"),
        {BENIGN: 440_031, "DoS slowloris": 5_796, "DoS Slowhttptest": 5_499, "DoS Hulk": 231_073,
         "DoS GoldenEye": 10_293, "Heartbleed": 11},
    ),
    "thursday-web": Day(
        "Thursday-WorkingHours-Morning-WebAttacks", date(2017, 7, 6), ("09:00", "13:00"),
        {BENIGN: 168_186, BRUTE_FORCE: 1_507, XSS: 652, SQL_INJECTION: 21},
    ),
    "thursday-infiltration": Day(
        "Thursday-WorkingHours-Afternoon-Infilteration", date(2017, 7, 6), ("13:00", "17:00"),
        {BENIGN: 288_566, "Infiltration": 36},
    ),
    "friday-bot": Day(
        "Friday-WorkingHours-Morning", date(2017, 7, 7), ("09:00", "13:00"), {BENIGN: 189_067, "Bot": 1_966},
    ),
    "friday-portscan": Day(
        "Friday-WorkingHours-Afternoon-PortScan", date(2017, 7, 7), ("13:00", "15:30"),
        {BENIGN: 127_537, "PortScan": 158_930},
    ),
    "friday-ddos": Day(
        "Friday-WorkingHours-Afternoon-DDos", date(2017, 7, 7), ("15:30", "17:00"),
        {BENIGN: 97_718, "DDoS": 128_027},
    ),
}  # fmt: skip

ATTACK_HOURS = {
    "FTP-Patator": ("09:20", "10:20"),
    "SSH-Patator": ("14:00", "15:00"),
    "DoS slowloris": ("09:47", "10:10"),
    "DoS Slowhttptest": ("10:14", "10:35"),
    "DoS Hulk": ("10:43", "11:00"),
    "DoS GoldenEye": ("11:10", "11:23"),
    "Heartbleed": ("15:12", "15:32"),
    BRUTE_FORCE: ("09:20", "10:00"),
    XSS: ("10:15", "10:35"),
    SQL_INJECTION: ("10:40", "10:42"),
    "Infiltration": ("14:19", "15:45"),
    "Bot": ("10:02", "11:02"),
    "PortScan": ("13:55", "15:29"),
    "DDoS": ("15:56", "16:16"),
}
INFINITE_RATES = 2_867  # infinite values of Flow Packets/s over the week, as the dataset's users report
CLASSES = (BENIGN, *ATTACK_HOURS)
WEEK = (DAYS["monday"].date, DAYS["friday-ddos"].date)
