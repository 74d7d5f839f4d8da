"""Results that an earlier release stored. The files in tests/formats are never made again."""

import json
import shutil
from pathlib import Path

import pytest

from helpers import cli, cli_json

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_result_opens_whole(home, tmp_path, version):
    shutil.copytree(FORMATS / version, home / "results")
    then = json.loads((FORMATS / f"{version}.json").read_text())
    (now,) = cli_json("runs", then["id"])
    for name in ("model", "params", "rows", "features", "metrics", "confusion", "tuning", "finished", "notes"):
        assert now[name] == then[name], name
    assert [point["counts"] for point in now["operating_points"]] == [
        point["counts"] for point in then["operating_points"]
    ]
    if version != "1":  # these need the times, entities and repeats, which format 1 lacks
        assert (now["repeats"], now["group"]) == (then["repeats"], then["group"])
        assert now["all_rows"]["confusion"] == then["all_rows"]["confusion"]
        assert now["decision"]["design_effects"] == pytest.approx(then["decision"]["design_effects"])
    cli("report", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "forward in time" in page and "P10.poisoning" in page and "Why row" in page and "not run" not in page
