"""A `Predictor` to a model folder, and back."""

from dataclasses import asdict, fields
from pathlib import Path

from tefd_tf.data.schema import Schema
from tefd_tf.data.validation import ClassValidation
from tefd_tf.inference.predictor import Predictor
from tefd_tf.settings import Settings
from tefd_tf.storage.folder import METADATA, NETWORK, damaged, read_metadata, read_network, write


def save(predictor: Predictor, folder: Path) -> None:
    metadata = predictor.parts()
    network = metadata.pop("network")
    metadata["schema"] = predictor.schema.to_dict()
    metadata["settings"] = asdict(predictor.settings)
    metadata["validation"] = [asdict(each) for each in predictor.validation]
    write(folder, metadata, network)


def load(folder: Path) -> Predictor:
    metadata = read_metadata(folder)
    network = read_network(folder)
    try:
        saved = {each.name: metadata[each.name] for each in fields(Predictor)[1:]}
        widths = saved["settings"]["widths"]
        saved["settings"] = Settings(**{**saved["settings"], "widths": widths and tuple(widths)})
        saved["schema"] = Schema.from_dict(saved["schema"])
        saved["validation"] = [ClassValidation(**each) for each in saved["validation"]]
        saved["sensors"], saved["classes"] = tuple(saved["sensors"]), tuple(saved["classes"])
        sizes = network.input.shape[-1], network.output["probabilities"].shape[-1]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder, f"{METADATA} is incomplete ({error!r}).") from error
    if sizes != (len(saved["sensors"]), len(saved["classes"])):
        raise damaged(folder, f"{METADATA} does not describe {NETWORK}.")
    return Predictor(network, **saved)
