"""The report as JUnit XML: a suite for each phase, and a case for each task."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from swamr.pipeline.picking import headline
from swamr.report.summary import Row, Summary

# Colour codes, and the characters that XML 1.0 cannot hold even when escaped.
_ILLEGAL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FAILED = ("failed", "escalated")


def as_junit(summary: Summary) -> str:
    rows = {row.id: row for row in summary.tasks}
    root = Element("testsuites", {"name": summary.title, **_totals(summary.tasks)})
    for phase in summary.phases:
        members = [rows[task_id] for task_id in phase.tasks]
        suite = SubElement(root, "testsuite", {"name": phase.name, **_totals(members)})
        suite.extend(_case(row, phase.name) for row in members)
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _ILLEGAL.sub("", tostring(root, encoding="unicode")) + "\n"


def _totals(rows: list[Row]) -> dict[str, str]:
    failures = sum(row.status in _FAILED for row in rows)
    skipped = sum(row.status != "completed" for row in rows) - failures
    seconds = sum(row.seconds or 0 for row in rows)
    counts = {"tests": len(rows), "failures": failures, "errors": 0, "skipped": skipped}
    return {**{name: str(count) for name, count in counts.items()}, "time": f"{seconds:.3f}"}


def _case(row: Row, phase: str) -> Element:
    name = f"{row.id}: {headline(row.description)}"
    case = Element("testcase", classname=phase, name=name, time=f"{row.seconds or 0:.3f}")
    if row.status in _FAILED:
        failure = SubElement(case, "failure", type=row.status, message=headline(row.qa_feedback or row.status))
        failure.text = row.qa_feedback
    elif row.status != "completed":
        SubElement(case, "skipped", message=row.status + (f": {row.id} {row.note}" if row.note else ""))
    facts = [row.attempts and f"Attempts: {row.attempts}", row.commit and f"Commit: {row.commit}"]
    facts += ["Completed with --force." if row.forced else None, row.summary]
    facts += [f"Flag: {flag}" for flag in row.flags]
    if output := "\n".join(str(fact) for fact in facts if fact):
        SubElement(case, "system-out").text = output
    return case
