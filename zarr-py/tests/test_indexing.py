"""The direct API's keys, beside NumPy."""

import numpy as np
import pytest
import zarrkit

SHAPE = (7, 6, 5)


@pytest.fixture
def pair(tmp_path):
    model = np.arange(210, dtype="i4").reshape(SHAPE)
    return zarrkit.create_array(tmp_path, data=model, chunks=(1, 2, 5), shards=([3, 4], 4, 5)), model


def random_key(rng):
    key, axis, paired = [], 0, [(), (3,), (2, 1), (1, 3)]
    while axis < len(SHAPE) and rng.random() < 0.9:
        length, kind = SHAPE[axis], rng.integers(8)
        if kind == 0:
            key.append(int(rng.integers(-length, length)))
        elif kind in (1, 2):
            start, stop = (rng.choice([None, *range(-9, 9)]) for _ in range(2))
            key.append(slice(start, stop, rng.choice([None, 2, -1, -3])))
        elif kind in (3, 4):
            indices = rng.integers(-length, length, paired[rng.integers(4)])
            key.append(indices.tolist() if kind == 3 and indices.ndim else indices)
        elif kind == 5:
            mask = np.zeros(SHAPE[axis : axis + rng.integers(1, 3)], bool)
            mask.flat[rng.choice(mask.size, 3, replace=False)] = True
            key.append(mask)
            axis += mask.ndim - 1
        elif kind == 6 or any(index is ... for index in key):
            key.append(None)
            continue
        else:
            key.append(...)
            axis += rng.integers(len(SHAPE) - axis + 1)
            # What follows counts from the end, so it must reach it.
            key += [int(rng.integers(length)) if rng.random() < 0.5 else [0, 2, 1] for length in SHAPE[axis:]]
            break
        axis += 1
    return tuple(key)


def test_random_keys_read_and_write_as_in_numpy(pair):
    (array, model), rng = pair, np.random.default_rng(1)
    for _ in range(1500):
        key = random_key(rng)
        expected = model[key]
        found = array[key]
        assert np.shape(found) == np.shape(expected) and (found == expected).all(), key
        values = rng.integers(1000, size=np.shape(expected)[rng.integers(2) :], dtype="i4")
        array[key] = model[key] = values
        assert (array[...] == model).all(), key


def test_a_batch_is_its_reads(pair):
    (array, model), rng = pair, np.random.default_rng(2)
    keys = [random_key(rng) for _ in range(100)]
    for key, found in zip(keys, array.read_batch(keys), strict=True):
        np.testing.assert_array_equal(found, model[key], strict=True)


def test_oindex_and_vindex(pair):
    array, model = pair
    mask = np.arange(6) % 2 == 0
    np.testing.assert_array_equal(array.oindex[[3, 1], mask, 2], model[np.ix_([3, 1], mask)][..., 2])
    np.testing.assert_array_equal(array.vindex[[3, 1], [0, 5], 2], model[[3, 1], [0, 5], 2])
    array.oindex[[0, 6], :, [4, 0]] = model[np.ix_([0, 6], range(6), [4, 0])] = [8, 9]
    array.vindex[model > 200] = model[model > 200] = -1
    np.testing.assert_array_equal(array, model)


def test_one_element_is_a_scalar_unless_there_is_an_ellipsis(pair):
    array, _ = pair
    assert type(array[1, 1, 1]) is np.int32
    assert type(array[1, 1, 1, ...]) is np.ndarray


@pytest.mark.parametrize(
    "values",
    [
        np.arange(42).reshape(7, 6).T.copy().T,
        np.arange(168).reshape(14, 12)[::2, ::-2],
        np.broadcast_to(np.arange(6), (7, 6)),
        np.arange(42, dtype=">i4").reshape(1, 7, 6),
    ],
)
def test_values_in_any_memory_order(pair, values):
    array, model = pair
    array[:, :, 0] = model[:, :, 0] = values
    np.testing.assert_array_equal(array, model)


@pytest.mark.parametrize(
    "key",
    [
        7,
        -8,
        (0, 0, 0, 0),
        1.5,
        "a",
        [0.5],
        [7],
        (..., ...),
        np.ones(3, bool),
        ([0, 1], [0, 1, 2]),
        10**30,
        np.array([2**64 - 1], "u8"),
    ],
)
def test_bad_keys_raise_index_error(pair, key):
    with pytest.raises(IndexError):
        pair[0][key]
