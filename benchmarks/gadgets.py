"""The n-gram SVM on the code gadgets, from the text file to its AUC, against a plain scikit-learn script."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from baserate.datasets.readers.code.tokens import lexemes
from benchmarks.measuring import Inputs, apart, command, empty_home, heading, line, timed, verdict

C = 0.1


def script(path: str) -> float:
    """With our lexer, so that both sides learn from the same tokens."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import train_test_split
    from sklearn.svm import LinearSVC

    def symbolise(lines: list[str]) -> str:
        symbols, used, tokens = {}, Counter(), []
        for kind, spelling in (lexeme for each in lines for lexeme in lexemes(each)):
            if kind and (kind, spelling) not in symbols:
                symbols[kind, spelling] = f"{kind}{used[kind]}"
                used[kind] += 1
            tokens.append(symbols[kind, spelling] if kind else spelling)
        return " ".join(tokens)

    records = [record.strip().split("\n") for record in re.split(r"(?m)^-{33}$", Path(path).read_text())[:-1]]
    texts, y = [symbolise(record[1:-1]) for record in records], [int(record[-1]) for record in records]
    texts, tested, y, y_test = train_test_split(texts, y, train_size=0.8, test_size=0.1, stratify=y, random_state=0)
    ngrams = CountVectorizer(ngram_range=(1, 3), tokenizer=str.split, token_pattern=None, lowercase=False, binary=True)
    # The default, dual solver. It stops before converging, and the primal one takes many times as long.
    svm = LinearSVC(C=C, class_weight="balanced").fit(ngrams.fit_transform(texts), y)
    return roc_auc_score(y_test, svm.decision_function(ngrams.transform(tested)))


def _ours_in_process(path: Path) -> tuple[float, float]:
    from baserate.datasets.load import load
    from baserate.datasets.source import Source
    from baserate.engine.core.experiment import Experiment
    from baserate.engine.core.parallel import parallel_config, usable_cores
    from baserate.engine.pipeline.execute import execute
    from baserate.engine.pipeline.job import plan

    source = Source(str(path))
    experiment = Experiment(source, "linsvc", split="random", test_share=0.1, params=(("C", C),))
    with empty_home(), parallel_config(usable_cores()):
        return timed(lambda: execute(plan(experiment, load(source))).done.test.curve.roc_auc)


def _script_in_process(path: Path) -> tuple[float, float]:
    import sklearn.feature_extraction.text
    import sklearn.svm  # noqa: F401 - before the clock starts

    return timed(lambda: script(str(path)))


def run(inputs: Inputs) -> None:
    path = inputs.samples / "vuldeepecker" / "cwe119_cgd.txt"
    arguments = ("run", path, "--model", "linsvc", "--split", "random", "--test-share", 0.1, "--param", f"linsvc.C={C}")
    command(*arguments)  # compiles the kernels
    heading("The gadget SVM, with nothing cached", ["timed", "baserate s", "script s", "ratio", "AUC", "script's AUC"])
    _compare("after imports", *apart(_ours_in_process, path), *apart(_script_in_process, path))
    ours, [result] = command(*arguments)
    plain = [sys.executable, "-m", "benchmarks.gadgets", str(path)]
    theirs, finished = timed(lambda: subprocess.run(plain, capture_output=True, check=True))
    _compare("whole command", ours, result["metrics"]["roc_auc"], theirs, float(finished.stdout))


def _compare(what: str, ours: float, auc: float, theirs: float, their_auc: float) -> None:
    """Each side draws its own random split, so the AUCs differ as two seeds do."""
    line(what, f"{ours:.1f}", f"{theirs:.1f}", verdict(theirs / ours, 3), f"{auc:.3f}", f"{their_auc:.3f}")


if __name__ == "__main__":
    print(script(*sys.argv[1:]))
