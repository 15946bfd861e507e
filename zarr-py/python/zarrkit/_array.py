"""An open array."""

import json
from collections.abc import Iterable, Mapping, MutableMapping
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from . import _elements, _indexing, _missing, _native
from ._address import Address, StoreLike
from ._attributes import Attributes, warn_of
from ._calendar import Calendar
from ._elements import count, lengths
from ._indexing import Kind
from ._stream import Stream
from ._view import Edges, Readable, View


def open_array(
    store: StoreLike,
    mode: Literal["r", "r+"] = "r",
    *,
    path: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> "Array":
    """Opens a Zarr v2 or v3 array, or a variable of NetCDF or HDF5 files.

    Args:
        store: A path, a URL or a zarr-python store. For NetCDF it is such as "day.nc/t2m" or
            "daily/*.nc/t2m".
        mode: "r+" allows writing.
        path: Where the array is below `store`.
        storage_options: For a URL or a path: settings such as `region`, `endpoint`, `anon`, `key`, `secret`
            and `headers`, and `no_sync` or `durable`.
        config: How it is read and written: `threads`, `cache_size`, `write_empty_chunks`,
            `read_missing_chunks`, `inner_order`, `single_writer`, `conflict_timeout` and `exact_bytes`.
            For a server, `max_requests` bounds the requests under way, `max_bytes` what is requested and
            not yet decoded, and `max_upload_bytes` what is being encoded or sent. A chunk longer than
            `max_request_size` comes in several ranges. Sizes are in bytes, or text such as "512MiB".
    """
    if mode not in ("r", "r+"):
        raise ValueError(f'mode is {mode!r}, not "r" or "r+"; create_array makes a new array')
    address = Address.of(store, path, storage_options, config)
    return _reopen(address if mode == "r" else address.writable(), mode == "r", {})


def _reopen(address: Address, read_only: bool, attached: dict[int, Calendar]) -> "Array":
    array = Array(address.open(_native.Array), address, read_only)
    for axis, calendar in attached.items():
        array.attach(axis, calendar)
    return array


def _whole(array: "Array", shape: tuple[int, ...], numpy_type: str) -> View:
    """A view that is unpickled has the cells that it had, though its array may have grown."""
    if array.ndim != len(shape) or any(now < then for now, then in zip(array.shape, shape, strict=True)):
        raise ValueError(f"the view is of an array of the shape {shape}, which now has {array.shape}")
    if array._native.numpy_type() != numpy_type:
        raise ValueError(f"the view's array has been replaced by one of {array.dtype}")
    return View(array._view().select(tuple(map(slice, shape))), (_whole, (array, shape, numpy_type)))


class Array(Readable):
    """A Zarr array with NumPy's indexing. `open_array` and `create_array` make one.

    Threads and forked processes can share it. Unpickling opens it again.
    """

    __module__ = "zarrkit"

    def __init__(self, native: _native.Array, address: Address, read_only: bool) -> None:
        self._native = native
        self._address = address
        self._read_only = read_only
        self._attached: dict[int, Calendar] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._address, self._read_only, self._attached)

    def __setitem__(self, key: Any, values: ArrayLike | Readable) -> None:
        self._write(_indexing.as_tuple(key), "numpy", values)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis, as this handle last saw it."""
        return tuple(self._native.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements. It is little-endian, whatever is stored."""
        return _elements.dtype_from_json(self._native.numpy_type())

    @property
    def fill_value(self) -> Any:
        """What cells read as until they are written."""
        return _elements.to_array(self._native.fill_value(), (), self.dtype)[()]

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of `zarr.json` or `.zarray`."""
        return dict(json.loads(self._native.document()))

    @property
    def attrs(self) -> MutableMapping[str, Any]:
        """The attributes. Each change is stored at once, and keeps other writers' changes."""
        return Attributes(self._native, self._writable)

    @property
    def shards(self) -> Edges | None:
        """As `chunks`, for the stored shards if there are any."""
        return self._edges(of_objects=True) if self._native.is_sharded() else None

    def resize(self, new_shape: int | Iterable[int]) -> None:
        """Changes the shape. Cells that this exposes read as the fill value.

        Args:
            new_shape: A length for each axis.
        """
        self._writable().resize(lengths(new_shape, "the shape"))
        warn_of(self._native)

    def append(self, data: ArrayLike, axis: int = 0) -> tuple[int, ...]:
        """Adds values at the stored end of an axis, and returns the new shape.

        Args:
            data: Its other axes are as long as ours. It may lack `axis`, and is then one step.
            axis: The one that grows.
        """
        native = self._writable()
        values = _elements.converted(data, self.dtype)
        shape = native.append(normalize_axis_index(axis, self.ndim), *_elements.flattened(values))
        warn_of(self._native)
        return tuple(shape)

    def stream(
        self, frame_ndim: int | None = None, *, start: int | None = None, memory: int | str | None = None
    ) -> Stream:
        """Starts a stream of frames, which fill the axes before theirs in order. The first axis grows.

        Args:
            frame_ndim: How many of the last axes a frame has. By default all but the first.
            start: The number of the first frame. By default that is 0 if nothing is stored, where the last
                stream stopped if it left the array partly filled, and otherwise the end.
            memory: The most bytes that wait to be encoded or stored.
        """
        most = None if memory is None else _elements.size(memory, "memory")
        numbers = count(frame_ndim, "frame_ndim"), count(start, "start"), most
        return Stream(self._writable().stream(*numbers), self.dtype, self.refresh)

    def attach(self, axis: int, calendar: Calendar) -> None:
        """Makes an axis grow by a calendar. The array remembers it from the next resize or append on.

        Args:
            axis: Its edges must follow the calendar so far.
            calendar: From `months` or `years`.
        """
        axis = normalize_axis_index(axis, self.ndim)
        self._native.attach(axis, calendar)
        self._attached[axis] = calendar

    def forget_dimension(self, axis: int) -> None:
        """Removes the calendar or other dimension that an axis remembers. Its edges stay.

        Args:
            axis: The number of that axis.
        """
        axis = normalize_axis_index(axis, self.ndim)
        self._writable().forget_dimension(axis)
        self._attached.pop(axis, None)
        warn_of(self._native)

    def refresh(self) -> None:
        """Reads the metadata again, to see what others have changed."""
        self._native.refresh()

    def _view(self) -> _native.View:
        return self._native.view()

    def _as_view(self) -> View:
        native = self._native.view()
        return View(native, (_whole, (self, tuple(native.shape()), native.numpy_type())))

    def _facts(self) -> dict[str, object]:
        return {
            "place": self._native.place(),
            "shape": self.shape,
            "dtype": self.dtype,
            "chunks": self.chunks,
            "shards": self.shards,
            "dimension_names": self.dimension_names,
        }

    def _writable(self) -> _native.Array:
        if self._read_only:
            raise ValueError('the array is read-only; open it with mode="r+"')
        return self._native

    def _read(self, key: tuple[Any, ...], kind: Kind) -> Any:
        # The usual small call is quicker with no view.
        if kind == "numpy" and _indexing.is_plain(key) and (dtype := self.dtype).kind != "T":
            elements, shape = self._native.read(key)
            return _indexing.unwrapped(_elements.to_array(elements, shape, dtype), key)
        return super()._read(key, kind)

    def _write(self, key: tuple[Any, ...], kind: Kind, values: Any) -> None:
        native = self._writable()
        if isinstance(values, Readable) and self._assign(
            _indexing.plan(key, kind, lambda: self.shape), values
        ):
            return
        if isinstance(values, np.generic) and not _missing.has_text(self.dtype):
            # This raises NumPy's own errors for a scalar.
            np.empty((), self.dtype)[()] = values
        array = _elements.converted(values, self.dtype)
        selection, shape = _indexing.plan(key, kind, lambda: self.shape)
        if shape is not None and array.ndim > 0:
            # NumPy lets values have more axes than their place, if those have length 1.
            while array.ndim > len(shape) and len(array) == 1:
                array = array[0, ...]
            array = np.broadcast_to(array, shape).reshape(native.shape_of(selection))
        native.write(selection, *_elements.flattened(array))

    def _assign(self, plan: _indexing.Plan, values: Readable) -> bool:
        """Writes block by block. Returns `False` if only NumPy can convert or arrange the values."""
        (selection, shape), view = plan, values._view()
        if values.dtype != self.dtype and not {values.dtype.kind, self.dtype.kind} <= set("biuf"):
            return False
        if shape is not None:
            place = self._native.shape_of(selection)
            if [length for length in shape if length != 1] != [length for length in place if length != 1]:
                return False
            view = view.broadcast(shape).select(tuple(0 if length == 1 else slice(None) for length in shape))
            view = _indexing.select(
                view, tuple(None if length == 1 else slice(None) for length in place), "numpy"
            )
        self._native.assign(selection, view)
        return True
