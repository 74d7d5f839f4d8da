"""An audit as strict JSON."""

from typing import Any

from baserate.engine.audit.audit import Audit
from baserate.engine.audit.checks import CHECKS
from baserate.engine.core.deployment import Deployment
from baserate.engine.metrics.operating import rates_to_json
from baserate.engine.reports.summary import run_header


def audit_summary(audit: Audit, deployment: Deployment) -> dict[str, Any]:
    return run_header(audit.result, audit.result.marks) | {
        "base_rate": deployment.base_rate,
        "checks": [
            {
                "code": finding.code,
                "pitfall": CHECKS[finding.code].pitfall,
                "outcome": finding.status,
                "summary": finding.summary,
                "evidence": finding.evidence,
                "remedy": CHECKS[finding.code].remedy,
                "what_if": CHECKS[finding.code].is_what_if,
                "sampled": finding.sampled,
            }
            for finding in audit.findings(deployment)
        ],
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
