"""The service over HTTP: rows, alarms, bad input, and who may ask."""

import csv
import json
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from conftest import SENSORS
from serving import (
    PATIENCE,
    START,
    alarms_in,
    alarms_of,
    diagnosed,
    get,
    post,
    records,
    running,
    send,
    states_of,
    table_of,
    until,
)

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_REQUEST_BYTES, MAX_REQUEST_ROWS
from tefd_tf.service import admission, engine, plant
from tefd_tf.service.state import rows as stored_rows

LEAKING = table_of("A", "leak")
HEALTHY = table_of("B", "normal")


@pytest.fixture
def client(model_folder, tmp_path):
    with running(model_folder, tmp_path / "state") as client:
        yield client


def test_units_get_the_states_and_alarms_of_diagnose_however_their_rows_are_cut(client, model):
    tables = [table_of("A", "leak", "normal"), table_of("B/2", "normal", "drift", seed=20)]
    table = pd.concat(tables).sort_values("time", kind="stable").reset_index(drop=True)
    blank = np.random.default_rng(0).random((len(table), len(SENSORS))) < 0.02
    table[list(SENSORS)] = table[list(SENSORS)].mask(blank)
    table = table.drop(index=[50, *range(560, 600)])  # a lost row, and a gap
    cuts = [0, *range(1, 30), 37, 300, 303, 700, len(table)]
    told = [s for a, b in pairwise(cuts) for s in send(client, table[a:b])["states"]]

    assert [each["state"] for each in told] == diagnosed(model, table)
    assert alarms_in(client) == alarms_of(model, table)
    assert [(each["unit"], each["time"]) for each in get(client, "/api/units")] == [
        ("A", table["time"].max()),
        ("B/2", table["time"].max()),
    ]
    standing = get(client, "/api/alarms", unit="B/2")[-1]
    assert (standing["state"], standing["end"], standing["acknowledged"]) == ("drift", None, False)
    assert standing["sensors"][0]["sensor"] == "temperature"


def test_rows_sent_again_are_taken_once(client, model):
    assert send(client, pd.concat([LEAKING[:150], LEAKING[100:150]]))["duplicates"] == 50
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: send(client, LEAKING), range(4)))
    assert sum(answer["accepted"] for answer in answers) == 90
    assert states_of(client, "A") == diagnosed(model, LEAKING)
    assert alarms_in(client) == alarms_of(model, LEAKING)


def test_long_rows_outlast_a_restart_and_a_resend(model, model_folder, tmp_path):
    long = LEAKING[60:140].melt(["unit", "time"], var_name="tag").sort_values("time", kind="stable")
    with running(model_folder, tmp_path) as client:
        send(client, long[:200])  # it ends within a step
    with running(model_folder, tmp_path) as client:
        assert send(client, long)["duplicates"] == 200
        assert states_of(client, "A") == diagnosed(model, LEAKING[60:140])[:-1]
        answer = client.post("/api/rows", json=[records(long)[-1] | {"tag": "flwo"}])
        assert (answer.status_code, "'flwo'" in answer.text) == (422, True)


def test_runs_without_a_unit_finish_when_the_next_begins(model_folder, tmp_path):
    first, second = (x.rename(columns={"unit": "run"}) for x in (LEAKING, HEALTHY))
    with running(model_folder, tmp_path, reading={}) as client:
        send(client, first)
    with running(model_folder, tmp_path, reading={}) as client:
        send(client, second[:5])
        assert [each["finished"] for each in get(client, "/api/units")] == [True, False]
        assert [each["ending"] for each in get(client, "/api/alarms")] == ["ended"]


def row(**changes):
    return json.dumps([records(LEAKING)[120] | changes])


BAD_INPUT = {
    "bad JSON": (b'[{"unit": "A",', 400, "JSON"),
    "not UTF-8": (b'["\xff\xff\xff"]', 400, "JSON"),
    "deep JSON": (b"[" * 100_000, 400, "JSON"),
    "no list": (b"7", 422, "list"),
    "no row": (b"[[1, 2]]", 422, "Expected a row"),
    "nested cell": (row(flow={"value": 1}), 422, "Expected a row"),
    "unknown tag": (row(flwo=1.0), 422, "'flwo'"),
    "only unknown tags": (json.dumps([{"unit": "C", "time": START, "x": 1}]), 422, "'flow'"),
    "1970": (row(time=0), 422, "1990"),
    "1970 as text": (row(unit="C", time="1970-01-01T00:00:00Z"), 422, "1990"),
    "far future": (row(time="2199-01-01T00:00:00Z"), 422, "clock"),
    "no such time": (row(time="soon"), 422, "'soon'"),
    "late": (row(time=START + 90), 422, "in order"),
    "no time": (json.dumps([{"unit": "A", **dict.fromkeys(SENSORS, 1)}]), 422, "time"),
    "blank unit": (row(unit=" "), 422, "'unit'"),
    "unprintable unit": (row(unit="\ud800"), 422, "printable"),
    "vast number": (row(flow=10**400), 422, "Cannot read"),
    "long cell": (row(flow="1" * 2_001), 422, "characters"),
    "too many rows": (json.dumps([{}] * (MAX_REQUEST_ROWS + 1)), 413, "50,000 rows"),
}


