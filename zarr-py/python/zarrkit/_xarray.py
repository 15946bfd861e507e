"""xarray's `engine="zarrkit"`. It gives what "zarr" or "netcdf4" does, and xarray does all decoding."""

import asyncio
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray import Dataset, DataTree, Variable
from xarray.backends import AbstractDataStore, BackendArray, BackendEntrypoint, StoreBackendEntrypoint
from xarray.core import indexing

from ._array import Array
from ._group import Group, open_group
from ._native import UnfinishedError
from ._netcdf import Details, refused

# Coordinates up to this many elements are fetched together, while the dataset is opened.
_SMALL = 1 << 20


class _Lazy(BackendArray):
    """The first `shape` cells of an array, which may grow after it was opened."""

    def __init__(self, array: Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.array = array
        self.shape = shape
        self.dtype = dtype
        self.values: NDArray[Any] | None = None

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        def read(indices: tuple[Any, ...]) -> NDArray[Any]:
            indices = tuple(map(_absolute, indices, self.shape))
            source = self.array.vindex if isinstance(key, indexing.VectorizedIndexer) else self.array.oindex
            is_basic = isinstance(key, indexing.BasicIndexer)
            return np.asarray(self.array[*indices, ...] if is_basic else source[indices], self.dtype)

        if self.values is not None:
            return np.array(indexing.apply_indexer(indexing.NumpyIndexingAdapter(self.values), key))
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.VECTORIZED, read)

    async def async_getitem(self, key: indexing.ExplicitIndexer) -> Any:
        return await asyncio.to_thread(self.__getitem__, key)

    def fetch(self) -> None:
        self.values = self[indexing.BasicIndexer((slice(None),) * len(self.shape))]


def _absolute(index: Any, length: int) -> Any:
    if not isinstance(index, slice):
        return index + length * (index < 0)
    span = range(length)[index]
    return slice(span.start, span.stop if span.stop >= 0 else None, span.step) if span else slice(0, 0)


def _variable(
    name: str, array: Array, lengths: Mapping[str, int], masks_fill: bool | None
) -> tuple[Variable, _Lazy]:
    # xarray imports every backend, and zarr-python takes long.
    from . import _encoding

    dims = [dim for dim in array.dimension_names or () if dim is not None]
    if len(dims) != array.ndim:
        raise KeyError(f"{name!r} has no dimension_names or _ARRAY_DIMENSIONS, which xarray needs")
    shape = tuple(lengths.get(dim, length) for dim, length in zip(dims, array.shape, strict=True))
    try:
        dtype, attrs, encoding = _encoding.describe(array, dims, shape, masks_fill)
    except (ValueError, TypeError) as error:
        error.add_note(f"This is in the metadata of {name!r}.")
        raise
    data = _Lazy(array, shape, dtype)
    return Variable(dims, indexing.LazilyIndexedArray(data), attrs, encoding), data


def _variable_of_file(details: Details, array: Array) -> tuple[Variable, _Lazy]:
    dtype, attrs, encoding = details.describe(array)
    data = _Lazy(array, array.shape, dtype)
    return Variable(details.dims, indexing.LazilyIndexedArray(data), attrs, encoding), data


def _whole_steps(arrays: Mapping[str, Array]) -> dict[str, int]:
    """The length of each dimension along which some variables are ahead of others."""
    lengths: dict[str | None, set[int]] = {}
    for array in arrays.values():
        for dim, length in zip(array.dimension_names or (), array.shape, strict=False):
            lengths.setdefault(dim, set()).add(length)
    uneven = {dim: min(found) for dim, found in lengths.items() if dim is not None and len(found) > 1}
    whole = {
        dim: length for dim, length in uneven.items() if dim in arrays and _may_grow(arrays[dim], length)
    }
    for dim, length in whole.items():
        warnings.warn(
            f"only the first {length} steps of {dim!r} are in all variables, and the rest are left out; "
            "an append is under way or was interrupted",
            stacklevel=1,
        )
    return whole


def _may_grow(coordinate: Array, shortest: int) -> bool:
    """We grow a coordinate last. xarray grows the arrays in any order, and mostly along time."""
    holds_times = coordinate.dtype.kind == "M" or " since " in str(coordinate.attrs.get("units"))
    return holds_times or coordinate.shape == (shortest,)


def _check_opened(members: Mapping[str, object], has_coordinates: bool) -> None:
    """An update adds a variable to a group that has coordinates, and it opens only once it is whole."""
    for name, member in members.items():
        if isinstance(member, UnfinishedError) and has_coordinates:
            warnings.warn(f"{name!r} is left out, since it is not yet whole", stacklevel=1)
        elif isinstance(member, Exception):
            raise member


