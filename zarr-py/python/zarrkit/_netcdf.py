"""A NetCDF or HDF5 file's variables as xarray's `engine="netcdf4"` gives them."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from xarray import Variable
from xarray.backends import BackendArray
from xarray.coding.strings import create_vlen_dtype
from xarray.core import indexing

from ._array import Array
from ._group import Group


@dataclass(frozen=True)
class Details:
    """What the file says of a group or a variable. Types are NumPy's, or "str"."""

    attributes: list[tuple[str, Any, str]]
    members: list[str]
    unlimited: list[str]
    dims: list[str]
    shape: list[int]
    dtype: Any
    is_beyond_netcdf: bool

    @classmethod
    def of(cls, group: Group, member: str = "") -> "Details | None":
        """`None` if the group is in no such file."""
        text = group._native.details(member)
        return None if text is None else cls(**json.loads(text))

    def attrs(self) -> dict[str, Any]:
        """With their types, since that of `scale_factor` decides what xarray unpacks into."""
        return {
            name: value if dtype == "str" else np.array(value, dtype)[()]
            for name, value, dtype in self.attributes
        }

    def describe(self, array: Array) -> tuple[np.dtype[Any], dict[str, Any], dict[str, Any]]:
        """The type, the attributes and the encoding of a variable."""
        attrs = self.attrs()
        is_text = self.dtype == "str"
        # Those of joined files follow each file.
        view = array.lazy[...]
        edges = zip(view.chunks, view.read_chunk_sizes, strict=True)
        chunks = [length if isinstance(length, int) else sizes for length, sizes in edges]
        encoding = {
            "dtype": str if is_text else array.dtype,
            "preferred_chunks": dict(zip(self.dims, chunks, strict=True)),
        }
        if "least_significant_digit" in attrs:
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        if array.dtype.kind == "S" and isinstance(attrs.get("_FillValue"), str):
            attrs["_FillValue"] = np.bytes_(attrs["_FillValue"].encode())
        return create_vlen_dtype(str) if is_text else array.dtype, attrs, encoding


class _Refused(BackendArray):
    """A variable that is there, and fails when it is read."""

    def __init__(self, details: Details, error: Exception) -> None:
        self.shape = tuple(details.shape)
        is_plain = isinstance(details.dtype, str) and details.dtype != "str"
        self.dtype = np.dtype(details.dtype if is_plain else "V1")
        self.error = error

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        raise self.error


def refused(group: Group, members: Mapping[str, object]) -> dict[str, Variable]:
    """The members that do not open, but for those that netCDF-C leaves out too."""
    variables: dict[str, Variable] = {}
    for name, error in members.items():
        if not isinstance(error, Exception) or (details := Details.of(group, name)) is None:
            continue
        if details.is_beyond_netcdf:
            warnings.warn(f"{name!r} is left out, since NetCDF has no such type: {error}", stacklevel=1)
            continue
        # Decoding reads the ends of times at once.
        attrs = {key: value for key, value in details.attrs().items() if " since " not in str(value)}
        variables[name] = Variable(details.dims, indexing.LazilyIndexedArray(_Refused(details, error)), attrs)
    return variables
