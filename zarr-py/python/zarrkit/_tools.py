"""Copies, verifies and compares whole arrays and hierarchies, as the command does."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _native
from ._address import Address, StoreLike
from ._array import Array
from ._calendar import Calendar
from ._create import codec_texts
from ._elements import lengths, size
from ._group import Group
from ._labels import picks
from ._view import View

type Place = StoreLike | Array | Group | View
type Length = int | Sequence[int] | Calendar | Literal["month", "year"]
type Cut = Mapping[str, Length] | Sequence[int | Sequence[int] | Calendar]


class Finding(NamedTuple):
    """Something that `verify` has found amiss. Stray keys and the like are no damage."""

    key: str
    text: str
    is_damage: bool


class Difference(NamedTuple):
    """Something in which the two sides of a `diff` differ."""

    path: str
    text: str


def copy(
    source: Place,
    destination: StoreLike,
    *,
    chunks: Cut | None = None,
    shards: Cut | None = None,
    compressors: Any = "auto",
    filters: Any = "auto",
    variables: str | Iterable[str] | None = None,
    sel: Mapping[str, Any] | None = None,
    isel: Mapping[str, Any] | None = None,
    zarr_format: Literal[2, 3] | None = None,
    memory: int | str = 512 << 20,
    scratch: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> None:
    """Copies an array, a view or a hierarchy. What is not given stays, except that `chunks` alone removes
    shards.

    Args:
        source: An array, a view or a group; or its path, URL or store. It may be NetCDF files.
        destination: A path, a URL or a zarr-python store. One that ends in `.zip` or `.ozx` is an archive.
        chunks, shards: An entry for each axis, or by dimension, as in `{"time": "month", "lat": -1}`.
        compressors, filters: Codecs for all variables, or a dict of them by variable.
        variables: Copies only these, with their coordinates.
        sel, isel: Select by label and by position, as in xarray.
        zarr_format: That of the copy.
        memory: The most bytes of values and chunks that are held at a time, also as text such as "2GiB".
        scratch: The folder for what does not fit in that. By default the system's for temporary files.
        overwrite: Removes a Zarr node that is in the way.
        resume: Goes on with an unfinished copy that has the same arguments.
        storage_options: For each side that is a URL. To give the source its own, open it first. With two
            servers, headers are refused unless you do, and so are settings with two services.
        config: As in `open_array`.
    """
    check_shared_options(source, destination, storage_options)
    target = address_of(destination, storage_options, config).writable()
    if isinstance(variables, str):
        variables = [variables]
    if resume and overwrite:
        raise ValueError("give either resume or overwrite")
    archive = target.store if isinstance(target.store, str) and _native.is_archive(target.store) else None
    changes: _native.Changes = {
        "layout": (cut(chunks, "chunks"), cut(shards, "shards")),
        "compressors": _by_variable(compressors, zarr_format),
        "filters": _by_variable(filters, zarr_format),
        "variables": None if variables is None else list(variables),
        "picks": picks(sel or {}, isel or {}),
        "archive": archive,
        "zarr_format": zarr_format,
        "memory": size(memory, "memory"),
        "scratch": None if scratch is None else os.fspath(scratch),
        "overwrite": overwrite,
        "resume": resume,
    }
    to = target.location() if archive is None else _native.Location.folder(archive).at("", **target.config)
    for remark in run_on(source, storage_options, config, lambda origin: _native.copy(origin, to, changes)):
        warnings.warn(remark, stacklevel=2)


def verify(store: Place, *, storage_options: Mapping[str, Any] | None = None) -> list[Finding]:
    """Decodes every chunk of an array or a hierarchy, and returns all that is amiss.

    Args:
        store: An array, a view or a group; or its path, URL or store.
        storage_options: As in `open_array`.
    """
    return [Finding(*found) for found in run_on(store, storage_options, None, _native.verify)]


def diff(
    first: Place, second: Place, *, bytes: bool = False, storage_options: Mapping[str, Any] | None = None
) -> list[Difference]:
    """Compares metadata and values whatever the layouts, and returns the differences.

    Args:
        first, second: An array, a view or a group; or its path, URL or store.
        bytes: Compares the stored keys and bytes instead.
        storage_options: As in `copy`.
    """
    check_shared_options(first, second, storage_options)

    def against(ours: _native.Location) -> Any:
        return run_on(second, storage_options, None, lambda theirs: _native.diff(ours, theirs, bytes))

    return [Difference(*found) for found in run_on(first, storage_options, None, against)]


def check_shared_options(first: object, second: object, storage_options: Mapping[str, Any] | None) -> None:
    for ours, theirs in zip(_urls(first), _urls(second), strict=False):
        address_of(ours, storage_options, None).check_shared_options(
            address_of(theirs, storage_options, None)
        )


def _urls(place: object) -> list[str]:
    """Joining checks that those of one list may share their options."""
    places = place if isinstance(place, list | tuple) else [place]
    return [url for url in places if isinstance(url, str) and "://" in url]


def run_on[T](
    place: Place,
    storage_options: Mapping[str, Any] | None,
    config: Mapping[str, Any] | None,
    read: Callable[[_native.Location], T],
) -> T:
    if isinstance(place, View):
        return read(place._native.location())
    return address_of(place, storage_options, config).open(read)


def address_of(
    place: StoreLike | Array | Group,
    storage_options: Mapping[str, Any] | None,
    config: Mapping[str, Any] | None,
) -> Address:
    if isinstance(place, View):
        raise TypeError("a view is read-only, and cannot be a destination")
    if isinstance(place, Array | Group):
        return place._address
    return Address.of(place, None, storage_options if _urls(place) else None, config)


def cut(given: Cut | None, name: str) -> Any:
    def edges(length: Any) -> Any:
        if isinstance(length, Calendar):
            return length
        return lengths(length, name) if np.ndim(length) > 0 else lengths(length, name)[0]

    def by_name(length: Any) -> Any:
        if isinstance(length, str):
            return length
        return "whole" if np.ndim(length) == 0 and length == -1 else edges(length)

    if given is None:
        return None
    if isinstance(given, Mapping):
        return [(str(dimension), by_name(length)) for dimension, length in given.items()] or None
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{name} is a dict by dimension, or has an entry for each axis, and is {given!r:.60}")
    return [edges(length) for length in given]


def _by_variable(given: Any, zarr_format: int | None) -> Any:
    is_codec = isinstance(given, Mapping) and (
        "id" in given or ("name" in given and set(given) <= {"name", "configuration"})
    )
    if is_codec or not isinstance(given, Mapping):
        return codec_texts(given, zarr_format or 3), []
    chosen = {name: codec_texts(codecs, zarr_format or 3) for name, codecs in given.items()}
    return None, [(name, texts) for name, texts in chosen.items() if texts is not None]
