"""The report: one HTML file with no script and nothing to fetch."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.colors import to_hex

from tefd_tf.alarms.excerpts import run_around
from tefd_tf.alarms.explain import explain_alarm, explained_rows
from tefd_tf.alarms.log import AlarmLog, alarm_log
from tefd_tf.alarms.table import describe_alarms, locate
from tefd_tf.data.runs import NORMAL, Runs
from tefd_tf.data.states import state_names
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.evaluation.results import Evaluation, right_states
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.progress import bar
from tefd_tf.reading import Reading
from tefd_tf.report import timeline, trends, wording
from tefd_tf.report.images import data_uri
from tefd_tf.storage.files import staged

if TYPE_CHECKING:
    from tefd_tf.alarms.machine import Alarm
    from tefd_tf.inference.predictor import Predictor

# These keep the file under 15 MB whatever the data. The page says what they left out.
MAX_STRIPS = 500
MAX_LISTED_ALARMS = 1_000
MAX_PLOTTED_ALARMS = 100
ROWS_BEFORE, ROWS_AFTER = 60, 140  # plotted around the first row that is explained


def write_report(
    target: Path,
    model: Predictor,
    reading: Reading,
    diagnosis: Diagnosis,
    evaluation: Evaluation | None = None,
    delays: Delays = DEFAULT_DELAYS,
) -> None:
    """With an `evaluation`, the page also shows the truth and the scores."""
    runs = reading.runs
    log = alarm_log(diagnosis, runs.bounds, delays)
    alarms = log.alarms
    figures = {
        "Rows": f"{len(runs.values):,}",
        "Runs": f"{len(runs):,}",
        "Alarms": f"{len(alarms):,}",
    }
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    html = templates.get_template("page.html.j2").render(
        model=model,
        delays=delays,
        figures=figures | (wording.headline(evaluation) if evaluation else {}),
        timeline=_timeline(reading, diagnosis, log, with_truth=evaluation is not None),
        alarm_count=len(alarms),
        alarms=_alarms(model, reading, diagnosis, log),
        band_sigmas=trends.BAND_SIGMAS,
        evaluation=evaluation,
        faults=wording.fault_rows(evaluation) if evaluation else [],
        caveats=wording.caveats(evaluation) if evaluation else [],
        notes=reading.notes,
        missing=_missing_shares(runs),
    )
    with staged(target) as draft:
        draft.write_text(html, encoding="utf-8")


def _timeline(
    reading: Reading, diagnosis: Diagnosis, log: AlarmLog, with_truth: bool
) -> dict[str, Any]:
    runs = reading.runs
    names = state_names(diagnosis.classes)
    colours = timeline.state_colours(len(diagnosis.classes))
    bands = {"state": diagnosis.state, "alarm": log.shown()}
    if with_truth and runs.labels is not None:
        bands = {"truth": right_states(runs.classes, diagnosis)[runs.labels], **bands}

    all_starts, all_stops = timeline.lines(runs.bounds)
    alarmed = np.add.reduceat(bands["alarm"] != NORMAL, all_starts, dtype=int)
    chosen = _largest(alarmed, MAX_STRIPS)
    starts, stops = all_starts[chosen], all_stops[chosen]
    keys, first = locate(reading, starts)
    last = locate(reading, stops - 1)[1]
    strips = []
    for line, run in enumerate(keys.itertuples(index=False)):
        codes = {band: rows[starts[line] : stops[line]] for band, rows in bands.items()}
        counts = np.bincount(codes["alarm"], minlength=1)
        counts[NORMAL] = 0
        strips.append(
            {
                "run": run,
                "first": first[line],
                "last": last[line],
                "image": data_uri(timeline.strip(list(codes.values()), colours)),
                "alarm": names[counts.argmax()] if counts.any() else "",
            }
        )
    used = np.unique(np.concatenate([np.unique(codes) for codes in bands.values()]))
    return {
        "bands": list(bands),
        "strips": strips,
        "total": len(all_starts),
        "legend": {names[code]: to_hex(colours[code]) for code in used[used >= 0]},
    }


def _alarms(
    model: Predictor, reading: Reading, diagnosis: Diagnosis, log: AlarmLog
) -> list[dict[str, Any]]:
    runs = reading.runs
    alarms = log.alarms
    table = describe_alarms(reading, diagnosis, log, model)
    table = table.iloc[_largest(table["rows"].to_numpy(), MAX_LISTED_ALARMS)]
    plotted = set(table.index[_largest(table["rows"].to_numpy(), MAX_PLOTTED_ALARMS)])
    keys = locate(reading, np.array([alarms[index].start for index in table.index], int))[0]
    plot = trends.TrendPlot(runs.period)
    entries = []
    with bar("Drawing the report", len(table)) as advance:
        for (index, row), run in zip(table.iterrows(), keys.itertuples(index=False), strict=True):
            alarm = alarms[index]
            suspects = explain_alarm(model, runs, diagnosis, alarm, top=trends.PANELS)
            image = None
            if index in plotted and suspects:
                sensors = [model.sensors.index(suspect.sensor) for suspect in suspects]
                image = _trend_image(plot, model, runs, diagnosis, alarm, sensors)
            lasted = wording.duration(row["rows"] * (runs.period or 1), runs.period)
            entries.append(
                dict(row, number=index + 1, run=run, lasted=lasted, suspects=suspects, image=image)
            )
            advance(1)
    return entries


def _trend_image(
    plot: trends.TrendPlot,
    model: Predictor,
    runs: Runs,
    diagnosis: Diagnosis,
    alarm: Alarm,
    sensors: list[int],
) -> str:
    explained = explained_rows(diagnosis, alarm)[0]
    run_start, run_stop = run_around(runs, alarm.start)
    first = max(run_start, explained - ROWS_BEFORE)
    values = runs.values[first : min(run_stop, explained + ROWS_AFTER), sensors]
    normal, spread = model.normal_value[sensors], model.normal_spread[sensors]
    return data_uri(plot.draw(values, normal, spread, alarm.start - first, alarm.end - first))


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """Indices of the `count` largest, in their own order."""
    return np.sort(np.argsort(-sizes, kind="stable")[:count])


def _missing_shares(runs: Runs) -> dict[str, float]:
    shares = np.isnan(runs.values).mean(axis=0)
    return {runs.sensors[i]: float(shares[i]) for i in np.argsort(-shares) if shares[i] > 0}
