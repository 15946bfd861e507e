"""OME-Zarr images and their pyramids."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _elements, _native, _tiles
from ._address import Address, StoreLike
from ._array import Array, open_array
from ._create import codec_texts
from ._display import Described
from ._elements import count, lengths
from ._stream import Stream
from ._tools import Cut, Place, address_of, check_shared_options, cut
from ._view import Method, View

type Scale = float | Sequence[float] | Mapping[str, float]


class Axis(NamedTuple):
    """One axis of an image. Its type is "time", "channel", "space", or one of the writer's own."""

    name: str
    type: str | None
    unit: str | None


class Level(NamedTuple):
    """One resolution of an image. The centre of its cell `i` is at `i * scale + translation`."""

    array: Array
    scale: tuple[float, ...]
    translation: tuple[float, ...]


class Image(Described):
    """An OME-Zarr image, with its finest level first. `open_image` and `create_image` make one."""

    __module__ = "zarrkit"

    def __init__(self, native: _native.Image, address: Address, read_only: bool) -> None:
        self._native = native
        self._address = address
        self._read_only = read_only
        self._levels = tuple(
            Level(Array(array, address.join(path), read_only), tuple(scale), tuple(translation))
            for path, array, scale, translation in native.levels()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._address, self._read_only)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(Axis(*axis) for axis in self._native.axes())

    @property
    def levels(self) -> tuple[Level, ...]:
        return self._levels

    @property
    def channels(self) -> tuple[str | None, ...]:
        """The channels' names, if the image describes them."""
        return tuple(self._native.channels())

    @property
    def colors(self) -> tuple[str | None, ...]:
        """The channels' colours, such as "FF8000"."""
        return tuple(self._native.colors())

    def stream(
        self, frame_ndim: int = 2, *, start: int | None = None, memory: int | str | None = None
    ) -> Stream:
        """As `Array.stream`, for planes. All levels are built as they come.

        Args:
            frame_ndim: It must be 2.
            start, memory: As in `Array.stream`.
        """
        if self._read_only:
            raise ValueError('the image is read-only; open it with mode="r+"')
        most = None if memory is None else _elements.size(memory, "memory")
        native = self._native.stream(frame_ndim, count(start, "start"), most)
        return Stream(native, self.levels[0].array.dtype, self._refresh)

    def _facts(self) -> dict[str, object]:
        first = self.levels[0].array
        axes = ",".join(axis.name for axis in self.axes)
        return {"place": self._native.place(), "axes": axes, "shape": first.shape, "levels": len(self.levels)}

    def _refresh(self) -> None:
        for level in self.levels:
            level.array.refresh()


def _reopen(address: Address, read_only: bool) -> Image:
    return Image(_native.Image(address.location()), address, read_only)


