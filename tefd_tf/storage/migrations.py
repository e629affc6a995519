"""Brings what an earlier format stored up to the present one. Imports no Keras.

`model.json` and the network's config each go through one step per version. `format_1` then gives
the loaded layers their place in today's network.
"""

from collections.abc import Callable, Iterator
from typing import Any

from tefd_tf.data.states import OTHER_STATES

Document = dict[str, Any]


def layers_in(config: Any) -> Iterator[Document]:
    """Every serialised Keras object within a network's config, however deep."""
    if isinstance(config, dict):
        if "class_name" in config:
            yield config
        config = list(config.values())
    if isinstance(config, list):
        for part in config:
            yield from layers_in(part)


def _metadata_from_1(saved: Document) -> Document:
    """Format 1 has no checksum, so the lists that it holds twice are compared instead."""
    classes, schema = saved["classes"], saved["schema"]
    sensors = [
        name
        for tag in schema["tags"]
        for name in [f"{tag['name']}={state}" for state in tag["states"]] or [tag["name"]]
    ]
    if classes != [each["name"] for each in saved["validation"]] or sensors != saved["sensors"]:
        raise ValueError("its classes or sensors were changed")

    def renamed(name: str) -> str:  # as reading renames a class that has a state's name
        return f"{name} (class)" if name in OTHER_STATES else name

    return saved | {
        "classes": [renamed(name) for name in classes],
        "schema": schema | {"classes": [renamed(name) for name in schema["classes"]]},
        "validation": [each | {"name": renamed(each["name"])} for each in saved["validation"]],
        "memory": 0,
        "drift_limits": [],
        "plant_units": [],
        "warm_up": 0,
        "settling": saved["history"],
        "findings": {},
    }


def _config_from_1(config: Document) -> Document:
    """Format 1 left these out of the configs. They are its values, whatever today's are."""
    layers = {each["class_name"]: each for each in layers_in(config)}
    longest = layers["SpanPooling"]["config"].pop("longest")
    constants = {
        "Residuals": {"kinds": 3},
        "LevelEvidence": {"kinds": 3, "levels": list(range(-8, 9, 2))},
        "SpanPooling": {
            "spans": [*(s for s in (2, 8, 32, 128, 512) if 1.5 * s < longest), longest]
        },
        "StepHead": {"kinds": 3},
        "Misfit": {"kinds": 3, "views": 4, "rank": 8},
    }
    for name in constants.keys() & layers.keys():
        layers[name]["config"] |= constants[name]
    # `Residuals` takes `noise` now. This graph is never run, so any input of that shape will do.
    arguments = layers["Residuals"]["inbound_nodes"][0]["args"]
    arguments.append(arguments[-1])
    return config


# By the version that each step starts from.
METADATA_STEPS: dict[int, Callable[[Document], Document]] = {1: _metadata_from_1}
CONFIG_STEPS: dict[int, Callable[[Document], Document]] = {1: _config_from_1}


def migrated(
    document: Document, version: int, steps: dict[int, Callable[[Document], Document]]
) -> Document:
    for start in sorted(steps):
        document = steps[start](document) if start >= version else document
    return document
