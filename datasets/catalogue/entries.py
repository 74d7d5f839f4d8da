"""The datasets that can be opened by name, and where their files come from."""

import csv
from dataclasses import dataclass
from pathlib import Path

from baserate.datasets.catalogue.cicids2017 import DAYS

DEFAULT = "demo/wednesday"


@dataclass(frozen=True)
class Download:
    """A file to download, with its size in bytes and its checksum where they are known."""

    url: str
    size: int | None
    sha256: str | None = None
    git_blob: str | None = None  # git's SHA-1 of the file
    saved_as: str | None = None

    @property
    def file(self) -> str:
        return self.saved_as or self.url.rpartition("/")[2]


@dataclass(frozen=True)
class PublishedFile:
    """The name and size of a published file. Class counts, where known, are a stricter check than the row count."""

    file: str
    rows: int
    counts: dict[str, int] | None = None


@dataclass(frozen=True)
class Release:
    """One publication of a dataset: how to cite it and where to get it."""

    title: str
    citation: str
    homepage: str = ""
    downloads: tuple[Download, ...] = ()
    simulated: bool = False
    allows_missing_files: bool = False  # an entry opens if at least one of its files is found


@dataclass(frozen=True)
class CatalogueEntry:
    """A name that can be opened, such as `cicids2017/monday`, and the files that it needs."""

    name: str
    release: Release
    files: tuple[tuple[PublishedFile, ...], ...] = ()  # for each file, its accepted variants, best first
    attack_from: int | None = None  # the index of a capture's first malicious packet


_CIC_CITATION = "Sharafaldin, Lashkari and Ghorbani, ICISSP 2018"
_CIC_MIRROR = "https://huggingface.co/datasets/bencorn/CICIDS2017/resolve/811c007f08d693a8a8b4226c197c138391806ce6"
_NSL_MIRROR = "https://raw.githubusercontent.com/jmnwong/NSL-KDD-Dataset/9d544d0eb9b87d7e2f43ff65733bdb644631d12f"
_APIGRAPH_MIRROR = "https://raw.githubusercontent.com/kim-min-sang/CKLD/1764c7c0b7500e5cfbd5e06df8c3e03b3394c35b"

DEMO = Release("Demo (simulated)", "Simulated by baserate; the days follow CICIDS2017", simulated=True)
CICIDS2017 = Release(
    "CICIDS2017",
    _CIC_CITATION,
    "https://www.unb.ca/cic/datasets/ids-2017.html",
    (
        Download(
            f"{_CIC_MIRROR}/csvs/GeneratedLabelledFlows.zip",
            283_876_488,
            "7bdbef286f8893f31c6db12105fa097fa5c2dcc6733179037a08129d150ea27a",
        ),
    ),
)
CICIDS2017_IMPROVED = Release(
    "CICIDS2017, corrected",
    f"Liu, Engelen, Lynar, Essam and Joosen, IEEE CNS 2022; {_CIC_CITATION}",
    "https://intrusion-detection.distrinet-research.be/CNS2022/",
    (
        Download(
            "https://intrusion-detection.distrinet-research.be/CNS2022/Datasets/CICIDS2017_improved.zip",
            343_549_013,
            "97fdb91d339e2d8cf5627f981b831e5e7e400b981c58181c451a38fd03c48883",
        ),
    ),
)
NSL_KDD = Release(
    "NSL-KDD",
    "Tavallaee, Bagheri, Lu and Ghorbani, CISDA 2009",
    "https://www.unb.ca/cic/datasets/nsl.html",
    (
        Download(
            f"{_NSL_MIRROR}/KDDTrain+_20Percent.txt",
            3_822_033,
            "7ea86479faab5ca2190b7f18b4982fb058ce5bf2b46e0e1017d0d9ef90f9c16e",
        ),
        Download(
            f"{_NSL_MIRROR}/KDDTest+.txt",
            3_441_513,
            "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
        ),
    ),
)
UNSW_NB15 = Release(
    "UNSW-NB15",
    "Moustafa and Slay, MilCIS 2015",
    "https://research.unsw.edu.au/projects/unsw-nb15-dataset",
    allows_missing_files=True,
)

