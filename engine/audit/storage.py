"""Audits on disk: one JSON file beside the result. Keys are spelled out, so renaming a field keeps the format."""

import json
from contextlib import suppress
from typing import Any

from baserate.datasets.common.paths import write_in_home
from baserate.engine.audit.audit import Audit, Ladder
from baserate.engine.audit.checks import CHECKS
from baserate.engine.audit.findings import Effect, Finding, Step
from baserate.engine.metrics.operating import Counts
from baserate.engine.results.result import Result
from baserate.engine.storage.result_format import FORMAT
from baserate.engine.storage.results import AUDIT_SUFFIX, candidate_paths
from baserate.engine.views.serialize import view_from_json, view_to_json

Json = dict[str, Any]
# An audit that was stored without kinds is from before these checks.
_ADDED_WITH_KINDS = ("P3.near", "P3.entities", "P4.rare", "P4.missing", "P9.ladder")


def save(audit: Audit) -> None:
    """Store the audit. A failure to write is ignored: the audit is still shown, and can be run again."""
    ladder = audit.ladder
    content = {
        "format": FORMAT,
        "of": audit.result.finished,
        "version": audit.version,
        "has_kinds": audit.has_kinds,
        "findings": [_finding_to_json(found) for found in audit.measured.values() if found.status != "skipped"],
        "ladder": {
            "steps": [_step_to_json(step) for step in ladder.steps],
            "is_complete": ladder.is_complete,
            "reason": ladder.reason,
        },
    }
    with suppress(OSError), write_in_home(candidate_paths(audit.result.id, AUDIT_SUFFIX)[0]) as file:
        file.write(json.dumps(content).encode())


def load_audit(result: Result) -> Audit:
    """Return the result's stored audit, whatever version made it.

    The audit is empty if none is stored, if it is damaged, or if the result has been run again since.
    """
    for path in candidate_paths(result.id, AUDIT_SUFFIX):
        with suppress(OSError, ValueError, KeyError, TypeError):
            content = json.loads(path.read_bytes())
            if content["format"] <= FORMAT and content["of"] == result.finished:
                return _audit_from(content, result)
    return Audit(result)


def _audit_from(content: Json, result: Result) -> Audit:
    findings = [_finding_from(stored) for stored in content["findings"] if stored["code"] in CHECKS]
    has_kinds = content.get("has_kinds", False)
    if not has_kinds:
        reason = "This audit was stored before the check existed."
        findings += [Finding("not-applicable", reason, code=code) for code in _ADDED_WITH_KINDS]
    stored = content["ladder"]
    ladder = Ladder([_step_from(step) for step in stored["steps"]], stored["is_complete"], stored["reason"])
    return Audit(
        result, {found.code: found for found in findings}, ladder, content.get("version", ""), has_kinds=has_kinds
    )


def _finding_to_json(found: Finding) -> Json:
    return {
        "code": found.code,
        "outcome": found.outcome,
        "borderline": found.status == "borderline",
        "summary": found.summary,
        "evidence": found.evidence,
        "views": [view_to_json(view) for view in found.views],
        "cause": found.cause,
        "what_if": found.what_if,
        "sampled": found.sampled,
        "kind": found.own_kind,
        "remedy": found.own_remedy,
        "effect": found.effect and _effect_to_json(found.effect),
    }


def _effect_to_json(effect: Effect) -> Json:
    return {"before": effect.before, "after": effect.after, "is_significant": effect.is_significant}


def _finding_from(stored: Json) -> Finding:
    effect = stored.get("effect")
    return Finding(
        code=stored["code"],
        status="borderline" if stored.get("borderline") else stored["outcome"],
        summary=stored["summary"],
        evidence=stored["evidence"],
        views=[view_from_json(view) for view in stored["views"]],
        cause=stored["cause"],
        what_if=stored["what_if"],
        sampled=stored["sampled"],
        own_kind=stored.get("kind"),
        own_remedy=stored.get("remedy", ""),
        effect=effect and Effect(effect["before"], effect["after"], effect["is_significant"]),
    )


def _step_to_json(step: Step) -> Json:
    return {
        "name": step.name,
        "counts": step.counts and _counts_to_json(step.counts),
        "applies": step.applies,
        "note": step.note,
        "at_base_rate": step.at_base_rate,
        "target_fpr": step.target_fpr,
    }


def _step_from(stored: Json) -> Step:
    counts = stored["counts"] and _counts_from(stored["counts"])
    return Step(
        stored["name"], counts, stored["applies"], stored["note"], stored["at_base_rate"], stored.get("target_fpr")
    )


def _counts_to_json(counts: Counts) -> Json:
    return {
        "caught": counts.tp,
        "attacks": counts.attacks,
        "false": counts.fp,
        "benign": counts.benign,
        "attack_effect": counts.attack_effect,
        "benign_effect": counts.benign_effect,
    }


def _counts_from(stored: Json) -> Counts:
    effects = stored.get("attack_effect", 1.0), stored.get("benign_effect", 1.0)  # format 1 has none
    return Counts(stored["caught"], stored["attacks"], stored["false"], stored["benign"], *effects)