def open_image(
    store: StoreLike,
    mode: Literal["r", "r+"] = "r",
    *,
    path: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> Image:
    """Opens an image of OME-Zarr 0.1 to 0.6.

    Args:
        store: A path, a URL or a zarr-python store.
        mode: "r+" allows writing.
        path: Where the image is below `store`.
        storage_options, config: As in `open_array`.
    """
    if mode not in ("r", "r+"):
        raise ValueError(f'mode is {mode!r}, not "r" or "r+"; create_image makes a new image')
    address = Address.of(store, path, storage_options, config)
    return _reopen(address if mode == "r" else address.writable(), mode == "r")


def create_image(
    store: StoreLike,
    *,
    shape: Iterable[int],
    dtype: DTypeLike,
    axes: str | Sequence[str] | None = None,
    scale: Scale | None = None,
    translation: Scale | None = None,
    unit: str | None = None,
    time_unit: str | None = None,
    channels: Sequence[str] | None = None,
    colors: Sequence[str] | None = None,
    levels: int | None = None,
    method: Method | None = None,
    labels: bool = False,
    zarr_format: Literal[2, 3] = 3,
    chunks: Cut | None = None,
    shards: Cut | None = None,
    compressors: Any = "auto",
    overwrite: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> Image:
    """Creates an empty image to stream frames into.

    Args:
        store: A path, a URL or a zarr-python store.
        shape: The shape of the first level. Its first axis may have the length 0.
        dtype: An integer, a float or `bool`.
        axes, scale, translation, unit, time_unit, channels, colors: As in `pyramid`.
        levels, method, labels, zarr_format, chunks, shards, compressors, overwrite: As in `pyramid`.
        storage_options, config: As in `open_array`.
    """
    address = Address.of(store, None, storage_options, config).writable()
    settings: _native.ImageSettings = {
        **_meaning(axes, scale, translation, unit, time_unit, channels, colors, levels, method, labels),
        "zarr_format": zarr_format,
        "layout": (cut(chunks, "chunks"), cut(shards, "shards")),
        "compressors": codec_texts(compressors, zarr_format),
        "overwrite": overwrite,
    }
    numpy_type = _elements.dtype_to_json(np.dtype(dtype))
    native = _native.Image.create(address.location(), lengths(shape, "the shape"), numpy_type, settings)
    return Image(native, address, read_only=False)


def pyramid(
    source: Place | NDArray[Any],
    destination: StoreLike,
    *,
    axes: str | Sequence[str] | None = None,
    scale: Scale | None = None,
    translation: Scale | None = None,
    unit: str | None = None,
    time_unit: str | None = None,
    channels: Sequence[str] | None = None,
    colors: Sequence[str] | None = None,
    levels: int | None = None,
    method: Method | None = None,
    labels: bool = False,
    zarr_format: Literal[2, 3] = 3,
    chunks: Cut | None = None,
    shards: Cut | None = None,
    compressors: Any = "auto",
    memory: int | str = 512 << 20,
    scratch: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> Image:
    """Makes an OME-Zarr image with all its levels. What is not given is the source's.

    Args:
        source: A stored array or image, a view, a NumPy array, or a store of tifffile's.
        destination: A path, a URL or a zarr-python store.
        axes: The names of the source's axes, such as "czyx".
        scale: The size of a cell: for all axes, for those in space, or by name.
        translation: The centre of the first cell, given as `scale` is.
        unit: The unit of the spatial axes, such as "micrometer".
        time_unit: The unit of the time axis, such as "second".
        channels: The name of each channel.
        colors: The colour of each, such as "green" or "FF8000".
        levels: How many. By default, levels are added until no spatial axis is longer than 256.
        method: How cells are merged. By default by their mean, and labels by their mode.
        labels: The values name objects.
        zarr_format: 3 is OME-Zarr 0.5, and 2 is 0.4.
        chunks, shards: Those of the first level, for each axis or by name.
        compressors: As in `create_array`.
        memory: The most bytes of values and chunks that are held at a time, also as text such as "2GiB".
        scratch: The folder for what does not fit in that. By default the system's for temporary files.
        overwrite: Removes a Zarr node that is in the way.
        storage_options, config: As in `copy`.
    """
    check_shared_options(source, destination, storage_options)
    target = address_of(destination, storage_options, config)
    if isinstance(source, np.ndarray):
        origin = _tiles.location(source, axes, chunks).at("", **target.config)
    elif isinstance(source, View):
        origin = source._native.location()
    else:
        address = address_of(source, storage_options, config)
        origin = address.location()
        axes = _tiff_axes(address) if axes is None else axes
    target.writable()
    settings: _native.ImageSettings = {
        **_meaning(axes, scale, translation, unit, time_unit, channels, colors, levels, method, labels),
        "zarr_format": zarr_format,
        "layout": (cut(chunks, "chunks"), cut(shards, "shards")),
        "compressors": codec_texts(compressors, zarr_format),
        "overwrite": overwrite,
    }
    folder = None if scratch is None else os.fspath(scratch)
    for remark in _native.pyramid(
        origin, target.location(), settings, _elements.size(memory, "memory"), folder
    ):
        warnings.warn(remark, stacklevel=2)
    return _reopen(target, read_only=False)


def _tiff_axes(address: Address) -> list[str] | None:
    """Those of a store of tifffile's, which has them in capitals, and calls colours samples."""
    if isinstance(address.store, str):
        return None
    from . import _stores

    if not _stores.is_tifffile(address.store):
        return None
    names: Sequence[str | None]
    if getattr(address.store, "is_multiscales", False):
        names = [name for name, _, _ in _native.Image(_stores.reach(address.store)).axes()]
    else:
        names = open_array(address.store).dimension_names or ()
    lower = [name.lower() for name in names if name]
    return ["c" if name == "s" and "c" not in lower else name for name in lower] or None


def _meaning(
    axes: str | Sequence[str] | None,
    scale: Scale | None,
    translation: Scale | None,
    unit: str | None,
    time_unit: str | None,
    channels: Sequence[str] | None,
    colors: Sequence[str] | None,
    levels: int | None,
    method: Method | None,
    labels: bool,
) -> "_native.Meaning":
    return {
        "axes": axes if axes is None or isinstance(axes, str) else ",".join(axes),
        "scale": _lengths(scale),
        "translation": _lengths(translation),
        "unit": unit,
        "time_unit": time_unit,
        "channels": _texts(channels),
        "colors": _texts(colors),
        "levels": count(levels, "levels"),
        "method": method,
        "is_labels": labels,
    }


def _lengths(given: Scale | None) -> list[float] | list[tuple[str, float]] | None:
    if isinstance(given, Mapping):
        return [(name, float(length)) for name, length in given.items()] or None
    return None if given is None else [float(length) for length in np.atleast_1d(given)]


def _texts(given: Sequence[str] | None) -> list[str] | None:
    return [given] if isinstance(given, str) else None if given is None else list(given)
