"""Sources and targets, against real servers that are stopped and started again mid-stream."""

import json
import logging
import sqlite3
import tempfile
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from conftest import SENSORS
from paho.mqtt import publish
from plant_servers import PASSWORD, USER, Mosquitto, OpcUa, PostgreSql
from serving import (
    PATIENCE,
    diagnosed,
    free_port,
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
from tefd_tf.service.addresses import Address
from tefd_tf.service.broker import Broker
from tefd_tf.service.sources import sampling, sql
from tefd_tf.service.state.rows import Excerpt

A, B = table_of("A", "leak")[40:160], table_of("B", "normal")[40:160]
BOTH = pd.concat([A, B]).sort_values("time", kind="stable")


def source_of(client):
    return get(client, "/health")["sources"][1]


def has_taken(client, rows):
    until(lambda: len(states_of(client, "A")) + len(states_of(client, "B")) == rows)


def is_missed(client):
    """The source is known to be away, and its units read `no_data`."""
    until(lambda: not source_of(client)["connected"])
    monitor = client.service.engine.plant.monitor
    monitor.silence, before = 0.5, monitor.silence
    until(lambda: {unit["state"] for unit in get(client, "/api/units")} == {"no_data"})
    monitor.silence = before
    assert get(client, "/health")["status"] == "degraded"


def check_end(client, model, table=BOTH):
    has_taken(client, len(table))
    for unit, own in table.groupby("unit"):
        assert states_of(client, unit) == diagnosed(model, own)
    assert get(client, "/api/units")[0]["state"] == "leak"
    assert f'tefd_source_lag_seconds{{source="{source_of(client)["name"]}"}}' in metrics(client)
    assert PASSWORD not in client.get("/health").text + metrics(client)


def metrics(client):
    return client.get("/metrics").text


@pytest.fixture
def state(tmp_path, caplog):
    """No password may reach it, or the log."""
    caplog.set_level(logging.INFO, "tefd_tf")
    yield tmp_path / "state"
    files = [path for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in files)
    assert not any(PASSWORD in each.getMessage() for each in caplog.get_records("call"))


def test_mqtt(model, model_folder, state, tmp_path, monkeypatch):
    monkeypatch.setenv("TEFD_PASSWORD", PASSWORD)

    def tell(table, *others):
        rows = [(f"plant/{row.pop('unit')}/rows", json.dumps(row), 1) for row in records(table)]
        auth = {"username": USER, "password": PASSWORD}
        publish.multiple([*others, *rows], "127.0.0.1", broker.port, auth=auth)

    with Mosquitto(tmp_path) as broker:
        sources = [f"mqtt://{USER}@127.0.0.1:{broker.port}/plant/+/#"]
        with running(model_folder, state, sources=sources) as client:
            until(lambda: source_of(client)["connected"])
            tell(BOTH[:80], ("plant/A/rows", "{not JSON", 1))
            has_taken(client, 80)
            assert "JSON" in source_of(client)["last_refusal"]
            tell(BOTH[80:120])
            broker.stop()
            is_missed(client)
            broker.start()
            tell(BOTH[120:160])
            has_taken(client, 160)
        tell(BOTH[160:])  # while the service is down
        with running(model_folder, state, sources=sources) as client:
            check_end(client, model)


def test_opc_ua(model, model_folder, state, monkeypatch):
    monkeypatch.setattr(sampling, "_GRACE_SECONDS", 3)  # the server shares this process
    table = BOTH.assign(level=BOTH["level"].mask(BOTH["time"] == BOTH["time"].iloc[40]))
    rows = records(table)
    with OpcUa(rows[:2], SENSORS) as server:
        sources = [f"opc.tcp://127.0.0.1:{server.port}/plant"]
        with running(model_folder, state, sources=sources) as client:
            has_taken(client, 2)
            server.write(rows[2:120])
            has_taken(client, 120)
            server.stop()
            is_missed(client)
            server.start()
            until(lambda: source_of(client)["duplicate"] >= 2)  # it begins with the last readings
            server.write(rows[120:])
            check_end(client, model, table)
            stored = client.service.engine.act(lambda p: Excerpt.of(p.db, "A", (1, None))).result()
    own = table[table["unit"] == "A"]
    np.testing.assert_allclose(stored.values, own[list(SENSORS)], rtol=1e-6)
    assert stored.column("seconds").tolist() == own["time"].tolist()


def test_a_reading_is_held_until_it_changes_and_a_hung_unit_gives_no_rows():
    sampler = sampling.Sampler(["flow", "valve"], period=60)
    sampler.add("valve", 30, seconds=5, now=0)
    sampler.add("flow", 1, seconds=6_010, now=0)
    assert sampler.rows(now=10) == []  # its step is not over
    sampler.add("flow", 2, seconds=6_050, now=40)
    assert sampler.rows(now=55) == [(6_060, {"flow": 2, "valve": 30})]
    assert sampler.rows(now=500) == []
    sampler.add("valve", 31, seconds=6_059, now=500)  # too late for its own step
    assert sampler.rows(now=600) == [(6_120, {"flow": 2, "valve": 31})]


def test_postgresql(model, model_folder, state, tmp_path):
    (tmp_path / "password").write_text(PASSWORD + "\n")
    table = BOTH.assign(time=pd.to_datetime(BOTH["time"], unit="s", utc=True))
    with tempfile.TemporaryDirectory() as folder, PostgreSql(Path(folder)) as server:
        place = f"127.0.0.1:{server.port}/postgres"
        url = f"postgresql://{USER}:{PASSWORD}@{place}"
        database = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)

        def insert(rows):
            rows.to_sql("history", database, index=False, if_exists="append")

        query = "SELECT * FROM history WHERE unit LIKE '%' AND ':noon'::text <> '';"
        wiring = {
            "reading": {"unit": "unit", "query": query},
            "sources": [f"postgresql://{USER}@{place}?password_file={tmp_path / 'password'}"],
        }
        insert(table[:81])  # B's row of the last time is committed later
        with running(model_folder, state, **wiring) as client:
            has_taken(client, 81)
            server.stop()
            is_missed(client)
            server.start()
            insert(table[81:160])
            has_taken(client, 160)
            assert source_of(client)["duplicate"] == 0
        insert(table[160:])
        with running(model_folder, state, **wiring) as client:
            check_end(client, model)

        with database.begin() as connection:
            connection.exec_driver_sql("CREATE SEQUENCE counter")
        writing = {"query": "SELECT *, nextval('counter') AS id FROM history", "unit": "unit"}
        with running(model_folder, state, writing, sources=[url]) as client:
            until(lambda: "read-only" in str(get(client, "/health")["troubles"]))


