"""junit.xml. What is unproven is an error, never skipped, and the verdict is a test of its own."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from mergejudge.core.text import one_line, printable
from mergejudge.core.values import Colour, Healed
from mergejudge.report import wording
from mergejudge.results.case_result import BackstopResult, CaseResult
from mergejudge.results.folder import Run

_FAULTS = {"failed": "failure", "blocked": "error", "gap": "error", "tolerated": "skipped"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(run: Run) -> str:
    root, verdict = Element("testsuites", name="mergejudge"), run.verdict
    suite = SubElement(root, "testsuite", name="mergejudge")
    fault = {Colour.RED: "failure", Colour.YELLOW: "error"}.get(verdict.colour)
    partial = " (partial run)" if run.is_partial else ""
    _add(suite, "verdict", "mergejudge", fault, f"{verdict.colour}{partial}: {verdict.reason}")
    faults = _FAULTS | ({"healed": "error"} if run.manifest and run.manifest.setting.healed is Healed.YELLOW else {})
    for step in run.steps:
        reason = f"{wording.label(step)}: {step.reason}"
        case = _add(suite, step.id, step.kind, faults.get(wording.label(step)), reason, _details(step))
        case.attrib |= {"time": f"{step.duration_ms / 1000:.3f}", **({"file": step.file} if step.file else {})}
    for waived in run.manifest.waived if run.manifest else ():
        _add(suite, waived.id, "waived", "skipped", waived.reason)
    totals = {"tests": len(suite), **{name: len(suite.findall(f"*/{tag}")) for name, tag in _COUNTS.items()}}
    for each in (root, suite):
        each.attrib |= {name: str(total) for name, total in totals.items()}
        each.set("time", f"{(run.manifest.duration_ms if run.manifest else 0) / 1000:.3f}")
    text = re.sub("[\ufffe\uffff]", "", printable(tostring(root, encoding="unicode")))  # XML has no such characters
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def _add(suite: Element, name: str, kind: str, fault: str | None, reason: str, details: str = "") -> Element:
    case = SubElement(suite, "testcase", name=one_line(name), classname=kind)
    inner = SubElement(case, fault, message=one_line(reason)) if fault else SubElement(case, "system-out")
    inner.text = printable(f"{reason}\n{details}".strip())
    return case


def _details(step: CaseResult) -> str:
    if isinstance(step.result, BackstopResult):
        return step.result.output_tail
    return "\n".join(f"{grade.outcome}: {grade.text}\n  {grade.evidence}" for grade in step.telling_grades)
