"""The keys of the explorer and the results screens. The footer, the help and the palette all come from these tables."""

from textual.binding import Binding

from baserate.tui.panes.tabs import TABS


def key(keys: str, action: str, footer: str, help_text: str, shown_as: str | None = None) -> Binding:
    """Make a binding. With `footer` empty, the footer omits it.

    With `shown_as` empty, the help omits it, because another key's line describes it. The palette still lists it.
    """
    # These must win over the focused widget's bindings: a table would use the arrows for scrolling.
    has_priority = keys in ("left", "right", "j", "k")
    return Binding(
        keys, action, footer, show=bool(footer), key_display=shown_as, priority=has_priority, tooltip=help_text
    )


BACK = key("escape,q", "app.back", "back", "back", "esc")
COPY_KEY = key("v", "copy", "", "copy a table, or the command that repeats this")
HELP_KEY = key("question_mark", "help", "help", "this help", "?")
RESULT_KEYS = (
    key("left", "arrow(-1)", "threshold", "a stricter threshold; →: a looser one", "←→"),
    key("right", "arrow(1)", "", "", ""),
    key("comma", "threshold(-1)", "", "a stricter threshold; also works in a matrix", ", ."),
    key("full_stop", "threshold(1)", "", "a looser threshold", ""),
    key("0", "threshold(0)", "", "switch between the model's default and the lowest target FPR"),
    key("left_square_bracket", "base_rate(-1)", "base rate", "base rate: make attacks rarer; ]: more common", "[]"),
    key("right_square_bracket", "base_rate(1)", "", "base rate: make attacks more common", ""),
    key("1", "tab(0)", "", "switch tab; 1 is the summary", f"1-{len(TABS)}"),
    *(key(str(index + 1), f"tab({index})", "", f"the {tab.title} tab", "") for index, tab in enumerate(TABS[1:], 1)),
    key("w", "next_view", "", "the tab's next view; so does its number, pressed again"),
    key("j", "step_run(1)", "", "next run, from any tab; k: previous", "j k"),
    key("k", "step_run(-1)", "", "previous run", ""),
    key("A", "alerts", "", "alerts and episodes, as an analyst would get them"),
    key("b", "sort", "", "sort the leaderboard by a column"),
    key("space", "pin", "", "pin this run, to compare others with it"),
    key("equals_sign", "switch_axis", "", "stretch the axis of recall near 1, or undo that", "="),
    key("z", "zoom", "", "zoom the tab to the whole window"),
    key("e", "export", "export", "export a table, a plot or a report"),
    key("v", "copy", "", "copy a table, or the command that repeats this run"),
    key("colon", "app.command_palette", "", "find any action by its name", ":"),
    HELP_KEY,
)
EXPLORER_KEYS = (
    key("d", "pick_data", "data", "choose a dataset"),
    key("o", "open_file", "", "open a file, zip or folder"),
    key("F", "toggle_flows", "", "read a capture as flows or as packets"),
    key("L", "label_by_schedule", "", "label the rows by a schedule of attacks"),
    key("m", "pick('models')", "models", "choose models"),
    key("s", "pick('scalers')", "scalers", "choose scalers"),
    key("c", "set_up", "", "set up: split, group, hold-out, test data, columns, imbalance, sweeps"),
    key("p", "toggle_field('protocol', 'sound', 'paper')", "", "protocol: sound or paper"),
    key("t", "toggle_field('task', 'binary', 'multiclass')", "", "task: binary or multi-class"),
    key("a", "parameters", "", "adjust the parameters of this run's model"),
    key("g", "tune", "", "tune parameters on a grid, or stop tuning"),
    key("R", "compare", "", "repeat every run, and test each against the best"),
    key("P", "predict", "", "predict: score a table or capture that has no labels"),
    key("u", "audit", "", "audit this run in full: the ladder and the slow checks"),
    key("x", "cancel", "", "cancel what is running"),
    key("r", "retry", "", "retry failed or cancelled runs"),
    key("h", "history", "", "history: reopen, compare and delete stored results"),
    key("y", "study", "", "reproduce a published study"),
    key("q", "app.quit", "quit", "quit; finished results are kept"),
)
