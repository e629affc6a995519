import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tefd_tf
from tefd_tf import InputError
from tefd_tf.storage import compiling, graphs

pytestmark = pytest.mark.compiles
FORMAT_2 = Path(__file__).parent / "format_2"
ROWS = FORMAT_2 / "rows.csv"
WITHOUT_KERAS = """
import sys
from tefd_tf.cli import app
model, rows, labelled, out = sys.argv[1:]
for command in (
    ["diagnose", model, rows, "--out", f"{out}/states.csv", "--report", f"{out}/report.html"],
    ["evaluate", model, labelled],
    ["explain", model, rows, "--out", f"{out}/why.csv"],
    ["monitor", model],
):
    assert not app(command, standalone_mode=False), command
import tefd_tf.service.server
assert not {"keras", "tensorflow"} & sys.modules.keys()
"""


@pytest.fixture(scope="module")
def with_baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled") / "model"
    tefd_tf.load(FORMAT_2 / "stream_cnn").save(folder)
    assert (folder / "graphs.zip").is_file()
    return folder


@pytest.fixture
def copy(with_baseline, tmp_path):
    return Path(shutil.copytree(with_baseline, tmp_path / "copy"))


def assert_recorded(model, name="stream_cnn"):
    found, recorded = model.diagnose(ROWS), pd.read_csv(FORMAT_2 / f"{name}.csv")
    assert found["state"].tolist() == recorded["state"].tolist()
    numbers = ["score", *recorded.filter(like="p_")]
    np.testing.assert_allclose(found[numbers], recorded[numbers], atol=1e-4)


def test_compiled_graphs_give_the_recorded_outputs_in_batch_and_live(with_baseline):
    model = pickle.loads(pickle.dumps(tefd_tf.load(with_baseline)))
    assert_recorded(model)
    monitor, scores = tefd_tf.Monitor(model), []
    for row in pd.read_csv(ROWS).to_dict("records"):
        monitor.update(row)
        scores += [state.score for state in monitor.states]
    np.testing.assert_allclose(scores, model.diagnose(ROWS)["score"], atol=1e-4)
    assert "network" not in vars(model.definition)


@pytest.mark.slow
def test_the_attention_cnn_compiles_too(tmp_path):
    tefd_tf.load(FORMAT_2 / "attn_cnn").save(tmp_path / "model")
    model = tefd_tf.load(tmp_path / "model")
    assert_recorded(model, "attn_cnn")
    assert "network" not in vars(model.definition)
    assert len(model.attention(ROWS))


def test_compiled_graphs_explain_as_keras_does(with_baseline):
    ours, theirs = (
        tefd_tf.load(each).explain(ROWS) for each in (with_baseline, FORMAT_2 / "stream_cnn")
    )
    assert len(ours)
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)


def test_scoring_commands_never_import_keras(model_folder, test_runs, tmp_path):
    rows, labelled = tmp_path / "rows.csv", tmp_path / "labelled.csv"
    table = test_runs.select([2]).to_frame()
    table.to_csv(labelled, index=False)
    table.drop(columns="label").to_csv(rows, index=False)
    command = [sys.executable, "-c", WITHOUT_KERAS, model_folder, rows, labelled, tmp_path]
    printed = subprocess.run(command, input=rows.read_bytes(), capture_output=True)
    assert printed.returncode == 0, printed.stderr.decode()
    assert b"raised" in printed.stdout and "leak" in set(pd.read_csv(tmp_path / "why.csv").state)


def test_a_model_works_without_its_graphs_and_passes_over_those_of_another_version(
    copy, monkeypatch
):
    monkeypatch.setattr(graphs, "_VERSION", -1)
    assert tefd_tf.load(copy).definition.compiled is None
    (copy / "graphs.zip").unlink()
    assert_recorded(tefd_tf.load(copy))


def test_another_models_graphs_are_refused(copy, model_folder):
    shutil.copy(model_folder / "graphs.zip", copy)
    with pytest.raises(InputError, match=r"graphs\.zip is not the one.*may delete it"):
        tefd_tf.load(copy)


def test_graphs_that_disagree_are_not_kept_but_the_model_is(with_baseline, tmp_path, monkeypatch):
    stale = iter(tefd_tf.load(with_baseline).definition.compiled.graphs.values())
    monkeypatch.setattr(compiling, "_compile", lambda part: next(stale))
    model = tefd_tf.load(FORMAT_2 / "stream_cnn")
    center = model.network.get_layer("screen").get_layer("standardize").center
    center.assign(center.numpy() + model.normal_spread)
    with pytest.warns(RuntimeWarning, match="without graphs.zip.*is off by"):
        model.save(tmp_path / "model")
    assert {file.name for file in (tmp_path / "model").iterdir()} == {"model.json", "network.keras"}
    assert json.loads((tmp_path / "model/model.json").read_text())["format_version"] == 2
