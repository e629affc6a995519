"""The model folder: its files and their checksums. Only `build_network` imports Keras."""

import hashlib
import json
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tefd_tf.errors import InputError
from tefd_tf.storage.files import staged
from tefd_tf.storage.migrations import CONFIG_STEPS, METADATA_STEPS, layers_in, migrated

FORMAT_VERSION = 2
METADATA = "model.json"
NETWORK = "network.keras"
GRAPHS = "graphs.zip"
UNLOGGED = "unlogged-events.csv"
_CONFIG = "config.json"
_KIND = "tefd-tf model"


def check_target(path: Path) -> None:
    """Raises unless `path` is free, an empty folder, or a model and nothing else."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not path.is_dir() or _KIND.encode() not in _bytes_of(path / METADATA):
        raise InputError(f"{path} exists and is not a model, so it will not be replaced.")
    own = {METADATA, NETWORK, GRAPHS, UNLOGGED}
    if others := sorted({entry.name for entry in path.iterdir()} - own):
        raise InputError(f"{path} holds more than a model, so it will not be replaced: {others}.")


def _bytes_of(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def write(path: Path, metadata: dict[str, Any], fill: Callable[[Path], None]) -> None:
    """`fill` writes the network, and whatever else belongs there, into the folder given to it."""
    check_target(path)
    with staged(path) as draft:
        draft.mkdir()
        fill(draft)
        document = {"kind": _KIND, "format_version": FORMAT_VERSION, **metadata}
        document["network_checksum"] = _checksum((draft / NETWORK).read_bytes())
        document["graphs_checksum"] = _checksum(_bytes_of(draft / GRAPHS))
        document["checksum"] = _checksum_of(document)
        (draft / METADATA).write_text(json.dumps(document), encoding="utf-8")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum_of(document: dict[str, Any]) -> str:
    """Of its content, so that another layout or line ending changes nothing."""
    return _checksum(json.dumps({**document, "checksum": None}, sort_keys=True).encode())


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"The model in {path} is damaged: {cause}")


def read_metadata(path: Path) -> dict[str, Any]:
    """In today's form, but for `format_version`, which stays that of the files."""
    if not path.is_dir():
        raise InputError(f"There is no model folder at {path}.")
    if not (path / METADATA).is_file():
        raise InputError(f"{path} is not a model, or is damaged: it has no {METADATA}.")
    try:
        metadata = json.loads((path / METADATA).read_bytes())
        version = int(metadata["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, f"{METADATA} cannot be read ({error!r}).") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model in {path} has format version {version}, which is newer than the "
            f"{FORMAT_VERSION} that this tefd-tf reads. Upgrade tefd-tf."
        )
    if version > 1 and metadata.get("checksum") != _checksum_of(metadata):
        raise damaged(path, f"{METADATA} was changed after it was saved.")
    try:
        return migrated(metadata, version, METADATA_STEPS) | {"format_version": version}
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, f"{METADATA} cannot be read ({error!r}).") from error


def read_graphs(path: Path, metadata: dict[str, Any]) -> bytes:
    """Empty if there are none. They only make scoring start sooner, so they may be deleted."""
    content = _bytes_of(path / GRAPHS)
    if content and metadata.get("graphs_checksum") != _checksum(content):
        raise damaged(
            path,
            f"{GRAPHS} is not the one that {METADATA} was saved with. The model works without "
            "that file, so you may delete it.",
        )
    return content


def read_network(path: Path, metadata: dict[str, Any]) -> dict[str, bytes]:
    """The files in the Keras archive, unless it names code from outside Keras and this package."""
    try:
        with zipfile.ZipFile(path / NETWORK) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        config = json.loads(files[_CONFIG])
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise damaged(path, f"{NETWORK} is missing, truncated or changed ({error}).") from error
    for layer in layers_in(config):
        module, name = str(layer.get("module") or "keras"), str(layer["class_name"])
        trusted = module.split(".")[0] in ("keras", "tefd_tf")
        if not trusted or name in ("Lambda", "TFSMLayer", "TorchModuleWrapper", "function"):
            raise InputError(
                f"The model in {path} holds a {name} layer, which could run any code. "
                "tefd-tf never writes one, so it is refused."
            )
    version = metadata["format_version"]
    if version > 1 and metadata.get("network_checksum") != _checksum(_bytes_of(path / NETWORK)):
        raise damaged(path, f"{NETWORK} is not the one that {METADATA} was saved with.")
    return files


def build_network(path: Path, files: dict[str, bytes], version: int) -> Any:
    """The Keras model of the `files` that `read_network` gave."""
    try:
        config = migrated(json.loads(files[_CONFIG]), version, CONFIG_STEPS)
        return _load(files | {_CONFIG: json.dumps(config).encode()}, version)
    except Exception as error:  # Keras and h5py raise many kinds
        raise damaged(path, f"{NETWORK} does not load ({str(error)[:200]}).") from error


def _load(files: dict[str, Any], version: int) -> Any:
    from tefd_tf.backend import keras
    from tefd_tf.networks import stream_cnn  # noqa: F401  (it registers the heads)
    from tefd_tf.storage import format_1

    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(copy := Path(folder, NETWORK), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        network = keras.saving.load_model(copy, compile=False, safe_mode=True)
    return format_1.rebuilt(network) if version == 1 else network
