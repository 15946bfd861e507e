"""The metadata of a variable that is new to a dataset. xarray writes it, for an array with no cells."""

from collections.abc import Container, Mapping
from math import prod
from typing import Any, Literal

import numpy as np
import xarray as xr
import zarr
from xarray.coders import CFDatetimeCoder, CFTimedeltaCoder

from . import _fitting, _native
from ._array import open_array
from ._given import PACKING, Given

# What decides the stored numbers.
_CODING = (*PACKING, "dtype", "units", "calendar", "_Encoding")
# Along a dimension that grows, a chunk has about so many bytes unless its length is given.
_CHUNK_BYTES = 1 << 20
_MOST_STEPS = 4096
# Other dimensions are cut only where a chunk would be larger than this.
_LARGEST_CHUNK = 64 << 20
# So many times are looked at, to choose their units.
_SAMPLE = 1 << 20


def model(
    given: Given,
    bounded: Given | None,
    lengths: Mapping[str, int],
    growing: Container[str],
    chunks: Mapping[str, Any],
    zarr_format: Literal[2, 3],
) -> _native.Array:
    """`bounded` is the coordinate whose bounds it holds."""
    dtype, attrs = _coding(given, bounded)
    encoding = {name: value for name, value in given.chosen.items() if name not in _CODING}
    if "_FillValue" in attrs and attrs["_FillValue"] is None:
        encoding["_FillValue"] = attrs.pop("_FillValue")
    if given.dims:
        encoding.setdefault("chunks", _chunks(given, lengths, growing, chunks))
    if dtype.kind == "T":
        # In v2, xarray stores only such objects as text of any length.
        dtype = np.dtype(object, metadata={"element_type": str})
    cells = np.full([0] * len(given.dims), "" if dtype.kind in "OSU" else 0, dtype)
    store = zarr.storage.MemoryStore()
    empty = xr.Dataset({given.name: xr.Variable(given.dims, cells, attrs)}, xr.Coordinates({}, {}))
    empty.to_zarr(store, zarr_format=zarr_format, encoding={given.name: encoding}, consolidated=False)
    return open_array(store, path=given.name)._native


def _only(mapping: Mapping[Any, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: mapping[name] for name in names if name in mapping}


def _coding(given: Given, bounded: Given | None) -> tuple[np.dtype[Any], dict[str, Any]]:
    """The stored type and attributes. They come from the user, or else from the data's own encoding."""
    attrs = {name: value for name, value in given.attrs.items() if name not in PACKING}
    coding = _only(given.variable.encoding, _CODING) | _only(given.attrs, PACKING)
    if given.dtype.kind in "SUTO":
        return given.dtype, attrs | _only(given.attrs | dict(given.chosen), ("_FillValue",))
    if "dtype" in given.chosen:
        # The data's own packing is for its own type.
        coding = _only(coding, ("units", "calendar"))
    coding |= _only(given.chosen, _CODING)
    if np.dtype(coding.get("dtype", "i8")).kind in "mM":
        del coding["dtype"]
    if given.units or given.dtype.kind in "mM":
        own, units = _as_numbers(given, bounded, coding)
        attrs |= units
    else:
        own = given.dtype
        attrs |= _only(given.chosen, ("units", "calendar"))
    dtype = np.dtype(coding.get("dtype", own))
    return dtype, attrs | _packing(given.name, _only(coding, PACKING), dtype)


def _packing(name: str, packing: dict[str, Any], dtype: np.dtype[Any]) -> dict[str, Any]:
    if "missing_value" in packing:
        # xarray would add NaN, and then refuse to write a variable with two missing values.
        packing.setdefault("_FillValue", None)
    fill = packing.get("_FillValue")
    if fill is not None and dtype.kind in "biu" and np.isnan(fill):
        packing["_FillValue"] = None
    elif fill is not None and "_Unsigned" in packing:
        packing["_FillValue"] = np.asarray(fill).astype(dtype)[()]
    elif fill is not None:
        try:
            packing["_FillValue"] = _fitting.cast(np.asarray(fill), dtype)[()]
        except ValueError as error:
            raise ValueError(f"the _FillValue of {name!r} cannot be used: {error}") from None
    return {key: value for key, value in packing.items() if value is not None or key == "_FillValue"}


def _as_numbers(
    given: Given, bounded: Given | None, coding: dict[str, Any]
) -> tuple[np.dtype[Any], dict[str, Any]]:
    """The type and the attributes that xarray gives times or durations."""
    variable = given.variable
    sample = (variable if variable.size <= _SAMPLE else variable[0]).values.ravel()
    if (
        "units" not in coding
        and bounded
        and "units" in (outer := {**bounded.variable.encoding, **bounded.chosen})
    ):
        coding |= _only(outer, ("units", "calendar", "dtype")) | _only(given.chosen, _CODING)
    if "units" not in coding:
        # xarray would count in the largest unit that fits the first steps, and later ones might not fit.
        origin = "" if given.dtype.kind == "m" else " since 1970-01-01"
        coding["units"] = _finest_unit(xr.DataArray(sample)) + origin
        coding["dtype"] = given.chosen.get("dtype", "int64")
        if np.dtype(coding["dtype"]).kind in "mM":
            coding["dtype"] = "int64"
    coder = CFTimedeltaCoder() if given.dtype.kind == "m" else CFDatetimeCoder()
    is_packed = "scale_factor" in coding or "add_offset" in coding
    encoding = _only(coding, ("units", "calendar", "dtype")) | ({"dtype": "float64"} if is_packed else {})
    if "dtype" in encoding:
        encoding["dtype"] = np.dtype(encoding["dtype"])
    numbers = coder.encode(xr.Variable("sample", sample, encoding=encoding), given.name)
    return numbers.dtype, numbers.attrs


def _finest_unit(times: xr.DataArray) -> str:
    """Seconds, unless the times or durations have fractions of one."""

    def has(unit: str) -> bool:
        return bool(getattr(times.dt, unit + "s" if times.dtype.kind == "m" else unit).fillna(0).any())

    if times.dtype != object and has("nanosecond"):
        return "nanoseconds"
    return "microseconds" if has("microsecond") else "seconds"


def _chunks(
    given: Given, lengths: Mapping[str, int], growing: Container[str], wanted: Mapping[str, Any]
) -> tuple[int, ...]:
    named = {dim: length for dim, length in wanted.items() if isinstance(length, int) and length > 0}
    chunks = {dim: named.get(dim, 1 if dim in growing else max(lengths[dim], 1)) for dim in given.dims}

    def fitting(dim: str, size: int) -> int:
        step = prod(length for other, length in chunks.items() if other != dim) * max(given.dtype.itemsize, 1)
        return max(size // step, 1)

    for dim in (dim for dim in given.dims if dim not in named):
        if dim in growing:
            chunks[dim] = min(fitting(dim, _CHUNK_BYTES), _MOST_STEPS)
        else:
            chunks[dim] = min(fitting(dim, _LARGEST_CHUNK), chunks[dim])
    return tuple(chunks[dim] for dim in given.dims)
