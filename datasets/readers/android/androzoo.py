"""AndroZoo's list of apps and Drebin's list of malware. Both are streamed: AndroZoo's has tens of millions of rows."""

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
    """Return whether the file's header looks like AndroZoo's or Drebin's list."""
    if not path.is_file() or path.suffix.lower() == ".zip":
        return False
    head = InputFile(path).head()[:1_000].replace(b"\0", b"").lower()
    return b"sha256" in head and (b"family" in head or b"detection" in head)


def _read_chunks(path: Path) -> Iterator[pl.DataFrame]:
    """Yield the list in chunks: `sha256` with either `family`, or `detections` and `market`."""
    file = input_files_at(path)[0]
    for chunk in stream_columns(file, _COLUMNS):
        if "sha256" not in chunk or not ("family" in chunk or {"vt_detection", "markets"} <= set(chunk.columns)):
            raise InputError(
                f"{file.name} is not a list of apps: it needs the columns sha256, vt_detection and markets, "
                "or the columns sha256 and family."
            )
        chunk = chunk.with_columns(pl.col("sha256").str.to_lowercase()).filter(pl.col("sha256").str.len_bytes() == 64)
        yield chunk if "family" in chunk else chunk.select("sha256", _detections(), _origin(chunk["markets"]))


def _detections() -> pl.Expr:
    """Parse the number of VirusTotal detections. It is null for an app that was never scanned."""
    return (
        pl.col("vt_detection")
        .str.replace(",", ".")
        .cast(pl.Float64, strict=False)
        .cast(pl.Int32, strict=False)
        .alias("detections")
    )


def _origin(markets: pl.Series) -> pl.Expr:
    """Map market names to origins. An app in several markets gets them all, as in 'Chinese + Google Play'."""
    texts = markets.drop_nulls().unique().to_list()
    origins = (
        {_ORIGIN_OF_MARKET.get(market.strip(" ."), OTHERS) for market in normalize("NFKC", text).lower().split("|")}
        for text in texts
    )
    names = [" + ".join(sorted(each)) for each in origins]
    return pl.col("markets").replace_strict(texts, names, default=OTHERS, return_dtype=pl.String).alias("market")


def apps_by_origin(path: Path) -> list[tuple[str, int, int]]:
    """Count the scanned apps, as (origin, detections, apps) rows. An app counts once for each of its origins."""
    counts = []
    for chunk in _read_chunks(path):
        if "market" not in chunk:
            raise InputError(f"{path.name} lists malware families, not markets. The study needs AndroZoo's list.")
        counts.append(chunk.drop_nulls("detections").group_by("market", "detections").len())
    apps = pl.concat(counts).with_columns(pl.col("market").str.split(" + ")).explode("market")
    return apps.group_by("market", "detections").agg(pl.sum("len")).sort("market", "detections").rows()


def labels_of(hashes: pl.Series, path: Path) -> pl.DataFrame:
    """Return each hash's `label` (null if it has none), and its `market` if the list gives markets."""
    apps = hashes.to_frame("sha256")
    listed = pl.concat(chunk.join(apps, "sha256", "semi") for chunk in _read_chunks(path)).unique("sha256", keep="last")
    if listed.is_empty():
        raise InputError(f"{path.name} lists none of these apps.")
    apps = apps.join(listed, "sha256", "left", maintain_order="left")
    if "family" in apps:  # Drebin's list holds only malware, so an unlisted app is benign
        is_listed = pl.col("sha256").is_in(listed["sha256"].implode())
        return apps.select(
            label=pl.when(is_listed).then(pl.col("family").fill_null("malware")).otherwise(pl.lit("benign"))
        )
    detections = pl.col("detections")
    label = (
        pl.when(detections == 0).then(pl.lit("benign")).when(detections >= MALWARE_DETECTIONS).then(pl.lit("malware"))
    )
    return apps.select("market", label=label)
