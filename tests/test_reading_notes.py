"""What Python and the command line tell of guesses and of options."""

import json
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from typer.testing import CliRunner

import tefd_tf
from tefd_tf.cli import app
from tefd_tf.reading import ReadingWarning
from tests.plant_tables import plant, read

TABLE = plant()


def test_guesses_are_warned_of_and_plain_columns_are_not():
    with pytest.warns(ReadingWarning, match=r"Took 'when' for `time=`.*Left out 'n'"):
        read(TABLE.rename(columns={"time": "when"}).assign(n=np.arange(60))).warn()
    with warnings.catch_warnings(action="error"):
        assert read(TABLE.assign(run=1), ignore="pump").warn().notes


def test_fit_and_the_classifier_warn_before_they_train():
    table = TABLE.assign(n=np.arange(60))
    with warnings.catch_warnings(action="error", category=ReadingWarning):
        with pytest.raises(ReadingWarning, match="'n'"):
            tefd_tf.fit(table)
        with pytest.raises(ReadingWarning, match="'n'"):
            tefd_tf.FaultClassifier().fit(table.drop(columns="label"), table["label"])


def test_a_models_tables_carry_the_notes(model, test_runs):
    table = test_runs.select([2]).to_frame().drop(columns="speed", index=5)
    for method in (model.diagnose, model.alarms, model.explain):
        with pytest.warns(ReadingWarning, match="missing throughout: 'speed'") as caught:
            notes = method(table).attrs["notes"]
        assert "Rows that were lost, taken as blank: 1." in notes
        assert [each.filename for each in caught if each.category is ReadingWarning] == [__file__]


def test_an_error_names_keywords_in_python_and_flags_on_the_command_line(tmp_path):
    TABLE.assign(time="01/02/2024 08:00").to_csv(tmp_path / "a.csv", index=False)
    result = CliRunner().invoke(app, ["inspect", str(tmp_path / "a.csv")])
    assert "Pass --day-first or --month-first." in result.output
    with pytest.raises(tefd_tf.InputError, match="Pass `day_first=True` or `day_first=False`"):
        read(tmp_path / "a.csv")


def test_a_console_that_lacks_a_letter_still_shows_the_table(tmp_path):
    TABLE.rename(columns={"flow": "Δp"}).to_csv(tmp_path / "a.csv", index=False)
    command = [sys.executable, "-m", "tefd_tf", "inspect", tmp_path / "a.csv"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"\\u0394p" in subprocess.run(command, env=environment, capture_output=True).stdout


def test_the_monitor_reads_grouped_numbers_below_a_banner(model, model_folder, test_runs):
    table = test_runs.select([2]).to_frame().drop(columns="label").head(40).round({"speed": 0})
    lines = table.assign(speed=table["speed"].map("{:,.0f}".format)).to_csv(index=False)
    command = ["monitor", str(model_folder), "--states"]
    result = CliRunner().invoke(app, command, input="# Line 2, live\n" + lines)
    scores = [json.loads(line)["score"] for line in result.stdout.splitlines() if '"row"' in line]
    np.testing.assert_allclose(scores, model.diagnose(table)["score"], atol=1e-4)
