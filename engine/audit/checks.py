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
# An instant check takes a result and a reading, and follows the base rate as it moves. A slow one refits.
Speed = Literal["instant", "fast", "slow"]


@dataclass(frozen=True)
class Check:
    code: str  # the pitfall, and the name of its function in that pitfall's file
    speed: Speed
    question: str
    remedy: str
    is_what_if: bool = False  # it prices a mistake that the run does not make, so it is never a finding

    @property
    def pitfall(self) -> str:
        return self.code.partition(".")[0]

    @property
    def function(self) -> str:
        module = PITFALLS[self.pitfall].replace(" ", "_").replace("-", "_")
        return f"baserate.engine.audit.pitfalls.p{self.pitfall[1:]:0>2}_{module}:{self.code.partition('.')[2]}"


# Where two checks find one cause, the earlier reports it.
_CHECKS = (
    Check("P1.time", "fast", "Does time alone give the label?", "Collect attacks and benign rows over the same hours."),
    Check("P1.source", "fast", "Does a row's source give the label?", "Draw every class from every source."),
    Check("P1.shift", "fast", "Do the test rows differ from the training rows?", "Say so, and report both apart."),
    Check("P1.small", "fast", "Is any class too small to judge?", "Collect more of it, or claim nothing about it."),
    Check(
        "P2.conflicts", "fast", "Do equal rows have different labels?", "Relabel them, or add what tells them apart."
    ),
    Check("P2.noise", "slow", "Which labels look wrong?", "Inspect the suspects. Cleanse training rows only."),
    Check("P2.injection", "slow", "What would wrong labels cost?", "Verify a sample of the labels.", is_what_if=True),
    Check("P2.drift", "fast", "Do the classes' shares move over time?", "Report each period, at one base rate."),
    Check("P3.seen", "fast", "Were test rows seen in training?", "Split `grouped`, or quote the unseen rows' score."),
    Check(
        "P3.future", "fast", "Did the model learn from the future?", "Split by `time`; or `forward`, which is stricter."
    ),
    Check("P3.preparation", "slow", "What if preparation saw all rows?", "Fit it on training rows.", is_what_if=True),
    Check("P3.outliers", "fast", "What if outliers left the test rows?", "Never clean test rows.", is_what_if=True),
    Check("P4.column", "fast", "Does one column give the label?", "Leave it out, unless it is how the attack works."),
    Check("P4.reliance", "slow", "What does the model lean on?", "Ask whether an attacker must show those values."),
    Check("P5.threshold", "fast", "Does the threshold hold on new rows?", "Set it on rows like those it will meet."),
    Check("P5.parameters", "slow", "What if test rows chose the parameters?", "Use --tune.", is_what_if=True),
    Check("P5.reuse", "fast", "How often were these test rows used?", "Choose by validation; confirm on fresh data."),
    Check("P6.baselines", "slow", "Does something simple do as well?", "Report the baseline, or use harder data."),
    Check("P6.search", "slow", "Does an automatic search do better?", "Take its score as the bar to clear."),
    Check("P7.measures", "instant", "Do accuracy and ROC-AUC flatter it?", "Report MCC, AP and the bounded AUC."),
    Check("P7.hidden", "instant", "Does the average hide a class?", "Report every class's recall."),
    Check("P8.precision", "instant", "Are most alarms real at your base rate?", "Lower the FPR; report daily alarms."),
    Check("P8.resolution", "instant", "Can the test rows show a low enough FPR?", "Test on more benign rows."),
    Check("P9.unseen", "slow", "Does it catch attacks it never saw?", "Claim known attacks only, or add a detector."),
    Check("P9.days", "slow", "Does it carry over to another day?", "Test on days that it was not trained on."),
    Check("P9.decay", "fast", "Does it get worse as time passes?", "Plan to retrain, and report the decay."),
    Check("P9.cost", "slow", "Is it quick and small enough to run?", "Use a lighter model, or fewer columns."),
    Check("P10.evasion", "slow", "Can an attacker slip past it?", "Lean on what an attacker cannot cheaply change."),
    Check("P10.poisoning", "slow", "Can an attacker spoil its training?", "Guard the labels; smooth the model."),
)
CHECKS = {check.code: check for check in _CHECKS}


def codes(*speeds: Speed) -> list[str]:
    return [check.code for check in _CHECKS if check.speed in speeds]
