"""The report in a browser, as an engineer would use it."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import scripted

from tefd_tf.evaluation import evaluate
from tefd_tf.report import content
from tefd_tf.report.page import write_report

expect = pytest.importorskip("playwright.sync_api").expect
if not shutil.which("chromium"):
    pytest.skip("needs Chromium", allow_module_level=True)

from benchmarks.browser import chromium, open_report  # noqa: E402

COOLING = "Step in the reactor cooling water inlet temperature on the north side"
FEED = "Loss of A feed after the upstream isolation valve has failed closed"
OTHERS = [f"Rare fault number {n} of the hydraulic unit, with its long name" for n in range(30)]
SENSORS = ("FT-101", "TV-204", "LT-310", "P-4 running", "script")
MARKUP = "</script><img src=x onerror=alert(1)><!--"


def write(target, model, table, judged=False, **options):
    with pytest.MonkeyPatch.context() as monkeypatch:
        scripted.install(monkeypatch)
        reading, diagnosis = model.read(table, labels=judged, **options)
        result = evaluate(reading.runs, diagnosis) if judged else None
        write_report(target, model, reading, diagnosis, result, title="march.csv")
    return target


class LoadFollowing(scripted.ScriptedModel):
    """Expects the feed to be 2 higher from each run's 100th row, as after a change of rate."""

    def expected(self, runs, diagnosis, start, stop):
        expected, spread = super().expected(runs, diagnosis, start, stop)
        expected[runs.ages()[start:stop] >= 99, 0] += 2
        return expected, spread


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A row a minute from 06:00. North has 15 hours of one fault, then another to its last row."""
    classes, descriptions = ("normal", COOLING, FEED, *OTHERS), {"FT-101": "A feed flow"}
    model = LoadFollowing(SENSORS, classes, {"FT-101": "kg/h"}, descriptions)

    def unit(name, *spells):
        """Each spell begins with its true class."""
        table = model.table(*(spell[1:] for spell in spells), start="2025-03-01 06:00", unit=name)
        return table.assign(label=[spell[0] for spell in spells for _ in range(spell[2])])

    def calm(rows, **readings):
        return "normal", "normal", rows, readings

    north = unit(
        "North",
        *(calm(100), ("normal", "unknown", 10, {"TV-204": 4}), calm(190)),
        (COOLING, COOLING, 900, {"TV-204": 9}),
        (FEED, FEED, 600, {"FT-101": -6, "P-4 running": [0] * 85 + [1] * 515}),
    )
    south = unit(
        "South",
        *(calm(700), ("normal", "bad_sensor", 60, {"LT-310": 3}), calm(40, **{"TV-204": np.nan})),
        *(calm(1, script=scripted.DRIFTING), calm(99)),
        *(each for name in OTHERS for each in ((name, name, 12, {"TV-204": -5}), calm(12))),
        *((OTHERS[0], OTHERS[-1], 100, {"TV-204": -5}), calm(80)),
    ).drop(index=range(120, 599))
    table = pd.concat([north, south, unit("East", calm(200), ("normal", "stopped", 100))])
    target = tmp_path_factory.mktemp("report") / "report.html"
    return write(target, model, table, judged=True, unit="unit")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a report, far from the plant's time zone. It must raise no error and fetch nothing."""
    troubles = []
    with browser.new_context(timezone_id="Pacific/Auckland") as context:
        context.set_default_timeout(10_000)
        context.on("weberror", lambda error: troubles.append(error.error))
        context.on("request", lambda each: each.is_navigation_request() or troubles.append(each))

        def visit(report, width=1280):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 800})
            open_report(page, report)
            return page

        yield visit
    assert troubles == []


def column(page, heading, part="#alarms"):
    return page.locator(f'{part} td[data-heading="{heading}"]')


def point_at(plot, share, y=40):
    plot.hover(position={"x": share * plot.bounding_box()["width"], "y": y})


def plotted(page):
    return page.locator("figure:has(canvas) figcaption b")


def test_the_first_screen_says_what_each_unit_is_doing_now(visit, report):
    page = visit(report)
    expect(page.locator("header")).to_contain_text("march.csvData up to 2025-03-02 11:59")
    expect(page.locator("#now h2")).to_have_text("Now: 1 alarm standing, 1 unit silent")
    north, east, south, recent = page.locator(".card").all()
    for text in ("North", FEED, "since 2025-03-02 02:03 (9.9 h)", "FT-101 A feed flow"):
        expect(north).to_contain_text(text)
    expect(north).not_to_contain_text("TV-204")
    expect(east).to_contain_text("No rows since 2025-03-01 10:59")
    expect(south).to_contain_text("Normal")
    expect(recent).to_contain_text(OTHERS[-1])
    for card in (north, east, south):
        expect(card).to_be_in_viewport(ratio=1)
    expect(column(page, "Status").first).to_have_text("Standing")


