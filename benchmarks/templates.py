"""The authorship study on preprocessed programs. Needs g++ and clang-format, which baserate itself does not."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from baserate.datasets.load import load
from baserate.datasets.source import Source
from baserate.engine.core.parallel import parallel_config, usable_cores
from baserate.engine.studies.authorship.folds import EXPERIMENTS, METHODS
from baserate.engine.studies.authorship.run import pages
from baserate.engine.studies.authorship.study import STUDY
from baserate.engine.studies.study import StudySettings
from benchmarks.measuring import Inputs, empty_home, heading, line

INCLUDE = re.compile(r"^[ \t]*#[ \t]*include", re.MULTILINE)
HIDDEN = "__kept_include__"


def expanded(code: str, flags: list[str]) -> str:
    """The #include lines are hidden from the preprocessor, so that it reads no header and they stay."""
    command = ["g++", "-E", "-P", "-w", "-nostdinc", *flags, "-xc++", "-"]
    finished = subprocess.run(command, input=INCLUDE.sub(HIDDEN, code), capture_output=True, text=True)
    return code if finished.returncode else finished.stdout.replace(HIDDEN, "#include")


def formatted(code: str) -> str:
    command = ["clang-format", "--style={BasedOnStyle: LLVM, SortIncludes: false}"]
    return subprocess.run(command, input=code, capture_output=True, text=True, check=True).stdout


def accuracies(folder: Path) -> dict[str, float | None]:
    with parallel_config(usable_cores()):
        *_, last = pages(StudySettings(Source(str(folder)), STUDY.defaults), load(folder))
    return {figure.name: figure.ours for figure in last.figures}


def run(inputs: Inputs) -> None:
    if not (shutil.which("g++") and shutil.which("clang-format")):
        print("\nPreparing the programs needs g++ and clang-format.")
        return
    preparations: dict[str, Callable[[str], str]] = {
        "macros expanded": lambda code: expanded(code, ["-C"]),
        "and one layout, no comments": lambda code: formatted(expanded(code, [])),
    }
    names = [f"{method}.{experiment.lower()}" for method in METHODS for experiment in EXPERIMENTS]
    heading("Authorship on prepared programs", ["programs", *names])
    with empty_home():
        programs = load(inputs.samples / "gcj2017.tar.xz").table
        for title, prepare in preparations.items():
            with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(usable_cores()) as threads:
                for name, text in zip(programs["file"], threads.map(prepare, programs["code"]), strict=True):
                    Path(folder, name).parent.mkdir(exist_ok=True)
                    Path(folder, name).write_text(text)
                found = accuracies(Path(folder))
            line(title, *(f"{found[name]:.1%}" for name in names))
