"""The live page in a browser, and the loop from an unknown fault to a model that names it."""

import shutil

import pandas as pd
import pytest
from serving import PATIENCE, get, post, running, send, states_of, table_of
from typer.testing import CliRunner

from tefd_tf.cli import app

expect = pytest.importorskip("playwright.sync_api").expect
if not shutil.which("chromium"):
    pytest.skip("needs Chromium", allow_module_level=True)

from benchmarks.browser import chromium  # noqa: E402

MARKUP = "<img src=x onerror=alert(1)> & #1/?"
WAIT = {"timeout": 1000 * PATIENCE}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(WAIT["timeout"])
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


def shows(locator, text):
    expect(locator).to_contain_text(text, **WAIT)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_an_unknown_fault_is_named_and_after_a_refit_is_known(
    page, model_folder, train_runs, tmp_path
):
    state, data, refitted = tmp_path / "state", tmp_path / "train.csv", tmp_path / "refitted"
    train_runs.to_frame().to_csv(data, index=False)
    pump = table_of("Pump", "normal", "overspeed", "normal", "overspeed", seed=40)
    with running(model_folder, state) as client:
        page.goto(client.service.url)
        shows(page.locator("header + div"), "No unit has sent a row.")
        send(client, pd.concat([table_of("Fan", "normal"), pump[:480]]))
        tile, dialog = page.locator(".tile").first, page.locator("dialog")
        shows(tile, "Pump")  # worst first
        shows(tile, "Unknown fault")

        send(client, pump[480:720])
        first = next(x for x in get(client, "/api/alarms") if x["state"] == "unknown")
        alarm = page.locator(f"#alarm-{first['id']}")
        shows(alarm, "Returned to normal, unacknowledged")
        press(alarm, "Acknowledge")
        shows(alarm, "Returned to normal, acknowledged")
        press(alarm, "Verdict")
        page.get_by_label("Its name, old or new").fill("Overspeed")
        press(dialog, "Save")
        shows(alarm, "Verdict: Overspeed")

        send(client, table_of("Fan", "normal", "leak")[240:])
        leak = get(client, "/api/alarms", unit="Fan")[-1]["id"]
        post(client, f"/api/alarms/{leak}/acknowledge")
        command = ["refit", "--state", str(state), str(data), "--out", str(refitted)]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        (named,) = (x for x in get(client, "/api/model")["refit"]["comparison"] if "Over" in str(x))
        assert float(named["old"]) == 0 and float(named["new"]) > 0.8
        assert named["new"] in result.stdout

        press(page, "Compare")
        press(dialog, "Take it up")
        shows(page.locator("#live"), "knows 4 faults")
        send(client, pump[720:900])
        shows(page.locator(".tile", has_text="Pump"), "Overspeed")
        standing = {x["state"]: x for x in get(client, "/api/alarms") if x["end"] is None}
        assert (standing["leak"]["id"], standing["leak"]["acknowledged"]) == (leak, True)

    with running(model_folder, state) as client:  # a restart keeps the model that was taken up
        assert "Overspeed" in get(client, "/api/model")["classes"]
        page.goto(client.service.url)
        press(page, "Go back")
        press(page.locator("dialog"), "Go back")
        shows(page.locator(f"#alarm-{standing['Overspeed']['id']}"), "Unknown fault")
        send(client, pump[900:])
        assert len(states_of(client, "Pump")) == len(pump)
        assert "Overspeed" in get(client, "/api/report", unit="Pump")["states"]
        assert client.post("/api/model/rollback").status_code == 422


def test_a_unit_on_a_phone_behind_a_token(page, model_folder, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    with running(model_folder, tmp_path, token="sesame") as client:
        client.headers["Authorization"] = "Bearer sesame"
        send(client, table_of(MARKUP, "leak"))
        page.goto(client.service.url)
        dialog, alarm = page.locator("dialog"), page.locator("#alarm-1")
        page.get_by_label("Token").fill("sesame")
        press(dialog, "Open")
        page.locator(".tile").click()
        shows(page.locator("#live h1"), MARKUP)
        shows(page.locator("#evidence figure").first, "pressure")

        page.get_by_label("Your name, for the log").fill("Night shift")
        press(alarm, "Comment")
        dialog.get_by_label("Comment").fill(MARKUP)
        press(dialog, "Save")
        shows(alarm, f"Night shift: {MARKUP}")
        press(alarm, "Shelve")
        press(dialog, "Shelve")
        shows(alarm, "Shelved until")
        press(page, "Download the log")
        with page.expect_download() as download:
            press(dialog, "Download")
        assert MARKUP in download.value.path().read_text()
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    shows(page.locator(".trouble"), "The service does not answer.")
