"""The paper's nine classifiers under three scalers, through the command."""

from baserate.engine.core.experiment import PAPER_SCALERS
from benchmarks import contest
from benchmarks.measuring import Inputs, apart, command, compile_kernels, empty_home, heading, line, verdict
from benchmarks.peers import PEERS, PLAIN

MODELS = [model for model in PEERS if model != "lightgbm"]


def run(inputs: Inputs) -> None:
    compile_kernels()
    data = inputs.comparison or inputs.pooled
    seconds, results = command("run", data, "--model", ",".join(MODELS), "--scaler", "all")
    our_f1 = {(result["model"], result["scaler"]): result["metrics"]["f1"] for result in results}
    heading(f"The whole comparison: {data.name}", ["model", "scaler", "scikit-learn s", "its F1", "our F1"])
    total = 0.0
    with empty_home() as folder:
        apart(contest.export_split, data, folder)
        for model, scaler in ((model, scaler) for model in MODELS for scaler in PAPER_SCALERS):
            plain = apart(contest.peer, folder, model, PLAIN, scaler)
            total += plain.seconds
            is_worse = our_f1[model, scaler] < plain.f1 - (0.01 if model == "rbfsvc" else 0.003)
            ours = f"{our_f1[model, scaler]:.4f}" + " MISSED" * is_worse
            line(model, scaler, f"{plain.seconds:.2f}", f"{plain.f1:.4f}", ours)
    print(f"\nbaserate: {seconds:.1f} s, start-up and reading included.")
    print(f"scikit-learn: {total:.0f} s, {verdict(total / seconds, 100)}.")
