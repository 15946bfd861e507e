"""A NumPy array as a read-only store of tiles, so that it is never copied whole."""

import itertools
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Location

# The longest side of a tile, as in `create_image`.
_TILE = 1024
_MOST_REQUESTS = 8
# Odd numbers cannot clash with other stores' identities, which are their even `id`s.
_identities = itertools.count(1, 2)


def location(values: NDArray[Any], axes: str | Sequence[str] | None, chunks: object) -> Location:
    """`axes` and `chunks` are those of the image that is to be made."""
    if isinstance(values, np.ma.MaskedArray):
        raise TypeError("the mask would be lost; pass filled(np.nan), or store the array with a _FillValue")
    if values.dtype.kind not in "biuf" and values.dtype.name != "bfloat16":
        raise ValueError(f"an image holds integers or floats, not {values.dtype}")
    tiles = _Tiles(values, _tile_shape(values.shape, axes, chunks))
    return Location.bridged(tiles, next(_identities), _MOST_REQUESTS, False)


def _tile_shape(shape: tuple[int, ...], axes: str | Sequence[str] | None, chunks: object) -> list[int]:
    """A tile lies along y and x, or else the last two axes. It holds whole `chunks`, which saves memory."""
    given = axes.split(",") if isinstance(axes, str) and "," in axes else axes or "tczyx"[-len(shape) :]
    names = [name.strip().lower() for name in given if name.strip()]
    plane = [names.index(name) for name in "yx"] if {"y", "x"} <= set(names) else range(len(shape))[-2:]
    if isinstance(chunks, Mapping):
        chunks = [chunks.get(name) for name in names]
    wishes = dict(enumerate(chunks)) if isinstance(chunks, Sequence) else {}

    def side(axis: int) -> int:
        wish = wishes.get(axis)
        return (
            max(_TILE // int(wish), 1) * int(wish)
            if isinstance(wish, int | np.integer) and wish > 0
            else _TILE
        )

    return [min(max(length, 1), side(axis)) if axis in plane else 1 for axis, length in enumerate(shape)]


class _Tiles:
    """Has the reading methods of `_stores.Bridge`, and answers at once."""

    def __init__(self, values: NDArray[Any], chunks: list[int]) -> None:
        self._values = values
        self._chunks = chunks
        document = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": values.shape,
            "data_type": values.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
            "chunk_key_encoding": {"name": "default"},
            "fill_value": False if values.dtype == bool else 0,
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
        }
        self._document = json.dumps(document).encode()

    def _object(self, key: str) -> Any:
        if not key.startswith("c/"):
            return self._document if key == "zarr.json" else None
        corner = [int(index) * length for index, length in zip(key.split("/")[1:], self._chunks, strict=True)]
        part = self._values[tuple(map(slice, corner, np.add(corner, self._chunks)))]
        tile = np.zeros(
            self._chunks, part.dtype.newbyteorder("<") if part.dtype.byteorder == ">" else part.dtype
        )
        tile[tuple(map(slice, part.shape))] = part
        return tile.reshape(-1).view("u1")

    def _get(self, key: str, part: slice) -> Future[Any]:
        found = self._object(key)
        return _done(None if found is None else found[part])

    def get(self, key: str) -> Future[Any]:
        return self._get(key, slice(None))

    def get_span(self, key: str, start: int, end: int) -> Future[Any]:
        return self._get(key, slice(start, end))

    def get_suffix(self, key: str, length: int) -> Future[Any]:
        return self._get(key, slice(-length, None) if length else slice(0))

    def find(self, key: str) -> Future[Any]:
        return self._get(key, slice(0))

    def list(self, folder: str) -> Future[Any]:
        """Every tile is there, so a listing would tell nothing."""
        return _done(None)

    walk = list


def _done(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future
