"""Reads into the caller's memory."""

import numpy as np
import pytest
import zarr
import zarrkit
from support import default_pipeline

SHAPE = (6, 10, 8)
KEYS = [
    ...,
    np.s_[1:5, ::-3, 2:],
    np.s_[2],
    np.s_[2, 3, 4, ...],
    np.s_[:0],
    np.s_[None, :, [7, 1, 1]],
    np.s_[[0, 5], :, [1, 2]],
    np.s_[:, [[1, 2], [3, 9]]],
]


def model(dtype):
    numbers = np.arange(np.prod(SHAPE)).reshape(SHAPE)
    if dtype == "T":
        return np.strings.multiply(np.strings.add(numbers.astype("T"), "é"), numbers % 7)
    return numbers.astype(dtype)


@pytest.fixture(
    params=[
        ("i2", {"zarr_format": 2, "order": "F"}),
        ("M8[s]", {"shards": (4, 8, 6)}),
        (">f4", {"compressors": None}),
        ("T", {}),
    ],
    ids=lambda param: param[0],
)
def pair(request, tmp_path):
    dtype, options = request.param
    with default_pipeline():
        zarr.create_array(tmp_path, data=model(dtype), chunks=(2, 4, 3), **options)
    array = zarrkit.open_array(tmp_path)
    return array, model(dtype).astype(array.dtype)


def around(shape, dtype):
    """Pairs of an array and a view of it that has `shape`."""
    yield (whole := np.zeros(shape, dtype)), whole
    yield (whole := np.zeros(shape, dtype, "F")), whole
    for step in (2, -1):
        whole = np.zeros([2 * length + 1 for length in shape], dtype)
        yield whole, whole[(*[slice(None, None, step)] * len(shape), ...)][(*map(slice, shape), ...)]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_out_is_filled_and_nothing_beside_it(pair, key):
    array, values = pair
    for (whole, out), (expected, place) in zip(
        around(values[key].shape, array.dtype), around(values[key].shape, array.dtype), strict=True
    ):
        assert array.read(key, out) is out
        place[...] = values[key]
        assert whole.tolist() == expected.tolist()


@pytest.mark.parametrize("key", KEYS, ids=str)
@pytest.mark.parametrize("order", "CF")
def test_a_result_has_the_order_asked_for(pair, key, order):
    array, values = pair
    result = array.read(key, order=order)
    assert result.flags[f"{order}_CONTIGUOUS"]
    np.testing.assert_array_equal(result, values[key], strict=True)
    assert array.read((1, 2, 3), order=order) == values[1, 2, 3]


def test_a_batch_fills_a_stack_or_a_list(pair):
    array, values = pair
    keys = [np.s_[z, 1:9] for z in (5, 0, 5)]
    for _, out in around((3, 8, 8), array.dtype):
        assert array.read_batch(keys, out=out) is out
        np.testing.assert_array_equal(out, values[[5, 0, 5], 1:9])
    outs = [np.zeros(values[key].shape, array.dtype) for key in KEYS]
    array.read_batch(KEYS, outs)
    for key, out in zip(KEYS, outs, strict=True):
        np.testing.assert_array_equal(out, values[key])
    points = array.read_batch([(0, 0, 1), (5, 9, 7)], np.zeros(2, array.dtype))
    np.testing.assert_array_equal(points, values[[0, 5], [0, 9], [1, 7]])
    assert array.read_batch([], []) == []


def test_of_outs_that_overlap_the_last_wins(pair):
    array, values = pair
    out = np.zeros(SHAPE[1:], array.dtype)
    array.read_batch(range(6), [out] * 6)
    np.testing.assert_array_equal(out, values[5])


@pytest.fixture
def sparse(tmp_path):
    array = zarrkit.create_array(tmp_path / "a", shape=(4,), chunks=(2,), dtype="i4", fill_value=0)
    array[0] = 2**24 + 1
    return array


def test_out_may_be_wider_a_file_or_masked(sparse, tmp_path):
    for out in (
        np.ones(4, "f8"),
        np.ones(4, ">i4"),
        np.ones(4, "i4"),
        np.ones(17, "u1")[1:].view("i4"),
        np.ones(4, "i4,u1")["f0"],
        np.memmap(tmp_path / "file", "i4", "w+", shape=4),
        np.ma.masked_all(4, "i4"),
    ):
        assert sparse.read(out=out).tolist() == [2**24 + 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("out", "error", "cause"),
    [
        (np.zeros(3, "i4"), ValueError, r"shape \(3,\), and the result has \(4,\)"),
        (np.zeros((1, 4), "i4"), ValueError, "shape"),
        (np.zeros(4, "i2"), TypeError, "int16, which cannot hold every value of int32"),
        (np.zeros(4, "f4"), TypeError, "float32"),
        (np.broadcast_to(np.int32(0), 4), ValueError, "read-only"),
        ([0] * 4, TypeError, "not list"),
    ],
)
def test_an_out_that_does_not_fit_is_refused(sparse, out, error, cause):
    with pytest.raises(error, match=cause):
        sparse.read(out=out)
    assert not np.any(out)


@pytest.mark.parametrize(
    ("stored", "wanted"),
    [
        ("i8", "f8"),
        ("i8", "m8[s]"),
        ("M8[M]", "M8[W]"),
        ("M8[D]", "M8[ns]"),
        ([("a", "i8")], [("a", "f8")]),
        ([("a", "i4"), ("b", "i4")], [("b", "i4"), ("a", "i4")]),
    ],
)
def test_a_type_that_could_change_values_is_refused(stored, wanted, tmp_path):
    with pytest.raises(TypeError, match="cannot hold every value"):
        zarrkit.create_array(tmp_path, shape=(1,), dtype=stored).read(out=np.zeros(1, wanted))


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        (np.array([2**31 - 1], "i4"), "f8"),
        (np.array(["2500-01-01"], "M8[D]"), ">M8[D]"),
        (np.array(["été"]), "T"),
        (np.array([(1, 2.5)], [("a", "i2"), ("b", "f4")]), [("a", "f4"), ("b", "f8")]),
    ],
)
def test_a_wider_type_gets_the_same_values(values, wanted, tmp_path):
    out = zarrkit.create_array(tmp_path, data=values).read(out=np.zeros(1, wanted))
    assert out.tolist() == values.tolist()


def test_other_bad_arguments(sparse):
    with pytest.raises(ValueError, match='"C" or "F"'):
        sparse.read(order="K")
    with pytest.raises(ValueError, match="2 keys, and out has room for 3"):
        sparse.read_batch([0, 1], np.zeros(3, "i4"))
