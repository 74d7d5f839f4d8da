"""The tour, from a folder that a teacher has prepared."""

import re

from baserate.engine import api
from baserate.engine.results.evaluation import evaluate
from baserate.engine.views.formatting import fraction
from baserate.tui.tour.app import Tour
from baserate.tui.tour.stops import STOPS, STUDY_STOPS
from driving import Driver
from helpers import cli, cli_json


def modification_times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


async def test_a_class_takes_the_tour_from_a_prepared_folder(home, tmp_path, monkeypatch):
    folder = tmp_path / "class"
    prepared = cli("tour", "--prepare", folder)
    assert prepared.stdout == f"baserate tour --shared {folder}\n" and "simulated" in prepared.stderr
    assert all(path.stat().st_mode & 0o004 for path in (folder / "results").iterdir())
    before = modification_times(folder)
    monkeypatch.setenv("BASERATE_HOME", str(home))
    monkeypatch.setenv("BASERATE_SHARED", str(folder))

    def refuse(job):
        raise AssertionError("a prepared tour must not fit anything")

    monkeypatch.setattr("baserate.engine.workers.live_runs.fit_task", refuse)
    answers = []
    async with Tour(None).run_test(size=(80, 24)) as pilot:
        tour = Driver(pilot)
        for question, key in [(stop.question, stop.key) for stop in (*STOPS, *STUDY_STOPS)]:
            await tour.settle()
            await tour.until(lambda question=question: question in tour.words)
            assert f"Press {key}" in tour.words
            await tour.press({"←": "left"}.get(key, key))
            await tour.until(lambda: tour.app.answer and "…" not in tour.app.answer)
            assert " ".join(tour.app.answer.split()) in tour.words  # none of it is cut off
            answers.append(tour.app.answer)
            await tour.press("n")
        await tour.until(lambda: "That was the tour" in tour.text)
    assert fraction(evaluate(api.run("demo/thursday-web", protocol="paper")).metrics["accuracy"]) in answers[0]
    assert all("simulated" in answer for answer in answers[:-1]) and "published" in answers[-1]
    assert [answer for answer in answers if not re.search(r"\d", answer)] == []
    assert "of false alarms have" in answers[4]
    assert modification_times(folder) == before
    assert list(home.glob("results/*.npz")) and not list(home.glob("cache/*.columns"))


def test_the_tour_uses_real_data_if_available(data):
    assert {stop.choices(str(data)).base.data.name.partition("/")[0] for stop in STOPS} == {"cicids2017"}


def test_prepare_copies_every_named_dataset_that_the_teacher_has(data, tmp_path, monkeypatch):
    monkeypatch.setattr("baserate.cli.commands.workshop._run_tour", lambda executor: None)
    cli("tour", "--prepare", tmp_path / "class", "--data-dir", data / "nsl-kdd")
    monkeypatch.setenv("BASERATE_HOME", str(tmp_path / "student"))
    monkeypatch.setenv("BASERATE_SHARED", str(tmp_path / "class"))
    assert cli_json("inspect", "nsl-kdd")["rows"] == 47_736
    monkeypatch.setenv("BASERATE_SHARED", str(tmp_path / "clas"))
    assert "does not exist" in cli("tour", status=2).stderr
