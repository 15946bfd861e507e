"""Random chains of operations on views, with what NumPy makes of them.

`python chains.py` prints those that the Rust tests hold views to, in conformance/tests/behaviour/chains.jsonl.
"""

import json
import math
from fractions import Fraction

import numpy as np

TYPES = ["bool", "uint8", "int8", "int16", "uint32", "int64", "float32", "float64"]
MISSING = 13


def chain(rng, *, for_rust=False):
    """A nested description, and its values."""
    node, values = stored(rng, [int(n) for n in rng.integers(1, 8, rng.integers(0, 4) or rng.integers(0, 4))])
    for _ in range(rng.integers(1, 7)):
        step = rng.choice(
            [oindex, index, index, transpose, new_axis, astype, concat, stack, ranges, downsample]
        )
        made = step(rng, node, values, for_rust)
        if made is not None and made[1].size <= (150 if for_rust else 3000) and made[1].ndim <= 5:
            node, values = made
    return node, values


def stored(rng, shape):
    """Some arrays are packed, and decoded at once. The first `skipped` rows are never written."""
    dtype = str(rng.choice(TYPES))
    chunks = [int(n) for n in rng.integers(1, 5, len(shape))]
    zarr_format = int(rng.choice([2, 3, 3]))
    node = {"op": "array", "shape": shape, "dtype": dtype, "chunks": chunks, "format": zarr_format}
    if zarr_format == 3 and shape and rng.random() < 0.4:
        node["shards"] = [n * int(rng.integers(1, 3)) for n in chunks]
    node |= {"first": int(rng.integers(97)), "fill": int(rng.integers(2))}
    node["skipped"] = int(rng.integers(shape[0] + 1)) if shape and rng.random() < 0.3 else 0
    values = contents(node)
    if dtype != "int16" or rng.random() < 0.3:
        return node, values
    node["scale"] = float(rng.choice([0.25, 0.5]))
    return {"op": "decode", "of": node}, np.where(values == MISSING, np.nan, values * node["scale"] + 3)


def contents(node):
    numbers = (np.arange(math.prod(node["shape"])) * 7 + node["first"]) % (
        2 if node["dtype"] == "bool" else 97
    )
    values = numbers.astype(node["dtype"]).reshape(node["shape"])
    if node["skipped"]:
        values[: node["skipped"]] = node["fill"]
    return values


def a_slice(rng, length):
    if rng.random() < 0.3:
        return [None, None, int(rng.choice([1, 1, -1, 2]))]
    low, high = sorted(int(n) for n in rng.integers(0, length + 2, 2))
    step = int(rng.choice([1, 1, 2, 3, -1, -2]))
    return [low, high + 1, step] if step > 0 else [high, low - 1 if low else None, step]


def to_key(items):
    def one(item):
        if not isinstance(item, dict):
            return item
        if "slice" in item:
            return slice(*item["slice"])
        return np.array(item["array"], item.get("dtype", int)).reshape(item["shape"])

    return tuple(map(one, items))


def an_array(rng, length, shape):
    return {"array": rng.integers(-length, length, shape).ravel().tolist(), "shape": shape}


def oindex(rng, node, values, _):
    items = []
    for length in values.shape:
        kind = rng.integers(4) if length else 3
        if kind == 0:
            items.append(int(rng.integers(-length, length)))
        else:
            listed = [int(rng.integers(0 if rng.random() < 0.1 else 1, 6))]
            items.append(an_array(rng, length, listed) if kind == 1 else {"slice": a_slice(rng, length)})
    for axis, item in reversed(list(enumerate(to_key(items)))):
        values = np.asarray(values[(slice(None),) * axis + (item,)])
    return {"op": "oindex", "of": node, "key": items}, values


def index(rng, node, values, for_rust):
    """Rust has no `None`, and no integers or slices beside arrays."""
    paired = [int(n) for n in rng.integers(1, 4, rng.integers(1, 3))]
    items = []
    for length in values.shape:
        kind = rng.integers(5) if length else 4
        if not for_rust and rng.random() < 0.15:
            items.append(None)
        if kind <= 1:
            shape = [n if rng.random() < 0.7 else 1 for n in paired][rng.integers(len(paired)) :]
            items.append(an_array(rng, length, shape))
        elif for_rust:
            items.append({"slice": [None, None, 1]})
        else:
            items.append(int(rng.integers(-length, length)) if kind == 2 else {"slice": a_slice(rng, length)})
    if not for_rust and values.ndim and rng.random() < 0.1:
        shape = list(values.shape[: rng.integers(1, values.ndim + 1)])
        items = [{"array": (rng.random(shape) < 0.5).ravel().tolist(), "shape": shape, "dtype": "bool"}]
    return {"op": "index", "of": node, "key": items}, np.asarray(values[to_key(items)])


