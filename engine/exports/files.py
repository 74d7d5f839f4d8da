"""Writing exports: whole or not at all, and safe to open in a spreadsheet."""

from pathlib import Path

import polars as pl

from baserate.datasets.errors import InputError
from baserate.datasets.home import replacing
from baserate.datasets.readers.labels import FORMULA
from baserate.engine.result import Result
from baserate.engine.summary import predictions


def write(path: Path, text: str) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_text(text, encoding="utf-8")
            return
        with replacing(path.resolve()) as file:
            file.write(text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_predictions(result: Result, path: Path) -> None:
    defused = pl.col(pl.String).str.replace(f"^({FORMULA})", "'${1}")
    write(path, predictions(result).with_columns(defused).write_csv())
