"""Opens a report in the Chromium that is on the PATH."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright


@contextmanager
def chromium() -> Iterator[Browser]:
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # the sandbox refuses to start as root
    with sync_playwright() as driver:
        program = shutil.which("chromium")
        with driver.chromium.launch(
            executable_path=program, chromium_sandbox=not is_root
        ) as browser:
            yield browser


def open_report(page: Page, report: Path) -> None:
    """Returns once every part is drawn and answers."""
    page.goto(report.resolve().as_uri())
    page.wait_for_selector("main[data-ready]")
