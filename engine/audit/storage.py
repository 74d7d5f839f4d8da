"""Audits on disk: one JSON file beside the result."""

import json
from contextlib import suppress
from dataclasses import asdict

from baserate.datasets.home import storing
from baserate.engine.audit.audit import Audit, Ladder
from baserate.engine.audit.checks import CHECKS
from baserate.engine.audit.findings import Finding, Step
from baserate.engine.metrics.operating import Counts
from baserate.engine.result import Result
from baserate.engine.runs.store import AUDIT_SUFFIX, FORMAT, copies
from baserate.engine.views.portable import view_from_json, view_to_json


def save(audit: Audit) -> None:
    """If it cannot be written it is still on show, and can be worked out again."""
    findings = [
        vars(found) | {"views": list(map(view_to_json, found.views))}
        for found in audit.measured.values()
        if found.outcome != "skipped"
    ]
    content = {"format": FORMAT, "of": audit.result.finished, "findings": findings, "ladder": asdict(audit.ladder)}
    with suppress(OSError), storing(copies(audit.result.id, AUDIT_SUFFIX)[0]) as file:
        file.write(json.dumps(content).encode())


def recall(result: Result) -> Audit:
    """An empty audit if none is stored, if it is damaged, or if the result has been made again since."""
    for path in copies(result.id, AUDIT_SUFFIX):
        with suppress(OSError, ValueError, KeyError, TypeError):
            content = json.loads(path.read_bytes())
            if content["format"] <= FORMAT and content["of"] == result.finished:
                ladder = content["ladder"]
                findings = [
                    Finding(**found | {"views": list(map(view_from_json, found["views"]))})
                    for found in content["findings"]
                ]
                steps = [
                    Step(**step | {"counts": step["counts"] and Counts(**step["counts"])}) for step in ladder["steps"]
                ]
                measured = {found.code: found for found in findings if found.code in CHECKS}
                return Audit(result, measured, Ladder(**ladder | {"steps": steps}))
    return Audit(result)
