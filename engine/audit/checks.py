"""The table of checks. Their codes are stable. Light to import."""

from dataclasses import dataclass
from typing import Final, Literal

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
LADDER_FALL = "P9.ladder"  # it judges the ladder's fits, so it costs nothing once they are made
TEST_REUSE = "P5.reuse"  # its answer changes with every run that is stored
CHANCE = "P6.chance"
# An instant check takes a Result and a Deployment, and is recomputed when the base rate or threshold moves.
# The others take an AuditContext and run in a worker. A slow check always refits the model; a fast one does so only
# to measure the effect of a cause that it has found.
Speed = Literal["instant", "fast", "slow"]

Kind = Literal["inflation", "weakness", "too-little-data"]
INFLATION: Final = "inflation"  # the figure overstates the detector
WEAKNESS: Final = "weakness"  # the figure is true, and the detector is poor
TOO_LITTLE_DATA: Final = "too-little-data"  # the test cannot tell
KINDS: tuple[Kind, ...] = (INFLATION, WEAKNESS, TOO_LITTLE_DATA)  # most serious first


@dataclass(frozen=True)
class Check:
    code: str  # such as P1.time: the pitfall, then the name of a function in that pitfall's module
    speed: Speed
    kind: Kind  # the most serious kind that it can find
    question: str
    title: str  # of its finding
    remedy: str  # a finding may have a more exact one
    is_what_if: bool = False  # it measures a mistake that the run does not make, so it is never "found"
    own_module: str = ""  # if its function is not in its pitfall's module

    @property
    def pitfall(self) -> str:
        return self.code.partition(".")[0]

    @property
    def function(self) -> str:
        """The check's function, as "package.module:name"."""
        words = PITFALLS[self.pitfall].replace(" ", "_").replace("-", "_")
        module = self.own_module or f"p{self.pitfall[1:]:0>2}_{words}"
        return f"baserate.engine.audit.pitfalls.{module}:{self.code.partition('.')[2]}"


