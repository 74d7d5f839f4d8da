"""The explorer's keys. The footer and the help both come from this table."""

from textual.binding import Binding

from baserate.tui.panes.panel import PANES


def key(keys: str, action: str, footer: str, meaning: str, shown_as: str | None = None) -> Binding:
    """With `shown_as` empty, only the palette lists it: the help has it under its partner."""
    # A table would take the arrows for scrolling, and the keys that say what they act on must not be overtaken.
    is_first = keys in ("left", "right", "j", "k")
    return Binding(keys, action, footer, bool(footer), shown_as, priority=is_first, tooltip=meaning)


BACK = key("escape,q", "app.back", "back", "back", "esc")
RESULT_KEYS = (
    key("left", "arrow(-1)", "threshold", "a stricter threshold; →: a looser one", "←→"),
    key("right", "arrow(1)", "", "", ""),
    key("comma", "threshold(-1)", "", "a stricter threshold, inside a matrix too", ", ."),
    key("full_stop", "threshold(1)", "", "a looser threshold", ""),
    key("0", "threshold(0)", "", "switch between the model's own decision and the lowest target FPR"),
    key("left_square_bracket", "base_rate(-1)", "rate", "base rate: make attacks rarer; ]: commoner", "[]"),
    key("right_square_bracket", "base_rate(1)", "", "base rate: make attacks commoner", ""),
    key("1", "tab(0)", "", f"the tabs; the first has {PANES[0].TOPICS}", f"1-{len(PANES)}"),
    *(
        key(str(at + 1), f"tab({at})", "", f"the {PANES[at].TITLE} tab: {PANES[at].TOPICS}", "")
        for at in range(1, len(PANES))
    ),
    key("j", "step_run(1)", "", "next run, from any tab; k: previous", "j k"),
    key("k", "step_run(-1)", "", "previous run", ""),
    key("b", "sort", "", "sort the leaderboard by a column"),
    key("w", "switch_view", "", "the tab's other view: metrics, row shares, scores, or checks alone"),
    key("space", "pin", "", "pin this run to the curves"),
    key("z", "zoom", "", "give the tab the whole window"),
    key("e", "export", "export", "export a table, a plot or a report"),
    key("v", "copy", "", "copy a table, or the command that repeats this run"),
    key("colon", "app.command_palette", "", "find any action by its name", ":"),
    key("question_mark", "help", "help", "this help", "?"),
)
EXPLORER_KEYS = (
    key("d", "pick_data", "data", "choose a dataset"),
    key("o", "open_file", "", "open a file, zip or folder"),
    key("m", "pick('models')", "models", "choose models"),
    key("s", "pick('scalers')", "scalers", "choose scalers"),
    key("c", "set_up", "", "split, group, hold-out, test data, columns, row budget, seeds"),
    key("p", "flip('protocol', 'sound', 'paper')", "", "protocol: sound or paper"),
    key("t", "flip('task', 'binary', 'multiclass')", "", "task: binary or multi-class"),
    key("a", "parameters", "", "adjust the parameters of this run's model"),
    key("g", "tune", "", "tune parameters on a grid, or stop tuning"),
    key("u", "audit", "audit", "audit this run in full: the ladder and the slow checks"),
    key("x", "cancel", "", "cancel what is running"),
    key("r", "retry", "", "run again what failed or was cancelled"),
    key("h", "history", "", "history: reopen, compare and delete stored results"),
    key("y", "study", "", "a published study, run again"),
    key("q", "app.quit", "quit", "quit; finished results are kept"),
)
