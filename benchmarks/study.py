"""The 216 cells of the D'hooge study at full size."""

import threading
from contextlib import suppress

import psutil

from benchmarks.measuring import Inputs, command, compile_kernels, heading, line


def run(inputs: Inputs) -> None:
    if not inputs.week:
        print("\nstudy: skipped, as it needs --week.")
        return
    compile_kernels()
    samples, finished = [[0]], threading.Event()

    def watch() -> None:
        while not finished.wait(0.5):
            with suppress(psutil.Error):
                samples.append([child.memory_info().rss for child in psutil.Process().children(recursive=True)] or [0])

    threading.Thread(target=watch, daemon=True).start()
    seconds, study = command("study", "dhooge", inputs.week, "--protocol", "paper", "--solver", "newton")
    finished.set()
    cells = sum(figure["seeds"] for figure in study["figures"] if figure["name"].endswith(".f1"))
    heading(
        "The study, under the paper's protocol",
        ["cells done", "minutes", "largest process GB", "all processes GB", "data"],
    )
    memory = (f"{max(map(measure, samples)) / 1e9:.1f}" for measure in (max, sum))
    line(cells, f"{seconds / 60:.1f}", *memory, study["figures"][0]["data"])
