"""Evaluates large results off the UI thread, since their intervals would hold up the keys."""

from collections.abc import Callable, Sequence

from textual.message_pump import MessagePump

from baserate.engine.core.deployment import Rule
from baserate.engine.workers.protocol import StopRequest
from baserate.tui.background import LatestWork
lazy from baserate.engine.results.evaluation import evaluate
lazy from baserate.engine.results.result import Result

# Test rows from which it is slow to find a result's clusters, and to count them again for another threshold.
_SLOW_AT_FIRST, _SLOW_FOR_EACH_RULE = 50_000, 1_000_000


class Evaluator:
    """`on_ready` is called on the UI thread when the work that `is_ready` started has ended."""

    def __init__(self, owner: MessagePump, on_ready: Callable[[], object]) -> None:
        self._work: LatestWork[None] = LatestWork(owner, on_ready)

    @property
    def is_busy(self) -> bool:
        return self._work.is_busy

    def is_ready(self, result: Result, others: Sequence[Result], rule: Rule) -> bool:
        """Whether the result's views can be drawn without a wait. If not, start on it and on the others' metrics."""
        rows = len(result.done.test)
        slow_rules: list[Rule] = [None] if rows >= _SLOW_AT_FIRST else []
        if rows >= _SLOW_FOR_EACH_RULE:
            slow_rules.append(rule)
        if all(evaluate(result, each).has_intervals for each in slow_rules):
            return True

        def work(stop: StopRequest) -> list[None]:
            for other in others:
                if not stop.now.is_set():
                    _ = evaluate(other, rule).metrics
            for each in (None, rule):
                if not stop.now.is_set():
                    evaluate(result, each).compute_intervals()
            return []

        self._work.get((result, evaluate(result, rule)), work)
        return not self._work.is_busy  # after a failure, drawing the views shows the error
