"""The ranges in pyproject.toml, and the pins beside them. `.ci/check-wheel` installs the ranges."""

import re
import tomllib
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
RANGES = [Requirement(line) for line in chain(PROJECT["dependencies"], *EXTRAS.values())]


def pins():
    lines = chain(*(path.read_text().splitlines() for path in ROOT.glob("requirements*.txt")))
    pinned = [Requirement(line) for line in lines if not line.startswith("#")]
    return {each.name.lower(): next(iter(each.specifier)).version for each in pinned}


def test_every_dependency_is_pinned_at_its_lower_bound():
    pinned = pins()
    for each in RANGES:
        lowest = [bound.version for bound in each.specifier if bound.operator in (">=", "==")]
        assert lowest == [pinned[each.name]], each


def test_no_extra_or_pin_brings_a_second_build_of_tensorflow():
    names = {each.name for each in RANGES} | set(pins())
    assert {name for name in names if name.startswith("tensorflow")} == {"tensorflow"}


def test_messages_and_docs_advise_only_extras_that_exist_and_install_them_from_a_clone():
    paths = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("tefd_tf/**/*.py")]
    for path in paths:
        advice = re.findall(r"pip install \W?([\w.-]+)\[([a-z,]+)\]", path.read_text("utf-8"))
        for target, extras in advice:
            assert target == ".", path
            assert set(extras.split(",")) <= set(EXTRAS), path
