"""Random chains of operations give what NumPy gives, by every way that a view can be used."""

import itertools
import pickle
import warnings
from pathlib import Path

import chains
import numpy as np
import zarr
import zarrkit
from generated import for_each_seed
from support import default_pipeline


def build(node, paths):
    op = node["op"]
    if op == "array":
        packing = {"scale_factor": node.get("scale"), "add_offset": 3, "missing_value": chains.MISSING}
        array = zarrkit.create_array(
            next(paths),
            shape=node["shape"],
            dtype=node["dtype"],
            chunks=node["chunks"],
            shards=node.get("shards"),
            zarr_format=node["format"],
            fill_value=node["fill"],
            attributes=packing if "scale" in node else {},
            storage_options={"no_sync": True},
        )
        written = np.s_[node["skipped"] :] if node["shape"] else ...
        array[written] = chains.contents(node)[written]
        return array
    if op in ("concat", "stack"):
        return getattr(zarrkit, op)([build(member, paths) for member in node["members"]], node["axis"])
    view = build(node["of"], paths)
    steps = {
        "oindex": lambda: view.lazy.oindex[chains.to_key(node["key"])],
        "index": lambda: view.lazy[chains.to_key(node["key"])],
        "transpose": lambda: view.transpose(node["order"]),
        "new_axis": lambda: view.lazy[(slice(None),) * node["axis"] + (None,)],
        "astype": lambda: view.astype(node["dtype"]),
        "decode": view.decode,
        "ranges": lambda: view.ranges(node["starts"], node["stops"], node["axis"]),
        "downsample": lambda: view.downsample(node["factors"], node["method"]),
    }
    return steps[op]()


def assert_same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


def check_reads(view, expected, rng):
    assert (view.shape, view.dtype) == (expected.shape, expected.dtype)
    assert_same(view, expected)
    assert_same(pickle.loads(pickle.dumps(view)), expected)
    assert_same(view.read(order="F"), expected)
    wide = np.full((*expected.shape, 2), 99, expected.dtype)
    view.read(out=wide[..., 1])
    assert_same(wide, np.stack([np.full_like(expected, 99), expected], -1))
    keys = [chains.to_key(chains.index(rng, None, expected, False)[0]["key"]) for _ in range(3)]
    for found, key in zip(view.read_batch(keys), keys, strict=True):
        assert_same(found, np.asarray(expected[key]))
    assert tuple(map(sum, view.read_chunk_sizes)) == tuple(map(sum, view.write_chunk_sizes)) == expected.shape
    if expected.ndim and expected.size:
        assert_same(list(view), expected)


def check_tools(view, expected, paths, rng):
    path = next(paths)
    zarrkit.copy(view, path, storage_options={"no_sync": True})
    with default_pipeline():
        assert_same(zarr.open_array(path)[...], expected)
    assert zarrkit.diff(view, path) == []

    target = zarrkit.create_array(next(paths), shape=(2, *expected.shape), dtype=expected.dtype, fill_value=1)
    target[1] = view
    assert_same(target, np.stack([np.ones_like(expected), expected]))

    over = tuple(axis for axis in range(expected.ndim) if rng.random() < 0.6)
    found, numbers = zarrkit.stats(view, over=over), expected.astype("f8")
    assert_same(found.missing, np.asarray(np.isnan(numbers).sum(over)))
    assert_same(found.count, np.asarray((~np.isnan(numbers)).sum(over)))
    if expected.size:
        with warnings.catch_warnings(action="ignore"):
            for name, judge in {
                "minimum": np.nanmin,
                "maximum": np.nanmax,
                "mean": np.nanmean,
                "deviation": np.nanstd,
            }.items():
                np.testing.assert_allclose(getattr(found, name), judge(numbers, over), rtol=1e-12, atol=1e-7)


def check(rng, folder):
    paths = (str(folder / str(number)) for number in itertools.count())
    node, expected = chains.chain(rng)
    view = build(node, paths).lazy[...]
    check_reads(view, expected, rng)
    check_tools(view, expected, paths, rng)
    return node["op"]


def test_chains_give_what_numpy_gives(tmp_path):
    for_each_seed(400, tmp_path, check)


def test_the_chains_of_the_rust_tests_are_what_numpy_makes():
    committed = Path(__file__).parents[2] / "conformance/tests/behaviour/chains.jsonl"
    assert committed.read_text().splitlines() == list(chains.lines_for_rust())