MIRAI = Release(
    "Mirai capture",
    "Mirsky, Doitshman, Elovici and Shabtai, NDSS 2018",
    "https://github.com/ymirsky/Kitsune-py",
    (
        Download(
            "https://github.com/ymirsky/Kitsune-py/raw/7c8ea51e89268d9a20399dca4bf32d663e638eb4/mirai.zip",
            None,
            git_blob="154aebb8647f5db66f454ff20d148cd12cddbaf7",
        ),
    ),
)
VULDEEPECKER = Release(
    "VulDeePecker's CWE-119 gadgets",
    "Li et al., NDSS 2018",
    "https://github.com/CGCL-codes/VulDeePecker",
    (
        Download(
            "https://raw.githubusercontent.com/CGCL-codes/VulDeePecker/master/CWE-119/CGD/cwe119_cgd.txt",
            17_202_057,
            "7fa4553817444c3f58207d0d562c023a802d2ae7babfdfd3a44576b441ee3f55",
        ),
    ),
)
# The hosts build these two zips on request, so they have no stable checksum.
GCJ2017 = Release(
    "Google Code Jam 2017",
    "Quiring, Maier and Rieck, USENIX Security 2019",
    "https://github.com/EQuiw/code-imitator",
    (
        Download(
            "https://github.com/EQuiw/code-imitator/archive/be0edc793a2f138925de2a90a6e8f6a3f24293de.zip",
            None,
            saved_as="gcj2017.zip",
        ),
    ),
)
DREBIN215 = Release(
    "Drebin, 215 features",
    "Yerima and Sezer, 2018; Arp et al., NDSS 2014",
    "https://doi.org/10.6084/m9.figshare.5854653",
    (Download("https://ndownloader.figshare.com/articles/5854653/versions/1", None, saved_as="drebin215.zip"),),
)
# One file for all of 2012, one for each later month, and the features' names.
_APIGRAPH_FILES = list(csv.DictReader(Path(__file__).with_name("apigraph.csv").read_text().splitlines()))
APIGRAPH = Release(
    "APIGraph's Android apps, 2012 to 2018",
    "Zhang et al., CCS 2020; features by Chen, Ding and Wagner, USENIX Security 2023",
    "https://github.com/wagner-group/active-learning",
    tuple(
        Download(f"{_APIGRAPH_MIRROR}/data/gen_apigraph_drebin/{each['file']}", int(each["bytes"]), each["sha256"])
        for each in _APIGRAPH_FILES
    ),
)
_DREBIN_FILES = ("drebin-215-dataset-5560malware-9476-benign.csv", "drebin215dataset5560malware9476benign.csv")
_IMPROVED_ROWS = {
    "monday": 371_624,
    "tuesday": 322_078,
    "wednesday": 496_641,
    "thursday": 362_076,
    "friday": 547_557,
}


def _week_entries(prefix: str, release: Release, days: dict[str, PublishedFile]) -> list[CatalogueEntry]:
    """Return one entry for each day, and `<prefix>/all` for the whole week."""
    entries = [CatalogueEntry(f"{prefix}/{day}", release, ((file,),)) for day, file in days.items()]
    return [*entries, CatalogueEntry(f"{prefix}/all", release, tuple((file,) for file in days.values()))]


def _unsw_variants(part: str) -> tuple[PublishedFile, ...]:
    # Copies in circulation swap the names of the two partitions, so either row count is accepted.
    return tuple(PublishedFile(f"UNSW_NB15_{part}-set.csv", rows) for rows in (175_341, 82_332))


_ENTRIES = [
    *_week_entries(
        "cicids2017",
        CICIDS2017,
        {name: PublishedFile(day.file, sum(day.counts.values()), day.counts) for name, day in DAYS.items()},
    ),
    *_week_entries(
        "cicids2017-improved",
        CICIDS2017_IMPROVED,
        {day: PublishedFile(f"{day}.csv", rows) for day, rows in _IMPROVED_ROWS.items()},
    ),
    CatalogueEntry(
        "nsl-kdd",
        NSL_KDD,
        (
            (PublishedFile("KDDTrain+.txt", 125_973), PublishedFile("KDDTrain+_20Percent.txt", 25_192)),
            (PublishedFile("KDDTest+.txt", 22_544),),
        ),
    ),
    CatalogueEntry("unsw-nb15", UNSW_NB15, (_unsw_variants("training"), _unsw_variants("testing"))),
    CatalogueEntry("mirai", MIRAI, ((PublishedFile("mirai.pcap", 764_137),),), attack_from=121_621),
    CatalogueEntry("vuldeepecker", VULDEEPECKER, ((PublishedFile("cwe119_cgd.txt", 39_753),),)),
    CatalogueEntry(
        "gcj2017", GCJ2017, (tuple(PublishedFile(f"gcj2017.{suffix}", 1_632) for suffix in ("tar.xz", "zip")),)
    ),
    CatalogueEntry("drebin215", DREBIN215, (tuple(PublishedFile(file, 15_036) for file in _DREBIN_FILES),)),
    CatalogueEntry(
        "apigraph", APIGRAPH, tuple((PublishedFile(each["file"], int(each["rows"])),) for each in _APIGRAPH_FILES)
    ),
    *(CatalogueEntry(f"demo/{day}", DEMO) for day in [*DAYS, "all", "apps", "app-years"]),
]
CATALOGUE = {entry.name: entry for entry in _ENTRIES}


def lookup(name: str) -> CatalogueEntry | None:
    return CATALOGUE.get(name.casefold())