class _Opened(AbstractDataStore):
    """The encoded variables of one group."""

    def __init__(
        self,
        group: Group,
        members: Mapping[str, Array | Group | Exception],
        dropped: str | Iterable[str] | None,
        masks_fill: bool | None,
    ) -> None:
        dropped = {dropped} if isinstance(dropped, str) else set(dropped or ())
        members = {name: member for name, member in members.items() if name not in dropped}
        arrays = {name: member for name, member in members.items() if isinstance(member, Array)}
        self._encoding: dict[str, Any] = {}
        if details := Details.of(group):
            described = {name: Details.of(group, name) for name in arrays}
            opened = {name: _variable_of_file(own, arrays[name]) for name, own in described.items() if own}
            found = {name: variable for name, (variable, _) in opened.items()} | refused(group, members)
            self._variables = {name: found[name] for name in details.members if name in found}
            self._attrs = details.attrs()
            self._encoding["unlimited_dims"] = set(details.unlimited)
        else:
            _check_opened(members, any(array.dimension_names == (name,) for name, array in arrays.items()))
            lengths = _whole_steps(arrays)
            opened = {name: _variable(name, array, lengths, masks_fill) for name, array in arrays.items()}
            self._variables = {name: variable for name, (variable, _) in opened.items()}
            self._attrs = {key: value for key, value in group.attrs.items() if key.lower()[:3] != "_nc"}
        with ThreadPoolExecutor(64) as pool:
            list(
                pool.map(_Lazy.fetch, (opened[name][1] for name in self._read_on_opening() if name in opened))
            )

    def _read_on_opening(self) -> list[str]:
        """xarray would read these one after another: indexes, and the ends of all times."""
        bounds = {str(variable.attrs.get("bounds")) for variable in self._variables.values()}
        return [
            name
            for name, variable in self._variables.items()
            if variable.dims == (name,) or name in bounds or " since " in str(variable.attrs.get("units"))
            if variable.size <= _SMALL and variable.ndim <= 2
        ]

    def get_variables(self) -> dict[str, Variable]:
        return self._variables

    def get_attrs(self) -> dict[str, Any]:
        return self._attrs

    def get_encoding(self) -> dict[str, Any]:
        return self._encoding


def _open(
    store: Any,
    group: str | None,
    mode: str,
    consolidated: bool | None,
    storage_options: Any,
    zarr_format: int | None,
) -> Group:
    if mode not in ("r", "r+", "a", "a-"):
        raise ValueError(f"mode is {mode!r}, and this engine only reads")
    if isinstance(store, str) and re.match(r"\w+::.*://", store):
        raise ValueError("this engine takes no chained URL; give it fsspec.get_mapper(url)")
    if isinstance(store, str | os.PathLike) and "://" not in os.fspath(store):
        store = os.path.expanduser(store)
    elif isinstance(store, list | tuple):
        store = [os.path.expanduser(path) for path in store]
    root = open_group(store, use_consolidated=consolidated is not False, storage_options=storage_options)
    found = root[group] if group and group.strip("/") else root
    if not isinstance(found, Group):
        raise ValueError(f"{group!r} is an array, not a group")  # noqa: TRY004
    if zarr_format not in (None, found.zarr_format):
        raise FileNotFoundError(f"zarr_format is {zarr_format!r}, and the group has {found.zarr_format}")
    return found


class Backend(BackendEntrypoint):
    description = "Open Zarr v2 and v3, NetCDF and HDF5 with zarrkit"
    supports_groups = True

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        concat_characters: Any = True,
        decode_coords: Any = True,
        drop_variables: str | Iterable[str] | None = None,
        use_cftime: Any = None,
        decode_timedelta: Any = None,
        group: str | None = None,
        consolidated: bool | None = None,
        storage_options: Mapping[str, Any] | None = None,
        use_zarr_fill_value_as_mask: bool | None = None,
        mode: str = "r",
        zarr_format: int | None = None,
        # This option is ignored, since members are read only once anyway.
        cache_members: bool = True,
    ) -> Dataset:
        root = _open(filename_or_obj, group, mode, consolidated, storage_options, zarr_format)
        return StoreBackendEntrypoint().open_dataset(
            _Opened(root, root._members(), drop_variables, use_zarr_fill_value_as_mask),
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            concat_characters=concat_characters,
            decode_coords=decode_coords,
            drop_variables=drop_variables,
            use_cftime=use_cftime,
            decode_timedelta=decode_timedelta,
        )

    def open_groups_as_dict(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        consolidated: bool | None = None,
        storage_options: Mapping[str, Any] | None = None,
        use_zarr_fill_value_as_mask: bool | None = None,
        mode: str = "r",
        zarr_format: int | None = None,
        **decoding: Any,
    ) -> dict[str, Dataset]:
        root = _open(filename_or_obj, group, mode, consolidated, storage_options, zarr_format)
        groups = {"": root}
        members: dict[str, dict[str, Any]] = {"": {}}
        for path, member in root._members(is_deep=True).items():
            parent, _, name = path.rpartition("/")
            members[parent][name] = member
            if isinstance(member, Group):
                groups[path], members[path] = member, {}
        datasets = {}
        for path, found in groups.items():
            opened = _Opened(found, members[path], drop_variables, use_zarr_fill_value_as_mask)
            key = (path or ".") if group else f"/{path}"
            datasets[key] = StoreBackendEntrypoint().open_dataset(
                opened, drop_variables=drop_variables, **decoding
            )
        return datasets

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> DataTree:
        return DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))
