import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tefd_tf
from tefd_tf import InputError
from tefd_tf.storage import export

NETWORKS = ["stream_cnn", "attn_cnn", "lg_cnn"]
STANDALONE = """
import json, os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime, tensorflow as tf
rows = np.load("rows.npy")
for name in sys.argv[1:]:
    saved = tf.saved_model.load(name)
    np.savez(f"{name}-savedmodel.npz", **saved.signatures["serving_default"](rows=rows))
    session = onnxruntime.InferenceSession(f"{name}.onnx")
    names = [output.name for output in session.get_outputs()]
    np.savez(f"{name}-onnx.npz", **dict(zip(names, session.run(names, {"rows": rows}))))
assert "tefd_tf" not in sys.modules
about = saved.signatures["about"](query=tf.constant([""]))["json"]
assert about.numpy().tolist() == [saved.signatures["describe"]()["json"].numpy()]
described = json.loads(saved.signatures["describe"]()["json"].numpy())
print(json.dumps([described, session.get_modelmeta().custom_metadata_map]))
"""


def test_exports_match_diagnose_in_a_process_without_this_package(test_runs, tmp_path):
    values = test_runs.values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    np.save(tmp_path / "rows.npy", values.reshape(len(test_runs), -1, values.shape[1]))
    models = {name: tefd_tf.load(Path(__file__).parent / "format_1" / name) for name in NETWORKS}
    for name, model in models.items():
        model.export(tmp_path / name)
        model.export(tmp_path / f"{name}.onnx", format="onnx")
    printed = subprocess.check_output([sys.executable, "-c", STANDALONE, *NETWORKS], cwd=tmp_path)

    for name, model in models.items():
        expected = model.diagnose(replace(test_runs, values=values).to_frame())
        for kind in ("savedmodel", "onnx"):
            found = np.load(tmp_path / f"{name}-{kind}.npz")
            probabilities = found["probabilities"].reshape(len(values), -1)
            np.testing.assert_allclose(probabilities, expected.filter(like="p_"), atol=1e-4)
            np.testing.assert_allclose(found["score"].ravel(), expected["score"], atol=1e-4)
            assert found["state"].ravel().tolist() == expected["state"].cat.codes.tolist()
    described, properties = json.loads(printed)
    assert described["sensors"] == json.loads(properties["sensors"]) == list(test_runs.sensors)
    assert described["classes"] == list(test_runs.classes) and described["period_seconds"] == 60


def test_exports_take_a_units_baseline_and_run_without_it(tmp_path):
    import onnxruntime
    import tensorflow as tf

    folder = Path(__file__).parent / "format_2"
    model, data = tefd_tf.load(folder / "stream_cnn"), folder / "rows.csv"
    expected, rows = model.diagnose(data), model.read(data).runs.values[None]
    model.export(tmp_path / "saved")
    model.export(tmp_path / "model.onnx", format="onnx")
    signatures = tf.saved_model.load(str(tmp_path / "saved")).signatures
    session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))

    inputs = {"rows": rows, "baseline": model.baseline(data)[None]}
    assert model.memory and inputs["baseline"].any()
    for score in (signatures["with_baseline"](**inputs)["score"], *session.run(["score"], inputs)):
        np.testing.assert_allclose(score[0], expected["score"], atol=1e-4)
    alone = signatures["serving_default"](rows=rows)["score"]
    np.testing.assert_allclose(session.run(["score"], {"rows": rows})[0], alone, atol=1e-4)
    np.testing.assert_allclose(alone[0, :16], expected["score"][:16], atol=1e-4)


@pytest.mark.parametrize("kind", ["savedmodel", "onnx"])
def test_export_replaces_nothing_but_an_export(model, tmp_path, kind):
    (tmp_path / "mine.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "mine.txt"):
        with pytest.raises(InputError, match="will not be replaced"):
            model.export(target, format=kind)


def test_an_export_that_disagrees_is_not_written(model, tmp_path, monkeypatch):
    def wrong(model, path):
        path.mkdir()
        none = model.fresh_baseline().estimate[None, None]
        return lambda rows: {
            name: 0.5 * np.array(each)
            for name, each in model.network({"rows": rows, "baseline": none}).items()
        }

    monkeypatch.setattr(export, "_write_savedmodel", wrong)
    with pytest.raises(RuntimeError, match="nothing was written"):
        model.export(tmp_path / "export")
    assert not list(tmp_path.iterdir())
