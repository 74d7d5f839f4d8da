"""Views of alerts and episodes: what an analyst would get from a detector."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from baserate.datasets.errors import join_names
from baserate.engine.core.deployment import BUDGET_STEPS, Deployment
from baserate.engine.core.experiment import FIXED_SPLITS, SPLITS
from baserate.engine.metrics.alerts import Groups
from baserate.engine.results.alerts import Alerts, alerts_of
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result
from baserate.engine.views import formatting
from baserate.engine.views.formatting import DASH, amount, duration, percent, pluralize
from baserate.engine.views.values import Axis, Cell, Column, Passage, Plot, Prose, Series, Table, View, empty_plot

MAX_LISTED = 1_000  # alerts or episodes in an exported table
_LANE_TITLE_WIDTH = 17
_MAX_STEPS = 150
_GAPS_FOR_A_RATE = 2  # in less time few alerts can end, so their number says little about a day
_SCATTERING_SPLITS = tuple(name for name in SPLITS if name not in FIXED_SPLITS)


@dataclass(frozen=True)
class AlertViews:
    alerts: Alerts
    subject: str  # whose alerts they are, for titles
    rule: str
    noun: str
    marks: Sequence[str]
    split: str | None = None  # None if the rows are all of a dataset

    @classmethod
    def of(cls, result: Result, deployment: Deployment) -> AlertViews | None:
        alerts = alerts_of(result, deployment)
        if alerts is None:
            return None
        rule, origin = formatting.rule(evaluate(result, deployment.rule)), result.test_origin or result.origin
        split = None if result.test_origin else result.experiment.split
        return cls(alerts, formatting.run_name(result), rule, origin.noun, result.marks, split)

    def summary(self) -> Prose:
        sentences = [self._describe_alerts(), *self._describe_episodes()]
        if self.split in _SCATTERING_SPLITS:
            sentences.append(f"The {self.split} split tests scattered rows, so alerts and episodes are incomplete.")
        if untimed := int(np.count_nonzero(~self.alerts.timeline.is_timed)):
            sentences.append(f"Left out, for lack of a time: {pluralize(untimed, 'row')}.")
        return Prose(f"Alerts: {self.subject}", sentences, name="alert-summary", marks=self.marks)

    def _describe_alerts(self) -> str:
        alerts, timeline = self.alerts, self.alerts.timeline
        flagged = pluralize(len(alerts.groups.rows), f"flagged {self.noun.removesuffix('s')}")
        observed = f" in {duration(timeline.seconds)} of traffic" if timeline.seconds else ""
        sentence = f"By {self.rule}: {pluralize(len(alerts), 'alert')} from {flagged}{observed}"
        has_rate = timeline.seconds >= _GAPS_FOR_A_RATE * alerts.gap
        if alerts.false is None:
            daily = has_rate and timeline.per_day(len(alerts))
            return f"{sentence}, or {amount(daily)} a day." if daily else f"{sentence}."
        if not len(alerts):
            return f"{sentence}."
        daily_false = f", or {amount(alerts.false_per_day)} a day" if has_rate and alerts.false_per_day else ""
        sentence += f". {alerts.false:,} false{daily_false}."
        if alerts.precision is None:
            return sentence
        by_row = alerts.attack_rows.sum() / len(alerts.groups.rows)
        return f"{sentence} Precision is {percent(alerts.precision)} by alert, and {percent(by_row)} by row."

    def _describe_episodes(self) -> Iterator[str]:
        alerts = self.alerts
        if not len(alerts.episodes):
            return
        labels = alerts.timeline.labels[alerts.episodes.first_rows[alerts.flagged_in_episode == 0]]
        missed = Counter(alerts.classes[label] for label in labels).most_common()
        names = join_names((f"{count} {name}" for name, count in missed), 3)
        caught = f"{alerts.episodes_caught:,} of {pluralize(len(alerts.episodes), 'episode')} caught"
        yield f"{caught}; missed: {names}." if missed else f"{caught}."
        if alerts.median_delay is not None:
            measured = pluralize(int(np.count_nonzero(~np.isnan(alerts.delays))), "episode")
            yield f"The median delay to the first alert is {duration(alerts.median_delay)}, in {measured} seen whole."
        elif self.hides_delay:
            yield f"Delay cannot be measured: the {self.split} split trains on each attack's start. Try split forward."
        elif alerts.episodes_caught:
            yield "Delay cannot be measured: the episodes that are caught begin before the test rows."

    @property
    def hides_delay(self) -> bool:
        """Whether the forward split would give the delays that this one cannot."""
        return self.split in ("time", *_SCATTERING_SPLITS) and len(self.alerts.episodes) > 0

    def timeline(self, width: int) -> Passage:
        """Draw one lane each for the scores, the episodes and the alerts, over the same steps of time."""
        alerts, timeline = self.alerts, self.alerts.timeline
        timed = np.flatnonzero(timeline.is_timed)
        steps = min(max(width - _LANE_TITLE_WIDTH, 20), _MAX_STEPS)
        first, last = (int(end(timeline.micros[timed])) for end in (np.min, np.max)) if len(timed) else (0, 0)
        step_of_row = np.zeros(len(timeline.micros), np.int64)
        step_of_row[timed] = (timeline.micros[timed] - first) / (last - first + 1) * steps
        scores = timeline.scores[timed]
        finite = scores[np.isfinite(scores)] if np.isfinite(scores).any() else np.zeros(1)
        low, high = float(finite.min()), float(finite.max())

        def score_lane(rows: np.ndarray) -> Cell:
            heights = np.full(steps, -1)
            fractions = (timeline.scores[rows].clip(low, high) - low) / ((high - low) or 1)
            np.maximum.at(heights, step_of_row[rows], (fractions * 7 + 0.5).astype(np.int64))
            return Cell("".join(formatting.SPARKS[height + 1] for height in heights))

        def span_lane(groups: Groups, is_shown: np.ndarray, is_bad: bool = False) -> Cell:
            opened = np.bincount(step_of_row[groups.first_rows[is_shown]], minlength=steps + 1)
            closed = np.bincount(step_of_row[groups.last_rows[is_shown]] + 1, minlength=steps + 1)
            text = "".join("█" if count else "·" for count in np.cumsum(opened - closed)[:steps])
            return Cell(text, tone="warn" if is_bad and is_shown.any() else "")

        if len(alerts.episodes):
            is_attack, is_caught, is_true = (
                timeline.labels[timed] > 0,
                alerts.flagged_in_episode > 0,
                alerts.attack_rows > 0,
            )
            lanes = {
                "benign scores": score_lane(timed[~is_attack]),
                "attack scores": score_lane(timed[is_attack]),
                "episodes caught": span_lane(alerts.episodes, is_caught),
                "episodes missed": span_lane(alerts.episodes, ~is_caught, is_bad=True),
                "true alerts": span_lane(alerts.groups, is_true),
                "false alerts": span_lane(alerts.groups, ~is_true, is_bad=True),
            }
        else:
            title = "false alerts" if alerts.has_labels else "alerts"
            lanes = {"scores": score_lane(timed), title: span_lane(alerts.groups, np.ones(len(alerts), bool))}
        start, end = _clock(first), _clock(last)
        end = end[11:] if start[:10] == end[:10] else end
        pieces = [Cell(f"{'':{_LANE_TITLE_WIDTH}}{start} {end:>{max(steps - len(start) - 1, 0)}}", tone="dim")]
        for title, lane in lanes.items():
            pieces += [Cell(f"\n{title:{_LANE_TITLE_WIDTH}}", tone="dim"), lane]
        return Passage(
            f"Timeline: {self.subject}",
            pieces,
            notes=[
                f"Each step is {duration((last - first) / steps / 1e6)}. Heights show its top score, from {low:.3g} "
                f"to {high:.3g}; a blank has no row."
            ],
            name="alert-timeline",
            marks=self.marks,
        )

    def alert_table(self, start: int = 0, count: int = MAX_LISTED) -> Table:
        """List some of the alerts, earliest first. The keys index `alerts.groups`."""
        alerts, timeline = self.alerts, self.alerts.timeline
        listed, rows = alerts.by_time[start : start + count].tolist(), []
        for number, index in enumerate(listed, start + 1):
            members = alerts.groups.rows_of(index)
            hosts = alerts.traffic.source_and_destination(timeline.pairs[members[0]])
            top = float(timeline.scores[members].max())
            attacks = np.bincount(timeline.labels[members], minlength=2)[1:]
            holds = Cell(alerts.classes[attacks.argmax() + 1]) if attacks.any() else Cell("false", tone="warn")
            rows.append(
                [
                    formatting.count_cell(number),
                    *self._span_cells(members),
                    *(Cell(host or DASH) for host in hosts if alerts.traffic.has_addresses),
                    formatting.count_cell(len(members)),
                    Cell(f"{top:.4g}", top),
                    *([holds] if alerts.has_labels else []),
                ]
            )
        columns = [Column("alert", optional=1), Column("start", left=True), Column("lasts", optional=2)]
        if alerts.traffic.has_addresses:
            columns += [Column("source", left=True), Column("destination", left=True)]
        columns += [Column("rows"), Column("top score", optional=3)]
        columns += [Column("attack", left=True)] if alerts.has_labels else []
        whose = "one source and destination" if alerts.traffic.has_addresses else "all hosts"
        meaning = f"An alert: the flagged rows of {whose}, until a {alerts.gap:g} s gap."
        notes = [meaning, *_listed_note(start, len(listed), len(alerts))]
        return Table(f"Alerts: {self.subject}", columns, rows, listed, notes, name="alerts", marks=self.marks)

    def episode_table(self, start: int = 0, count: int = MAX_LISTED) -> Table:
        """List some of the episodes, earliest first. The keys index `alerts.episodes`."""
        alerts, episodes = self.alerts, self.alerts.episodes
        by_time = np.argsort(alerts.timeline.micros[episodes.first_rows], kind="stable")
        listed, rows = by_time[start : start + count].tolist(), []
        for index in listed:
            members, flagged = episodes.rows_of(index), int(alerts.flagged_in_episode[index])
            delay = float(alerts.delays[index])
            rows.append(
                [
                    Cell(alerts.classes[alerts.timeline.labels[members[0]]]),
                    *self._span_cells(members),
                    formatting.count_cell(len(members)),
                    formatting.count_cell(flagged),
                    Cell("caught") if flagged else Cell("missed", tone="warn"),
                    Cell(duration(delay), None if math.isnan(delay) else delay),
                ]
            )
        columns = [Column("attack", left=True), Column("start", left=True), Column("lasts", optional=1)]
        columns += [Column("rows"), Column("flagged", optional=2), Column("outcome", left=True), Column("delay")]
        meaning = f"An episode: the rows of one attack, until a {alerts.gap:g} s gap."
        notes = [meaning, *_listed_note(start, len(listed), len(episodes))]
        return Table(f"Episodes: {self.subject}", columns, rows, listed, notes, name="episodes", marks=self.marks)

    def _span_cells(self, members: np.ndarray) -> list[Cell]:
        first, last = self.alerts.timeline.micros[members[[0, -1]]].tolist()
        return [Cell(_clock(first)), Cell(duration((last - first) / 1e6), (last - first) / 1e6)]

    def budget_plot(self) -> Plot:
        """Plot the episodes caught against false alerts a day, for thresholds read off these rows."""
        alerts, title = self.alerts, f"Episodes by false alerts: {self.subject}"
        if not (len(alerts.episodes) and alerts.timeline.seconds):
            why = "No curve: it needs attacks, and benign rows that cover some time."
            return empty_plot(title, why, name="alert-budget", marks=self.marks)
        false, caught = alerts.timeline.caught_by_false_alerts(alerts.gap)
        daily = false * (alerts.timeline.per_day(1) or 0)
        in_use = np.array([alerts.false_per_day or 0.0])
        total = len(alerts.episodes)
        ticks = {float(count): f"{count:,}" for count in (0, total // 2, total)}
        return Plot(
            title,
            formatting.count_axis("false alerts a day", max(daily.max(), in_use[0])),
            Axis("episodes caught", (0, total), ticks),
            [Series("on these rows", formatting.count_heights(daily), caught.tolist())],
            cursor=formatting.count_heights(in_use)[0],
            name="alert-budget",
            marks=self.marks,
        )

    def overview(self, width: int) -> list[View]:
        return [self.summary(), self.timeline(width)]

    def tables(self) -> list[View]:
        return [self.alert_table(), *([self.episode_table()] if len(self.alerts.episodes) else [])]


def _clock(micros: int) -> str:
    return str(np.datetime64(micros, "us").astype("datetime64[s]")).replace("T", " ")


def _listed_note(start: int, listed: int, total: int) -> list[str]:
    return [f"{start + 1:,}–{start + listed:,} of {total:,} are listed."] if listed < total else []


def next_budget(result: Result, deployment: Deployment, direction: int) -> float | None:
    """Return the nearest smaller (-1) or larger (1) budget that moves the threshold, or None if there is none.

    From another rule, start at the false alerts that it raises on the validation rows.
    """
    timeline, evaluation = result.done.calibration_timeline, evaluate(result, deployment.rule)
    current = deployment.alerts_per_day
    if current is None:
        flagged = np.concatenate([evaluation.flagged(rows) for rows in result.done.calibration_and_repeats])
        current = timeline.per_day(len(timeline.alerts(flagged & (timeline.labels == 0), deployment.alert_gap))) or 0.0
    steps = [each for each in BUDGET_STEPS[::direction] if (each - current) * direction > 0]
    if deployment.alerts_per_day is None:
        return steps[0] if steps else BUDGET_STEPS[::direction][-1]
    for step in steps:
        if (
            evaluate(result, deployment.with_rule(alerts_per_day=step).rule).threshold_in_use
            != evaluation.threshold_in_use
        ):
            return step
    return None
