"""A pytest plugin that prints each result as a line of TAP, for tools/check to count."""

import sys
from typing import Union

import pytest


def show(report: Union[pytest.TestReport, pytest.CollectReport]) -> None:
    if report.failed:
        line = f"not ok - {report.nodeid}\n{report.longreprtext}"
    elif isinstance(report.longrepr, tuple):
        line = f"ok - {report.nodeid} # skip {report.longrepr[2].removeprefix('Skipped: ')}"
    else:
        line = f"ok - {report.nodeid}"
    print(line, file=sys.__stdout__, flush=True)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" or not report.passed:
        show(report)


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        show(report)