def test_the_table_sorts_and_filters(visit, report):
    page = visit(report)
    for _ in range(2):
        page.locator("#alarms").get_by_role("button", name="Lasted").click()
    assert column(page, "Lasted").all_inner_texts()[:3] == ["14.9 h", "9.9 h", "105 min"]
    page.get_by_label("Unit", exact=True).select_option("North")
    expect(column(page, "No.")).to_have_text(["2", "3", "1"])
    page.get_by_label("Search the alarms").fill("feed flow")
    expect(column(page, "Alarm")).to_have_text([f"▲{FEED}"])


def test_each_place_leads_to_its_evidence_and_back(visit, report):
    page = visit(report)
    heading, lanes = page.locator("#evidence h3"), page.locator("#timeline .u-over")
    point_at(lanes, 0.5)
    expect(page.locator("#timeline .readout")).to_contain_text(
        re.compile("North, 2025-03-01 2[01]")
    )
    page.mouse.down()
    page.mouse.up()
    expect(heading).to_have_text(f"Alarm 2: ▲{COOLING}")
    expect(heading).to_be_in_viewport()
    expect(plotted(page)).to_have_text(["TV-204"])

    page.get_by_role("link", name="Previous").click()
    expect(heading).not_to_contain_text(COOLING)
    page.go_back()
    expect(heading).to_contain_text(COOLING)
    page.get_by_role("link", name="Back to the list").click()
    expect(page.locator("#alarm-row-2")).to_be_in_viewport()
    page.locator("#now").get_by_role("link", name="Open alarm 3").click()
    expect(heading).to_contain_text(FEED)
    page.get_by_role("link", name="Show on the timeline").click()
    point_at(lanes, 0.01)
    expect(page.locator("#timeline .readout")).to_contain_text("North, 2025-03-01 06:")


def test_a_trend_zooms_reads_in_clock_time_and_takes_any_sensor(visit, report):
    page = visit(report)
    plot, readout = page.locator("figure .u-over").first, page.locator("figure .readout").first
    expect(readout).to_have_text("2025-03-02 11:59: -6 kg/h, expected 2")
    page.locator("#evidence").get_by_role("button", name="All").click()
    point_at(plot, 0.01)
    page.mouse.down()
    point_at(plot, 0.1)
    page.mouse.up()
    point_at(plot, 0.1)
    expect(readout).to_have_text(re.compile(r"2025-03-01 06:3\d: 0 kg/h, expected 0"))
    point_at(plot, 0.9)
    expect(readout).to_have_text(re.compile(r"2025-03-01 08:4\d: 0 kg/h, expected 2"))
    page.get_by_label("Add a sensor").select_option(label="LT-310")
    expect(plotted(page).last).to_have_text("LT-310")
    expect(page.locator("#evidence")).not_to_contain_text("lower resolution")


def test_findings_are_sentences_and_a_switch_is_a_switch(visit, report, tmp_path):
    caption = visit(report).locator("figcaption").first
    expect(caption).to_contain_text("low: -6 kg/h on average, where 2 kg/h was expected.")
    expect(caption).to_contain_text("share of the evidence is 98%")
    model = scripted.ScriptedModel()
    table = model.table(("normal", 20), ("unknown", 115, {"pump": 0}), start="2025-03-01")
    figure = visit(write(tmp_path / "switch.html", model, table)).locator("figure")
    expect(figure).to_contain_text("off for 115 min, normally on")
    expect(figure.locator(".readout")).to_have_text("2025-03-01 02:14: off, normally on")


def test_gaps_lost_and_suspect_tags_and_drift_have_their_times(visit, report):
    page = visit(report)
    expected = {
        "#gaps": ["South", "2025-03-01 07:59", "2025-03-01 15:59", "8 h"],
        "#lost": ["TV-204", "40 (1%)", "South", "2025-03-01 18:40", "2025-03-01 19:19"],
        "#suspect": ["LT-310", "60 (2%)", "South", "2025-03-01 17:40", "2025-03-01 18:39"],
        "#notices": [
            "Drift",
            "FT-101 A feed flow",
            "South",
            "2025-03-01 19:20",
            "FT-101 has drifted.",
        ],
    }
    for part, cells in expected.items():
        expect(page.locator(f"{part} td")).to_have_text(cells)
    expect(page.locator("#quality")).not_to_contain_text("No reading is missing")
    page.locator("#lost a").first.click()
    expect(plotted(page)).to_have_text(["TV-204"])
    point_at(page.locator("figure .u-over"), 0.5)
    expect(page.locator("figure .readout")).to_contain_text("no reading")


