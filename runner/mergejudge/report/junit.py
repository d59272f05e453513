"""Renders junit.xml, with one test for each step and one for the verdict. A step that was not verified is an error."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from mergejudge.core.text import one_line, printable
from mergejudge.core.values import Colour, Healed
from mergejudge.report.wording import Status, status
from mergejudge.results.case_result import BackstopResult, CaseResult
from mergejudge.results.folder import Run

# The tag that marks a test case as not passed.
_VERDICT_TAGS = {Colour.RED: "failure", Colour.YELLOW: "error"}
_STEP_TAGS = {Status.FAILED: "failure", Status.BLOCKED: "error", Status.GAP: "error", Status.TOLERATED: "skipped"}
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


def render(run: Run) -> str:
    root = Element("testsuites", name="mergejudge")
    suite = SubElement(root, "testsuite", name="mergejudge")
    verdict = run.verdict
    partial = " (partial run)" if run.is_partial else ""
    summary = f"{verdict.colour}{partial}: {verdict.reason}"
    _add_test(suite, "verdict", "mergejudge", _VERDICT_TAGS.get(verdict.colour), summary)

    if run.manifest:
        for step in run.steps:
            _add_step(suite, step, run.manifest.setting.healed)
        for waived in run.manifest.waived:
            _add_test(suite, waived.id, "waived", "skipped", waived.reason)

    totals = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
        "skipped": str(len(suite.findall("*/skipped"))),
        "time": _seconds(run.manifest.duration_ms if run.manifest else 0),
    }
    root.attrib |= totals
    suite.attrib |= totals
    text = _NOT_IN_XML.sub("", printable(tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def _add_step(suite: Element, step: CaseResult, healed: Healed) -> None:
    is_yellow_heal = status(step) is Status.HEALED and healed is Healed.YELLOW
    tag = "error" if is_yellow_heal else _STEP_TAGS.get(status(step))
    test = _add_test(suite, step.id, step.kind, tag, f"{status(step)}: {step.reason}", _details(step))
    test.set("time", _seconds(step.duration_ms))
    if step.file:
        test.set("file", step.file)


def _add_test(suite: Element, name: str, kind: str, tag: str | None, reason: str, details: str = "") -> Element:
    test = SubElement(suite, "testcase", name=one_line(name), classname=kind)
    body = SubElement(test, tag, message=one_line(reason)) if tag else SubElement(test, "system-out")
    body.text = printable(f"{reason}\n{details}".strip())
    return test


def _details(step: CaseResult) -> str:
    if isinstance(step.result, BackstopResult):
        return step.result.output_tail
    return "\n".join(f"{grade.outcome}: {grade.text}\n  {grade.evidence}" for grade in step.deciding_grades)


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:.3f}"
