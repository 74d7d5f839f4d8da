"""Views: tables, plots and prose as plain data. Text in them is never markup."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

Tone = Literal["", "dim", "strong", "warn"]


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # the exact figure, to sort by
    tone: Tone = ""
    shade: float = 0.0  # 0..1; in the warning colour if the tone is "warn"
    is_qualified: bool = False  # the text adds to the value, as in "3 in 1,000", so CSV gets the text
    short_text: str = ""  # replaces the text where the table is too wide for the screen
    interval: tuple[float, float] | None = None  # of the value; CSV gets its ends as two more columns
    is_best: bool = False  # of its column, so bold in an export
    long_text: str = ""  # replaces the text in the app and in HTML where there is room, such as a model's full name
    csv_text: str = ""  # replaces the text where a program reads it


@dataclass(frozen=True)
class Column:
    title: str
    left: bool = False
    optional: int = 0  # if the table is too wide, the columns with the highest numbers are dropped first; 0 never is
    is_drawing: bool = False  # a bar or a sparkline
    wraps: bool = False  # wraps to the width that the other columns leave; only for the last column
    short_title: str = ""  # replaces the title where the table is too wide for the screen


@dataclass(frozen=True)
class _Titled:
    title: str
    _: KW_ONLY
    name: str = ""  # what --view selects it by; a view without one is not exported
    marks: Sequence[str] = ()  # caveats about the figures, such as "simulated"

    @property
    def heading(self) -> str:
        return with_marks(self.title, self.marks)


@dataclass(frozen=True)
class Table(_Titled):
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    keys: Sequence[Hashable] = ()  # identifies each row
    notes: Sequence[str] = ()
    padded: bool = True


@dataclass(frozen=True)
class Prose(_Titled):
    notes: Sequence[str]
    is_code: bool = False  # each note is a command


@dataclass(frozen=True)
class Passage(_Titled):
    """Running text whose pieces have tones and shades, such as code with its relevance."""

    pieces: Sequence[Cell]  # they include their own spaces and newlines
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Axis:
    """An axis. Positions are always linear: for a logarithmic axis, transform the values and label the ticks."""

    label: str
    limits: tuple[float, float]
    ticks: dict[float, str] = field(default_factory=dict)
    can_zoom: bool = False  # it shows fractions, and may be cut or stretched to tell the series apart


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    band: tuple[Sequence[float], Sequence[float]] | None = None  # the low and the high end at each x
    # Categories get points, with the band as an error bar. A bar runs from one end of the band to the other.
    style: Literal["line", "points", "bars"] = "line"


@dataclass(frozen=True)
class Shaded:
    """A range of x that is greyed out, and why."""

    low: float
    high: float
    label: str


@dataclass(frozen=True)
class Plot(_Titled):
    x: Axis
    y: Axis
    series: Sequence[Series] = ()
    cursor: float | None = None  # a vertical line
    notes: Sequence[str] = ()  # with no series, the reason why
    has_diagonal: bool = False  # a reference line where y equals x
    cursor_label: str = ""
    shaded: Shaded | None = None


View = Table | Plot | Prose | Passage

MAX_OVERLAID = 4  # runs in one plot that stay easy to tell apart
FRACTION_TICKS = {0.0: "0", 0.25: ".25", 0.5: ".5", 0.75: ".75", 1.0: "1"}


def empty_plot(title: str, why: str, *, name: str, marks: Sequence[str]) -> Plot:
    return Plot(title, Axis("", (0, 1)), Axis("", (0, 1)), notes=[why], name=name, marks=marks)


def view_name(words: str) -> str:
    """Make a --view name from words that vary, such as a column's name: 'Flow Duration' gives flow-duration."""
    return re.sub(r"\W+", "-", words.lower()).strip("-")


def with_marks(text: str, marks: Sequence[str]) -> str:
    # "partial" alone reads as a result that is not finished.
    words = [f"{mark} data" if mark.endswith("partial") else mark for mark in marks]
    return f"{text} ({', '.join(words)})" if marks else text


def strip_controls(text: str) -> str:
    """Replace the control characters that a terminal or a document viewer would interpret."""
    return _CONTROLS.sub("\ufffd", text)
