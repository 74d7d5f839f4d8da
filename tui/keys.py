"""The explorer's keys. The footer and the help both come from this table."""

from textual.binding import Binding

from baserate.tui.widgets.panes import PANES


def _key(key: str, action: str, footer: str, meaning: str, shown_as: str | None = None) -> Binding:
    is_arrow = key in ("left", "right")  # a table would take these for scrolling
    return Binding(key, action, footer, bool(footer), shown_as, priority=is_arrow, tooltip=meaning)


READING_KEYS = (
    _key("left", "arrow(-1)", "threshold", "move the threshold", "←→"),
    _key("right", "arrow(1)", "", ""),
    _key("comma", "threshold(-1)", "", "move the threshold, inside a matrix too", ", ."),
    _key("full_stop", "threshold(1)", "", ""),
    _key("0", "threshold(0)", "", "back to the model's own decision"),
    _key("left_square_bracket", "base_rate(-1)", "base rate", "make attacks rarer or commoner", "[]"),
    _key("right_square_bracket", "base_rate(1)", "", ""),
    _key("1", "tab(0)", "", "the tabs; Enter on a class or a cell shows its rows", f"1-{len(PANES)}"),
    *(_key(str(place + 1), f"tab({place})", "", "") for place in range(1, len(PANES))),
    _key("j", "step_run(1)", "", "next or previous run, from any tab", "j k"),
    _key("k", "step_run(-1)", "", ""),
    _key("b", "sort", "", "sort the leaderboard by a column"),
    _key("w", "switch_view", "", "the tab's other view: metrics, row shares or scores"),
    _key("space", "pin", "", "pin this run to the curves"),
    _key("z", "zoom", "", "give the tab the whole window"),
    _key("e", "export", "", "export a table, a plot or a report"),
    _key("question_mark", "help", "help", "this help", "?"),
)
EXPLORER_KEYS = (
    _key("d", "pick_data", "data", "choose a dataset"),
    _key("o", "open_file", "", "open a file, zip or folder"),
    _key("m", "pick('models')", "models", "choose models"),
    _key("s", "pick('scalers')", "scalers", "choose scalers"),
    _key("c", "set_up", "set-up", "split, hold-out, test data, columns, row budget, seed"),
    _key("p", "flip('protocol', 'sound', 'paper')", "", "protocol: sound or paper"),
    _key("t", "flip('task', 'binary', 'multiclass')", "", "task: binary or multi-class"),
    _key("a", "parameters", "", "adjust the parameters of this run's model"),
    _key("g", "tune", "", "tune parameters on a grid, or stop tuning"),
    _key("x", "cancel", "", "cancel what is running"),
    _key("r", "retry", "", "run again what failed or was cancelled"),
    _key("h", "history", "", "history: reopen, compare and delete stored results"),
    _key("y", "study", "", "the study of D'hooge et al."),
    _key("q", "app.quit", "quit", "quit; finished results are kept"),
)
