"""The table of checks. Their codes are stable. Light to import."""

from dataclasses import dataclass
from typing import Literal

PITFALLS = {
    "P1": "sampling bias",
    "P2": "label inaccuracy",
    "P3": "data snooping",
    "P4": "spurious correlations",
    "P5": "biased parameter selection",
    "P6": "inappropriate baseline",
    "P7": "inappropriate measures",
    "P8": "base rate fallacy",
    "P9": "lab-only evaluation",
    "P10": "threat model",
}
LADDER = "ladder"
TEST_REUSE = "P5.reuse"  # its answer changes with every run that is stored
# An instant check takes a Result and a Deployment, and is recomputed when the base rate or threshold moves.
# The others take an AuditContext and run in a worker. A slow check refits the model.
Speed = Literal["instant", "fast", "slow"]


@dataclass(frozen=True)
class Check:
    code: str  # such as P1.time: the pitfall, then the name of a function in that pitfall's module
    speed: Speed
    question: str
    remedy: str
    is_what_if: bool = False  # it measures a mistake that the run does not make, so it is never "found"

    @property
    def pitfall(self) -> str:
        return self.code.partition(".")[0]

    @property
    def function(self) -> str:
        """The check's function, as "package.module:name"."""
        module = PITFALLS[self.pitfall].replace(" ", "_").replace("-", "_")
        return f"baserate.engine.audit.pitfalls.p{self.pitfall[1:]:0>2}_{module}:{self.code.partition('.')[2]}"


# The order matters: if two checks find the same cause, the earlier one reports it.
_CHECKS = (
    Check(
        "P1.time", "fast", "Does time alone predict the label?", "Collect attacks and benign rows over the same hours."
    ),
    Check("P1.source", "fast", "Does a row's source predict the label?", "Draw every class from every source."),
    Check("P1.shift", "fast", "Do the test rows differ from the training rows?", "Say so, and report both separately."),
    Check("P1.small", "fast", "Is any class too small to judge?", "Collect more of it, or claim nothing about it."),
    Check(
        "P2.conflicts",
        "fast",
        "Do duplicate rows have conflicting labels?",
        "Relabel them, or add a feature that separates them.",
    ),
    Check("P2.noise", "slow", "Which labels look wrong?", "Inspect those rows. Cleanse training rows only."),
    Check("P2.injection", "slow", "What would wrong labels cost?", "Verify a sample of the labels.", is_what_if=True),
    Check("P2.drift", "fast", "Do class proportions change over time?", "Report each period, at one base rate."),
    Check(
        "P3.seen",
        "fast",
        "Were test rows seen in training?",
        "Use the `grouped` split, or report the score on unseen rows.",
    ),
    Check(
        "P3.future", "fast", "Did the model learn from the future?", "Use the `time` split, or the stricter `forward`."
    ),
    Check("P3.preparation", "slow", "What if preprocessing saw all rows?", "Fit it on training rows.", is_what_if=True),
    Check("P3.outliers", "fast", "What if test outliers were removed?", "Never clean test rows.", is_what_if=True),
    Check("P4.column", "fast", "Does one column predict the label?", "Drop it, unless it is essential to the attack."),
    Check("P4.reliance", "slow", "What does the model rely on?", "Ask whether an attacker could avoid those values."),
    Check("P5.threshold", "fast", "Does the threshold hold on new rows?", "Set it on rows like those in deployment."),
    Check("P5.parameters", "slow", "What if it were tuned on the test rows?", "Use --tune.", is_what_if=True),
    Check("P5.reuse", "fast", "How often were these test rows used?", "Choose by validation; confirm on fresh data."),
    Check("P6.baselines", "slow", "Does something simple do as well?", "Report the baseline, or use harder data."),
    Check("P6.search", "slow", "Does an automatic search do better?", "Use its score as the baseline to beat."),
    Check("P7.measures", "instant", "Are accuracy and ROC-AUC misleading?", "Report MCC, AP and the bounded AUC."),
    Check("P7.hidden", "instant", "Does the average hide a weak class?", "Report every class's recall."),
    Check("P8.precision", "instant", "Are most alarms real at your base rate?", "Lower the FPR; report daily alarms."),
    Check("P8.resolution", "instant", "Can the test rows measure a low enough FPR?", "Test on more benign rows."),
    Check(
        "P9.unseen",
        "slow",
        "Does it catch attacks it never saw?",
        "Claim known attacks only, or add anomaly detection.",
    ),
    Check("P9.days", "slow", "Does it carry over to another day?", "Test on days that it was not trained on."),
    Check("P9.decay", "fast", "Does it get worse as time passes?", "Plan to retrain, and report the decay."),
    Check("P9.cost", "slow", "Is it quick and small enough to run?", "Use a lighter model, or fewer columns."),
    Check("P10.evasion", "slow", "Can an attacker evade it?", "Rely on features that are costly to change."),
    Check("P10.poisoning", "slow", "Can an attacker poison its training?", "Protect the labels; regularise the model."),
)
CHECKS = {check.code: check for check in _CHECKS}


def codes_with_speed(*speeds: Speed) -> list[str]:
    """Return the codes of the checks that have one of these speeds."""
    return [check.code for check in _CHECKS if check.speed in speeds]
