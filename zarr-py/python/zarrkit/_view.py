"""Lazy views, and all that they have in common with arrays."""

import copy
import json
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, pairwise
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _elements, _indexing, _native, _targets
from ._display import Described
from ._indexing import Kind
from ._targets import Target

type Method = Literal["mean", "mode", "nearest"]
type Edges = tuple[int | tuple[int, ...], ...]

# Iteration reads whole chunks, and at least and at most so many bytes at a time.
_LEAST_READ, _MOST_READ = 1 << 20, 128 << 20


class Readable(Described):
    """What an `Array` and a `View` can both do: be read, and be the start of a view."""

    def _view(self) -> _native.View:
        raise NotImplementedError

    def _as_view(self) -> "View":
        raise NotImplementedError

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a stored array cannot be had without reading it")
        return np.asarray(self._read((...,), "numpy"), dtype)

    def __getitem__(self, key: Any) -> Any:
        return self._get(_indexing.as_tuple(key), "numpy")

    def __iter__(self) -> Iterator[Any]:
        length, view = len(self), self._as_view()
        row = max(view.nbytes // max(length, 1), 1)
        chunk, most = view.chunks[0], max(_MOST_READ // row, 1)
        if isinstance(chunk, int):
            edges: Iterable[int] = range(0, length, chunk * max(_LEAST_READ // (row * chunk), 1))
        else:
            edges = accumulate(chunk[:-1], initial=0)
        spans = pairwise(chain(edges, [length]))
        blocks = (view[at : min(at + most, end)] for start, end in spans for at in range(start, end, most))
        # A row that the caller keeps must not keep its whole block in memory.
        return (
            row.copy() if isinstance(row, np.ndarray | np.void) else row for block in blocks for row in block
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self._view().shape())

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements. It is little-endian, whatever is stored."""
        return _targets.dtype_of(self._view())

    @property
    def nbytes(self) -> int:
        """The memory that all elements take once they are read."""
        return self.size * self.dtype.itemsize

    @property
    def dimension_names(self) -> tuple[str | None, ...] | None:
        """The names of the axes, which in v2 are those of the attribute `_ARRAY_DIMENSIONS`."""
        names = self._view().dimension_names()
        return None if names is None else tuple(names)

    @property
    def chunks(self) -> Edges:
        """The chunk length on each axis, or all the sizes on one where they vary."""
        return self._edges(of_objects=False)

    @property
    def read_chunk_sizes(self) -> tuple[tuple[int, ...], ...]:
        """The sizes of the chunks (within the shards, if there are any) on each axis, for Dask."""
        return tuple(self._sizes(axis, of_objects=False) for axis in range(self.ndim))

    @property
    def write_chunk_sizes(self) -> tuple[tuple[int, ...], ...]:
        """The sizes of the stored objects (the shards, if there are any) on each axis, for Dask."""
        return tuple(self._sizes(axis, of_objects=True) for axis in range(self.ndim))

    @property
    def lazy(self) -> "Lazy":
        """Indexing that gives a `View` and reads nothing: `array.lazy[:10]`, or `array.lazy.oindex[rows, columns]`."""
        view = self._as_view()
        return Lazy(view._native, view._recipe)

    @property
    def oindex(self) -> "Indexer":
        """Indexing in which each list or mask applies to its own axis."""
        return Indexer(self, "orthogonal")

    @property
    def vindex(self) -> "Indexer":
        """Indexing by arrays of coordinates, or by a mask of the whole array."""
        return Indexer(self, "points")

    @property
    def blocks(self) -> "Indexer":
        """Indexing that counts stored objects: the shards if there are any, and otherwise the chunks."""
        return Indexer(self, "blocks")

    def read(self, key: Any = ..., out: Target | None = None, order: Literal["C", "F"] = "C") -> Any:
        """`self[key]`, into your own memory or in Fortran order.

        Args:
            key: Any of NumPy's keys.
            out: A NumPy array, a writable buffer or a DLPack tensor in main memory, which is returned. It
                has the result's shape, and a type that holds all values of ours. After an error in a chunk,
                some of it may have been written.
            order: That of a new result's memory.
        """
        if order not in ("C", "F"):
            raise ValueError(f'order is {order!r}, not "C" or "F"')
        key = _indexing.as_tuple(key)
        if out is None and order == "C":
            return self._read(key, "numpy")
        view = _indexing.select(self._view(), key, "numpy")
        if out is None:
            return _indexing.unwrapped(_targets.read([view], order)[0], key)
        _targets.read_into([view], [out])
        return out

    async def read_async(self, key: Any = ..., out: Target | None = None) -> Any:
        """As `read`, without blocking the event loop. Cancelling the task stops the read.

        Args:
            key: Any of NumPy's keys.
            out: Memory to read into.
        """
        # asyncio is slow to import.
        from ._threads import in_a_thread

        return await in_a_thread(self.read, key, out)

    def read_batch(self, keys: Iterable[Any], out: Target | Sequence[Target] | None = None) -> Any:
        """`[self[key] for key in keys]`, in one call that fetches and decodes each chunk once.

        Args:
            keys: Any of NumPy's keys. Those from `np.ix_` cost what `oindex` does.
            out: Memory for each key as in `read`, or one that stacks them along its first axis. It is returned.
        """
        keys, whole = [_indexing.as_tuple(key) for key in keys], self._view()
        views = [_indexing.select(whole, key, "numpy") for key in keys]
        if out is None:
            return list(map(_indexing.unwrapped, _targets.read(views), keys))
        _targets.read_into(views, out)
        return out

    def transpose(self, *axes: int | str | Sequence[int | str] | None) -> "View":
        """A view with the axes in another order.

        Args:
            axes: Their numbers or names, one by one or in a sequence. By default the order is reversed.
        """
        given: Any = (
            axes[0] if len(axes) == 1 and not isinstance(axes[0], int | np.integer | str) else axes or None
        )
        order = range(self.ndim)[::-1] if given is None else [self._axis(axis) for axis in given]
        if len(normalize_axis_tuple(order, self.ndim)) != self.ndim:
            raise ValueError(f"the order {given!r:.60} must have each of the {self.ndim} axes once")
        return self._then("transpose", list(order))

    def astype(self, dtype: DTypeLike) -> "View":
        """A view of the same numbers in another type, rounded as NumPy does.

        A read raises `ValueError` at a value that NumPy would wrap around, make infinite or cut short.

        Args:
            dtype: A number's type or `bool`, another width of text, or another unit of time.
        """
        return self._then("astype", _elements.dtype_to_json(_elements.parse_dtype(dtype)))

    def decode(self) -> "View":
        """A view with `scale_factor` and `add_offset` applied and NaN for missing values, in xarray's type."""
        return self._then("decode")

    def downsample(self, factors: int | Sequence[int] | Mapping[str, int], method: Method = "mean") -> "View":
        """A view in which several cells become one, as in a pyramid. The type stays.

        Args:
            factors: How many cells along each axis go into one: for all axes, for each, or by name. At an
                uneven end fewer do.
            method: The "mean" of the cells that are not missing, with integers rounded; their "mode", for
                labels; or the "nearest", which is the first.
        """
        if isinstance(factors, Mapping):
            by_axis = {self._axis(name): factor for name, factor in factors.items()}
            factors = [by_axis.get(axis, 1) for axis in range(self.ndim)]
        given: Any = [factors] * self.ndim if np.ndim(factors) == 0 else factors
        return self._then("downsample", _elements.lengths(given, "factors"), method)

    def ranges(self, starts: ArrayLike, stops: ArrayLike, axis: int | str = 0) -> "View":
        """A view of many slices one after another, such as rows of a sparse matrix.

        Args:
            starts: Where each begins.
            stops: Where each ends, which is within the axis and not before its start.
            axis: The number or name of the axis that they are taken from.
        """
        ends = [np.asarray(given) for given in (starts, stops)]
        if ends[0].ndim != 1 or ends[0].shape != ends[1].shape:
            raise ValueError("starts and stops must be lists of one length")
        if any(end.size and (end.dtype.kind not in "iu" or end.min() < 0) for end in ends):
            raise IndexError("starts and stops must be integers from 0 up")
        return self._then("ranges", self._axis(axis), *(end.astype(np.uint64) for end in ends))

    def with_dimension_names(self, names: Iterable[str | None]) -> "View":
        """A view whose axes have other names.

        Args:
            names: A name or `None` for each axis.
        """
        return self._then("rename", list(names))

    def _axis(self, axis: int | str) -> int:
        if not isinstance(axis, str):
            return normalize_axis_index(operator.index(axis), self.ndim)
        names = self.dimension_names or ()
        if names.count(axis) != 1:
            raise ValueError(f"{axis!r} is not the name of one axis; they are {names or 'unnamed'}")
        return names.index(axis)

    def _then(self, step: str, *arguments: Any) -> "View":
        return _step(self._as_view(), step, arguments)

    def _get(self, key: tuple[Any, ...], kind: Kind) -> Any:
        return self._read(key, kind)

    def _read(self, key: tuple[Any, ...], kind: Kind) -> Any:
        return _indexing.unwrapped(_targets.read([_indexing.select(self._view(), key, kind)])[0], key)

    def _write(self, key: tuple[Any, ...], kind: Kind, values: Any) -> None:
        raise TypeError("a view is read-only; assign to its array")

    def _edges(self, *, of_objects: bool) -> Edges:
        lengths = self._view().block_lengths(of_objects)
        return tuple(
            length or self._sizes(axis, of_objects=of_objects) for axis, length in enumerate(lengths)
        )

    def _sizes(self, axis: int, *, of_objects: bool) -> tuple[int, ...]:
        return tuple(self._view().block_sizes(of_objects, axis)) or (0,)


class View(Readable):
    """Values that are computed from stored arrays when they are read. It is read-only.

    `array.lazy[key]`, `transpose`, `astype`, `decode`, `downsample`, `concat` and `stack` make one. Indexing
    reads it. It keeps the shapes that its arrays had, and unpickling opens them again.
    """

    __module__ = "zarrkit"

    def __init__(self, native: _native.View, recipe: tuple[Callable[..., "View"], tuple[Any, ...]]) -> None:
        self._native = native
        self._recipe = recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    @property
    def attrs(self) -> Mapping[str, Any]:
        """Those of its array, or those on which all members of a join agree."""
        return MappingProxyType(json.loads(self._native.attributes()))

    def _view(self) -> _native.View:
        return self._native

    def _as_view(self) -> "View":
        return self

    def _facts(self) -> dict[str, object]:
        return {
            "first_array": self._native.origin(),
            "shape": self.shape,
            "dtype": self.dtype,
            "chunks": self.chunks,
            "dimension_names": self.dimension_names,
        }


class Lazy(View):
    """All of an array or a view, whose indexing gives views in place of values."""

    def __getitem__(self, key: Any) -> View:
        return self._get(_indexing.as_tuple(key), "numpy")

    def _get(self, key: tuple[Any, ...], kind: Kind) -> View:
        # A pickle must not see what the caller later does to a list of indices.
        return _select(self._as_view(), key if _indexing.is_plain(key) else copy.deepcopy(key), kind)

    def _as_view(self) -> View:
        return View(self._native, self._recipe)


class Indexer:
    """`oindex`, `vindex` or `blocks`."""

    def __init__(self, owner: Readable, kind: Kind) -> None:
        self._owner = owner
        self._kind: Kind = kind

    def __getitem__(self, key: Any) -> Any:
        return self._owner._get(_indexing.as_tuple(key), self._kind)

    def __setitem__(self, key: Any, values: "ArrayLike | Readable") -> None:
        self._owner._write(_indexing.as_tuple(key), self._kind, values)


def _step(view: View, step: str, arguments: tuple[Any, ...]) -> View:
    return View(getattr(view._native, step)(*arguments), (_step, (view, step, arguments)))


def _select(view: View, key: tuple[Any, ...], kind: Kind) -> View:
    return View(_indexing.select(view._native, key, kind), (_select, (view, key, kind)))
