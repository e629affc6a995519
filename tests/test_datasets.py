import numpy as np
import pandas as pd
import pytest

from tefd_tf.datasets import SENSORS, load_braatz, load_rieth
from tefd_tf.errors import InputError


def test_braatz_runs_and_onsets():
    train, test = load_braatz()
    assert train.lengths.tolist() == [500] + [480] * 21
    assert train.classes == test.classes == ("normal", *map(str, range(1, 22)))
    assert np.bincount(train.labels).tolist() == train.lengths.tolist()
    assert test.select([4]).labels.tolist() == [0] * 160 + [4] * 800
    # d00.dat is transposed: the reactor pressure is near 2,705 kPa only if that was undone.
    assert train.select([0]).values[:, SENSORS.index("xmeas_7")].mean() == pytest.approx(
        2705, abs=3
    )
    assert train.descriptions["xmeas_7"] == "Reactor pressure"


def test_braatz_names_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"d00\.dat"):
        load_braatz(tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "RData"])
def test_rieth_labels_rows_from_the_onset(tmp_path, suffix):
    keys = pd.MultiIndex.from_product(
        [[0, 3], [1.0, 2.0, 3.0], range(1, 171)], names=["faultNumber", "simulationRun", "sample"]
    )
    table = keys.to_frame(index=False)
    table = table.assign(**dict.fromkeys(SENSORS, table["sample"] * 0.5)).iloc[::-1]
    for part in ("Training", "Testing"):
        path = tmp_path / f"TEP_Faulty_{part}.{suffix}"
        if suffix == "RData":
            pytest.importorskip("rdata").write_rda(path, {"runs": table.reset_index(drop=True)})
        else:
            getattr(table, f"to_{suffix}")(path)
    train, test = load_rieth(tmp_path, runs_per_class=2)
    assert train.classes == ("normal", "3")
    assert train.groups.tolist() == [1, 2, 1, 2]
    assert train.select([2]).labels.tolist() == [0] * 20 + [1] * 150
    assert test.select([3]).labels.tolist() == [0] * 160 + [1] * 10
    assert train.values[:3, 0].tolist() == [0.5, 1.0, 1.5]
