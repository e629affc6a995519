"""The model that is served, and those before it that can be gone back to."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tefd_tf.errors import InputError
from tefd_tf.inference.live import LiveScorer, diagnose_together
from tefd_tf.model import FaultModel, load
from tefd_tf.reading import LiveRow
from tefd_tf.reading.columns.names import listing
from tefd_tf.service.state.folder import Database, StateFolder, set_setting, setting

_KEPT_MODELS = 10


@dataclass(frozen=True)
class Served:
    """`id` names its copy in the state folder."""

    id: str
    model: FaultModel

    @classmethod
    def kept(cls, folder: StateFolder, model_id: str) -> Served:
        return cls(model_id, load(folder.models / model_id))

    @classmethod
    def copied(cls, folder: StateFolder, source: Path) -> Served:
        model = load(source)
        return cls(folder.keep_model(source), model)

    def compiled(self) -> Served:
        """Scores and explains a row, so that the first real ones need not wait for that."""
        row = LiveRow(self.model.normal_value.astype(np.float32), True, {}, None)
        diagnose_together({LiveScorer(self.model): [row]})
        self.model.deviations(row.values[None])
        return self


def lineage(db: Database) -> list[str]:
    """The ids of the models that have been served. The last one still is."""
    return setting(db, "models", [])


def check_fits(db: Database, model: FaultModel) -> None:
    """Stored rows must mean the same to every model."""
    sensors, period = (
        setting(db, "sensors", list(model.sensors)),
        setting(db, "period", model.period),
    )
    if (sensors, period) != (list(model.sensors), model.period):
        raise InputError(
            f"Expected a model of the sensors {listing(sensors)} at a period of {period} s, as in "
            f"the state folder, received {listing(model.sensors)} at {model.period} s. "
            "Give that model a --state of its own."
        )


def note_served(db: Database, served: Served, back: bool = False) -> None:
    earlier = [each for each in lineage(db)[: -1 if back else None] if each != served.id]
    set_setting(db, "models", [*earlier, served.id][-_KEPT_MODELS:])
    set_setting(db, "sensors", served.model.sensors)
    set_setting(db, "period", served.model.period)
