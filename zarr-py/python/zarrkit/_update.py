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
    """Writes `ds` into the dataset at `store` by label, and returns the new steps of each dimension that grew.

    Values at stored labels are replaced, also by NaN. New labels go at the end of their dimension, and
    new variables are added. Cells that get no value are missing. The dataset is created if there is none.

    It is safe to repeat, to race and to kill. A value that the stored encoding cannot hold, or a label
    that is out of order, is a `ValueError`, before anything is written.

    `chunks`, `shards`, xarray's `encoding` and `zarr_format` apply to what is created. A length along
    time can be "month" or "year". Variables that exist keep their stored encoding and attributes.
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
    """Creates the dataset at `store` or adds to it along `dim`, and returns how many steps were new.

    It is `update_dataset` with the rule that no stored value may change. Steps that are there with the
    same values are skipped. Other values, steps out of order, coordinates that disagree or a stored
    variable that `ds` lacks are a `ValueError`, before anything is written.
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