def test_a_stamp_from_the_future_does_not_stop_the_polling(
    model, model_folder, state, tmp_path, monkeypatch
):
    monkeypatch.setattr(sql, "_OVERLAP_SECONDS", 0)
    wiring = {"sources": [f"sqlite:///{tmp_path}/plant.db"]}
    wiring["reading"] = {"unit": "unit", "query": "SELECT * FROM history"}
    with closing(sqlite3.connect(tmp_path / "plant.db", timeout=PATIENCE)) as plant:
        BOTH[:100].to_sql("history", plant, index=False)
        with running(model_folder, state, **wiring) as client:
            has_taken(client, 100)
            A[:1].assign(time=7e9).to_sql("history", plant, index=False, if_exists="append")
            until(lambda: source_of(client)["refused"])
            BOTH[100:].to_sql("history", plant, index=False, if_exists="append")
            check_end(client, model)


@contextmanager
def webhook(port, received):
    """It fails once, after it has taken the entry."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(received) == 1 else 204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()


def test_every_change_reaches_a_webhook_and_a_topic(model_folder, state, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    port, hooked, published = free_port(), [], []
    with Mosquitto(tmp_path) as broker:
        topic = f"mqtt://{USER}:{PASSWORD}@127.0.0.1:{broker.port}/alarms"
        notify = [f"http://127.0.0.1:{port}/hook/{PASSWORD}", topic]
        broker.stop()
        with running(model_folder, state, notify=notify) as client:  # neither can be reached
            send(client, table_of("A", "leak", "normal"))
            post(client, "/api/alarms/1/acknowledge")
            log = get(client, "/api/log")
            until(lambda: not any(x["connected"] for x in get(client, "/health")["targets"]))
            assert PASSWORD not in client.get("/health").text
        broker.start()
        listener, subscribed = Broker(Address(topic)), []
        listener.client.on_message = lambda _, __, m: published.append(json.loads(m.payload))
        listener.client.on_subscribe = lambda *_: subscribed.append(True)
        with webhook(port, hooked), listener.connection() as connection:
            connection.subscribe("alarms")
            until(lambda: subscribed)
            with running(model_folder, state, notify=notify) as client:
                until(lambda: log[-1] in hooked and log[-1] in published)
                until(lambda: not any(x["unsent"] for x in get(client, "/health")["targets"]))
    assert {"raised", "cleared", "acknowledged"} <= {entry["event"] for entry in log}
    assert (hooked, published) == ([log[0], *log], log)


@pytest.mark.parametrize(
    ("wiring", "cause"),
    [
        ({"sources": ["mqtt://127.0.0.1:1"]}, "topic"),
        ({"sources": [f"mqtt://plant:{PASSWORD}/x@127.0.0.1:1/rows"]}, "Expected a URL"),
        ({"sources": ["postgresql://127.0.0.1:1/plant"]}, "query"),
        ({"sources": ["opc.tcp://127.0.0.1:1?security=Basic256Sha256,Sign,a,b"]}, "SERVER_CERT"),
        ({"notify": ["ftp://127.0.0.1:1/alarms"]}, "notify"),
    ],
)
def test_an_address_that_can_never_work_is_refused(model_folder, state, wiring, cause):
    with pytest.raises(InputError, match=cause) as caught, running(model_folder, state, **wiring):
        pass
    assert PASSWORD not in str(caught.value)
