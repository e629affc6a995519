"""How the service is doing, for `/health` and for Prometheus."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from tefd_tf.data.states import NO_DATA
from tefd_tf.service.engine import Engine
from tefd_tf.service.sources.source import OUTCOMES, Source, Tally
from tefd_tf.service.state import events
from tefd_tf.service.state.folder import StateFolder
from tefd_tf.service.targets import Target

# By field of a source's health: the gauge's name, and what it means.
_SOURCE_GAUGES = {
    "connected": ("tefd_source_connected", "Whether the source is connected."),
    "lag_seconds": ("tefd_source_lag_seconds", "Since the source last gave a new row."),
    "behind_seconds": ("tefd_source_behind_seconds", "Since the time of its latest row."),
}


class Health(Collector):
    """Attributes:
    http: counts the rows of `POST /api/rows`.
    delay: times those requests.
    """

    def __init__(
        self,
        folder: StateFolder,
        engine: Engine,
        sources: Sequence[Source],
        targets: Sequence[Target],
    ) -> None:
        self._folder, self._engine, self._sources, self._targets = folder, engine, sources, targets
        self.http, self.registry = Tally(), CollectorRegistry()
        self.delay = Histogram(
            "tefd_request_seconds", "Until sent rows are diagnosed.", registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def summary(self) -> dict[str, Any]:
        engine, plant = self._engine, self._engine.plant
        units = [unit for unit in list(plant.units.values()) if not unit["finished"]]
        states = Counter(unit["state"] for unit in units)
        with self._folder.reading() as db:
            logged = events.last_id(db)
        links = [*self._sources, *self._targets]
        troubles = [
            engine.trouble,
            None if units else "No unit has sent a row.",
            states[NO_DATA] and f"No data from {states[NO_DATA]:,} of {len(units):,} units.",
            *(link.trouble and f"{link.name}: {link.trouble}" for link in links),
        ]
        return {
            "status": "failing" if engine.trouble else "degraded" if any(troubles) else "ok",
            "troubles": [trouble for trouble in troubles if trouble],
            "model": plant.served.id,
            "units": dict(states),
            "waiting_rows": engine.waiting_rows,
            "sources": [
                _of_source("http", None, self.http),
                *(_of_source(each.name, each.trouble, each.tally) for each in self._sources),
            ],
            "targets": [
                {"name": each.name, "connected": not each.trouble, "unsent": logged - each.sent}
                for each in self._targets
            ],
        }

    def collect(self) -> Iterator[Metric]:
        summary = self.summary()
        yield GaugeMetricFamily("tefd_healthy", "Whether all is well.", summary["status"] == "ok")
        yield GaugeMetricFamily("tefd_waiting_rows", "Not yet stored.", summary["waiting_rows"])
        yield _gauge("tefd_units", "Units by their state.", "state", summary["units"])
        unsent = {target["name"]: target["unsent"] for target in summary["targets"]}
        yield _gauge("tefd_unsent_events", "Log entries not yet confirmed.", "target", unsent)
        for field, (name, text) in _SOURCE_GAUGES.items():
            yield _gauge(name, text, "source", {s["name"]: s[field] for s in summary["sources"]})
        rows = CounterMetricFamily(
            "tefd_rows", "What became of rows.", labels=["source", "outcome"]
        )
        for source in summary["sources"]:
            for outcome in OUTCOMES:
                rows.add_metric([source["name"], outcome], source[outcome])
        yield rows


def _of_source(name: str, trouble: str | None, tally: Tally) -> dict[str, Any]:
    now = time.time()
    return {
        "name": name,
        "connected": trouble is None,
        "lag_seconds": round(now - tally.heard, 3),
        "behind_seconds": tally.newest and round(now - tally.newest, 3),
        **{outcome: tally.counts[outcome] for outcome in OUTCOMES},
        "last_refusal": tally.last_refusal,
    }


def _gauge(name: str, text: str, label: str, values: dict[str, Any]) -> Metric:
    gauge = GaugeMetricFamily(name, text, labels=[label])
    for key, value in values.items():
        if value is not None:
            gauge.add_metric([key], value)
    return gauge
