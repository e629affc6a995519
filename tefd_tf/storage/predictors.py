"""A `Predictor` to a model folder, and back."""

from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd

from tefd_tf.data.schema import Schema
from tefd_tf.data.validation import ClassValidation, Findings
from tefd_tf.inference.predictor import Predictor
from tefd_tf.settings import Settings
from tefd_tf.storage.folder import (
    METADATA,
    NETWORK,
    UNLOGGED,
    damaged,
    read_metadata,
    read_network,
    write,
)
from tefd_tf.storage.tables import write_table


def save(predictor: Predictor, folder: Path) -> None:
    metadata = predictor.parts()
    network = metadata.pop("network")
    metadata["schema"] = predictor.schema.to_dict()
    metadata["settings"] = asdict(predictor.settings)
    metadata["validation"] = [asdict(each) for each in predictor.validation]
    metadata["findings"] = asdict(predictor.findings)

    def fill(draft: Path) -> None:
        network.save(draft / NETWORK)
        if predictor.findings.unlogged:
            write_table(draft / UNLOGGED, [pd.DataFrame(predictor.findings.unlogged)])

    write(folder, metadata, fill)


def load(folder: Path) -> Predictor:
    metadata = read_metadata(folder)
    network = read_network(folder, metadata)
    try:
        saved = {each.name: metadata[each.name] for each in fields(Predictor)[1:]}
        widths = saved["settings"]["widths"]
        saved["settings"] = Settings(**{**saved["settings"], "widths": widths and tuple(widths)})
        saved["schema"] = Schema.from_dict(saved["schema"])
        saved["validation"] = [ClassValidation(**each) for each in saved["validation"]]
        saved["sensors"], saved["classes"] = tuple(saved["sensors"]), tuple(saved["classes"])
        saved["findings"] = Findings(**saved["findings"])
        saved["history"], saved["settling"] = int(saved["history"]), int(saved["settling"])
        saved["period"] = saved["period"] and float(saved["period"])
        saved["descriptions"], saved["units"] = dict(saved["descriptions"]), dict(saved["units"])
        saved["fingerprint"] = [int(mark) for mark in saved["fingerprint"]]
        repeats = zip(saved["sensors"], saved["longest_repeats"], strict=True)
        saved["longest_repeats"] = [int(rows) for _, rows in repeats]
        sizes = network.input["rows"].shape[-1], network.output["probabilities"].shape[-1]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder, f"{METADATA} is incomplete ({error!r}).") from error
    if sizes != (len(saved["sensors"]), len(saved["classes"])) or saved["history"] < 1:
        raise damaged(folder, f"{METADATA} does not describe {NETWORK}.")
    return Predictor(network, **saved)
