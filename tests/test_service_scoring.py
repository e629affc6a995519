"""Rows of many units, scored together from delay lines, against the same rows in a file."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tefd_tf.alarms.monitor import Monitor
from tefd_tf.model import load
from tefd_tf.service.state import codec

SAVED = Path(__file__).parent / "format_2"


@pytest.mark.parametrize("network", ["stream_cnn", "attn_cnn", "lg_cnn"])
def test_each_network_resumes_from_any_row_and_from_a_checkpoint(network):
    model, rows = load(SAVED / network), pd.read_csv(SAVED / "rows.csv")
    late = rows[37:].assign(unit="B")  # of another age, whenever they share a call
    table = pd.concat([rows.assign(unit="A"), late]).sort_index(kind="stable")
    monitor, states = Monitor(model, unit="unit"), []
    for start, stop in pairwise([0, 1, 3, 36, *range(40, 70, 2), 200, 202, 450, len(table)]):
        sent = table[start:stop].to_dict("records")
        placed = [each for row in sent for each in monitor.reader.update(row)]
        outcomes = zip(placed, monitor.take_together(placed), strict=True)
        states += [outcome.state for row, outcome in outcomes if not row.filler]
        if stop in (50, 450):
            monitor.feeds = codec.decode(codec.encode(monitor.feeds), model)
    expected = model.diagnose(table, unit="unit")
    np.testing.assert_allclose([row.score for row in states], expected["score"], atol=1e-3)
    assert [row.state for row in states] == expected["state"].tolist()
