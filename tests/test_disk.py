"""Arrays on disk behave as those in memory, and `read_large` gives what `read_with` does."""

import errno
import io
import tempfile
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf.data import disk
from tefd_tf.errors import InputError
from tefd_tf.reading import read_large, read_with
from tefd_tf.reading.formats import delimited
from tests.plant_tables import read
from tests.test_reading_paths import untidy

ROWS = np.arange(300, dtype=np.float32).reshape(50, 2, 3)


@pytest.mark.parametrize(
    "index",
    [
        7,
        np.s_[:],
        np.s_[45:90],
        np.s_[9:3],
        np.s_[3:40, 1],
        np.s_[50:60, 0],
        np.array([], int),
        np.array([[4, 5, 5], [49, 0, 1]]),
    ],
)
def test_indexing_is_numpys(index, monkeypatch):
    monkeypatch.setattr(disk, "BLOCK_CELLS", 40)
    array = disk.stored(disk.blocks_of(ROWS))
    assert isinstance(array, disk.DiskArray) and array.shape == ROWS.shape
    assert_array_equal(array[index], ROWS[index], strict=True)


@pytest.mark.parametrize("index", [-1, 50, np.s_[::2]])
def test_what_a_disk_array_cannot_index_is_refused(index):
    with pytest.raises(IndexError):
        disk.stored([ROWS[:25], ROWS[25:]])[index]


@pytest.mark.parametrize("seed", range(30))
def test_picking_rows_from_blocks_is_indexing(seed):
    random = np.random.default_rng(seed)
    index = random.integers(50, size=random.integers(1, 90))
    index = index[np.argsort(index + [0, 9, 999][seed % 3] * random.random(len(index)))]
    blocks, size = np.split(ROWS, np.sort(random.integers(50, size=6))), int(random.integers(1, 20))
    found = list(disk.picked(blocks, index, size))
    assert {len(block) for block in found[:-1]} <= {size}
    assert_array_equal(np.concatenate(found), ROWS[index])


def test_shuffled_rows_are_never_all_in_memory():
    rows, width, size = 40_000, 100, 1_000
    index = np.random.default_rng(0).permutation(rows)
    blocks = (np.ones((size, width)) for _ in range(rows // size))
    tracemalloc.start()
    array = disk.stored(disk.picked(blocks, index, size))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert array.shape == (rows, width) and peak < rows * width * 8 / 4


def test_a_full_temporary_folder_is_named(monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        disk.stored([ROWS, ROWS])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("disorder", [0, 3, 1000])
@pytest.mark.parametrize("events", [False, True])
def test_reading_to_disk_gives_the_reading_of_one_piece(
    tmp_path, monkeypatch, seed, disorder, events
):
    table = untidy(seed)
    schema, options = read(table).schema, {"stopped": "purity < 0.2"}
    if events:
        log = {"start": table["time"][[40]].array, "end": table["time"][[200]].array}
        options["events"] = pd.DataFrame(log).assign(fault="leak")
    rows = np.sort(np.r_[np.delete(np.arange(300), [20, 21, 250]), 90])  # lost and doubled
    moved = rows + disorder * np.random.default_rng(seed).random(len(rows))
    table.iloc[rows[moved.argsort()]].to_csv(tmp_path / "a.csv", index=False)
    whole = read_with(schema, tmp_path / "a.csv", labels=True, **options)
    monkeypatch.setattr(disk, "BLOCK_CELLS", 170 + 50 * seed)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 3000)
    large = read_large(schema, tmp_path / "a.csv", labels=True, **options)
    assert isinstance(large.runs.values, disk.DiskArray) and large.runs.stopped.any()
    np.testing.assert_equal(vars(large.runs) | {"values": large.runs.values[:]}, vars(whole.runs))
    pd.testing.assert_frame_equal(large.keys, whole.keys)
    assert_array_equal(large.order, whole.order)
    assert large.notes == whole.notes
