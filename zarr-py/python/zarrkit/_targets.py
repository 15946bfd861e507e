"""Reads native views into new arrays, or into the caller's memory."""

import math
from collections.abc import Buffer, Sequence
from itertools import pairwise
from typing import Any, Literal, Protocol

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from . import _elements
from ._native import View


class _DLPack(Protocol):
    def __dlpack__(self, *, stream: Any = ...) -> Any: ...


type Target = Buffer | _DLPack


def dtype_of(view: View) -> np.dtype[Any]:
    return _elements.dtype_from_json(view.numpy_type())


def read(views: Sequence[View], order: Literal["C", "F"] = "C") -> list[NDArray[Any]]:
    dtypes = [dtype_of(view) for view in views]
    # Only NumPy can allocate its strings.
    if order == "F" or any(dtype.kind == "T" for dtype in dtypes):
        results = [np.empty(view.shape(), dtype, order) for view, dtype in zip(views, dtypes, strict=True)]
        _read_into(views, results)
        return results
    return _read_new(views)


def read_into(views: Sequence[View], out: Target | Sequence[Target]) -> None:
    """`out` has a target for each view, or is one that stacks them."""
    targets: Sequence[Target]
    if isinstance(out, Buffer) or hasattr(out, "__dlpack__"):
        shape = [len(views), *views[0].shape()] if views else [0]
        stack = _as_array(out, shape, dtype_of(views[0]) if views else np.dtype("u1"))
        targets = [stack[at, ...] for at in range(len(stack))]
    else:
        targets = out
    if len(targets) != len(views):
        raise ValueError(f"there are {len(views)} keys, and out has room for {len(targets)}")
    arrays = [_as_array(it, view.shape(), dtype_of(view)) for it, view in zip(targets, views, strict=True)]
    for array, view in zip(arrays, views, strict=True):
        _check(array, tuple(view.shape()), dtype_of(view))
    _read_into(views, arrays)


def _read_new(views: Sequence[View]) -> list[NDArray[Any]]:
    results = zip(View.read_batch(views), views, strict=True)
    return [_elements.to_array(elements, shape, dtype_of(view)) for (elements, shape), view in results]


def _read_into(views: Sequence[View], outs: Sequence[NDArray[Any]]) -> None:
    cast = [_widened(view, out.dtype) for view, out in zip(views, outs, strict=True)]
    memories = [_memory(out, dtype_of(view)) for view, out in zip(cast, outs, strict=True)]
    if all(memory is not None for memory in memories) and _are_apart(outs):
        return View.read_into(cast, memories, [_elements.strides(out) for out in outs])
    for out, result in zip(outs, _read_new(views), strict=True):
        out[...] = result


def _widened(view: View, dtype: np.dtype[Any]) -> View:
    """The workers can cast numbers."""
    own = dtype_of(view)
    can_cast = (
        own != dtype and {own.kind, dtype.kind} <= set("biufc") and dtype.char not in "gG" and dtype.isnative
    )
    return (
        view.astype(_elements.dtype_to_json(dtype))
        if can_cast and "_Unsigned" not in view.attributes()
        else view
    )


def _as_array(out: Any, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The same memory. A flat buffer of the right size takes the shape, and one of bytes the type too."""
    if isinstance(out, np.ndarray):
        return out
    if hasattr(out, "__dlpack__"):
        return np.from_dlpack(out, copy=False)
    if not isinstance(out, Buffer):
        raise TypeError(f"out must be a NumPy array, a buffer or have __dlpack__, not {type(out).__name__}")
    array, size = np.asarray(memoryview(out)), math.prod(shape)
    if (
        array.ndim == 1
        and array.dtype == np.uint8
        and array.size == size * dtype.itemsize
        and not dtype.hasobject
    ):
        array = array.view(dtype)
    return array.reshape(shape) if array.shape == (size,) else array


def _check(out: NDArray[Any], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if out.shape != shape:
        raise ValueError(f"out has the shape {out.shape}, and the result has {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if out.dtype != dtype and not _holds_all_values(out.dtype, dtype):
        raise TypeError(f"out holds {out.dtype}, which cannot hold every value of {dtype}")


def _holds_all_values(target: np.dtype[Any], source: np.dtype[Any]) -> bool:
    """NumPy also calls casts safe that round, overflow or swap fields."""
    if target.names is not None:
        return target.names == source.names and all(
            target[name].shape == source[name].shape
            and _holds_all_values(target[name].base, source[name].base)
            for name in target.names
        )
    if target.kind in "mM":
        return np.can_cast(source, target, "equiv")
    if source.kind in "iu" and target.kind in "fc":
        return np.iinfo(source).bits <= np.finfo(target).nmant
    return np.can_cast(source, target) or (source.kind, target.kind) == ("U", "T")


def _memory(out: NDArray[Any], dtype: np.dtype[Any]) -> Any:
    """All from the first element to the last, or `None` if the engine cannot write there."""
    # A subclass may keep more than its memory, as a masked array does.
    if type(out) not in (np.ndarray, np.memmap) or out.dtype != dtype or dtype.kind == "O":
        return None
    if _elements.is_dense(out):
        return _elements.flat(out)
    if dtype.kind == "T":
        return None
    span = out.itemsize
    for stride, length in sorted(zip(out.strides, out.shape, strict=True)):
        if length > 1 and (stride < span or stride % out.itemsize):
            return None
        span += stride * (length - 1)
    first = out[(slice(1),) * out.ndim].reshape(1).view(np.uint8)
    return as_strided(first, (span,), (1,))


def _are_apart(arrays: Sequence[NDArray[Any]]) -> bool:
    if len(arrays) < 2:
        return True
    bounds = sorted(byte_bounds(array) for array in arrays if array.size)
    return all(end <= start for (_, end), (start, _) in pairwise(bounds))