def test_bad_input_is_refused_clearly_and_disturbs_no_unit(client, model):
    send(client, pd.concat([LEAKING[:120], HEALTHY[:120]]))
    for name, (body, status, cause) in BAD_INPUT.items():
        answer = client.post("/api/rows", content=body)
        assert (answer.status_code, cause in answer.json()["error"]) == (status, True), name

    mixed = client.post("/api/rows", json=[*json.loads(row(time=0)), *records(HEALTHY[120:])])
    assert (mixed.status_code, mixed.json()["accepted"]) == (422, 120)
    assert [each["row"] for each in mixed.json()["refused"]] == [0]
    send(client, LEAKING[120:])
    assert [each["unit"] for each in get(client, "/api/units")] == ["A", "B"]
    assert states_of(client, "A") == diagnosed(model, LEAKING)
    assert states_of(client, "B") == diagnosed(model, HEALTHY)
    assert get(client, "/health")["sources"][0]["refused"] == len(BAD_INPUT) + 1


@pytest.mark.parametrize("declared", [True, False])
def test_an_oversized_request_is_refused_before_it_ends(client, declared):
    size = MAX_REQUEST_BYTES + 1
    head = f"Content-Length: {size}" if declared else "Transfer-Encoding: chunked"
    body = b"" if declared else b"%x\r\n%s" % (size, b" " * size)
    with socket.create_connection(("127.0.0.1", client.base_url.port), PATIENCE) as connection:
        connection.sendall(f"POST /api/rows HTTP/1.1\r\nHost: localhost\r\n{head}\r\n\r\n".encode())
        connection.sendall(body)
        assert connection.makefile().readline().split()[1] == "413"


def test_a_request_full_of_bad_rows_is_not_read_to_its_end(client, monkeypatch):
    monkeypatch.setattr(plant, "MAX_REFUSED_ROWS", 2)
    answer = client.post("/api/rows", json=[{}, {}, *records(HEALTHY[:1])]).json()
    assert (answer["accepted"], "Too many" in answer["refused"][2]["error"]) == (0, True)


def test_the_number_of_units_is_limited_until_one_is_retired(client, monkeypatch):
    monkeypatch.setattr(admission, "MAX_LIVE_UNITS", 1)
    send(client, LEAKING)
    assert "at most 1 units" in client.post("/api/rows", json=records(HEALTHY[:1])).text
    client.delete("/api/units/A").raise_for_status()
    assert send(client, HEALTHY[:1])["accepted"] == 1
    assert get(client, "/api/alarms")[-1]["note"] == "The unit was retired."
    assert client.delete("/api/units/A").status_code == 404


def test_past_its_capacity_it_pushes_back_and_drops_nothing(client, model, monkeypatch):
    monkeypatch.setattr(engine, "MAX_WAITING_ROWS", 100)
    free = threading.Event()
    client.service.engine.act(lambda _: free.wait(PATIENCE))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(send, client, LEAKING[:100])
        until(lambda: client.service.engine.waiting_rows)
        answer = client.post("/api/rows", json=records(LEAKING[100:]))
        free.set()
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
    assert first.result()["accepted"] == 100
    assert send(client, LEAKING[100:])["accepted"] == 140
    assert states_of(client, "A") == diagnosed(model, LEAKING)
    assert 'tefd_rows_total{outcome="pushed_back",source="http"} 1.0' in client.get("/metrics").text


