"""Strings between chunks and NumPy's `StringDType`."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr
import zarrkit
from support import default_pipeline, files

# NumPy keeps up to 15 bytes in the cell, and changes its length prefix after 255.
WORDS = ["", "\0", "a\0", "é" * 7, "x" * 15, "x" * 16, "🦀" * 64, "y" * 255, "z" * 70_000, "fill"]
TABLE = np.array([np.roll(np.array(WORDS, object), row) for row in range(6)], "T")
OPTIONS = {"shape": TABLE.shape, "chunks": (4, 3), "dtype": str, "fill_value": "fill"}


@pytest.fixture(params=["direct", "pipeline"])
def create(request):
    return zarrkit.create_array if request.param == "direct" else zarr.create_array


@pytest.mark.parametrize(
    "values",
    [
        TABLE,
        np.asfortranarray(TABLE),
        TABLE[::-1, ::-1],
        np.broadcast_to(TABLE[0], TABLE.shape),
        TABLE.astype(object),
    ],
    ids=["C", "F", "reversed", "broadcast", "objects"],
)
def test_the_bytes_and_values_are_zarr_pythons(create, values, tmp_path):
    with default_pipeline():
        zarr.create_array(tmp_path / "theirs", **OPTIONS)[...] = values
    array = create(tmp_path / "ours", **OPTIONS)
    assert array[5, 8:].tolist() == ["fill"] * 2
    array[...] = values
    assert files(tmp_path / "ours") == files(tmp_path / "theirs")
    assert array[...].tolist() == values.tolist()
    assert array[1:, [8, 0, 8]].tolist() == values[1:, [8, 0, 8]].tolist()


def test_threads_may_share_one_array_of_strings(tmp_path):
    array = zarrkit.create_array(tmp_path, **OPTIONS)
    out = TABLE[::-1].copy()

    def write_and_read(row):
        for _ in range(20):
            array[row] = TABLE[row]
            array.read(row, out[row])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write_and_read, range(6)))
    assert out.tolist() == TABLE.tolist()


def test_no_object_is_made_for_each_string(create, tmp_path):
    names = np.arange(200_000).astype("T")
    array = create(tmp_path, shape=names.shape, chunks=(50_000,), dtype=str)
    blocks = []
    with zarrkit.progress(lambda *_: blocks.append(sys.getallocatedblocks())):
        before = sys.getallocatedblocks()
        array[...] = names
        found = array[...]
    assert max(blocks) - before < 50_000
    np.testing.assert_array_equal(found, names)


def test_bytes_that_are_not_utf8_never_reach_numpy(create, tmp_path):
    array = create(tmp_path, shape=(2,), dtype=str, compressors=None)
    array[...] = np.array(["ab", "cd"], "T")
    chunk = tmp_path / "c" / "0"
    chunk.write_bytes(chunk.read_bytes().replace(b"cd", b"c\xff"))
    with pytest.raises(ValueError, match="element 1 is not valid UTF-8"):
        array[...]
