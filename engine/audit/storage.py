"""Audits on disk: one JSON file beside the result. Keys are spelled out, so renaming a field keeps the format."""

import json
from contextlib import suppress
from typing import Any

from baserate.datasets.common.paths import write_in_home
from baserate.engine.audit.audit import Audit, Ladder
from baserate.engine.audit.checks import CHECKS
from baserate.engine.audit.findings import Finding, Step
from baserate.engine.metrics.operating import Counts
from baserate.engine.results.result import Result
from baserate.engine.storage.result_format import FORMAT
from baserate.engine.storage.results import AUDIT_SUFFIX, candidate_paths
from baserate.engine.views.serialize import view_from_json, view_to_json

Json = dict[str, Any]


def save(audit: Audit) -> None:
    """Store the audit. A failure to write is ignored: the audit is still shown, and can be run again."""
    ladder = audit.ladder
    content = {
        "format": FORMAT,
        "of": audit.result.finished,
        "version": audit.version,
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
    stored = content["ladder"]
    ladder = Ladder([_step_from(step) for step in stored["steps"]], stored["is_complete"], stored["reason"])
    return Audit(result, {found.code: found for found in findings}, ladder, content.get("version", ""))


def _finding_to_json(found: Finding) -> Json:
    return {
        "code": found.code,
        "outcome": found.status,
        "summary": found.summary,
        "evidence": found.evidence,
        "views": [view_to_json(view) for view in found.views],
        "cause": found.cause,
        "what_if": found.what_if,
        "sampled": found.sampled,
    }


def _finding_from(stored: Json) -> Finding:
    return Finding(
        code=stored["code"],
        status=stored["outcome"],
        summary=stored["summary"],
        evidence=stored["evidence"],
        views=[view_from_json(view) for view in stored["views"]],
        cause=stored["cause"],
        what_if=stored["what_if"],
        sampled=stored["sampled"],
    )


def _step_to_json(step: Step) -> Json:
    return {
        "name": step.name,
        "counts": step.counts and _counts_to_json(step.counts),
        "applies": step.applies,
        "note": step.note,
        "at_base_rate": step.at_base_rate,
    }


def _step_from(stored: Json) -> Step:
    counts = stored["counts"] and _counts_from(stored["counts"])
    return Step(stored["name"], counts, stored["applies"], stored["note"], stored["at_base_rate"])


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
