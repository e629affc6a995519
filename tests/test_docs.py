"""Runs each `python` and `sh` block of the manual. All but the tutorial use the demo's files."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from serving import client_of, get
from typer.testing import CliRunner

from tefd_tf.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
DEFAULT_URL = "http://127.0.0.1:8750"
needs_posix = pytest.mark.skipif(not shutil.which("head"), reason="the examples need a POSIX shell")


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def shell_lines(code):
    return code.replace("\\\n", " ").splitlines()


def run_shell_line(line):
    """`tefd` runs in this process, which saves importing TensorFlow each time."""
    if not line.startswith("tefd "):
        line = re.sub("^python ", lambda _: f"{shlex.quote(sys.executable)} ", line)
        subprocess.run(line, shell=True, check=True)
        return
    command, _, source = line.partition(" < ")
    stdin = Path(source).read_text() if source else None
    result = CliRunner().invoke(app, shlex.split(command)[1:], input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@contextmanager
def served(line):
    """Runs a `tefd serve` line on a free port, as in a second terminal, and yields its address."""
    command = [sys.executable, "-m", "tefd_tf", *shlex.split(line)[1:], "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            yield service.stdout.readline().split()[-1]
        finally:
            service.terminate()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "demo"
    run_shell_line(f"tefd demo --out {shlex.quote(str(folder))}")
    assert (folder / "report.html").stat().st_size > 10_000
    return folder


@needs_posix
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page != TUTORIAL], ids=lambda p: p.name
)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), {})
        else:
            for line in shell_lines(code):
                run_shell_line(line)


@pytest.mark.slow
@needs_posix
@pytest.mark.skipif(not shutil.which("curl"), reason="the tutorial sends its rows with curl")
def test_the_tutorial_goes_as_it_says(tmp_path, monkeypatch):
    """As far as the refit, whose second fit would double the time."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    with ExitStack() as stack:
        url = "no service has started"
        for line in (line for _, code in examples(TUTORIAL) for line in shell_lines(code)):
            if line.startswith("tefd serve "):
                url = stack.enter_context(served(line))
            else:
                run_shell_line(line.replace(DEFAULT_URL, url))
        alarms = get(stack.enter_context(client_of(url)), "/api/alarms")

    (unlogged,) = Path("pump/model/unlogged-events.csv").read_text().splitlines()[1:]
    assert "2025-03-19 22:" in unlogged and "Blocked strainer" in unlogged
    assert [(each["state"], each["acknowledged"], each["verdict"]) for each in alarms] == [
        ("unknown", True, "Dry bearing")
    ] * 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^):#]+)[#)]", prose_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)#([^)]+)\)", prose_of(page)):
        assert anchor in anchors(page.parent / target if target else page), target
