"""Runs the service on a thread of the test's own process, on a free loopback port."""

import socket
import threading
import time
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import httpx
import pandas as pd
from conftest import simulate

from tefd_tf.data.options import ReadOptions
from tefd_tf.model import load
from tefd_tf.service import models
from tefd_tf.service.plant import Policy
from tefd_tf.service.server import Wiring, open_service
from tefd_tf.service.state.folder import id_of

PATIENCE = 180  # seconds; only a failing test ever waits so long
START = 1_740_787_200  # 2025-03-01, UTC
_loaded = {}


def load_once(folder):
    """So that each model is compiled once, however many services use it."""
    if id_of(folder) not in _loaded:
        _loaded[id_of(folder)] = load(folder)
    return _loaded[id_of(folder)]


def client_of(url, **options):
    return httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False, **options)


@contextmanager
def running(model, state, reading=None, silence=1e6, keep_days=30, **wiring):
    """Yields a client, whose `service` is the one that it calls."""
    reading = ReadOptions(**{"unit": "unit"} if reading is None else reading)
    policy = Policy(reading, silence=silence, keep_days=keep_days)
    with (
        patch.object(models, "load", load_once),
        open_service(model, state, policy, Wiring(**wiring)) as service,
        client_of(service.url) as client,
    ):
        thread = threading.Thread(target=service.run)
        thread.start()
        try:
            client.service = service
            yield client
        finally:
            service.server.should_exit = True
            thread.join()


def until(condition):
    """Waits for `condition` to give something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@cache
def _run(fault, seed):
    classes = tuple(dict.fromkeys(["normal", fault]))
    runs = simulate(1, rows=240, seed=seed, classes=classes).select([len(classes) - 1])
    return runs.to_frame().drop(columns=["run", "label"]).astype(float).round(3)


def table_of(unit, *faults, seed=10):
    """For conftest's model: 240 rows a minute apart for each fault, which begins at the 100th."""
    table = pd.concat([_run(fault, seed + n) for n, fault in enumerate(faults)], ignore_index=True)
    table["time"] = START + 60 * table.index
    table.insert(0, "unit", unit)
    return table


def records(table):
    return table.astype(object).where(table.notna(), None).to_dict("records")


def send(client, table):
    return client.post("/api/rows", json=records(table)).raise_for_status().json()


def get(client, path, **query):
    return client.get(path, params=query).raise_for_status().json()


def post(client, path, /, **fields):
    return client.post(path, json=fields).raise_for_status().json()


def states_of(client, unit):
    return [row["state"] for row in get(client, "/api/rows", unit=unit)]


def diagnosed(model, table):
    return model.diagnose(table, unit="unit")["state"].tolist()


def alarms_in(client):
    """As `alarms_of` gives them."""
    found = get(client, "/api/alarms")
    return sorted((each["unit"], each["start"], each["end"]) for each in found)


def alarms_of(model, table):
    """Unit, start and end of each alarm of `tefd diagnose`. One that stands has no end."""
    last = table.groupby("unit")["time"].last()
    return sorted(
        (each.unit, each.start, each.end if each.cleared or each.end != last[each.unit] else None)
        for each in model.alarms(table, unit="unit").itertuples()
    )
