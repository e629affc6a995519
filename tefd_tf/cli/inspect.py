"""`tefd inspect`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tefd_tf.cli.console import say, say_table
from tefd_tf.cli.reading import training_options
from tefd_tf.data.options import ReadOptions, flag
from tefd_tf.data.schema import Schema, Tag
from tefd_tf.storage import folder as storage

if TYPE_CHECKING:
    from tefd_tf.data.runs import Runs
    from tefd_tf.reading import Reading
    from tefd_tf.reading.columns.tags import TagReport


@training_options
def inspect(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA... | MODEL", help="Tables, folders, a database's URL, or a model."
        ),
    ],
    reading: ReadOptions,
) -> None:
    """Show what is read from data, tag by tag, or what a model expects."""
    if any((data[0] / name).is_file() for name in (storage.METADATA, storage.NETWORK)):
        _say_model(data[0])
        return
    from tefd_tf.reading import read_training

    _say_data(read_training(data, reading))


def _say_data(reading: Reading) -> None:
    runs, reports = reading.runs, reading.reports
    used = sum(report.tag is not None for report in reports)
    say(f"Rows: {len(runs.values):,}")
    shortest, longest = runs.lengths.min(), runs.lengths.max()
    lengths = f"{shortest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
    say(f"Runs: {len(runs):,}, of {lengths} rows")
    if runs.groups is not None:
        say(f"Groups: {len(set(runs.groups)):,}")
    if reading.seconds is not None:
        seconds = reading.seconds
        first, last = reading.clock.show(seconds[[seconds.argmin(), seconds.argmax()]])
        say(f"Time: {first} to {last}")
    _say_layout(reading.schema)
    if reading.schema.max_gap:
        say(f"Gaps: {reading.gaps:,}")
    say(f"Tags: {len(reports)}, of which {used} are read and {len(reports) - used} left out\n")
    say_table([_tag_row(report, reading.schema, runs.units) for report in reports])
    say()
    _say_classes(runs)
    if reading.notes:
        say("\n" + "\n".join(reading.notes))


def _say_layout(schema: Schema) -> None:
    """What a model remembers of how its data is written."""
    for name, value in schema.options.given().items():
        say(f"{flag(name)}: {', '.join(value) if isinstance(value, tuple) else value}")
    if schema.decimal:
        say(f"Decimal mark: {schema.decimal}")
    if schema.zero_is_good:
        say(f"A flag of 0 means good in: {', '.join(schema.zero_is_good)}")
    if schema.period is None:
        say("Period: unknown")
        return
    grid = ", on a regular grid" if schema.grid else ""
    gap = f"; more than {schema.max_gap:g} s without a row ends a run" if schema.max_gap else ""
    say(f"Period: {schema.period:g} s{grid}{gap}")


def _kind(tag: Tag | None) -> str:
    if tag is None:
        return "left out"
    return f"{len(tag.states)} states" if tag.states else "0 or 1" if tag.switch else "number"


def _hold(tag: Tag | None, schema: Schema) -> str:
    if tag is None or not tag.hold:
        return ""
    return f"{tag.hold * schema.period:g} s" if schema.period else f"{tag.hold} rows"


def _tag_row(report: TagReport, schema: Schema, units: Mapping[str, str]) -> dict[str, str]:
    from tefd_tf.reading.columns.names import listing
    from tefd_tf.reading.columns.values import split_unit

    tag, tally = report.tag, report.tally
    row = {"tag": report.name, "read as": _kind(tag)}
    row |= dict.fromkeys(["readings", "unusable", "filled", "missing", "hold", "min", "max"], "")
    if tag is None or tally is None:
        return row | {"remark": report.remark}
    counts = {
        "readings": tally.good,
        "unusable": tally.bad,
        "filled": report.filled,
        "missing": report.missing,
    }
    row |= {name: f"{count:,}" for name, count in counts.items()} | {"hold": _hold(tag, schema)}
    if not tag.states:
        row |= {"min": f"{tally.low:g}", "max": f"{tally.high:g}"}
    remarks = ["constant"] if tally.low == tally.high else []
    if remarks and not tally.texts:
        row["read as"] = "number"  # a constant 0 need not be a switch
    remarks += [f"in {unit}"] if (unit := units.get(tag.name, tag.unit)) else []
    texts = [text for text, _ in tally.texts.most_common()]
    if texts := [text for text in texts if tag.states or not split_unit(text)[1]]:
        remarks.append(listing(texts, 4))
    return row | {"remark": "; ".join(remarks)}


def _say_classes(runs: Runs) -> None:
    if runs.labels is None:
        say("There are no labels, so `tefd fit` would take every row as normal.")
        return
    import numpy as np

    events, rows = (
        np.bincount(codes[codes >= 0], minlength=len(runs.classes))
        for codes in (runs.events()[2], runs.labels)
    )
    say_table(
        [
            {"class": name, "independent events": f"{events[i]:,}", "rows": f"{rows[i]:,}"}
            for i, name in enumerate(runs.classes)
        ]
    )


def _say_model(folder: Path) -> None:
    saved = storage.read_metadata(folder)
    try:
        schema = Schema.from_dict(saved["schema"])
        network, history, classes = saved["settings"]["network"], saved["history"], saved["classes"]
        descriptions, units = dict(saved["descriptions"]), dict(saved["units"])
    except (KeyError, TypeError, ValueError) as error:
        raise storage.damaged(folder, repr(error)) from error
    say(f"Network: {network}, reading the last {history} rows")
    say(f"Classes, normal first: {', '.join(classes)}")
    _say_layout(schema)
    say(f"Sensors: {len(schema.sensors)}, in the order that exports take them\n")
    say_table(
        [
            {
                "sensor": sensor,
                "read as": _kind(tag),
                "hold": _hold(tag, schema),
                "unit": units.get(sensor, tag.unit),
                "description": descriptions.get(sensor, ""),
            }
            for tag in schema.tags
            for sensor in tag.sensors
        ]
    )
