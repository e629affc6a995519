"""Loads `tefd serve` with many units that each send a row a second, and then with too many rows.

    python -m benchmarks.service tefd-demo/model --units 1000 --seconds 600

The model must be of Tennessee Eastman's 52 sensors. The sender runs on the same machine.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import chain, product
from pathlib import Path

import httpx
import numpy as np

from tefd_tf.datasets import load_braatz
from tefd_tf.datasets.plant import PERIOD, TEST_ONSET

FAULTY_EVERY = 20  # one unit in so many runs into a fault
FAULTS = (1, 4, 6, 7, 14)
SENDERS = 200  # requests that may be under way at once
FLOOD_ROWS_PER_UNIT = 60


class Rows:
    """Each unit's rows as JSON. Their stamps are the model's period apart."""

    def __init__(self) -> None:
        runs = load_braatz()[1]
        self._texts = {
            run: [
                json.dumps(dict(zip(runs.sensors, row, strict=True)))[1:]
                for row in runs.select([run]).values.astype(str).astype(float).tolist()
            ]
            for run in (0, *FAULTS)
        }

    def body(self, units: range, steps: range) -> str:
        return f"[{','.join(self._row(unit, step) for step in steps for unit in units)}]"

    def _row(self, unit: int, step: int) -> str:
        run = 0 if unit % FAULTY_EVERY else FAULTS[unit // FAULTY_EVERY % len(FAULTS)]
        texts = self._texts[run]
        text = texts[(step + unit * 7 % TEST_ONSET) % len(texts)]  # out of step with each other
        return f'{{"unit": "u{unit}", "time": {step * PERIOD}, {text}'


@contextmanager
def service(model: Path) -> Iterator[httpx.Client]:
    with tempfile.TemporaryDirectory() as state:
        options = ["--state", state, "--unit", "unit", "--port", "0"]
        command = [sys.executable, "-m", "tefd_tf", "serve", str(model), *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                url = process.stdout.readline().split()[-1]
                with httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
                    yield client
            finally:
                process.terminate()


def metric(client: httpx.Client, name: str) -> float:
    found = re.search(rf"^{re.escape(name)} (\S+)$", client.get("/metrics").text, re.M)
    return float(found[1]) if found else float("nan")


def hold(client: httpx.Client, rows: Rows, groups: list[range], seconds: int) -> None:
    """Each group's request is due once a second. Its delay counts from then, not from sending."""
    began, delays = time.monotonic() + 1, np.zeros((seconds, len(groups)))
    statuses: list[int] = []

    def send(own: range) -> None:
        with closing(connect(client)) as connection:
            for step, place in product(range(seconds), own):
                due = began + step + place / len(groups)
                time.sleep(max(due - time.monotonic(), 0))
                body = rows.body(groups[place], range(step, step + 1))
                statuses.extend(until_taken(connection, body))
                delays[step, place] = time.monotonic() - due

    used, memory = metric(client, "process_cpu_seconds_total"), {}
    with ThreadPoolExecutor(SENDERS) as pool:
        sending = [pool.submit(send, range(n, len(groups), SENDERS)) for n in range(SENDERS)]
        for share in (0.1, 0.25, 0.5, 0.75, 1):
            time.sleep(max(began + share * seconds - time.monotonic(), 0))
            memory[share * seconds] = metric(client, "process_resident_memory_bytes") / 1e6
        for sender in sending:
            sender.result()
    used = metric(client, "process_cpu_seconds_total") - used
    sent = seconds * groups[-1].stop
    print(f"Rows sent: {sent:,}. Stored: {stored(client):,}. Answers: {dict(Counter(statuses))}.")
    p50, p99, most = np.quantile(delays, [0.5, 0.99, 1])
    worst = f"longest {most:.3f} s, in second {delays.max(axis=1).argmax()}"
    print(f"Delay: median {p50:.3f} s, 99th percentile {p99:.3f} s, {worst}.")
    print("Memory:", ", ".join(f"{size:,.0f} MB at {at:g} s" for at, size in memory.items()))
    print(f"Processor time: {1e3 * used / sent:.2f} ms a row.")
    print(f"Alarms: {len(client.get('/api/alarms').json()):,}.")


def flood(client: httpx.Client, rows: Rows, units: int, first: int) -> None:
    """Many senders at once, each with a backlog, as after a network's outage."""
    steps, before = range(first, first + FLOOD_ROWS_PER_UNIT), stored(client)
    bodies = [rows.body(range(n, min(n + 10, units)), steps) for n in range(0, units, 10)]
    began = time.monotonic()

    def send(body: str) -> list[int]:
        with closing(connect(client)) as connection:
            return until_taken(connection, body)

    with ThreadPoolExecutor(SENDERS) as pool:
        statuses = Counter(chain.from_iterable(pool.map(send, bodies)))
    taken, seconds = stored(client) - before, time.monotonic() - began
    print(f"Flood: {units * len(steps):,} rows sent at once, {taken:,} stored in {seconds:.1f} s.")
    print(f"Answers: {dict(statuses)}. A 503 is pushed back, and sent again.")


def connect(client: httpx.Client) -> HTTPConnection:
    """httpx would take as much of the processor for a small request as the service does."""
    return HTTPConnection(client.base_url.host, client.base_url.port)


def until_taken(connection: HTTPConnection, body: str) -> list[int]:
    """The status of each attempt."""
    statuses = []
    while True:
        connection.request("POST", "/api/rows", body.encode())
        answer = connection.getresponse()
        text = answer.read()
        statuses.append(answer.status)
        if answer.status == 200:
            return statuses
        if answer.status != 503:
            raise RuntimeError(text)
        time.sleep(float(answer.headers["Retry-After"]))


def stored(client: httpx.Client) -> int:
    return int(metric(client, 'tefd_rows_total{outcome="accepted",source="http"}'))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--units", type=int, default=1_000)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--per-request", type=int, default=50, help="units that share a gateway")
    options = parser.parse_args()
    units, size, rows = options.units, options.per_request, Rows()
    groups = [range(first, min(first + size, units)) for first in range(0, units, size)]
    with service(options.model) as client:
        print(f"{units:,} units for {options.seconds} s, {size} to a request.")
        hold(client, rows, groups, options.seconds)
        flood(client, rows, units, options.seconds)


if __name__ == "__main__":
    main()
