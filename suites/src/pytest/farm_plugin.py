"""Lists and selects pytest's tests for farm, and prints each one's start and end."""

from __future__ import annotations

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Generator
from pathlib import Path

import pytest

MARK = "@@farm-pytest "
# PyOpenCL's parameters name the device, and some of them its address in memory.
PYOPENCL = re.compile(
    r"<context factory for <pyopencl\.Device '.*?'( at 0x[0-9a-f]+)?>>"
    r"|<pyopencl\.(?P<kind>Device|Platform) '.*?'( at 0x[0-9a-f]+)?>"
)
ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=>)")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--farm-device", default="", help="the device's name")
    parser.addoption("--farm-list", help="the file that the list of tests goes to")
    parser.addoption("--farm-file", help="the file that has the tests to run")
    parser.addoption("--farm-test", action="append", default=[], help="a test to run")


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    # A project's own options may ask pytest-xdist for workers, but farm divides the work.
    if hasattr(config.option, "numprocesses"):
        vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])
    yield


def pytest_configure(config: pytest.Config) -> None:
    # As an argument, the file would make pytest look for another configuration, beside it.
    if config.getoption("farm_file"):
        config.args = [str(config.invocation_params.dir / config.getoption("farm_file"))]
    config.pluginmanager.register(Reporter(config))


def skip_reason(report: pytest.CollectReport | pytest.TestReport) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".rstrip(": ")
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
    return re.sub(r"^Skipped:? *", "", reason) or "the test skipped itself"


def failure_reason(report: pytest.CollectReport | pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = report.longreprtext.splitlines() or ["it failed"]
    errors = [line[1:] for line in lines if line.startswith("E ")]
    message = crash.message if crash else (errors or lines)[-1]
    return " ".join(message.split())[:1000] or "it failed"


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        # Tests and their fixtures may redirect the standard output.
        self.output = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
        self.names: dict[pytest.Item, str] = {}
        self.collectors: dict[str, pytest.Collector] = {}
        self.counts: Counter[str] = Counter()
        self.uncollected: list[dict[str, object]] = []
        self.reports: list[pytest.TestReport] = []

    def file_of(self, node: pytest.Item | pytest.Collector) -> str:
        return os.path.relpath(node.path, self.config.invocation_params.dir)

    def name_of(self, node: pytest.Item | pytest.Collector) -> str:
        """The node's id from the suite's folder, without what differs between devices."""
        _, colons, inner = node.nodeid.partition("::")
        function, bracket, values = inner.partition("[")
        values = PYOPENCL.sub(lambda found: (found["kind"] or "device").lower(), values)
        device = self.config.getoption("farm_device").strip()
        if device:
            values = re.sub(rf"(?<![^\W_]){re.escape(device)}(?![^\W_])", "device", values)
        name = self.file_of(node) + colons + function + bracket + ADDRESS.sub("", values)
        self.counts[name] += 1
        return name if self.counts[name] == 1 else f"{name}#{self.counts[name]}"

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # Repeats are numbered here, before any plugin can shuffle them.
        self.names[item] = self.name_of(item)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self.collectors[collector.nodeid] = collector

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed:
            return
        if report.skipped:
            state = {"skipped": skip_reason(report)}
        else:
            state = {"broken": failure_reason(report)}
            self.say(report.longreprtext)
        node = self.collectors[report.nodeid]
        self.uncollected.append(
            {"name": self.name_of(node), "file": self.file_of(node), "state": state}
        )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        for item in items:
            if item not in self.names:
                self.pytest_itemcollected(item)
        wanted = set(self.config.getoption("farm_test"))
        if wanted:
            items[:] = [item for item in items if self.names[item] in wanted]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        path = self.config.getoption("farm_list")
        if path:
            tests = [
                {"name": self.names[item], "file": self.file_of(item), "state": "collected"}
                for item in session.items
            ]
            Path(path).write_text(json.dumps([*tests, *self.uncollected]), encoding="utf-8")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, None]:
        self.reports = []
        self.mark({"started": self.names[item]})
        yield
        reading = self.reading()
        if reading:
            self.mark({"ended": [self.names[item], reading]})

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)
        if report.failed:
            self.say(report.longreprtext)

    def reading(self) -> dict[str, str] | None:
        """None for a test that was cut short. A pass needs its call and its teardown."""
        for report in self.reports:
            if report.failed:
                phase = "" if report.when == "call" else f"its {report.when} failed: "
                return {"outcome": "fail", "reason": phase + failure_reason(report)}
        # A subtest's report has a context, and counts only as a failure.
        phases = {r.when: r for r in self.reports if not hasattr(r, "context")}
        last = phases.get("call", phases.get("setup"))
        if last is None or "teardown" not in phases:
            return None
        if last.skipped:
            return {"outcome": "skip", "reason": skip_reason(last)[:1000]}
        if last.passed and last.when == "call":
            return {"outcome": "pass"}
        return {"outcome": "not_run", "reason": "pytest did not call it; check its addopts"}

    def mark(self, message: dict[str, object]) -> None:
        self.say(MARK + json.dumps(message))

    def say(self, text: str) -> None:
        for stream in sys.__stdout__, sys.__stderr__:
            if stream and not stream.closed:
                stream.flush()
        print(f"\n{text}", file=self.output, flush=True)
