"""An audit as strict JSON."""

from typing import Any

from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import CHECKS
from baserate.engine.audit.findings import Finding
from baserate.engine.audit.remedies import COMPARED_METRICS
from baserate.engine.audit.selection import AuditSettings
from baserate.engine.audit.verdict import verdict_of
from baserate.engine.audit.views import in_order
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.operating import rates_to_json
from baserate.engine.reports.summary import run_header
from baserate.engine.results.evaluation import evaluate
from baserate.engine.results.result import Result


def audit_summary(
    audit: Audit, deployment: Deployment, settings: AuditSettings | None = None, applied: Result | None = None
) -> dict[str, Any]:
    """Return the audit's JSON. `applied` is the run with the option that `settings` asks to apply."""
    findings, settings = audit.findings(deployment), settings or AuditSettings()
    verdict = verdict_of(audit, findings, deployment)
    return run_header(audit.result, audit.result.marks) | {
        "base_rate": deployment.base_rate,
        "verdict": {
            "status": verdict.status,
            "text": verdict.text,
            "mcc": verdict.mcc,
            "mcc_without_inflation": verdict.mcc_without_inflation,
            "first": verdict.first and verdict.first.code,
        },
        "findings": [found.code for found in in_order(audit, findings) if found.counts],
        "failing": settings.failing(findings),
        "checks": [_check_summary(found) for found in findings],
        "applied": applied and _applied_summary(settings, audit.result, applied, deployment),
        "ladder_target_fpr": audit.ladder.steps[0].target_fpr if audit.ladder.steps else None,
        "ladder_note": audit.ladder.reason or None,
        "ladder": [
            {
                "step": step.name,
                "applies": step.applies,
                "note": step.note or None,
                "metrics": rates_to_json(step.counts, deployment) | {"f1": step.counts and step.counts.f1},
            }
            for step in audit.ladder.steps
        ],
    }


def _check_summary(found: Finding) -> dict[str, Any]:
    check = CHECKS[found.code]
    return {
        "code": found.code,
        "pitfall": check.pitfall,
        "title": found.title,
        "outcome": found.outcome,
        "borderline": found.status == "borderline",
        "ignored": found.is_ignored,
        "kind": found.kind,
        "effect": found.effect and found.effect.size,
        "summary": found.summary,
        "evidence": found.evidence,
        "remedy": found.remedy,
        "options": found.what_if,
        "what_if": check.is_what_if,
        "sampled": found.sampled,
    }


def _applied_summary(settings: AuditSettings, before: Result, after: Result, deployment: Deployment) -> dict[str, Any]:
    def metrics(result: Result) -> dict[str, float | None]:
        values = evaluate(result, deployment.rule).metrics
        return {name: values[name] for name in COMPARED_METRICS}

    return {"code": settings.applied_code, "id": after.id, "before": metrics(before), "after": metrics(after)}