def transpose(rng, node, values, _):
    order = rng.permutation(values.ndim).tolist()
    return {"op": "transpose", "of": node, "order": order}, values.transpose(order)


def new_axis(rng, node, values, _):
    axis = int(rng.integers(values.ndim + 1))
    return {"op": "new_axis", "of": node, "axis": axis}, np.expand_dims(values, axis)


def astype(rng, node, values, _):
    dtype = str(rng.choice(TYPES[6:] if np.isnan(values).any() else TYPES))
    return {"op": "astype", "of": node, "dtype": dtype}, values.astype(dtype)


def join(name, rng, node, values, axis, shape_of_another):
    members = [(node, values)]
    for _ in range(rng.integers(0, 3)):
        other = members[0] if rng.random() < 0.25 else stored(rng, shape_of_another())
        members.insert(rng.integers(len(members) + 1), other)
    # Type by type, since `np.result_type` of three can be narrower.
    dtype = members[0][1].dtype
    for _, each in members:
        dtype = np.promote_types(dtype, each.dtype)
    joined = (np.concatenate if name == "concat" else np.stack)(
        [each.astype(dtype) for _, each in members], axis
    )
    return {"op": name, "members": [each for each, _ in members], "axis": axis}, joined


def concat(rng, node, values, _):
    if values.ndim == 0:
        return None
    axis, shape = int(rng.integers(values.ndim)), values.shape
    return join(
        "concat", rng, node, values, axis, lambda: [*shape[:axis], int(rng.integers(6)), *shape[axis + 1 :]]
    )


def stack(rng, node, values, _):
    return join("stack", rng, node, values, int(rng.integers(values.ndim + 1)), lambda: list(values.shape))


def ranges(rng, node, values, _):
    if values.ndim == 0:
        return None
    axis = int(rng.integers(values.ndim))
    starts, stops = np.sort(rng.integers(0, values.shape[axis] + 1, (2, rng.integers(5))), axis=0).tolist()
    taken = [at for start, stop in zip(starts, stops, strict=True) for at in range(start, stop)]
    node = {"op": "ranges", "of": node, "axis": axis, "starts": starts, "stops": stops}
    return node, values.take(np.array(taken, int), axis)


def downsample(rng, node, values, _):
    factors = rng.choice([1, 2, 2, 3, 4], values.ndim).tolist()
    method = str(
        rng.choice(["mode", "nearest"] if values.dtype == bool else ["mean", "mean", "mode", "nearest"])
    )
    if method == "mean" and values.dtype.kind == "f" and (values * 4 % 1 > 0).any():
        # Only sums of quarters are the same in any order.
        return None
    result = np.empty(
        [-(-length // factor) for length, factor in zip(values.shape, factors, strict=True)], values.dtype
    )
    for at in np.ndindex(result.shape):
        cells = values[*(slice(i * n, i * n + n) for i, n in zip(at, factors, strict=True)), ...].ravel()
        present = cells[~np.isnan(cells)]
        if method == "nearest" or present.size == 0:
            result[at] = cells[0]
        elif method == "mode":
            found, counts = np.unique(present, return_counts=True)
            result[at] = found[counts.argmax()]
        elif values.dtype.kind == "f":
            result[at] = present.mean(dtype="f8")
        else:
            result[at] = round(Fraction(sum(present.tolist()), present.size))
    return {"op": "downsample", "of": node, "factors": factors, "method": method}, result


def lines_for_rust():
    for seed in range(300):
        node, values = chain(np.random.default_rng(seed), for_rust=True)
        numbers = [
            None if math.isnan(n) else int(n) if n % 1 == 0 else n
            for n in values.astype("f8").ravel().tolist()
        ]
        case = {"chain": node, "shape": values.shape, "dtype": values.dtype.name, "values": numbers}
        yield json.dumps(case, separators=(",", ":"))


if __name__ == "__main__":
    print(*lines_for_rust(), sep="\n")
