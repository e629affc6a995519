import re
from importlib import metadata
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tefd_tf.cli import app

SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public data sets are absent")


def inspect(*arguments):
    result = CliRunner().invoke(app, ["inspect", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return re.sub(" +", " ", result.output)


def test_every_tag_of_a_real_historian_export_is_accounted_for():
    export = "bibmon/real_process_data/real_process_data.csv"
    output = inspect(metadata.distribution("bibmon").locate_file(export))
    assert re.findall(r"^tag(\d+) ", output, re.MULTILINE) == list(map(str, range(108)))
    assert output.count("constant") == 14
    assert "Period: 300 s" in output
    assert re.search(r"tag70 number 2,843 326 0 326 .*'Bad'", output)


def test_a_model_lists_its_sensors_in_order(model, model_folder):
    lines = inspect(model_folder).splitlines()[-len(model.sensors) :]
    assert tuple(line.split()[0] for line in lines) == model.sensors


@needs_shared
def test_the_lathe_needs_only_its_event_log():
    output = inspect(SHARED / "lathe/signals.csv.gz", "--events", SHARED / "lathe/events.csv")
    assert "Runs: 100," in output and "Period: 1 s" in output
    assert "Tags: 72, of which 70 are read" in output
    assert "MPA is stuck 8 " in output


@needs_shared
def test_the_wells_are_grouped_and_their_transients_merged():
    output = inspect(SHARED / "wells", "--group", "well", "--relabel", "102=2")
    assert "Runs: 34," in output and "Groups: 12" in output
    assert "\n2 14 7,866" in output
