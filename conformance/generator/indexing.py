"""Which cells a selection means, by NumPy alone.

A selection is NumPy text, or a dictionary of `blocks`, `points` or `mask`.
"""

import itertools
from typing import Any

import numpy as np

from .arrays import Spec
from .values import NDArray


def parse_axes(text: str) -> tuple[Any, ...]:
    """The text is the generator's own, in the NumPy syntax that both sides read."""
    parsed = eval(f"s[{text},]", {"s": np.s_})
    return tuple(np.array(axis) if isinstance(axis, list) else axis for axis in parsed)


def one_for_each_axis(text: str, rank: int) -> list[Any]:
    axes = list(parse_axes(text))
    ellipsis = next((at for at, axis in enumerate(axes) if axis is ...), len(axes))
    before = axes[:ellipsis]
    after = axes[ellipsis + 1 :]
    return before + [slice(None)] * (rank - len(before) - len(after)) + after


def steps(indices: range) -> Spec:
    return {"start": indices.start if indices else 0, "step": indices.step, "count": len(indices)}


def resolve_axis(index: Any, length: int) -> Any:
    if isinstance(index, np.ndarray):
        return np.arange(length)[index].tolist()
    chosen = range(length)[index]
    return steps(chosen if isinstance(chosen, range) else range(chosen, chosen + 1))


def resolve_blocks(index: Any, sizes: tuple[int, ...]) -> Spec:
    bounds = [0, *itertools.accumulate(sizes)]
    blocks = np.atleast_1d(np.arange(len(sizes))[index])
    return steps(range(bounds[blocks[0]], bounds[blocks[-1] + 1]))


def resolve(selection: Any, array: Any) -> Spec:
    """The selection as adapters get it: `axes` or `points`, with no index that counts from the end."""
    if isinstance(selection, str):
        return {"axes": list(map(resolve_axis, one_for_each_axis(selection, array.ndim), array.shape))}
    if "blocks" in selection:
        indices = one_for_each_axis(selection["blocks"], array.ndim)
        return {"axes": list(map(resolve_blocks, indices, array.write_chunk_sizes))}
    if "points" in selection:
        return {"points": (np.array(selection["points"]) % array.shape).tolist()}
    return {"points": np.argwhere(np.reshape(selection["mask"], array.shape)).tolist()}


def indices_along(axis: Any) -> NDArray:
    if isinstance(axis, list):
        return np.array(axis, int)
    return axis["start"] + axis["step"] * np.arange(axis["count"])


def numpy_key(cells: Spec) -> tuple[Any, ...]:
    if "points" in cells:
        return tuple(np.array(cells["points"]).T)
    return np.ix_(*map(indices_along, cells["axes"]))


def steps_back(selection: Any) -> bool:
    if not isinstance(selection, str):
        return False
    return any(isinstance(axis, slice) and (axis.step or 1) < 0 for axis in parse_axes(selection))


def result_shape(text: str, cells: Spec) -> tuple[int, ...]:
    """An integer drops its axis."""
    indices = one_for_each_axis(text, len(cells["axes"]))
    pairs = zip(indices, cells["axes"], strict=True)
    return tuple(len(indices_along(axis)) for index, axis in pairs if not isinstance(index, int))
