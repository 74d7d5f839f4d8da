"""Small made-up gadget files."""

import numpy as np

DASHES = "-" * 33


def record(number, code, label, kind="cfunc", program="1/a.c"):
    return f"{number} {program} {kind} 7\n{code}\n{label}\n{DASHES}\n"


def gadget_file(path, count=300):
    """Gadgets that call strcpy are vulnerable. About a third of them are repeats."""
    rng = np.random.default_rng(0)
    fillers = ["size = strlen(data);", "data[0] = 'x';", "if (size > 4)", "free(old);", 'puts("[bold]x[/s]");', "i++;"]
    records = []
    for number in range(count):
        vulnerable = number % 3 == 0
        copy = "strcpy(buffer, data);" if vulnerable else "strncpy(buffer, data, size);"
        lines = [f"char buffer[{50 if vulnerable else 100}];", *rng.choice(fillers, rng.integers(1, 5)), copy]
        records.append(record(number + 1, "\n".join(lines), int(vulnerable)))
    path.write_text("".join(records))
    return path
