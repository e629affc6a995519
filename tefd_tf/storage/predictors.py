"""A `Predictor` to a model folder, and back."""

import warnings
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from tefd_tf import progress
from tefd_tf.data.schema import Schema
from tefd_tf.data.validation import ClassValidation, Findings
from tefd_tf.inference.definition import Compiled, Definition, Network
from tefd_tf.inference.predictor import Predictor
from tefd_tf.settings import Settings
from tefd_tf.storage.folder import (
    GRAPHS,
    METADATA,
    NETWORK,
    UNLOGGED,
    build_network,
    damaged,
    read_graphs,
    read_metadata,
    read_network,
    write,
)
from tefd_tf.storage.graphs import open_graphs, write_graphs
from tefd_tf.storage.tables import write_table


class _Stored(Definition):
    """Holds the saved network's files, and imports Keras only if the network is asked for."""

    def __init__(self, folder: Path, metadata: dict[str, Any]) -> None:
        self._saved = folder, read_network(folder, metadata), metadata["format_version"]
        self.compiled = open_graphs(read_graphs(folder, metadata))

    @cached_property
    def network(self) -> Network:
        return build_network(*self._saved)

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "network"}


def _compiled(predictor: Predictor) -> Compiled | None:
    """None on JAX, or if the network cannot be converted: the model then runs through Keras."""
    from tefd_tf.backend import on_tensorflow
    from tefd_tf.storage.compiling import compile_model

    definition = predictor.definition
    if not definition.compiled and on_tensorflow():
        try:
            with progress.bar("Compiling", 1) as advance:
                definition.compiled = compile_model(predictor)
                advance(1)
        except Exception as error:  # of any kind, since none may cost the user a fitted model
            cause = f"{type(error).__name__}: {str(error)[:200]}"
            text = f"The model is saved without {GRAPHS}, and so will start slowly ({cause})."
            warnings.warn(text, RuntimeWarning, stacklevel=4)
    return definition.compiled


def save(predictor: Predictor, folder: Path, compiled: bool = True) -> None:
    metadata = predictor.parts()
    del metadata["definition"]
    metadata["schema"] = predictor.schema.to_dict()
    metadata["settings"] = asdict(predictor.settings)
    metadata["validation"] = [asdict(each) for each in predictor.validation]
    metadata["findings"] = asdict(predictor.findings)

    def fill(draft: Path) -> None:
        predictor.network.save(draft / NETWORK)
        if compiled and (graphs := _compiled(predictor)):
            write_graphs(draft / GRAPHS, graphs)
        if predictor.findings.unlogged:
            write_table(draft / UNLOGGED, [pd.DataFrame(predictor.findings.unlogged)])

    write(folder, metadata, fill)


def load(folder: Path) -> Predictor:
    metadata = read_metadata(folder)
    definition = _Stored(folder, metadata)
    network = None if definition.compiled else definition.network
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
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder, f"{METADATA} is incomplete ({error!r}).") from error
    sizes = len(saved["sensors"]), len(saved["classes"])
    if saved["history"] < 1 or (network is not None and _sizes_of(network) != sizes):
        raise damaged(folder, f"{METADATA} does not describe {NETWORK}.")
    return Predictor(definition, **saved)


def _sizes_of(network: Network) -> tuple[int, int]:
    """Its sensors and classes. Format 1 has no checksum that would tie them to its metadata."""
    return network.input["rows"].shape[-1], network.output["probabilities"].shape[-1]