def test_a_full_disk_is_told_and_loses_nothing(client, model, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    send(client, LEAKING[:50])
    send(client, LEAKING[50:90])
    with monkeypatch.context() as broken:
        broken.setattr(stored_rows, "append", full)
        broken.setattr(stored_rows, "expire", full)
        answer = client.post("/api/rows", json=records(LEAKING[90:]))
        assert (answer.status_code, "disk is full" in answer.text) == (503, True)
        assert client.get("/health").status_code == 503
    until(lambda: client.get("/health").status_code == 200)
    assert send(client, LEAKING[90:])["accepted"] == 150
    assert states_of(client, "A") == diagnosed(model, LEAKING)
    assert alarms_in(client) == alarms_of(model, LEAKING)


def test_silence_is_no_data_and_no_health(model_folder, tmp_path):
    with running(model_folder, tmp_path, silence=1) as client:
        assert get(client, "/health")["troubles"] == ["No unit has sent a row."]
        send(client, HEALTHY[:20])
        until(lambda: get(client, "/api/units")[0]["state"] == "no_data")
        assert get(client, "/health")["status"] == "degraded"
        assert 'tefd_source_lag_seconds{source="http"}' in client.get("/metrics").text
    with running(model_folder, tmp_path) as client:
        assert get(client, "/api/units")[0]["state"] == "no_data"
        send(client, HEALTHY[20:30])
        assert alarms_in(client) == [("B", START + 19 * 60, START + 20 * 60)]
        assert get(client, "/health")["status"] == "ok"


def test_an_alarm_stays_in_view_until_it_is_over_and_acknowledged(client):
    send(client, table_of("A", "leak", "normal"))
    alarm = get(client, "/api/alarms", latest=0)[0]
    assert (alarm["ending"], alarm["acknowledged"]) == ("cleared", False)
    for _ in range(2):
        assert client.post(f"/api/alarms/{alarm['id']}/acknowledge").json()["acknowledged"]
    assert alarm["id"] not in [each["id"] for each in get(client, "/api/alarms", latest=0)]
    assert [each["event"] for each in get(client, "/api/log")].count("acknowledged") == 1
    assert client.post(f"/api/alarms/{10**30}/acknowledge").status_code == 404


def test_a_shelf_takes_in_the_same_alarm_again_and_runs_out(client):
    table = table_of("A", "leak", "leak")
    send(client, table[:200])
    assert post(client, "/api/alarms/1/shelve", minutes=30)["shelved"]
    send(client, table[200:])
    again = get(client, "/api/alarms")[-1]
    assert (again["id"] > 1, again["shelved"]) == (True, True)
    post(client, f"/api/alarms/{again['id']}/shelve", seconds=0.2)
    until(lambda: get(client, "/api/log")[-1]["event"] == "unshelved")
    assert not get(client, "/api/alarms")[-1]["shelved"]
    for wrong in ({"days": 8}, {"hours": "long"}, {"weeks": 1}, {"seconds": -1}):
        assert client.post("/api/alarms/1/shelve", json=wrong).status_code == 422


def test_verdicts_in_several_spellings(client):
    send(client, LEAKING)
    spellings = [
        ({"verdict": "normal"}, "normal"),
        ({"verdict": "Right", "name": "Night shift"}, "right"),
        ({"verdict": "DRIFT"}, "drift"),
        ({"verdict": "fault", "name": "Stuck valve"}, "Stuck valve"),
        ("stuck  valve", "Stuck valve"),
    ]
    for body, verdict in spellings:
        assert client.post("/api/alarms/1/verdict", json=body).json()["verdict"] == verdict
    assert get(client, "/api/model")["new_names"] == ["Stuck valve"]
    for wrong in ({}, {"verdict": ["leak"]}, {"verdict": "x" * 201}):
        assert client.post("/api/alarms/1/verdict", json=wrong).status_code == 422


def test_the_downloaded_log_keeps_users_text_as_text(client):
    assert client.get("/api/log.csv").text.startswith('"id"')
    send(client, LEAKING.assign(unit="=1+1"))
    for _ in range(2):
        post(client, "/api/alarms/1/comment", text="@SUM(A1)", operator="+night shift")
    *_, last = entries = list(csv.DictReader(client.get("/api/log.csv").text.splitlines()))
    assert [each["event"] for each in entries].count("comment") == 1
    assert (last["unit"], last["note"], last["operator"]) == ("'=1+1", "'@SUM(A1)", "'+night shift")


def test_old_rows_go_but_for_those_of_a_verdict(model_folder, tmp_path):
    with running(model_folder, tmp_path) as client:
        send(client, pd.concat([LEAKING, HEALTHY]))
        post(client, "/api/alarms/1/verdict", verdict="right")
    with running(model_folder, tmp_path, keep_days=0) as client:
        until(lambda: len(states_of(client, "B")) == 1)
        assert len(states_of(client, "A")) == len(LEAKING)


def test_a_units_report_shows_its_stored_alarms_by_their_ids(client):
    send(client, table_of("B", "drift"))
    send(client, LEAKING)
    content, alarm = get(client, "/api/report", unit="A"), get(client, "/api/alarms")[-1]
    (shown,) = content["alarms"]
    assert (shown["number"], shown["start"]) == (alarm["id"], alarm["start"])
    assert content["states"][shown["state"]] == "leak"
    assert client.get("/api/report", params={"unit": "C"}).status_code == 404


def test_other_sites_can_neither_read_nor_change(client):
    send(client, LEAKING)
    own = f"http://127.0.0.1:{client.base_url.port}"
    for headers in (
        {"Host": "plant.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://plant.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.get("/api/units", headers=headers).status_code == 403
        assert client.post("/api/alarms/1/acknowledge", headers=headers).status_code == 403
    assert not get(client, "/api/alarms/1")["acknowledged"]
    answer = client.get("/api/units", headers={"Origin": own, "Sec-Fetch-Site": "same-origin"})
    assert answer.status_code == 200
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]


def test_any_other_address_needs_a_token(model_folder, tmp_path):
    with (
        pytest.raises(InputError, match="needs a token"),
        running(model_folder, tmp_path, host="0.0.0.0"),
    ):
        pass
    with running(model_folder, tmp_path, token="sesame") as client:
        assert client.get("/").status_code == 200
        for path in ("/api/units", "/health", "/metrics"):
            assert client.get(path).status_code == 401
            assert client.get(path, headers={"Authorization": "Bearer sesam"}).status_code == 401
            assert client.get(path, headers={"Authorization": "Bearer sesame"}).status_code == 200
