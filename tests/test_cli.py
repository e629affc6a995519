import errno
import json
import shutil
import subprocess
import sys
import threading
from importlib import metadata

import pandas as pd
import pytest
from typer.testing import CliRunner

from tefd_tf.cli import app
from tefd_tf.data import disk
from tefd_tf.storage import tables


@pytest.fixture
def table(test_runs):
    return test_runs.to_frame()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model, model_folder, table):
    """The working folder holds `model` and `test.csv`. The model is not compiled anew each time."""
    import tefd_tf.model

    load = tefd_tf.model.load
    monkeypatch.setattr(tefd_tf.model, "load", lambda p: model if p.name == "model" else load(p))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_folder, "model")
    table.to_csv("test.csv", index=False)
    return tmp_path


def tefd(command, stdin=None, status=0):
    result = CliRunner().invoke(app, command.split(), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def diagnosed(table):
    table.to_csv("in.csv", index=False)
    tefd("diagnose model in.csv --out out.csv")
    return pd.read_csv("out.csv", dtype={"suspect": "str"})


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tefd_tf", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rsplit("|")[-1].strip() for line in shown.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "keras", "matplotlib"}
    assert "diagnose" in shown.stdout


def test_fit_names_the_device_first_and_ends_with_what_it_cannot_tell_apart(train_runs, folder):
    table = train_runs.to_frame().astype({"label": str})
    ghost = table["run"].isin(["1", "2"]) & (table["time"] > 9000)
    table.loc[ghost, "label"] = "[bold]ghost[/red]"
    table.to_csv("train.csv", index=False)
    lines = tefd("fit train.csv --label label --window 36 --out new").stdout.splitlines()
    assert "backend" in lines[0]
    assert any(line.split()[:3] == ["leak", "4", "560"] for line in lines)
    assert lines[-1].startswith("Cannot tell '[bold]ghost[/red]' from normal")
    assert any(line.split()[:1] == ["pressure"] for line in lines)
    assert {path.name for path in folder.iterdir()} == {"model", "new", "test.csv", "train.csv"}


def test_diagnose_writes_a_row_per_input_row_in_input_order(model, table):
    shuffled = table.sample(frac=1, random_state=0)
    written, expected = diagnosed(shuffled), model.diagnose(table).iloc[shuffled.index]
    chances = [f"p_{name}" for name in model.classes]
    assert list(written) == ["run", "time", "state", "fault", "score", *chances, "suspect"]
    assert written["time"].tolist() == shuffled["time"].tolist()
    assert written["state"].tolist() == expected["state"].tolist()


def test_labels_and_later_rows_change_nothing(table):
    original = diagnosed(table)
    shuffled = table.assign(label=table["label"].sample(frac=1, random_state=0).to_numpy())
    pd.testing.assert_frame_equal(diagnosed(shuffled), original, check_exact=True)
    pd.testing.assert_frame_equal(
        diagnosed(table.drop(columns="label")), original, check_exact=True
    )
    late = table["time"] > 7000
    changed = diagnosed(table.assign(flow=table["flow"].mask(late, 1e4)))
    pd.testing.assert_frame_equal(changed[~late], original[~late], atol=1e-5)
    assert (changed["score"] != original["score"])[late].any()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_streaming_in_small_chunks_gives_the_result_of_one_piece(suffix, monkeypatch, folder):
    tefd(f"diagnose model test.csv --out whole.{suffix} --report report.html")
    monkeypatch.setattr(disk, "BLOCK_CELLS", 6 * 333)
    tefd(f"diagnose model test.csv --out chunks.{suffix}")
    read = getattr(pd, f"read_{suffix}")
    pd.testing.assert_frame_equal(read(f"chunks.{suffix}"), read(f"whole.{suffix}"), atol=1e-4)
    assert "<title>test.csv</title>" in (folder / "report.html").read_text(encoding="utf-8")


def test_diagnose_says_which_tags_are_missing(table):
    table.drop(columns="valve").to_csv("in.csv", index=False)
    assert "valve" in tefd("diagnose model in.csv --out out.csv").stderr


def test_formulas_stay_text_in_a_csv_and_numbers_stay_numbers(folder):
    cells = ["=1+1", "+cmd", "-10% flow", "@SUM(A1)", " =1", "-1", "+2.5e3", "a=b"]
    table = pd.DataFrame({"=tag": cells, "state": pd.Categorical(cells), "score": -1.5})
    tables.write_table(folder / "out.csv", [table])
    written = pd.read_csv("out.csv")
    expected = [f"'{cell}" for cell in cells[:5]] + cells[5:]
    assert written["'=tag"].tolist() == written["state"].tolist() == expected
    tables.write_table(folder / "out.parquet", [table])
    assert pd.read_parquet("out.parquet")["=tag"].tolist() == cells


def test_evaluate_prints_both_rates_and_says_when_it_has_seen_the_data(train_runs, folder):
    printed = tefd("evaluate model test.csv --json figures.json --report report.html").stdout
    figures = json.loads((folder / "figures.json").read_text())
    assert figures["diagnosis_rate"] > 0.9
    assert (figures["alarms"]["events"], figures["alarms"]["missed"]) == (6, 0)
    assert f"at 2% false alarms  {figures['diagnosis_rate']:.3f}" in printed
    assert "as shipped" in printed
    assert "overlaps" not in printed
    train_runs.to_frame().to_csv("train.csv", index=False)
    assert "overlaps the training data" in tefd("evaluate model train.csv").stdout


def test_explain_writes_ranked_sensors_and_the_map():
    tefd("explain model test.csv --out why.csv --top 2 --map map.parquet")
    why = pd.read_csv("why.csv")
    assert set(why["rank"]) == {1, 2}
    leaks = why[(why["state"] == "leak") & (why["rank"] == 1) & (why["rows"] > 60)]
    assert leaks["sensor"].tolist() == ["pressure"] * 2
    assert pd.read_parquet("map.parquet")["alarm"].max() == (why["rank"] == 1).sum()


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_monitor_reports_malformed_lines_and_goes_on(model, table, style):
    run = table[table["run"] == "3"]
    lines = run.to_csv(index=False, **style).encode("utf-8-sig").splitlines()
    bad_time = lines[5].replace(b"240", b"soon")
    lines[50:50] = [b'3,"unclosed', b"\xff\xfe\x00", bad_time, b""]
    result = tefd("monitor model --states", b"\n".join(lines))
    assert [line.split(".")[0] for line in result.stderr.splitlines()[1:]] == [
        f"Skipped line {number}" for number in (51, 52, 53)
    ]
    records = [json.loads(line) for line in result.stdout.splitlines()]
    states = [record["state"] for record in records if record["event"] == "row"]
    assert states == model.diagnose(run)["state"].tolist()
    alarm = [record for record in records if record["event"] != "row"][-1]
    assert (alarm["state"], alarm["sensors"][0]["sensor"]) == ("leak", "pressure")


def test_monitor_refuses_a_stream_that_it_can_never_read(table):
    assert "Missing: " in tefd("monitor model", "a,b\n1,2\n", status=2).stderr
    assert "header" in tefd("monitor model", "", status=2).stderr
    slow = table.assign(time=table["time"] * 3).to_csv(index=False)
    assert "sampling period" in tefd("monitor model", slow, status=2).stderr


def test_monitor_answers_before_its_input_ends_and_without_log_noise(table):
    command = [sys.executable, "-m", "tefd_tf", "monitor", "model"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        process.stdin.write(table[table["run"] == "3"].head(130).to_csv(index=False))
        process.stdin.flush()
        first = process.stdout.readline()
        remarks = process.communicate()[1]
        watchdog.cancel()
    assert json.loads(first)["event"] == "raised"
    assert (process.returncode, len(remarks.splitlines())) == (0, 1), remarks


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv --out new", "absent.csv"),
        ("fit test.csv --label [red]kind --out new", "[red]kind"),
        ("fit one.csv --label label --out new", "one class"),
        ("fit test.csv --label label --window 500 --out new", "500"),
        ("fit test.csv --out test.csv", "input"),
        ("fit test.csv --out one.csv", "one.csv"),
        ("fit test.csv --out one.csv/model", "one.csv"),
        ("fit test.csv --events one.csv --out one.csv", "input"),
        ("diagnose absent test.csv --out out.csv", "absent"),
        ("diagnose damaged test.csv --out out.csv", "damaged"),
        ("diagnose newer test.csv --out out.csv", "format"),
        ("diagnose model narrow.csv --out one.csv", "pressure"),
        ("diagnose model test.csv --out test.csv", "input"),
        ("diagnose model test.csv --out model/out.csv", "input"),
        ("diagnose model test.csv --out out.csv --report test.csv", "input"),
        ("diagnose model test.csv --out out.csv --report out.csv", "Two outputs"),
        ("diagnose model test.csv --out out.csv --report newer", "folder"),
        ("evaluate model test.csv --json test.csv", "input"),
        ("evaluate model test.csv --events one.csv --report one.csv", "input"),
        ("evaluate model test.csv --on-delay 0", "delays"),
        ("explain model test.csv --out out.csv --map test.csv", "input"),
        ("export model --out model", "input"),
        ("demo --out .", "would replace"),
    ],
)
def test_bad_input_exits_2_names_the_cause_and_changes_no_file(command, cause, table, folder):
    table[table["label"] == "normal"].to_csv("one.csv", index=False)
    table[["run", "time", "flow"]].to_csv("narrow.csv", index=False)
    (network,) = shutil.copytree("model", folder / "damaged").glob("*.keras")
    network.write_bytes(network.read_bytes()[:1000])
    (saved,) = shutil.copytree("model", folder / "newer").glob("*.json")
    saved.write_text(json.dumps({**json.loads(saved.read_text()), "format_version": 999}))
    before = contents(folder)
    errors = [line for line in tefd(command, status=2).stderr.splitlines() if "Note: " not in line]
    assert len(errors) == 1
    assert cause in errors[0]
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("mishap", "status"),
    [(OSError(errno.ENOSPC, "No space left on device"), 2), (KeyboardInterrupt(), 130)],
)
def test_a_full_disk_or_ctrl_c_leaves_the_earlier_output_whole(mishap, status, folder, monkeypatch):
    class Failing(tables.CSVWriter):
        def write_table(self, table):
            super().write_table(table.slice(0, 10))
            raise mishap

    (folder / "out.csv").write_text("earlier")
    before = contents(folder)
    monkeypatch.setattr(tables, "CSVWriter", Failing)
    assert str(mishap) in tefd("diagnose model test.csv --out out.csv", status=status).stderr
    assert contents(folder) == before


def test_the_demo_names_the_extra_that_it_needs(monkeypatch, folder):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "distribution", absent)
    assert ".[tep]" in tefd("demo", status=2).stderr
    assert not (folder / "tefd-demo").exists()
