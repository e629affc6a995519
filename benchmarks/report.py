"""Measures the report's size and opening time, and renews its picture in the docs."""

import io
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from PIL import Image

from benchmarks.browser import chromium, open_report
from tefd_tf.evaluation import evaluate
from tefd_tf.model import load
from tefd_tf.reading import read_with
from tefd_tf.report.page import write_report

OPENINGS = 3
COPY_SHIFT = 17  # rows left off each copy, so that thinned copies differ and do not compress away
PICTURE_WIDTH = 1_200

app = typer.Typer(add_completion=False)


@app.command()
def measure(
    model: Path,
    data: Path,
    events: Annotated[
        Path | None, typer.Option(help="The event log, if no column labels it.")
    ] = None,
    rows: Annotated[int, typer.Option(help="Repeat the data, as one run, to so many rows.")] = 0,
    keep: Annotated[Path | None, typer.Option(help="Write the report here.")] = None,
) -> None:
    """The report of `tefd evaluate` on labelled DATA."""
    fitted = load(model)
    reading = read_with(fitted.schema, data, labels=True, events=events)
    if rows:
        runs, row = reading.runs, np.arange(rows)
        table = runs.to_frame().drop(columns=["run", "time"])
        table = table.iloc[row % (len(table) - COPY_SHIFT)]
        table.insert(0, "time", pd.to_datetime(row * (runs.period or 1), unit="s", origin="2025"))
        options = replace(fitted.schema.options, time="time", label="label", events=None)
        reading = read_with(replace(fitted.schema, options=options), table, labels=True)
    diagnosis = fitted.diagnose_runs(reading.runs)
    result = evaluate(reading.runs, diagnosis)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        report, began = keep or Path(folder, "report.html"), time.perf_counter()
        write_report(report, fitted, reading, diagnosis, result, title=data.name)
        writing, openings = time.perf_counter() - began, []
        for _ in range(OPENINGS):
            with browser.new_page() as page:
                began = time.perf_counter()
                open_report(page, report)
                openings.append(time.perf_counter() - began)
        print(
            f"{len(reading.runs.values):,} rows of {len(fitted.sensors)} sensors: "
            f"{report.stat().st_size / 1e6:.1f} MB, written in {writing:.0f} s, "
            f"usable after {min(openings):.2f} to {max(openings):.2f} s."
        )


@app.command()
def picture(report: Path, out: Path = Path("docs/report.png")) -> None:
    """Photographs the top of REPORT, such as the demo's, above its first trend."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": PICTURE_WIDTH, "height": 900})
        open_report(page, report)
        whole = Image.open(io.BytesIO(page.screenshot(full_page=True)))
        edges = [
            page.locator(selector).first.evaluate(f"part => part.getBoundingClientRect().{edge}")
            for selector, edge in (
                ("#timeline", "bottom"),
                ("#evidence", "top"),
                ("figure", "bottom"),
            )
        ]
    pixels, (timeline_end, evidence_start, trend_end) = np.asarray(whole), map(round, edges)
    kept = np.vstack([pixels[: timeline_end + 16], pixels[evidence_start:trend_end]])
    Image.fromarray(kept).save(out, optimize=True)


if __name__ == "__main__":
    app()
