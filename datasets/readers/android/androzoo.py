"""AndroZoo's list of apps, and Drebin's list of malware. The first has tens of millions of rows, so both stream."""

from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

import polars as pl

from baserate.datasets.errors import InputError
from baserate.datasets.readers.files import InputFile, input_files_at
from baserate.datasets.readers.tables.formats.delimited import stream_columns

PLAY, CHINESE, VIRUSSHARE, OTHERS = ORIGINS = ("Google Play", "Chinese", "VirusShare", "others")
MALWARE_DETECTIONS = 10
_ORIGIN_OF_MARKET = {
    **dict.fromkeys(("play.google.com", "playdrone"), PLAY),
    **dict.fromkeys(("anzhi", "appchina", "mi.com", "angeeks", "hiapk"), CHINESE),
    "virusshare": VIRUSSHARE,
}
_COLUMNS = ("sha256", "vt_detection", "markets", "family")


def is_app_list(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() == ".zip":
        return False
    head = InputFile(path).head()[:1_000].replace(b"\0", b"").lower()
    return b"sha256" in head and (b"family" in head or b"detection" in head)


def _pieces(path: Path) -> Iterator[pl.DataFrame]:
    member = input_files_at(path)[0]
    for piece in stream_columns(member, _COLUMNS):
        if "sha256" not in piece or not ("family" in piece or {"vt_detection", "markets"} <= set(piece.columns)):
            raise InputError(
                f"{member.name} is not a list of apps: it needs sha256 with vt_detection and markets, or with family."
            )
        piece = piece.with_columns(pl.col("sha256").str.to_lowercase()).filter(pl.col("sha256").str.len_bytes() == 64)
        yield piece if "family" in piece else piece.select("sha256", _detections(), _origin(piece["markets"]))


def _detections() -> pl.Expr:
    """An app that was never scanned has none."""
    return (
        pl.col("vt_detection")
        .str.replace(",", ".")
        .cast(pl.Float64, strict=False)
        .cast(pl.Int32, strict=False)
        .alias("detections")
    )


def _origin(markets: pl.Series) -> pl.Expr:
    """Such as 'Chinese + Google Play', for an app that several markets offer."""
    texts = markets.drop_nulls().unique().to_list()
    origins = (
        {_ORIGIN_OF_MARKET.get(market.strip(" ."), OTHERS) for market in normalize("NFKC", text).lower().split("|")}
        for text in texts
    )
    names = [" + ".join(sorted(each)) for each in origins]
    return pl.col("markets").replace_strict(texts, names, default=OTHERS, return_dtype=pl.String).alias("market")


def apps_by_origin(path: Path) -> list[tuple[str, int, int]]:
    """Origin, detections, and how many scanned apps have both. An app counts once for each of its origins."""
    tallies = []
    for piece in _pieces(path):
        if "market" not in piece:
            raise InputError(f"{path.name} names families, not markets. The study needs AndroZoo's list.")
        tallies.append(piece.drop_nulls("detections").group_by("market", "detections").len())
    apps = pl.concat(tallies).with_columns(pl.col("market").str.split(" + ")).explode("market")
    return apps.group_by("market", "detections").agg(pl.sum("len")).sort("market", "detections").rows()


def labels_of(hashes: pl.Series, path: Path) -> pl.DataFrame:
    """For each hash its `label`, or null if it has none, and its `market` where the list gives one."""
    apps = hashes.to_frame("sha256")
    listed = pl.concat(piece.join(apps, "sha256", "semi") for piece in _pieces(path)).unique("sha256", keep="last")
    if listed.is_empty():
        raise InputError(f"{path.name} lists none of these apps.")
    apps = apps.join(listed, "sha256", "left", maintain_order="left")
    if "family" in apps:  # it lists the malware alone
        is_listed = pl.col("sha256").is_in(listed["sha256"].implode())
        return apps.select(
            label=pl.when(is_listed).then(pl.col("family").fill_null("malware")).otherwise(pl.lit("benign"))
        )
    detections = pl.col("detections")
    label = (
        pl.when(detections == 0).then(pl.lit("benign")).when(detections >= MALWARE_DETECTIONS).then(pl.lit("malware"))
    )
    return apps.select("market", label=label)
