"""The caller's arrays as the targets of a read."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from . import _elements


def check(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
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


def memory(out: NDArray[Any], dtype: np.dtype[Any]) -> Any:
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


def are_apart(arrays: Sequence[NDArray[Any]]) -> bool:
    if len(arrays) < 2:
        return True
    bounds = sorted(byte_bounds(array) for array in arrays if array.size)
    return all(end <= start for (_, end), (start, _) in pairwise(bounds))


def reshaped(out: NDArray[Any], shape: Sequence[int]) -> NDArray[Any] | None:
    """`None` if that takes a copy."""
    view = out.reshape(shape)
    return view if out.size == 0 or np.may_share_memory(view, out) else None
