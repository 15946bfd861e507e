"""Writes an xarray dataset into a stored one."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._address import Address, StoreLike
from ._tools import Length, cut

if TYPE_CHECKING:
    import xarray


def update_dataset(
    ds: "xarray.Dataset | xarray.DataArray",
    store: StoreLike,
    *,
    chunks: Mapping[str, Length] | None = None,
    shards: Mapping[str, Length] | None = None,
    encoding: Mapping[str, Mapping[str, Any]] | None = None,
    path: str | None = None,
    zarr_format: Literal[2, 3] = 3,
    consolidated: bool = True,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> dict[str, int]:
    """Writes into a stored dataset by label, and returns the new steps of each dimension that grew.

    Values at stored labels are replaced, also by NaN. New labels go at the end of their dimension, and
    new variables are added. Cells that get no value are missing.

    It is safe to repeat, to race and to kill. A value that the stored encoding cannot hold, or a label
    that is out of order, is a `ValueError`, before anything is written.

    Args:
        ds: The values, with their coordinates.
        store: A path, a URL or a zarr-python store. The dataset is created if there is none.
        chunks, shards: Lengths by dimension, for what is created. One along time can be "month" or "year".
        encoding: xarray's, by variable, for what is created. Variables that exist keep their encoding and
            attributes.
        path: Where the dataset is below `store`.
        zarr_format: That of a new dataset.
        consolidated: Whether a new dataset gets consolidated metadata.
        storage_options, config: As in `open_array`.
    """
    address = Address.of(store, path, storage_options, config)
    return _write(ds, address, None, chunks, shards, encoding, zarr_format, consolidated)


def append_dataset(
    ds: "xarray.Dataset | xarray.DataArray",
    store: StoreLike,
    dim: str = "time",
    *,
    chunks: Mapping[str, Length] | None = None,
    shards: Mapping[str, Length] | None = None,
    encoding: Mapping[str, Mapping[str, Any]] | None = None,
    path: str | None = None,
    zarr_format: Literal[2, 3] = 3,
    consolidated: bool = True,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> int:
    """Creates a dataset or adds to it along one dimension, and returns how many steps were new.

    It is `update_dataset` with the rule that no stored value may change. Steps that are there with the
    same values are skipped. Other values, steps out of order, coordinates that disagree or a stored
    variable that `ds` lacks are a `ValueError`, before anything is written.

    Args:
        ds: The new steps, with their coordinates.
        store: A path, a URL or a zarr-python store.
        dim: The dimension that grows.
        chunks, shards, encoding, path, zarr_format, consolidated: As in `update_dataset`.
        storage_options, config: As in `open_array`.
    """
    address = Address.of(store, path, storage_options, config)
    return _write(ds, address, dim, chunks, shards, encoding, zarr_format, consolidated).get(dim, 0)


def _write(
    ds: "xarray.Dataset | xarray.DataArray",
    address: Address,
    dim: str | None,
    chunks: Mapping[str, Length] | None,
    shards: Mapping[str, Length] | None,
    encoding: Mapping[str, Mapping[str, Any]] | None,
    zarr_format: Literal[2, 3],
    consolidated: bool,
) -> dict[str, int]:
    # xarray is optional, and slow to import.
    from ._source import Source

    address = address.writable()
    layout = (cut(chunks, "chunks"), cut(shards, "shards"))
    consolidated = consolidated and getattr(address.store, "supports_consolidated_metadata", True)
    source = Source(ds, dim, chunks or {}, encoding or {})
    added, remarks = _native.update(source, address.location(), dim, layout, zarr_format, consolidated)
    for remark in remarks:
        warnings.warn(remark, stacklevel=3)
    return added
