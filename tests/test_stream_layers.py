import numpy as np
import pandas as pd
import pytest

from tefd_tf.layers.fitted import compress
from tefd_tf.layers.lag_stack import LagStack
from tefd_tf.layers.level_evidence import LevelEvidence
from tefd_tf.layers.trailing import trailing_sums
from tefd_tf.statistics.levels import LEVELS

rng = np.random.default_rng(0)


def test_compress_is_asinh():
    x = np.float32([-1e6, -3, 0, 0.2, 40])
    np.testing.assert_allclose(compress(x, 2), 2 * np.arcsinh(x / 2), rtol=1e-5)


@pytest.mark.parametrize("rows", [1, 5, 200])
def test_trailing_sums_match_pandas(rows):
    x, spans = rng.normal(size=(1, rows, 3)).astype(np.float32), (2, 8, 15, 131)
    for span, sums in zip(spans, trailing_sums(x, spans), strict=True):
        expected = pd.DataFrame(x[0]).rolling(span, min_periods=1).sum()
        np.testing.assert_allclose(sums[0], expected, atol=1e-4)


def test_lag_stack_gives_the_gaussian_conditional_mean():
    layer = LagStack(sensors=3, lags=1)
    root = (np.eye(7, 6) + 0.3 * rng.normal(size=(7, 6))).astype(np.float32)
    layer.assign_root(root)
    rows = np.float32([[[1, 2, 3], [4, np.nan, 6], [np.nan, 8, 9]]])
    stack, seen, lost = layer(rows)
    assert np.array(stack)[0, 0].tolist() == [1, 2, 3, 1, 2, 3, 1]
    assert np.array(seen)[0, 2].tolist() == [0, 1, 1]

    assert np.array(lost)[0, 0].tolist() == [0, 0, 0] and lost[0, 2, 0] > 0.999

    given = np.r_[rows[0, 2], rows[0, 1], 1]
    free, precision = np.isnan(given), root @ root.T
    given[free] = -np.linalg.solve(
        precision[free][:, free], precision[free][:, ~free] @ given[~free]
    )
    np.testing.assert_allclose(stack[0, 2], given, atol=1e-4)


def test_lag_stack_solves_a_dead_sensor_exactly_however_tightly_it_is_tied():
    layer = LagStack(sensors=2, lags=4)
    root = np.eye(11, 10) * 0.1
    root[0:8:2, 0:8:2] = 3000 * np.eye(4)
    root[2:10:2, 0:8:2] -= 3000 * np.eye(4)  # sensor 0 hardly moves from row to row
    root[1, 8] = -0.5  # and its level follows sensor 1
    layer.assign_root(root)
    stack = np.array(layer(np.float32([[[np.nan, 1]] * 5]))[0])
    np.testing.assert_allclose(stack[0, -1, 0:10:2], 5, atol=1e-3)


def test_level_evidence_interpolates_the_histograms_of_known_residuals():
    table = rng.normal(size=(2, 3, len(LEVELS)))
    layer = LevelEvidence(sensors=1, classes=2, kinds=3, levels=LEVELS.tolist())
    layer.assign_histograms(table)
    residuals, known = (
        np.float32([[[-11, 0.7, 5], [3, -4.5, 30]]]),
        np.float32([[[1, 1, 0], [1, 1, 1]]]),
    )
    expected = [
        sum(
            seen * np.interp(x, LEVELS, ratio)
            for x, seen, ratio in zip(*row, table[1] - table[0], strict=True)
        )
        for row in zip(residuals[0], known[0], strict=True)
    ]
    np.testing.assert_allclose(layer(residuals, known)[0], np.c_[[0, 0], expected] / 3, atol=1e-5)
