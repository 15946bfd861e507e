"""Adds an xarray dataset to a stored one."""

import tempfile
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._address import Address, StoreLike
from ._tools import Length, cut

if TYPE_CHECKING:
    import xarray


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

    It is safe to repeat, to race and to kill. Steps that are there with the same values are skipped.
    Other values, steps out of order or coordinates that disagree are a `ValueError`, before anything
    is written.

    `chunks`, `shards`, xarray's `encoding` and `zarr_format` apply to what is created. A length along
    `dim` can be "month" or "year". Variables that exist keep their stored encoding.
    """
    # xarray is optional, and slow to import.
    from ._staging import Staging, Stored

    address = Address.of(store, path, storage_options, config).writable()
    layout = (cut(chunks, "chunks"), cut(shards, "shards"))
    consolidated = consolidated and getattr(address.store, "supports_consolidated_metadata", True)
    staging = Staging(ds, dim, chunks or {}, encoding or {})
    stored = Stored.read(address, zarr_format)
    while True:
        with tempfile.TemporaryDirectory(prefix="zarrkit-append-") as folder:
            staging.write(folder, stored)
            source = _native.Location.folder(folder).at("")
            try:
                added, remarks = _native.append(source, address.location(), dim, layout, consolidated)
                break
            except ValueError:
                # Another call may have created variables meanwhile, with encodings of its own.
                known, stored = stored, Stored.read(address, zarr_format)
                if stored.outline() == known.outline():
                    raise
    for remark in remarks:
        warnings.warn(remark, stacklevel=2)
    return added
