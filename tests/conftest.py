"""A small simulated plant, and a model of it that every test file shares."""

import numpy as np
import pytest
from slow_tests import SLOW_TESTS

from tefd_tf.data.runs import Runs
from tefd_tf.storage import predictors

SENSORS = ("flow", "pressure", "level", "temperature", "valve", "speed")
CLASSES = ("normal", "leak", "noisy", "drift")
ONSET = 100


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name.startswith(SLOW_TESTS.get(item.path.name, ())):
            item.add_marker(pytest.mark.slow)
    places = {name: place for place, name in enumerate(SLOW_TESTS)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(autouse=True)
def saving_without_graphs(request, monkeypatch):
    """Compiling takes seconds, so a test's own saves skip it unless it is marked `compiles`.

    Fixtures of a wider scope, and other processes, do compile.
    """
    if not request.node.get_closest_marker("compiles"):
        monkeypatch.setattr(predictors, "_compiled", lambda model: model.definition.compiled)


def simulate(runs_per_class=4, rows=240, seed=0, classes=CLASSES):
    """From row ONSET: `leak` lowers pressure, `noisy` shakes the level, `drift` raises the
    temperature, and `overspeed`, which is not in CLASSES, raises the speed."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(classes)), runs_per_class)
    values = rng.normal(size=(len(labels), rows, len(SENSORS)))
    for row in range(1, rows):
        values[:, row] = 0.6 * values[:, row - 1] + 0.8 * values[:, row]
    values[..., 4] = 0.9 * values[..., 0] + 0.4 * values[..., 4]
    for run, label in zip(values, labels, strict=True):
        faulty, name = run[ONSET:], classes[label]
        faulty[:, 1] -= 6 * (name == "leak")
        faulty[:, 2] += 5 * rng.normal(size=len(faulty)) * (name == "noisy")
        faulty[:, 3] += np.linspace(3, 9, len(faulty)) * (name == "drift")
        faulty[:, 5] += 9 * (name == "overspeed")
    values = values * [2, 0.5, 1, 3, 4, 20] + [50, 12, 40, 180, 55, 1500]
    return Runs(
        values.reshape(-1, len(SENSORS)).round(3),
        SENSORS,
        np.arange(len(labels) + 1) * rows,
        (labels[:, None] * (np.arange(rows) >= ONSET)).ravel().astype(np.int32),
        classes,
        period=60.0,
    )


@pytest.fixture(scope="session")
def train_runs():
    return simulate()


@pytest.fixture(scope="session")
def test_runs():
    return simulate(runs_per_class=2, seed=1)


@pytest.fixture(scope="session")
def model(train_runs):
    """Reads tables like `Runs.to_frame()`: run, time, the sensors, label."""
    from tefd_tf.model import fit
    from tefd_tf.settings import Settings

    return fit(train_runs, Settings(window=36))


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    model.save(folder)
    return folder


@pytest.fixture(scope="session")
def plant_model():
    """A model of `working_plant`, which has a baseline."""
    import working_plant

    from tefd_tf.data.options import ReadOptions
    from tefd_tf.model import fit

    table, log = working_plant.history(events=12, seed=0)
    return fit(table, options=ReadOptions(events=log, time="time"))
