"""A capture in the app: as flows, labelled by a schedule."""

from captures import SCAN, saved_capture
from driving import opened
from helpers import cli


async def answer_with_file(app, path):
    await app.until(lambda: "Choose a schedule" in app.words)
    app.app.screen.query_one("Input").value = str(path)
    await app.pilot.pause()
    await app.pilot.press("enter")


async def test_a_capture_becomes_labelled_flows(tmp_path):
    capture, schedule = saved_capture(tmp_path / "lab.pcap"), tmp_path / "plan.csv"
    schedule.write_text(f"class,attacker,victim,start,end\n{SCAN}")
    async with opened(capture, ("boxplot",)) as app:
        await app.settle()
        assert "400 packets" in app.text
        await app.pilot.press("F")
        await app.until(lambda: "The 200 flows of lab.pcap have no labels" in app.words)
        await app.pilot.press("enter")
        await answer_with_file(app, schedule)
        await app.until(lambda: "200 flows" in app.text and app.explorer.opened.dataset.has_labels)
        assert app.explorer.opened.dataset.class_counts == {"BENIGN": 175, "scan": 25}


async def test_a_timed_table_without_labels_asks_for_a_schedule(tmp_path):
    flows, schedule = tmp_path / "flows.csv", tmp_path / "plan.csv"
    cli("flows", saved_capture(tmp_path / "lab.pcap"), "--out", flows)
    schedule.write_text(f"class,attacker,victim,start,end\n{SCAN}")
    async with opened(flows, stored=False) as app:
        await answer_with_file(app, schedule)
        await app.until(lambda: app.explorer.opened)
        assert app.explorer.opened.dataset.attack_rows == 25