def test_an_evaluation_marks_false_alarms_and_true_faults_and_explains_itself(visit, report):
    page = visit(report)
    page.get_by_label("Verdict").select_option("false alarm")
    expect(column(page, "Alarm")).to_have_text(["◆Bad sensor", "?Unknown fault"])
    error = page.locator(".errors li").first
    expect(error).to_have_text(f"{OTHERS[0]} was called {OTHERS[-1]} in 100 rows (89%).")
    error.get_by_role("link").click()
    expect(column(page, "True fault")).to_have_text([OTHERS[0]] * 2)
    expect(column(page, "Verdict")).to_have_text(["≠ wrong name", "✓ right name"])
    meanings = page.locator("#scores dd p").all_inner_texts()
    assert len(meanings) == page.locator("#scores dt").count() > 10
    assert all(len(meaning.split()) > 5 for meaning in meanings)


@pytest.mark.parametrize("width", [390, 1280])
def test_nothing_is_cut_off_and_the_charts_have_room(visit, report, width):
    page = visit(report, width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert all(
        plot.bounding_box()["width"] > 0.65 * width for plot in page.locator(".u-over").all()
    )
    widths = page.locator(".matrix tbody th").evaluate_all("all => all.map(th => th.offsetWidth)")
    assert min(widths) > 140
    expect(page.locator(".matrix td")).to_have_count(33 * 35)
    expect(page.locator(f'.matrix td[title^="{OTHERS[0]} called {OTHERS[-1]}"]')).to_have_text("89")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_on_a4_no_column_is_lost(visit, report, tmp_path):
    visit(report).pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(
        r"No\. +Alarm +Unit +Start +Lasted +Status +Sensors +True fault +Verdict", printed
    )
    assert re.search(
        r"^ *3 .* North +2025-03-02 02:03 +9.9 h +Standing .* right name$", printed, re.M
    )
    assert re.search(r"AG +AH +AI$", printed, re.M)
    assert re.search(r" 89$", printed, re.M)


def test_a_thinned_report_says_so_and_reads_ranges(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MAX_BYTES", 0)
    monkeypatch.setattr(content, "_LEAST_TREND_BYTES", 20_000)
    model = scripted.ScriptedModel()
    table = model.table(("normal", 6_000, {"flow": [-1, 2] * 3_000}), start="2025-03-01")
    page = visit(write(tmp_path / "large.html", model, table))
    expect(page.locator("#alarms")).to_contain_text("No alarm was raised")
    expect(page.locator("#evidence")).to_contain_text("holds sensors at lower resolution")
    expect(page.locator("figure .readout").first).to_contain_text("on: -1 to 2, expected 0")


@pytest.mark.parametrize(
    ("change", "last"),
    [
        (lambda table: table.drop(columns="time"), "row 30"),
        (lambda table: table.assign(time=60 * table.index), "00:29:00"),
        (
            lambda table: table.assign(time=table["time"].dt.tz_localize("Europe/Berlin")),
            "2025-07-01 00:29",
        ),
    ],
    ids=["no times", "elapsed", "zoned"],
)
def test_times_are_those_of_the_data(visit, tmp_path, change, last):
    model = scripted.ScriptedModel()
    table = change(model.table(("leak", 30, {"flow": 5}), start="2025-07-01"))
    page = visit(write(tmp_path / "times.html", model, table))
    expect(page.locator("header b")).to_have_text(last)
    expect(page.locator("figure .readout")).to_have_text(f"{last}: 5, expected 0")


def test_users_text_stays_text_and_the_page_can_fetch_nothing(visit, tmp_path):
    tag, fault = f"tag{MARKUP}", f"fault{MARKUP}"
    sensors, about = (tag, *SENSORS[1:]), {tag: MARKUP}
    model = scripted.ScriptedModel(sensors, ("normal", fault), about, about)
    spells = ("normal", 20, {"script": scripted.DRIFTING}), (fault, 20, {tag: 5})
    table = model.table(*spells, start="2025-03-01", unit=f"unit{MARKUP}", label=fault)
    page = visit(write(tmp_path / "markup.html", model, table, judged=True, unit="unit"))
    for part in ("now", "alarms", "evidence", "quality", "scores"):
        expect(page.locator(f"#{part}")).to_contain_text(MARKUP)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    refused = """async () => {
        const refusal = new Promise((done) => addEventListener("securitypolicyviolation", done));
        fetch("data:,probe").catch(() => {});
        return (await refusal).effectiveDirective;
    }"""
    assert page.evaluate(refused) == "connect-src"
    policy = page.locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy
