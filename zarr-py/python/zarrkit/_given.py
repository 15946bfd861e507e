"""One variable of an xarray dataset, with values in a type that Zarr has."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from xarray.coders import CFDatetimeCoder

from . import _elements, _fitting, _native

PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")

_ANY_TEXT = np.dtype("T")
# cftime's dates have no finer unit.
_MICROSECONDS = "microseconds since 1970-01-01"


def first(variable: xr.Variable) -> Any:
    return variable[(0,) * variable.ndim].values[()] if variable.size else None


def holds_dates(variable: xr.Variable) -> bool:
    if variable.dtype.kind == "M" or " since " in str(variable.attrs.get("units")):
        return True
    return variable.dtype == object and hasattr(first(variable), "calendar")


class Given:
    def __init__(
        self,
        name: str,
        variable: xr.Variable,
        dims: tuple[str, ...],
        stored: _native.Array | None,
        chosen: Mapping[str, Any],
        *,
        grows: bool,
    ) -> None:
        """`dims` are in the stored order, and `chosen` is the user's encoding."""
        self.name = name
        self.dims = dims
        self.shape = tuple(variable.sizes.get(dim, 1) for dim in dims)
        self.attrs = dict(variable.attrs)
        self.chosen = chosen
        # The attributes for cftime's dates, which are given as numbers.
        self.units: dict[str, str] = {}
        # How text is turned into bytes.
        self.charset = "ascii"
        self.dtype: np.dtype[Any]
        if variable.dtype == object and holds_dates(variable):
            self.variable, self.dtype = variable, np.dtype("int64")
            self.units = {"units": _MICROSECONDS, "calendar": first(variable).calendar}
            return
        self.variable = _without_objects(name, variable)
        self.dtype = self._type_for(stored) if stored else self._new_type(grows)

    def _own_type(self) -> np.dtype[Any]:
        return _ANY_TEXT if self.variable.dtype == object else _elements.little_endian(self.variable.dtype)

    def _type_for(self, stored: _native.Array) -> np.dtype[Any]:
        """Text and complex numbers are converted here, and real numbers by the engine."""
        own, other = self._own_type(), _elements.dtype_from_json(stored.numpy_type())
        if own.kind in "SUT" and other.kind in "SUTO":
            self.charset = json.loads(stored.attributes()).get("_Encoding", self.charset)
            return other
        return other if own.kind in "fc" and other.kind == "c" else own

    def _new_type(self, grows: bool) -> np.dtype[Any]:
        own, wanted = self._own_type(), self.chosen.get("dtype")
        if wanted is None and own.kind == "U" and grows:
            # Later steps may have longer text.
            return _ANY_TEXT
        if wanted is None or own.kind not in "SUTc":
            return own
        if wanted in (str, object):
            return _ANY_TEXT
        if own.kind in "UT" and np.dtype(wanted).kind == "S":
            self.charset = self.attrs["_Encoding"] = self.chosen.get("_Encoding", "utf-8")
        if wanted != "S1":
            return np.dtype(wanted)
        # For xarray that means bytes of any one width.
        self.dtype = np.dtype("S")
        return self._text(self.variable.values).dtype

    def read(self, keys: list[slice | list[int]]) -> Any:
        """The elements as little-endian bytes, or as a list if their lengths vary."""
        by_dim = {dim: key for dim, key in zip(self.dims, keys, strict=True) if dim in self.variable.dims}
        if self.dims == self.variable.dims:
            part = self.variable[tuple(keys)].to_base_variable()
        else:
            part = self.variable.isel(by_dim).to_base_variable().set_dims(self.dims)
        values = self._converted(part.compute())
        return values.ravel().tolist() if _elements.varies(self.dtype) else values.reshape(-1).view(np.uint8)

    def _converted(self, part: xr.Variable) -> NDArray[Any]:
        if self.units:
            dates = xr.Variable(part.dims, part.values, encoding=self.units | {"dtype": self.dtype})
            return np.ascontiguousarray(CFDatetimeCoder().encode(dates).values, self.dtype)
        try:
            values = (
                self._text(part.values)
                if self.dtype.kind in "SUTO"
                else _fitting.cast(part.values, self.dtype)
            )
        except ValueError as error:
            raise ValueError(f'"{self.name}" cannot hold its values: {error}') from None
        return np.ascontiguousarray(values)

    def _text(self, values: NDArray[Any]) -> NDArray[Any]:
        if values.dtype.kind in "OT":
            values = values.astype(object)
            is_missing = pd.isna(values)
            if is_missing.any() and self.dtype.kind in "SU":
                raise ValueError("one is missing, and text of a fixed width has no missing value")
            # This is what xarray stores.
            values = np.where(is_missing, "", values)
            if odd := {type(item) for item in values.flat if not isinstance(item, str)}:
                raise ValueError(f"it has a {odd.pop().__name__} among its text")
            values = values.astype(_ANY_TEXT)
        if values.dtype.kind == "S" and self.dtype.kind in "UT":
            values = np.strings.decode(values, "utf-8")
        elif values.dtype.kind != "S" and self.dtype.kind in "SO":
            values = np.strings.encode(values, self.charset)
        if self.dtype.kind in "SU" and self.dtype.itemsize:
            return _fitting.cast(values, self.dtype)
        return values if self.dtype.kind == "S" else values.astype(self.dtype)


def _without_objects(name: str, variable: xr.Variable) -> xr.Variable:
    """Only text stays as objects. Any other kind is found from all of the values."""
    is_numpys = isinstance(variable.dtype, np.dtype)
    if is_numpys and (variable.dtype != object or isinstance(first(variable), str)):
        return variable
    if getattr(variable.dtype, "tz", None):
        raise ValueError(f"{name!r} has a time zone, which cannot be stored; use tz_convert(None) to get UTC")
    if (plain := np.asarray(variable.values)).dtype != object:
        return xr.Variable(variable.dims, plain, variable.attrs, variable.encoding)
    values = plain
    is_missing = np.asarray(pd.isna(values))
    kind = pd.api.types.infer_dtype(values[~is_missing])
    if kind == "bytes":
        values = np.where(is_missing, b"", values).astype("S")
    elif kind in ("boolean", "integer", "floating", "mixed-integer-float"):
        exact = np.where(is_missing, np.nan, values)
        values = exact.astype("f8") if is_missing.any() else np.array(exact.tolist())
        if values.dtype == object or not ((values.astype(object) == exact) | is_missing).all():
            raise ValueError(f"{name!r} has numbers that no one type of NumPy's holds exactly")
    elif kind not in ("string", "empty"):
        raise ValueError(f"{name!r} has Python objects that cannot be stored ({kind}); convert them first")
    return xr.Variable(variable.dims, values, variable.attrs, variable.encoding)
