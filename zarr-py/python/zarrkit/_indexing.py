"""NumPy's keys as native views, to read, and as native selections, to write.

A plan is a selection, and the shape of its result if that is not the native one.
"""

import operator
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._native import View

type Plan = tuple[Any, tuple[int, ...] | None]
# How a key is meant: as NumPy does, or as `oindex`, `vindex` or `blocks` do.
type Kind = Literal["numpy", "orthogonal", "points", "blocks"]

_PLAIN = frozenset([int, slice, type(...)])


def as_tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def is_plain(key: tuple[Any, ...]) -> bool:
    return _PLAIN.issuperset(map(type, key))


def select(view: View, key: tuple[Any, ...], kind: Kind) -> View:
    if kind == "numpy" and is_plain(key):
        return view.select(key)
    shape = tuple(view.shape())
    if (selection := _selection(key, kind, shape)) is not None:
        return view.select(selection)
    indices, are_together = _expanded(key, shape)
    is_basic = not any(isinstance(index, np.ndarray) for index in indices)
    # In a key that has an index array, NumPy treats an integer as an index array too.
    paired = {} if is_basic else {at: it for at, it in enumerate(indices) if isinstance(it, int | np.ndarray)}
    view = view.select(
        tuple(slice(None) if at in paired else it for at, it in enumerate(indices) if it is not None)
    )
    for axis, index in enumerate(it for it in indices if not (is_basic and isinstance(it, int))):
        if index is None:
            view = view.new_axis(axis)
    if is_basic:
        return view
    arrays = [(axis, np.shape(index), _flat(index)) for axis, index in paired.items()]
    return view.take(arrays, min(paired) if are_together else 0)


def plan(key: tuple[Any, ...], kind: Kind, shape: Callable[[], tuple[int, ...]]) -> Plan:
    if kind == "numpy" and is_plain(key):
        return key, None
    selection = _selection(key, kind, shape())
    return _like_numpy(key, shape()) if selection is None else (selection, None)


def _selection(key: tuple[Any, ...], kind: Kind, shape: tuple[int, ...]) -> Any:
    """`None` for a key that goes by NumPy's rules."""
    if kind == "numpy":
        return None
    if kind == "orthogonal" and any(index is None or np.ndim(index) > 1 for index in key):
        raise IndexError("oindex takes integers, slices and one-dimensional arrays")
    indices = _expanded(key, shape)[0]
    if kind == "points":
        if any(isinstance(index, slice) or index is None for index in indices):
            raise IndexError(
                "vindex takes an integer or an array for each axis, or a mask of the whole array"
            )
        return None
    if kind == "blocks" and any(index is None or isinstance(index, np.ndarray) for index in indices):
        raise IndexError("blocks takes integers, and slices with no step")
    return indices if kind == "blocks" else tuple(indices)


def _flat(index: int | NDArray[Any]) -> NDArray[Any]:
    if isinstance(index, int) and not -(2**63) <= index < 2**63:
        raise IndexError(f"index {index} is out of bounds")
    return np.asarray(index, np.int64).ravel()


def unwrapped(result: NDArray[Any], key: tuple[Any, ...]) -> Any:
    """NumPy gives a scalar for a single element, unless the key has `...`."""
    return result if result.ndim or any(index is ... for index in key) else result[()]


def _like_numpy(key: tuple[Any, ...], shape: tuple[int, ...]) -> Plan:
    indices, are_together = _expanded(key, shape)
    on_axes = [index for index in indices if index is not None]
    arrays = [index for index in on_axes if isinstance(index, np.ndarray)]
    try:
        paired = np.broadcast_shapes(*(array.shape for array in arrays))
    except ValueError:
        raise IndexError(
            f"index arrays of the shapes {[array.shape for array in arrays]} do not broadcast"
        ) from None

    # The axes that slices and `None` give, and where among them the arrays' axes go.
    lengths = iter(shape)
    spans = [range(1) if index is None else _span(index, next(lengths)) for index in indices]
    kept = [len(span) for span in spans if span is not None]
    first = spans.index(None) if arrays and are_together else 0
    result = (*kept[:first], *paired, *kept[first:])
    if len(arrays) < 2 and (are_together or not arrays):
        return tuple(index.ravel() if isinstance(index, np.ndarray) else index for index in on_axes), result

    table, columns, nth = np.empty((*result, len(shape)), np.int64), iter(range(len(shape))), 0
    for index, span in zip(indices, spans, strict=True):
        if span is None:
            coordinates, later = index, len(kept) - first
        else:
            coordinates = np.arange(span.start, span.stop, span.step)
            later = len(kept) - nth - 1 + (len(paired) if nth < first else 0)
            nth += 1
        if index is not None:
            table[..., next(columns)] = np.reshape(coordinates, np.shape(coordinates) + (1,) * later)
    return table.reshape(-1, len(shape)), result


def _span(index: Any, length: int) -> range | None:
    return range(length)[index] if isinstance(index, slice) else None


def _expanded(key: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[list[Any], bool]:
    """An int, a slice or an int64 array for each axis, with any `None` left in its place, and
    whether nothing stands between the ints and arrays."""
    given = [_index(index) for index in key]
    is_paired = [isinstance(index, int | np.ndarray) for index in given]
    are_together = all(is_paired[is_paired.index(True) :][: sum(is_paired)]) if any(is_paired) else True
    ellipses = sum(index is ... for index in given)
    used = sum(index.ndim if _is_mask(index) else index is not None and index is not ... for index in given)
    if ellipses > 1:
        raise IndexError("`...` can stand only once")
    if used > len(shape):
        raise IndexError(f"there are {used} indices and the array has {len(shape)} axes")
    indices: list[Any] = []
    for index in given if ellipses else [*given, ...]:
        if index is ...:
            indices += [slice(None)] * (len(shape) - used)
        elif _is_mask(index):
            axis = sum(index is not None for index in indices)
            if index.shape != shape[axis : axis + index.ndim]:
                raise IndexError(
                    f"a mask of shape {index.shape} does not fit the shape {shape} at axis {axis}"
                )
            indices += [found.astype(np.int64, copy=False) for found in index.nonzero()]
        else:
            indices.append(index)
    return indices, are_together


def _is_mask(index: Any) -> bool:
    return isinstance(index, np.ndarray) and index.dtype == bool


def _index(index: Any) -> Any:
    if index is None or index is ... or type(index) is int or isinstance(index, slice):
        return index
    array: NDArray[Any] = np.asarray(index)
    if array.dtype == bool and array.ndim > 0:
        return array
    if array.dtype.kind not in "iu" and (array.size > 0 or isinstance(index, np.ndarray)):
        raise IndexError(
            f"an index is an integer, a slice, `...`, None, or an array of integers or booleans, not {index!r:.60}"
        )
    if array.dtype == np.uint64 and array.size > 0 and array.max() >= 2**63:
        raise IndexError(f"index {array.max()} is out of bounds")
    return operator.index(array) if array.ndim == 0 else array.astype(np.int64, copy=False)
