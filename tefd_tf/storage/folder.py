"""The model folder: `model.json` and `network.keras`. Reading the first does not load Keras."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tefd_tf.errors import InputError
from tefd_tf.storage.files import staged

FORMAT_VERSION = 1
METADATA = "model.json"
NETWORK = "network.keras"
_KIND = "tefd-tf model"


def check_target(path: Path) -> None:
    """Raises unless `path` is free, an empty folder, or a model and nothing else."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not path.is_dir() or _KIND.encode() not in _bytes_of(path / METADATA):
        raise InputError(f"{path} exists and is not a model, so it will not be replaced.")
    if others := sorted({entry.name for entry in path.iterdir()} - {METADATA, NETWORK}):
        raise InputError(f"{path} holds more than a model, so it will not be replaced: {others}.")


def _bytes_of(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def write(path: Path, metadata: dict[str, Any], network: Any) -> None:
    check_target(path)
    with staged(path) as draft:
        draft.mkdir()
        network.save(draft / NETWORK)
        document = {"kind": _KIND, "format_version": FORMAT_VERSION, **metadata}
        (draft / METADATA).write_text(json.dumps(document), encoding="utf-8")


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"The model in {path} is damaged: {cause}")


def read_metadata(path: Path) -> dict[str, Any]:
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
    return metadata


def read_network(path: Path) -> Any:
    """Loads the Keras model, unless its file names code from outside Keras and this package."""
    try:
        with zipfile.ZipFile(path / NETWORK) as archive:
            if broken := archive.testzip():
                raise ValueError(f"{broken} fails its checksum")
            config = json.loads(archive.read("config.json"))
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise damaged(path, f"{NETWORK} is missing, truncated or changed ({error}).") from error
    for module, name in _classes_in(config):
        trusted = module.split(".")[0] in ("keras", "tefd_tf")
        if not trusted or name in ("Lambda", "TFSMLayer", "TorchModuleWrapper", "function"):
            raise InputError(
                f"The model in {path} holds a {name} layer, which could run any code. "
                "tefd-tf never writes one, so it is refused."
            )

    from tefd_tf.backend import keras
    from tefd_tf.networks import assembly, front, stream_cnn  # noqa: F401  (they register the layers)

    try:
        return keras.saving.load_model(path / NETWORK, compile=False, safe_mode=True)
    except Exception as error:  # Keras and h5py raise many kinds
        raise damaged(path, f"{NETWORK} does not load ({str(error)[:200]}).") from error


def _classes_in(config: Any) -> Iterator[tuple[str, str]]:
    if isinstance(config, dict):
        if "class_name" in config:
            yield str(config.get("module") or "keras"), str(config["class_name"])
        config = list(config.values())
    if isinstance(config, list):
        for part in config:
            yield from _classes_in(part)
