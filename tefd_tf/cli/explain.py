"""`tefd explain`."""

from pathlib import Path
from typing import Annotated

import typer

from tefd_tf.cli.arguments import (
    Data,
    Model,
    OffDelay,
    OnDelay,
    OutTable,
    RenameDelay,
    Top,
    check_output_files,
    table_path,
)
from tefd_tf.cli.console import note, say
from tefd_tf.cli.diagnose import read_and_diagnose
from tefd_tf.cli.reading import diagnosis_options
from tefd_tf.data.options import ReadOptions
from tefd_tf.delays import Delays


@diagnosis_options
def explain(
    model: Model,
    data: Data,
    out: OutTable,
    reading: ReadOptions,
    sensor_map: Annotated[
        Path | None,
        typer.Option(
            "--map",
            metavar="FILE",
            callback=table_path,
            help="Also write each sensor's share at each row of each alarm.",
        ),
    ] = None,
    attention: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=table_path,
            help="Also write attn_cnn's attention to each sensor at each row of each alarm.",
        ),
    ] = None,
    top: Top = 5,
    on_delay: OnDelay = Delays.on,
    off_delay: OffDelay = Delays.off,
    rename_delay: RenameDelay = Delays.rename,
) -> None:
    """Write each alarm with its ranked sensors: share, direction, and value against normal."""
    delays = Delays(on_delay, off_delay, rename_delay)
    check_output_files([out, sensor_map, attention], [model, *data])

    from tefd_tf.alarms.attention import require_attention
    from tefd_tf.alarms.explain import attention_tables, contribution_tables, explain_alarms
    from tefd_tf.alarms.log import alarm_log
    from tefd_tf.model import load
    from tefd_tf.storage.tables import write_table

    fitted = load(model)
    if attention:
        require_attention(fitted)
    whole, diagnosis = read_and_diagnose(fitted, data, reading)
    table = explain_alarms(fitted, whole, diagnosis, delays, top)
    write_table(out, [table])
    explained = int((table["rank"] == 1).sum())
    if silent := len(alarm_log(diagnosis, whole.runs.bounds, delays).alarms) - explained:
        note(f"{silent:,} alarms are left out: they have no sensor to blame, as with lost data.")
    say(f"Wrote {explained:,} alarms to {out}.")
    if sensor_map:
        write_table(sensor_map, contribution_tables(fitted, whole, diagnosis, delays))
        say(f"Wrote the time-by-sensor map to {sensor_map}.")
    if attention:
        write_table(attention, attention_tables(fitted, whole, diagnosis, delays))
        say(f"Wrote the attention map to {attention}.")
