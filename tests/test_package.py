"""What `import tefd_tf` offers."""

import ast
import inspect
import subprocess
import sys
from importlib import import_module

import pytest

import tefd_tf


def test_importing_and_listing_the_package_imports_nothing_else_of_it():
    program = "import sys, tefd_tf; dir(tefd_tf); print(*sys.modules)"
    shown = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    imported = shown.stdout.split()
    assert [name for name in imported if name.startswith("tefd_tf")] == ["tefd_tf"]
    assert "numpy" not in imported


def test_dir_shows_the_exports_and_no_plumbing():
    shown = {name for name in dir(tefd_tf) if not name.startswith("__")}
    assert shown == {*tefd_tf.__all__, "datasets", "layers", "progress"}
    assert {"Delays", "ReadOptions", "Settings", "evaluate", "fit", "load"} <= shown


def test_a_type_checker_sees_each_export_as_the_object_that_a_program_gets():
    module = ast.parse(inspect.getsource(tefd_tf))
    (typed,) = (each for each in module.body if isinstance(each, ast.If))
    homes = {alias.name: line.module for line in typed.body for alias in line.names}
    assert set(homes) == {*tefd_tf._HOMES, *tefd_tf._SUBMODULES} <= set(dir(tefd_tf))
    for name, home in homes.items():
        assert getattr(tefd_tf, name) is getattr(import_module(home), name)


def test_a_misspelled_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Setings"):
        _ = tefd_tf.Setings


def test_evaluate_gives_the_same_figures_for_a_file_for_runs_and_for_a_diagnosis(
    model, test_runs, tmp_path
):
    test_runs.to_frame().to_csv(tmp_path / "test.csv", index=False)
    results = [
        tefd_tf.evaluate(model, tmp_path / "test.csv"),
        tefd_tf.evaluate(model, test_runs),
        tefd_tf.evaluate(test_runs, model.diagnose_runs(test_runs)),
    ]
    assert results[0].diagnosis_rate > 0.9
    # A file lists its classes in another order.
    figures = [
        (each.accuracy, each.alarms.events, {f.name: f.diagnosis_rate for f in each.faults})
        for each in results
    ]
    assert figures[0] == figures[1] == figures[2]


def test_evaluate_takes_delays_and_reading_options_and_notices_training_data(model, train_runs):
    table = train_runs.to_frame().rename(columns={"label": "truth"})
    result = tefd_tf.evaluate(model, table, tefd_tf.Delays(on=30), label="truth")
    assert result.alarms.detection_delay > 20 * train_runs.period
    assert result.training_overlap > 0.9
    assert tefd_tf.evaluate(model, train_runs, stopped="flow < 48").stopped_rows > 0


def test_evaluate_says_what_it_lacks(model, test_runs):
    with pytest.raises(tefd_tf.InputError, match="no label column"):
        tefd_tf.evaluate(model, test_runs.to_frame().drop(columns="label"))
    with pytest.raises(tefd_tf.InputError, match="Expected a model"):
        tefd_tf.evaluate("model", test_runs)
