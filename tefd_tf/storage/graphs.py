"""The compiled graphs as one archive, which opens without Keras."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np

from tefd_tf.inference.definition import Compiled

# Raise this when the parts, their inputs and outputs or the constants change. Graphs of another
# version are passed over, and the model then runs through Keras until it is saved again.
_VERSION = 1
_INDEX = "index.json"


def write_graphs(path: Path, compiled: Compiled) -> None:
    constants = {name: each.tolist() for name, each in compiled.constants.items()}
    index = {"version": _VERSION, "parts": list(compiled.graphs), "constants": constants}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_INDEX, json.dumps(index))
        for part, content in compiled.graphs.items():
            archive.writestr(f"{part}.onnx", content)


def open_graphs(content: bytes) -> Compiled | None:
    if not content:
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        index = json.loads(archive.read(_INDEX))
        if index["version"] != _VERSION:
            return None
        return Compiled(
            {part: archive.read(f"{part}.onnx") for part in index["parts"]},
            {name: np.array(each, np.float32) for name, each in index["constants"].items()},
        )
