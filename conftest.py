"""For all Python tests. With CI set, a test that skips fails, unless its reason is one that no script can remove."""

import os
import re
from collections.abc import Generator
from typing import Any

import pytest

os.environ["SG_OVERSUBSCRIBE"] = "1"  # Tests vary the threads, whatever the processors.

ALLOWED_SKIPS = (
    r"/.* is absent",  # A file of the optional shared data.
    r"namespaces|cgroups|IPv6|FUSE|two processors|may not trace",  # What the kernel or a container may withhold.
    r"a sanitizer|gcc's OpenMP",  # Tests of the ordinary build.
)


def _fail_if_skipped(report: Any) -> None:
    if not os.environ.get("CI") or not report.skipped or hasattr(report, "wasxfail"):
        return
    reason = report.longrepr[-1]
    if not any(re.search(allowed, reason) for allowed in ALLOWED_SKIPS):
        report.outcome = "failed"
        report.longrepr = f"{reason}\nCI allows only the skips that {__file__} lists."


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    _fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    _fail_if_skipped((yield).get_result())