# The order matters: if two checks find the same cause and kind, the earlier one reports it.
_CHECKS = (
    Check(
        "P1.time",
        "fast",
        INFLATION,
        question="Does time alone predict the label?",
        title="Time predicts the label",
        remedy="Collect attacks and benign rows over the same hours.",
    ),
    Check(
        "P1.source",
        "fast",
        INFLATION,
        question="Does a row's source predict the label?",
        title="A row's source predicts the label",
        remedy="Draw every class from every source.",
    ),
    Check(
        "P1.shift",
        "fast",
        TOO_LITTLE_DATA,
        question="Do the test rows differ from the training rows?",
        title="Test rows differ from training rows",
        remedy="Say how the test rows differ, and test on rows like the training rows too.",
    ),
    Check(
        "P1.small",
        "fast",
        TOO_LITTLE_DATA,
        question="Is any class too small to judge?",
        title="Some classes are too small to judge",
        remedy="Collect more rows of the small classes, or claim nothing about them.",
    ),
    Check(
        "P2.conflicts",
        "fast",
        WEAKNESS,
        question="Do duplicate rows have conflicting labels?",
        title="Equal rows have different labels",
        remedy="Relabel the equal rows, or add a feature that separates them.",
    ),
    Check(
        "P2.noise",
        "slow",
        TOO_LITTLE_DATA,
        question="Which labels look wrong?",
        title="Some labels look wrong",
        remedy="Inspect the suspect rows. Cleanse training rows only.",
    ),
    Check(
        "P2.injection",
        "slow",
        WEAKNESS,
        question="What would wrong labels cost?",
        title="The cost of wrong labels",
        remedy="Verify a sample of the labels.",
        is_what_if=True,
    ),
    Check(
        "P2.drift",
        "fast",
        TOO_LITTLE_DATA,
        question="Do class proportions change over time?",
        title="Class proportions change over time",
        remedy="Report each period, at one base rate.",
    ),
    Check(
        "P3.seen",
        "fast",
        INFLATION,
        question="Were test rows seen in training?",
        title="Test rows repeat training rows",
        remedy="Report the score on the rows that are new.",
    ),
    Check(
        "P3.near",
        "fast",
        INFLATION,
        question="Are test rows near-duplicates of training rows?",
        title="Test rows nearly repeat training rows",
        remedy="Report the score without them; and if rows are augmented or oversampled, do that after the split.",
    ),
    Check(
        "P3.entities",
        "fast",
        INFLATION,
        question="Are the same users or hosts on both sides?",
        title="The same users or hosts are on both sides",
        remedy="Test on users or hosts that training did not have.",
    ),
    Check(
        "P3.future",
        "fast",
        INFLATION,
        question="Did the model learn from the future?",
        title="Training rows come after test rows",
        remedy="Test on rows that are later than all training rows.",
    ),
    Check(
        "P3.preparation",
        "slow",
        INFLATION,
        question="What if preprocessing saw all rows?",
        title="The gain from preprocessing on all rows",
        remedy="Fit preprocessing on training rows.",
        is_what_if=True,
    ),
    Check(
        "P3.outliers",
        "fast",
        INFLATION,
        question="What if test outliers were removed?",
        title="The gain from removing test outliers",
        remedy="Never clean test rows.",
        is_what_if=True,
    ),
    Check(
        "P4.column",
        "fast",
        INFLATION,
        question="Does one column predict the label?",
        title="One column gives the label away",
        remedy="Find out which feature or mistake gives the label away.",
    ),
    Check(
        "P4.rare",
        "fast",
        INFLATION,
        question="Does one column give away a rare class?",
        title="One column gives a rare class away",
        remedy="Leave the column out, unless it is essential to the attack.",
    ),
    Check(
        "P4.missing",
        "fast",
        INFLATION,
        question="Do missing values predict the label?",
        title="Missing values give the label away",
        remedy="Record every class with the same tool, so that the same values are missing.",
    ),
    Check(
        "P4.reliance",
        "slow",
        WEAKNESS,
        question="What does the model rely on?",
        title="The model relies on a few features",
        remedy="Ask whether an attacker could avoid the values that the model relies on.",
    ),
    Check(
        "P5.threshold",
        "fast",
        INFLATION,
        question="Does the threshold hold on new rows?",
        title="The threshold may not hold on new rows",
        remedy="Set the threshold on held-out rows like those in deployment.",
    ),
    Check(
        "P5.parameters",
        "slow",
        INFLATION,
        question="What if it were tuned on the test rows?",
        title="The gain from tuning on the test rows",
        remedy="Use --tune.",
        is_what_if=True,
    ),
    Check(
        "P5.reuse",
        "fast",
        INFLATION,
        question="How often were these test rows used?",
        title="Many runs were tried on these test rows",
        remedy="Choose a run by its validation score, and confirm it on fresh data.",
    ),
    Check(
        "P6.chance",
        "instant",
        WEAKNESS,
        question="Is it better than chance?",
        title="It does little or no better than chance",
        remedy="Try other features or another model.",
        own_module="p06_chance",
    ),
    Check(
        "P6.baselines",
        "slow",
        WEAKNESS,
        question="Does something simple do as well?",
        title="A simpler model does as well",
        remedy="Report the baseline, or use harder data.",
    ),
    Check(
        "P6.search",
        "slow",
        WEAKNESS,
        question="Does an automatic search do better?",
        title="An automatic search does better",
        remedy="Use the score of --model auto as the baseline to beat.",
    ),
    Check(
        "P7.measures",
        "instant",
        WEAKNESS,
        question="Are accuracy and ROC-AUC misleading?",
        title="Stricter metrics are much lower",
        remedy="Report MCC, AP and the bounded AUC.",
    ),
    Check(
        "P7.hidden",
        "instant",
        WEAKNESS,
        question="Does the average hide a weak class?",
        title="The average hides a weak class",
        remedy="Report every class's recall.",
    ),
    Check(
        "P8.precision",
        "instant",
        WEAKNESS,
        question="Are most alarms real at your base rate?",
        title="Most alarms are false at your base rate",
        remedy="Lower the FPR with --target-fpr, and report daily alarms.",
    ),
    Check(
        "P8.resolution",
        "instant",
        TOO_LITTLE_DATA,
        question="Can the test rows measure a low enough FPR?",
        title="Too few benign rows to measure a low FPR",
        remedy="Test on more benign rows.",
    ),
    Check(
        "P9.unseen",
        "slow",
        WEAKNESS,
        question="Does it catch attacks it never saw?",
        title="It misses attacks that it never saw",
        remedy="Claim known attacks only, or add anomaly detection.",
    ),
    Check(
        "P9.days",
        "slow",
        WEAKNESS,
        question="Does it carry over to another day?",
        title="It does worse on other days",
        remedy="Report the score on days that it was not trained on.",
    ),
    Check(
        "P9.decay",
        "fast",
        WEAKNESS,
        question="Does it get worse as time passes?",
        title="It gets worse as time passes",
        remedy="Plan to retrain, and report the decay.",
    ),
    Check(
        "P9.ladder",
        "slow",
        INFLATION,
        question="Does the score fall on a step that this run skips?",
        title="The score falls on the ladder",
        remedy="Report the ladder's last step.",
    ),
    Check(
        "P9.cost",
        "slow",
        WEAKNESS,
        question="Is it quick and small enough to run?",
        title="The model is slow or large",
        remedy="Use a lighter model, or fewer columns.",
    ),
    Check(
        "P10.evasion",
        "slow",
        WEAKNESS,
        question="Can an attacker evade it?",
        title="An attacker can evade it",
        remedy="Rely on features that are costly to change.",
    ),
    Check(
        "P10.poisoning",
        "slow",
        WEAKNESS,
        question="Can an attacker poison its training?",
        title="Poisoned labels make it miss attacks",
        remedy="Protect the labels, and regularise the model.",
    ),
)
CHECKS = {check.code: check for check in _CHECKS}


def codes_with_speed(*speeds: Speed) -> list[str]:
    """Return the codes of the checks that have one of these speeds."""
    return [check.code for check in _CHECKS if check.speed in speeds]
