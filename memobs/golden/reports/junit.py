"""A verdict as JUnit XML: a test for each case, and one for the gate."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from memobs.golden.gate import SetVerdict
from memobs.golden.reports import tables
from memobs.text.display import printable
from memobs.text.redaction import shown

_COUNTS = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def as_junit(verdict: SetVerdict) -> str:
    run, regression = verdict.run, verdict.regression
    name = run.golden_set.name
    root = Element("testsuites")
    suite = _add(root, "testsuite", name=name)
    properties = SubElement(suite, "properties")
    for key, value in {"k": run.k, **run.summary.metrics}.items():
        if value is not None:
            _add(properties, "property", name=key, value=str(value))
    # With a baseline, a miss that the gate accepts must not turn the build red.
    counted = {*regression.flips.lost, *regression.leaked} if regression and not verdict.passed else set()
    for result in run.results:
        case = result.case
        group = f"{name}.{result.category}"
        test = _add(suite, "testcase", classname=group, name=case.id, time=f"{result.latency or 0:.6f}")
        if reason := verdict.reason(result):
            counts = not regression or case.id in counted
            kind = "error" if result.error else "failure" if counts else "skipped"
            _add(test, kind, message=reason).text = _text(shown(case.query) or "")
    gate = _add(suite, "testcase", classname=name, name="gate")
    if not verdict.passed:
        _add(gate, "failure", message=" ".join(verdict.failures)).text = _text(
            " ".join(tables.remedies(verdict))
        )
    suite.attrib |= {key: str(len(suite.findall(path))) for key, path in _COUNTS.items()}
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {key: _text(value) for key, value in attributes.items()})


def _text(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
