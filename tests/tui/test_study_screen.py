"""The study screen, on the bundled Mirai counts."""

from baserate.engine.studies.study import find_study
from baserate.engine.workers.pool import Pool
from baserate.tui.base_app import BaseApp
from baserate.tui.screens.study import StudyScreen
from driving import Driver
from helpers import study_settings


async def test_options_move_the_figures_and_the_last_setting_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pool = Pool(1)
    screen = StudyScreen(find_study("mirai"), study_settings("mirai"), pool)

    def fences():
        figures = {figure.name: figure.ours for page in screen.state.pages.values() for figure in page.figures}
        return figures["boxplot.low"], figures["boxplot.high"]

    async with BaseApp(screen, pool).run_test(size=(80, 24)) as pilot:
        app = Driver(pilot)

        async def press(*keys):
            await pilot.press(*keys)
            await app.until(lambda: not screen.is_busy)

        await press()
        assert fences() == (141, 405) and "published" in app.text
        await press("j", "right", "right", "right", "left")  # quartiles of 240 and 306
        assert fences() == (240 - 2.5 * 66, 306 + 2.5 * 66)
        await press("enter", "ctrl+u", *"wide", "enter")
        assert "must be a number" in app.words
        await press("ctrl+u", "1", "enter")
        assert fences() == (174, 372)
        await press("j", "enter", "ctrl+u", *"200000", "enter")
        assert "too few to train on" in app.words and not screen.state.pages


async def test_the_smallest_window_keeps_the_status_and_the_footer():
    pool = Pool(1)
    screen = StudyScreen(find_study("dhooge"), study_settings("dhooge", day=("tuesday",), seeds=10), pool)
    async with BaseApp(screen, pool).run_test(size=(80, 24)) as pilot:
        app = Driver(pilot)
        await app.until(lambda: "r: run" in app.text)
        await pilot.resize_terminal(60, 18)
        await pilot.pause()
        await pilot.pause()
        first_line, *_, last_line = app.text.splitlines()
        assert first_line.endswith("fits · r: run")
        assert "pages" in last_line
