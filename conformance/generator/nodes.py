"""What zarr-python finds in a store."""

import hashlib
from typing import Any

import numpy as np
import zarr

from .arrays import Spec
from .values import to_bytes

MAIN_DOCUMENTS = ("zarr.json", ".zarray", ".zgroup")
DOCUMENTS = (*MAIN_DOCUMENTS, ".zattrs", ".zmetadata")


def kind(node: Any) -> str:
    return "array" if isinstance(node, zarr.Array) else "group"


def describe(node: Any) -> Spec:
    description = {"kind": kind(node), "attributes": node.attrs.asdict()}
    if isinstance(node, zarr.Group):
        return description
    description |= {"shape": node.shape, "data_type": node.metadata.dtype.to_json(zarr_format=3)}
    names = getattr(node.metadata, "dimension_names", None) or ()
    if any(name is not None for name in names):
        description["dimension_names"] = names
    return description


def digest(array: Any) -> str:
    return hashlib.sha256(to_bytes(np.asarray(array[...], array.dtype))).hexdigest()


def members(group: Any) -> Spec:
    listed = zarr.open_group(group.store, path=group.path, mode="r", use_consolidated=False)
    return {name: kind(member) for name, member in sorted(listed.members())}


def consolidated(group: Any) -> Spec | None:
    if group.metadata.consolidated_metadata is None:
        return None
    return {path: describe(copy) for path, copy in sorted(group.members(max_depth=None))}


def survey(store: Any, path: str, *, is_damaged: bool) -> Spec:
    """All that a read case checks of one node."""
    node = zarr.open(store, path=path, mode="r")
    facts: Spec = {"description": describe(node)}
    if isinstance(node, zarr.Array):
        return facts if is_damaged else facts | {"sha256": digest(node)}
    copies = consolidated(node)
    return facts | ({} if copies is None else {"consolidated": copies}) | {"members": members(node)}
