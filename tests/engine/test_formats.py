"""Results that an earlier release stored. The files in tests/formats are never made again."""

import json
import shutil
from pathlib import Path

from helpers import cli, cli_json

FORMATS = Path(__file__).parents[1] / "formats"


def test_format_1_opens_whole(home, tmp_path):
    shutil.copytree(FORMATS / "1", home / "results")
    then = json.loads((FORMATS / "1.json").read_text())
    (now,) = cli_json("runs", then["id"])
    for name in ("model", "params", "rows", "features", "metrics", "confusion", "tuning", "finished", "notes"):
        assert now[name] == then[name], name
    assert [point["counts"] for point in now["operating_points"]] == [
        point["counts"] for point in then["operating_points"]
    ]
    cli("report", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "forward in time" in page and "P10.poisoning" in page and "Why row" in page and "not run" not in page
