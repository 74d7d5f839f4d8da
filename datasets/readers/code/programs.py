"""Reading C++ programs stored as `<author>/<file>` in a folder or an archive."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl

from baserate.datasets.common import limits
from baserate.datasets.dataset import Dataset, File
from baserate.datasets.errors import InputError, join_names
from baserate.datasets.kinds import PROGRAMS
from baserate.datasets.readers.bundles import files_in, names_in
from baserate.datasets.readers.detection import as_utf8
from baserate.datasets.readers.files import TABLE_SUFFIXES
from baserate.datasets.source import NO_BENIGN, Source

SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".cp", ".c")
MAX_PROGRAMS = 50_000
MAX_PROGRAM_BYTES = 200_000
MAX_TOTAL_BYTES = 100 * 10**6
FALLBACK_GROUPS = 8  # the number of groups to make if the file names show no challenges
_NAMES_TO_SAMPLE = 200
# The repository that publishes GCJ 2017 holds tools and other copies too.
_GCJ_REPOSITORY, _GCJ_FOLDER = "code-imitator", "dataset_2017_8"


def _is_program(name: PurePosixPath) -> bool:
    return len(name.parts) > 1 and name.suffix.lower() in SUFFIXES


def _is_in_gcj(name: PurePosixPath) -> bool:
    return _is_program(name) and _GCJ_FOLDER in name.parts


def _is_gcj_repository(path: Path) -> bool:
    first = next(names_in(path), None)
    return first is not None and any(name.startswith(_GCJ_REPOSITORY) for name in (path.name, first.parts[0]))


def is_programs(path: Path) -> bool:
    """Return whether programs outnumber tables among the first files, so a list of authors does not matter."""
    try:
        if _is_gcj_repository(path):
            return True
        names = list(islice(names_in(path), _NAMES_TO_SAMPLE))
    except InputError:
        return False
    programs = [name for name in names if _is_program(name)]
    tables = [name for name in names if name.name.lower().removesuffix(".gz").endswith((*TABLE_SUFFIXES, ".zip"))]
    # Tables beside a single folder of code are a tabular dataset with its tools.
    return len(programs) > len(tables) and (not tables or len({name.parent for name in programs}) > 1)


def read_programs(path: Path, source: Source) -> Dataset:
    if source.benign not in (None, NO_BENIGN):
        raise InputError(f"{path.name} holds programs, whose classes are their authors. Leave out --benign.")
    code, empty = _read_code(path, source.read_every)
    if not code:
        raise InputError(f"{path} holds no C++ file ({join_names(SUFFIXES)}) as <author>/<file>.")
    names = sorted(code, key=lambda name: name.parts)
    files = _strip_common_folders(names)
    authors = [file.parts[0] for file in files]
    classes, labels = np.unique(authors, return_inverse=True)
    limits.check_limit(limits.MAX_CLASSES, len(classes), f"authors in {path.name}")
    if len(classes) < 2:
        raise InputError(f"{path.name} holds one author, {authors[0]}. Give two or more, each in a folder.")
    challenges, note = _challenges(files)
    decisions = {"layout": "programs, one folder per author", "label": "the folder", "challenge": note}
    if empty:
        decisions["passed over"] = f"{join_names(empty, 3)}: empty"
    return Dataset(
        pl.DataFrame({"file": list(map(str, files)), "challenge": challenges, "code": [code[name] for name in names]}),
        {"file": "identifier", "challenge": "identifier", "code": "feature"},
        labels.astype(np.int16),
        tuple(classes.tolist()),
        None,
        (File(path.name, len(files)),),
        kind=PROGRAMS,
        group_column="challenge",
        skipped={"empty": len(empty), "header": 0},
        decisions=decisions,
    )


def _read_code(path: Path, every: int) -> tuple[dict[PurePosixPath, str], list[str]]:
    """Return the text of each program by name, and the names of the empty ones."""
    code: dict[PurePosixPath, str] = {}
    empty, total = [], 0
    wanted = _is_in_gcj if _is_gcj_repository(path) else _is_program
    for name, content in islice(files_in(path, wanted), 0, None, every):
        total += len(content)
        limits.check_limit(MAX_PROGRAM_BYTES, len(content), f"bytes in {name}", "Leave that file out.")
        limits.check_limit(MAX_TOTAL_BYTES, total, f"bytes of code in {path.name}", "Read a part with --read-every.")
        limits.check_limit(MAX_PROGRAMS, len(code) + 1, f"programs in {path.name}", "Read a part with --read-every.")
        # Line ends reveal the system that last saved a file, not its author.
        text = re.sub(r"\r+\n|\r", "\n", as_utf8(content).decode())
        if "\0" in text:
            raise InputError(f"{name} is not text. Leave it out, or save it as UTF-8.")
        if text.strip():
            code[name] = text
        else:
            empty.append(str(name))
    return code, empty


def _strip_common_folders(names: list[PurePosixPath]) -> list[PurePosixPath]:
    """Strip the leading folders that all names share, so that each name starts with its author."""
    depth = 0
    while len({name.parts[depth] for name in names}) == 1 and all(len(name.parts) > depth + 2 for name in names):
        depth += 1
    if len({name.parts[depth] for name in names}) == 1 and any(len(name.parts) > depth + 2 for name in names):
        misplaced = next(name for name in names if len(name.parts) == depth + 2)
        raise InputError(f"{misplaced} is not in an author's folder. Move it into one, or leave it out.")
    return [PurePosixPath(*name.parts[depth:]) for name in names]


def _challenges(files: list[PurePosixPath]) -> tuple[list[str], str]:
    """Return the challenge that each file solves, and a note on how that was inferred."""
    tasks = [_without_author(file) for file in files]
    task_author_pairs = {(task, file.parts[0]) for task, file in zip(tasks, files, strict=True)}
    authors_per_task = Counter(task for task, _ in task_author_pairs)
    if len(authors_per_task) > 1 and 2 * sum(authors_per_task[task] > 1 for task in tasks) > len(tasks):
        return tasks, f"the file's name without its author ({len(authors_per_task):,} challenges)"
    seen: Counter[str] = Counter()
    groups = []
    for file in files:
        groups.append(f"group {seen[file.parts[0]] % FALLBACK_GROUPS + 1}")
        seen[file.parts[0]] += 1
    return groups, f"not in the file names, so each author's files are spread over {len(set(groups))} groups"


def _without_author(file: PurePosixPath) -> str:
    """Strip the author and suffix: `ann/3_14_ann.cpp` gives `3_14`, and `ann/Sort/main.cc` gives `sort/main`."""
    author = re.escape(file.parts[0].casefold())
    name = "/".join(file.with_suffix("").parts[1:]).casefold()
    for pattern in (rf"[_\-. ]+{author}$", rf"^{author}[_\-. ]+", rf"[_\-. ]+{author}(?=[_\-. ])"):
        shorter = re.sub(pattern, "", name, count=1)
        if shorter and shorter != name:
            return shorter
    return name
