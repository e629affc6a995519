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
FORMAT_2 = Path(__file__).parent / "format_2"


@pytest.fixture
def folder(model_folder, tmp_path):
    return Path(shutil.copytree(model_folder, tmp_path / "model"))


def test_a_loaded_model_is_the_saved_one(model, model_folder, test_runs):
    loaded = tefd_tf.load(model_folder)
    table = test_runs.to_frame()
    pd.testing.assert_frame_equal(loaded.diagnose(table), model.diagnose(table), atol=1e-5)
    assert {**loaded.__getstate__(), "definition": 0} == {**model.__getstate__(), "definition": 0}


def assert_gives_recorded_outputs(model, folder, name):
    found, recorded = model.diagnose(folder / "rows.csv"), pd.read_csv(folder / f"{name}.csv")
    assert found["state"].tolist() == recorded["state"].tolist()
    numbers = ["score", *recorded.filter(like="p_")]
    np.testing.assert_allclose(found[numbers], recorded[numbers], atol=1e-4)


@pytest.mark.parametrize("network", ["stream_cnn", "attn_cnn", "lg_cnn"])
def test_models_of_format_1_give_their_recorded_outputs_also_once_saved_again(network, tmp_path):
    model = tefd_tf.load(FORMAT_1 / network)
    assert_gives_recorded_outputs(model, FORMAT_1, network)
    model.save(tmp_path / "again")
    assert json.loads((tmp_path / "again/model.json").read_text())["format_version"] == 2
    assert_gives_recorded_outputs(tefd_tf.load(tmp_path / "again"), FORMAT_1, network)


@pytest.mark.parametrize("name", ["stream_cnn", "attn_cnn", "lg_cnn", "detector"])
def test_models_of_format_2_give_their_recorded_outputs(name):
    assert_gives_recorded_outputs(tefd_tf.load(FORMAT_2 / name), FORMAT_2, name)


def test_a_format_1_class_with_the_name_of_a_new_state_is_renamed(tmp_path):
    file = Path(shutil.copytree(FORMAT_1 / "stream_cnn", tmp_path / "model")) / "model.json"
    file.write_text(file.read_text().replace('"leak"', '"stopped"'))
    states = tefd_tf.load(file.parent).diagnose(FORMAT_1 / "rows.csv")["state"]
    recorded = pd.read_csv(FORMAT_1 / "stream_cnn.csv")["state"]
    assert states.tolist() == recorded.replace("leak", "stopped (class)").tolist()


def test_a_newer_format_is_refused(folder):
    metadata = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**metadata, "format_version": 3}))
    with pytest.raises(InputError, match="format version 3, which is newer"):
        tefd_tf.load(folder)


@pytest.mark.parametrize("original", [FORMAT_1, FORMAT_2])
@pytest.mark.parametrize("key", ["classes", "sensors", "history", "schema", "longest_repeats"])
def test_an_edited_model_json_is_refused(original, key, tmp_path):
    file = Path(shutil.copytree(original / "stream_cnn", tmp_path / "model")) / "model.json"
    saved = json.loads(file.read_text())
    swapped = key in ("classes", "sensors")
    edit = [saved[key][0], *saved[key][:0:-1]] if swapped else "many"
    file.write_text(json.dumps({**saved, key: edit}))
    with pytest.raises(InputError, match="damaged"):
        tefd_tf.load(file.parent)


def test_another_models_network_is_refused(folder):
    shutil.copy(FORMAT_2 / "stream_cnn/network.keras", folder)
    with pytest.raises(InputError, match="not the one that"):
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
