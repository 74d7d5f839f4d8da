"""The readers of apps at the size of Drebin, and of AndroZoo's list at ten million rows. The content is made up."""

import gzip
import hashlib
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import Inputs, apart, empty_home, heading, line, peak_gb, timed

APPS, FEATURES, LISTED = 129_013, 545_333, 10_000_000


def _write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    hashes = [hashlib.sha256(str(app).encode()).hexdigest() for app in range(APPS)]
    (folder / "apps").mkdir()
    for app, name in enumerate(hashes):  # about 50 features each: some of its own, and many common ones
        features = {*range(app, FEATURES, APPS), *(FEATURES ** rng.random(50)).astype(int).tolist()}
        (folder / "apps" / name).write_text(
            "".join(f"api_call::com/example/library/Class{each};->call\n" for each in features)
        )
    (folder / "families.csv").write_text("sha256,family\n" + "".join(f"{name},Plankton\n" for name in hashes[:5_560]))
    row = "{},{},{},2016-04-05 17:58:46,10386469,com.example.app,121,{},2016-06-15 15:26:44,4765888,{}\n"
    block = "".join(
        row.format(name, name[:40], name[:32], app % 30, ("anzhi", "play.google.com")[app % 2])
        for app, name in enumerate(hashes[:100_000])
    )
    header = "sha256,sha1,md5,dex_date,apk_size,pkg_name,vercode,vt_detection,vt_scan_date,dex_size,markets\n"
    (folder / "latest.csv.gz").write_bytes(
        gzip.compress(header.encode()) + gzip.compress(block.encode(), 1) * (LISTED // 100_000)
    )


def _read_and_fit(folder: Path) -> list[tuple[str, float, float]]:
    from baserate.engine import api

    source = api.Source(str(folder / "apps"), labels=str(folder / "families.csv"))
    steps = {
        "read": lambda: api.load(source),
        "read again": lambda: api.load(source),
        "and fit linsvc": lambda: api.run(source).done,
    }
    return [
        (f"{APPS:,} apps, {FEATURES:,} features: {name}", timed(step)[0], peak_gb()) for name, step in steps.items()
    ]


def _stream(folder: Path) -> list[tuple[str, float, float]]:
    from baserate.datasets.readers.android.androzoo import apps_by_origin

    seconds, counts = timed(lambda: apps_by_origin(folder / "latest.csv.gz"))
    return [(f"a list of {sum(count for *_, count in counts):,} apps", seconds, peak_gb())]


def run(inputs: Inputs) -> None:
    heading("Android readers", ["", "seconds", "peak GB so far"])
    with tempfile.TemporaryDirectory() as folder, empty_home():
        _write(Path(folder))
        for name, seconds, peak in (*apart(_read_and_fit, Path(folder)), *apart(_stream, Path(folder))):
            line(name, f"{seconds:.1f}", f"{peak:.2f}" + " MISSED (2)" * (peak > 2))
