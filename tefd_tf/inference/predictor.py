"""`Predictor`: what training gives. It scores rows, and says what they should have read."""

import numpy as np

from tefd_tf import progress
from tefd_tf.data import fingerprint
from tefd_tf.data.outputs import ERROR_KINDS
from tefd_tf.data.runs import Runs
from tefd_tf.errors import InputError
from tefd_tf.inference.diagnosis import Diagnosis, Reference
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.following import Follower
from tefd_tf.inference.graph import Arrays


class Predictor(Fitted):
    @property
    def has_relations(self) -> bool:
        """False for a model of format 1, whose `relation` and `forecast` errors are all zero."""
        return bool(self.constants["relation_gain"].any())

    def diagnose_runs(self, runs: Runs) -> Diagnosis:
        if runs.sensors != self.sensors:
            raise InputError(f"Expected the sensors {self.sensors}, received {runs.sensors}.")
        if runs.period and self.period and not np.isclose(runs.period, self.period, rtol=0.01):
            raise InputError(f"Expected a row every {self.period} s, received {runs.period} s.")
        with progress.bar("Diagnosing", len(runs.values)) as advance:
            return Follower(self).diagnose(runs, False, advance)

    def unit_normal(self, reference: Reference | None) -> np.ndarray:
        """`[..., sensors]`: each sensor's normal value for a unit, in plant units."""
        baseline, levels = reference or (self.fresh_baseline().estimate, 0)
        offsets = baseline[..., 0, : len(self.sensors)]
        return self.normal_value + levels + offsets * self.normal_spread

    def deviations(self, rows: np.ndarray, reference: Reference | None = None) -> Arrays:
        """How `rows`, `[time, sensors]` of one run, depart from the unit's normal.

        Returns, like `rows` and in standard deviations: each of `ERROR_KINDS`, and `own`, a
        reading's error given the last few rows and the other sensors.
        """
        baseline, levels = reference or (self.fresh_baseline().estimate, 0)
        values = (rows - levels).astype(np.float32)
        bounds = np.array([0, len(rows)])
        found = self.graph("deviations").over(lambda at: {"rows": values[at]}, bounds)
        errors = np.split(found["errors"] - baseline[..., 0, :], len(ERROR_KINDS), axis=1)
        return {"own": found["own"], **dict(zip(ERROR_KINDS, errors, strict=True))}

    def expected(
        self, runs: Runs, diagnosis: Diagnosis, start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """What each sensor should have read in the rows from `start` to `stop`, in plant units.

        Returns `[rows, sensors]`, and `[sensors]`, the standard deviation of normal about that. On
        a steady plant that is the sensor's normal value. Where the operating point moves, it is
        what the other tags and the unit's baseline imply.
        """
        reference = diagnosis.reference(np.arange(start, stop))
        normal = np.broadcast_to(self.unit_normal(reference), (stop - start, len(self.sensors)))
        if not self.memory:
            return normal, self.normal_spread
        deviations = self.deviations(runs.values[start:stop], reference)
        band = 1 / self.constants["relation_gain"]
        implied = deviations["level"] - deviations["relation"] * band
        return normal + implied * self.normal_spread, band * self.normal_spread

    def overlap(self, runs: Runs) -> float:
        """An estimate of the share of these rows that the model was trained on."""
        return fingerprint.overlap(self.fingerprint, runs)
