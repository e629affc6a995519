import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tefd_tf
from tefd_tf import InputError
from tefd_tf.backend import keras

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def folder(model_folder, tmp_path):
    return Path(shutil.copytree(model_folder, tmp_path / "model"))


def test_a_loaded_model_is_the_saved_one(model, model_folder, test_runs):
    loaded = tefd_tf.load(model_folder)
    table = test_runs.to_frame()
    pd.testing.assert_frame_equal(loaded.diagnose(table), model.diagnose(table), atol=1e-5)
    assert {**loaded.__getstate__(), "network": None} == {**model.__getstate__(), "network": None}


@pytest.mark.parametrize("network", ["stream_cnn", "attn_cnn", "lg_cnn"])
def test_models_of_format_1_give_their_recorded_outputs(network):
    found = tefd_tf.load(FORMAT_1 / network).diagnose(FORMAT_1 / "rows.csv")
    recorded = pd.read_csv(FORMAT_1 / f"{network}.csv")
    assert found["state"].tolist() == recorded["state"].tolist()
    numbers = recorded.columns[recorded.columns.get_loc("score") :]
    np.testing.assert_allclose(found[numbers], recorded[numbers], atol=1e-4)


def test_a_newer_format_is_refused(folder):
    metadata = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**metadata, "format_version": 2}))
    with pytest.raises(InputError, match="format version 2, which is newer"):
        tefd_tf.load(folder)


@pytest.mark.parametrize("name", ["model.json", "network.keras"])
@pytest.mark.parametrize("harm", ["truncated", "deleted"])
def test_a_damaged_model_is_refused(folder, name, harm):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if harm == "truncated":
        (folder / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=f"damaged.*{name}"):
        tefd_tf.load(folder)


def test_a_lambda_layer_is_refused(folder):
    rows = keras.Input((None, 6))
    keras.Model(rows, keras.layers.Lambda(lambda x: x * 2)(rows)).save(folder / "network.keras")
    with pytest.raises(InputError, match="Lambda"):
        tefd_tf.load(folder)


def test_saving_replaces_a_model_and_nothing_else(model, folder, tmp_path):
    model.save(folder)
    (folder / "notes.txt").write_text("mine")
    for target in (folder, folder / "notes.txt", tmp_path):
        with pytest.raises(InputError, match="will not be replaced"):
            model.save(target)
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_model(model, folder, monkeypatch, failure):
    def half_written(network, path):
        Path(path).write_bytes(b"PK")
        raise failure

    before = (folder / "network.keras").read_bytes()
    monkeypatch.setattr(keras.Model, "save", half_written)
    with pytest.raises(type(failure)):
        model.save(folder)
    assert (folder / "network.keras").read_bytes() == before
    assert list(folder.parent.iterdir()) == [folder]
