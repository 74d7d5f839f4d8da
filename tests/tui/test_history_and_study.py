from baserate.engine.api import run
from baserate.engine.storage import results as store
from baserate.engine.studies.study import find_study
from baserate.tui.screens.study import StudyScreen
from driving import opened
from helpers import saved, study_settings, table

DAY = "demo/wednesday"


async def test_a_key_tunes_and_the_tab_shows_the_vote(tmp_path):
    path = saved(table(), tmp_path / "a.csv")
    tuned = run(path, "knn", tune=True)
    async with opened(path, ("knn",), size=(100, 40)) as app:
        await app.settle()
        await app.press("7", "w")
        assert "Press g to tune" in app.text
        await app.press("g")
        assert f"n_neighbors={tuned.params['n_neighbors']} *" in app.text and "5 time-ordered folds" in app.words


async def test_export_asks_before_it_replaces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    async with opened(DAY) as app:
        await app.settle()
        await app.press("e", "down", "enter", "enter")
        assert "exists" in app.text and (tmp_path / "results.csv").read_text() == "mine"
        await app.press("enter")
        await app.until(lambda: "Wrote" in app.notices)
        assert "ncentroid" in (tmp_path / "results.csv").read_text()
        await app.press("e", "enter", "enter")
        await app.until((tmp_path / "report.html").exists)


async def test_history_reopens_without_the_data_compares_and_deletes(tmp_path):
    gone = run(saved(table(), tmp_path / "gone.csv"), "stump")
    (tmp_path / "gone.csv").unlink()
    async with opened(DAY, ("ncentroid", "ada")) as app:
        await app.settle()
        await app.press("h", "space", "space", "c")
        await app.until(lambda: "A is better" in app.words or "B is better" in app.words)
        await app.press("escape", "up", "up", "space", "space", "enter")
        assert "Stored: gone.csv" in app.text and "true alarms" in app.words
        await app.press(*"345672", "enter")
        assert "data has moved" in app.notices
        await app.press("escape", "d", "enter")
        assert store.count() == 3
        await app.press("d", "down", "enter")
        assert gone.id not in app.text and store.count() == 2


async def test_the_study_screen_fills_in():
    async with opened(DAY) as app:
        await app.settle()
        await app.press("y", "enter")
        await app.until(lambda: "1 of 304 fits" in app.text and "r: run" in app.text)
        assert "NOT comparable" in app.words
        await app.press("escape")
        settings = study_settings("dhooge", day=("tuesday",), model=("dtree", "binlr"))
        screen = StudyScreen(find_study("dhooge"), settings, app.app.executor)
        await app.app.push_screen(screen)
        await app.until(lambda: "r: run" in app.text)
        await app.press("r")
        await app.until(lambda: "8 of 8 fits" in app.text and not screen.is_busy)
        assert "Of 6 cells" in app.words
        for key, text in zip(
            "23456", ["Heat map paper none", "published", "Mean seconds", "max_iter", "256 bins"], strict=True
        ):
            await app.press(key)
            assert text in app.words
        await app.press("2", "w", "w", "w")
        assert "Heat map sound none" in app.words and "Heat map paper none" not in app.words
        await app.press("n")
        await app.until(lambda: "8 of 24 fits · r: run" in app.text)
