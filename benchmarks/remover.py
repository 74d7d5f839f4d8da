"""Whether programs still compile once their unused code is gone. Needs g++, which baserate itself does not."""

import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from baserate.datasets.common.hashing import digest
from baserate.datasets.readers.code.programs import read_programs
from baserate.datasets.source import Source
from baserate.engine.features.cpp.remover import find_unused
from baserate.engine.features.cpp.spans import remove_spans
from benchmarks.measuring import Inputs, heading, line

TARGET = 0.98
# Compiling the whole set twice takes many minutes, so verdicts outlive the run.
VERDICTS = Path(__file__).parent.parent / "build" / "compiler-verdicts"


class Compiler:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.version = subprocess.run(["g++", "--version"], capture_output=True, text=True, check=True).stdout
        VERDICTS.mkdir(parents=True, exist_ok=True)

    def complaint(self, code: str) -> str:
        """Empty if the code compiles."""
        verdict = VERDICTS / digest(self.version, code)
        if not verdict.exists():
            self._precompile()
            command = ["g++", "-fsyntax-only", "-w", "-fmax-errors=1", f"-I{self.folder}", "-xc++", "-"]
            finished = subprocess.run(command, input=code, capture_output=True, text=True, errors="replace")
            verdict.write_text((finished.stderr or "failed") if finished.returncode else "")
        return verdict.read_text()

    def _precompile(self) -> None:
        """g++ takes this up only where a file itself includes the header, before any code."""
        header = self.folder / "bits" / "stdc++.h"
        if not header.exists():
            header.parent.mkdir()
            source = self.folder / "everything.h"
            source.write_text("#include <bits/stdc++.h>\n")
            subprocess.run(["g++", "-w", "-xc++-header", source, "-o", f"{header}.gch"], check=True)
            header.write_text("#include_next <bits/stdc++.h>\n")


def run(inputs: Inputs) -> None:
    if not shutil.which("g++"):
        print("\nThe remover's benchmark needs g++.")
        return
    archive = inputs.samples / "gcj2017.tar.xz"
    programs = read_programs(archive, Source(str(archive))).table["code"].to_list()
    removals = [find_unused(code) for code in programs]
    cleaned = [remove_spans(code, spans) for code, spans in zip(programs, removals, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        compiler = Compiler(Path(folder))
        sound = [after for before, after in zip(programs, cleaned, strict=True) if not compiler.complaint(before)]
        still = sum(not compiler.complaint(code) for code in sound)

    share = still / len(sound)
    heading("Unused code removed from GCJ 2017", ["files", "compile before", "and after", "share", "text removed"])
    removed = 1 - sum(map(len, cleaned)) / sum(map(len, programs))
    missed = "" if share >= TARGET else f" MISSED ({TARGET:.0%})"
    line(f"{len(programs):,}", f"{len(sound):,}", f"{still:,}", f"{share:.2%}{missed}", f"{removed:.1%}")
    heading("What was removed", ["kind", "count"])
    for kind, count in Counter(span.kind for spans in removals for span in spans).most_common():
        line(kind, f"{count:,}")
