"""Runs each `python` and `sh` block of the manual, in a folder where the demo has run."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tefd_tf.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def run_shell_line(line):
    """`tefd` runs in this process, which saves importing TensorFlow each time."""
    if not line.startswith("tefd "):
        subprocess.run(line, shell=True, check=True)
        return
    command, _, source = line.partition(" < ")
    stdin = Path(source).read_text() if source else None
    result = CliRunner().invoke(app, shlex.split(command)[1:], input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "demo"
    run_shell_line(f"tefd demo --out {shlex.quote(str(folder))}")
    assert (folder / "report.html").stat().st_size > 10_000
    return folder


@pytest.mark.skipif(not shutil.which("head"), reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), {})
        else:
            for line in code.replace("\\\n", " ").splitlines():
                run_shell_line(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\(([^):#]+)[#)]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
