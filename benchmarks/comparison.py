"""The paper's nine classifiers under three scalers, through the command."""

from baserate.engine.core.experiment import PAPER_SCALERS
from benchmarks import contest
from benchmarks.measuring import Inputs, apart, command, compile_kernels, empty_home, heading, line, verdict
from benchmarks.peers import PEERS, PLAIN

MODELS = [model for model in PEERS if model != "lightgbm"]


def run(inputs: Inputs) -> None:
    compile_kernels()
    seconds, results = command("run", inputs.pooled, "--model", ",".join(MODELS), "--scaler", "all")
    our_f1 = {(result["model"], result["scaler"]): result["metrics"]["f1"] for result in results}
    heading("The whole comparison", ["model", "scaler", "scikit-learn s", "fastest peer s", "its F1", "our F1"])
    plain = fastest = 0.0
    with empty_home() as folder:
        apart(contest.export_split, inputs.pooled, folder)
        for model, scaler in ((model, scaler) for model in MODELS for scaler in PAPER_SCALERS):
            scores = contest.all_peers(folder, model, scaler)
            name = min(scores, key=lambda name: scores[name].seconds)
            plain, fastest = plain + scores[PLAIN].seconds, fastest + scores[name].seconds
            worse = our_f1[model, scaler] < scores[PLAIN].f1 - (0.01 if model == "rbfsvc" else 0.003)
            times = f"{scores[PLAIN].seconds:.2f}", f"{scores[name].seconds:.2f} {name}"
            line(model, scaler, *times, f"{scores[PLAIN].f1:.4f}", f"{our_f1[model, scaler]:.4f}" + " MISSED" * worse)
    print(f"\nbaserate: {seconds:.1f} s, start-up and reading included.")
    print(f"scikit-learn: {plain:.0f} s, {verdict(plain / seconds, 100)}.")
    print(f"Fastest peers: {fastest:.0f} s, {verdict(fastest / seconds, 10)}.")
