import re
import shutil
import subprocess
from dataclasses import replace
from html import escape

import numpy as np
import pytest

from tefd_tf.evaluation import evaluate
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.reading import Schema, read_with
from tefd_tf.report import page, timeline, wording

TAG, FAULT = "<script>alert(1)</script>", '=1+1 "><img src=x> $\\frac$'


@pytest.fixture(scope="module")
def report(model, test_runs, tmp_path_factory):
    """A report whose sensor, fault, run and unit names all look like markup."""
    names = {
        "sensors": tuple(TAG if name == "pressure" else name for name in model.sensors),
        "classes": tuple(FAULT if name == "leak" else name for name in model.classes),
    }
    renamed = replace(model, **names, units={TAG: "<u>bar</u>"})
    runs = replace(test_runs, **names, names=tuple(f"<em>{name}" for name in test_runs.names))
    reading = read_with(Schema.for_runs(runs), runs.to_frame(), labels=True)
    diagnosis = renamed.diagnose_runs(reading.runs)
    target = tmp_path_factory.mktemp("report") / "report.html"
    page.write_report(target, renamed, reading, diagnosis, evaluate(reading.runs, diagnosis))
    return target


def assert_only_our_markup(html):
    assert not re.search(r"<(script|em|u|link|iframe)\b", html)
    sources = re.findall(r"<(?:img|a)\b[^>]*\b(?:src|href)=\"?([^\" >]*)", html)
    assert len(sources) > 8
    assert all(source.startswith(("data:image/png;", "#")) for source in sources)
    assert escape(TAG) in html
    assert "=1+1" in html


def test_the_report_stands_alone_and_users_text_stays_text(report):
    html = report.read_text(encoding="utf-8")
    assert_only_our_markup(html)
    assert html.count('alt="States over time"') == 8
    assert html.count('alt="Trends of the top sensors"') >= 6
    for part in ("truth, state, alarm", "Confusion matrix", "to right name", "Data quality"):
        assert part in html


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_finds_no_element_made_of_users_text(report, tmp_path):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    offline = ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *flags, *offline, f"--user-data-dir={tmp_path}", "--dump-dom"]
    shown = subprocess.run([*command, report.as_uri()], capture_output=True, check=True, timeout=90)
    assert_only_our_markup(shown.stdout.decode())


def test_a_report_says_what_it_leaves_out(model, test_runs, tmp_path, monkeypatch):
    for limit, value in {"MAX_STRIPS": 3, "MAX_LISTED_ALARMS": 4, "MAX_PLOTTED_ALARMS": 2}.items():
        monkeypatch.setattr(page, limit, value)
    reading = model.read(test_runs)
    page.write_report(tmp_path / "r.html", model, reading, model.diagnose_runs(reading.runs))
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert html.count("<img") == 3 + 2
    for remark in ("the 3 of 8 strips", "the longest 4 of", "Plotted: 2 of"):
        assert remark in html


def test_a_report_without_alarms_says_so(model, test_runs, tmp_path):
    reading = model.read(test_runs.select([0]))
    normal = np.zeros(240, int)
    calm = Diagnosis(model.classes, np.zeros((240, 4)), normal, normal, normal + 1)
    page.write_report(tmp_path / "r.html", model, reading, calm)
    assert "No alarm was raised" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_long_run_wraps_and_one_abnormal_row_still_shows():
    starts, stops = timeline.lines(np.array([0, 10, 1_000_010]))
    assert (len(starts), stops[0], stops[-1]) == (101, 10, 1_000_010)
    codes, colours = np.zeros(10_000, int), timeline.state_colours(3)
    codes[5_000] = 2
    pixels = timeline.strip([codes], colours)[0]
    assert np.flatnonzero((pixels != colours[0]).any(axis=1)).tolist() == [500]


@pytest.mark.parametrize(
    ("amount", "period", "text"),
    [
        (540, 180, "9 min"),
        (0.25, 0.1, "0.25 s"),
        (9000, 60, "2.5 h"),
        (3, None, "3 rows"),
        (np.inf, 1, "never"),
    ],
)
def test_durations_are_in_plant_time(amount, period, text):
    assert wording.duration(amount, period) == text
