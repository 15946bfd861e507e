"""Lets xarray encode a dataset into a scratch folder, in the way that the stored one is encoded."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Literal

import numpy as np
import xarray as xr
from xarray.conventions import decode_cf_variables

from ._address import Address
from ._array import Array
from ._coding import CODING, PACKING, check_staged, is_time, only, time_coders
from ._group import Group, _reopen
from ._xarray import lazy_variable

# xarray moves these from the attributes into the encoding.
_LINKS = ("coordinates", "bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms")
# Along the dimension that grows, a chunk has about so many bytes unless its length is given.
_CHUNK_BYTES = 1 << 20
_MOST_STEPS = 4096


@dataclass(frozen=True)
class Stored:
    """The decoded variables of the target, which may have none."""

    zarr_format: Literal[2, 3]
    variables: Mapping[Hashable, xr.Variable]

    @classmethod
    def read(cls, address: Address, zarr_format: Literal[2, 3]) -> "Stored":
        try:
            group = _reopen(replace(address, use_consolidated=False), read_only=True)
        except FileNotFoundError:
            return cls(zarr_format, {})
        encoded = {name: lazy_variable(name, array) for name, array in _named_arrays(group).items()}
        return cls(group.zarr_format, decode_cf_variables(encoded, {}, decode_times=time_coders(encoded))[0])

    def outline(self) -> object:
        return self.zarr_format, set(self.variables)


def _named_arrays(group: Group) -> dict[str, Array]:
    """The others are left by a killed call, or are refused when the call comes to them."""
    return {
        name: member
        for name, member in group._members().items()
        if isinstance(member, Array) and (names := member.dimension_names) is not None and None not in names
    }


class Staging:
    def __init__(
        self,
        dataset: xr.Dataset | xr.DataArray,
        dim: str,
        chunks: Mapping[str, Any],
        encoding: Mapping[str, Mapping[str, Any]],
    ) -> None:
        if isinstance(dataset, xr.DataArray):
            dataset = dataset.to_dataset()
        if not isinstance(dataset, xr.Dataset):
            raise TypeError(f"an xarray Dataset is needed, not {type(dataset).__name__}")
        if unknown := [name for name in encoding if name not in dataset.variables]:
            known = ", ".join(map(str, dataset.variables))
            raise ValueError(f"there is no variable {unknown[0]!r}; choose from {known}")
        if odd := [name for name in dataset.variables if not isinstance(name, str) or "/" in name]:
            raise ValueError(f"{odd[0]!r} cannot be the name of a variable, which is text with no slash")
        if any(map(_is_undecoded, dataset.variables.values())):
            dataset = xr.decode_cf(dataset, decode_times=time_coders(dataset.variables))
        self._dataset = dataset
        self._dim = dim
        self._chunks = chunks
        self._encoding = encoding

    def write(self, folder: str, stored: Stored) -> None:
        given = self._with_dimension(stored)
        dataset = given.copy()
        for name, old in stored.variables.items():
            if name in dataset.variables:
                dataset[name] = _shaped_like(dataset.variables[name], old)
        chosen = {}
        for name, variable in dataset.variables.items():
            variable.encoding = self._encoding_of(name, dataset, stored)
            if name in self._encoding and name not in stored.variables:
                chosen[name] = variable.encoding | dict(self._encoding[str(name)])
        dataset.to_zarr(
            folder,
            mode="w",
            zarr_format=stored.zarr_format,
            encoding=chosen,
            consolidated=False,
            align_chunks=True,
        )
        rounded = {name for name, chosen in self._encoding.items() if "dtype" in chosen}
        check_staged(given, folder, stored.variables, rounded)

    def _with_dimension(self, stored: Stored) -> xr.Dataset:
        """One step that was selected from a longer dataset has a scalar for its coordinate."""
        dataset, dim = self._dataset, self._dim
        if dim not in dataset.coords or dataset[dim].ndim > 0:
            return dataset
        expanded = dataset.expand_dims(dim)
        for name, old in stored.variables.items():
            if name in dataset.variables and name != dim:
                own = dataset.variables[name]
                expanded[name] = own.set_dims((dim, *own.dims)) if dim in old.dims else own
        return expanded

    def _encoding_of(self, name: Hashable, dataset: xr.Dataset, stored: Stored) -> dict[str, Any]:
        variable = dataset.variables[name]
        encoding = only(variable.encoding, _LINKS)
        if variable.ndim:
            encoding["chunks"] = self._chunks_of(variable)
        if (old := stored.variables.get(name)) is None:
            # The data's own packing is for its own type.
            has_new_type = "dtype" in self._encoding.get(str(name), {})
            encoding |= only(variable.encoding, ("units", "calendar") if has_new_type else CODING)
            if is_time(variable) and "units" not in encoding:
                encoding |= _time_coding(name, dataset)
            if variable.dtype.kind == "m" and "units" not in encoding:
                encoding |= {"units": _finest_unit(dataset[name]), "dtype": np.dtype("int64")}
            return encoding
        encoding |= {"_FillValue": None, "compressors": None} | only(old.encoding, CODING)
        if old.dtype.kind == "T":
            del encoding["dtype"]
            return encoding
        # A lossy filter must round a repeated step as it has rounded the stored one.
        encoding["filters"] = old.encoding.get("filters") or None
        if is_time(old):
            encoding.setdefault("calendar", "standard")
        return encoding

    def _chunks_of(self, variable: xr.Variable) -> tuple[int, ...]:
        def length(dim: Hashable) -> int:
            given = self._chunks.get(str(dim))
            return given if isinstance(given, int) and given > 0 else max(variable.sizes[dim], 1)

        step = prod(length(dim) for dim in variable.dims if dim != self._dim) * variable.dtype.itemsize
        steps = min(max(_CHUNK_BYTES // max(step, 1), 1), _MOST_STEPS)
        return tuple(steps if dim == self._dim else length(dim) for dim in variable.dims)


def _is_undecoded(variable: xr.Variable) -> bool:
    return " since " in str(variable.attrs.get("units")) or any(name in variable.attrs for name in PACKING)


def _time_coding(name: Hashable, dataset: xr.Dataset) -> dict[str, Any]:
    """xarray would count in the largest unit that fits the first steps, and later ones might not fit."""
    for other in dataset.variables.values():
        if name == other.attrs.get("bounds", other.encoding.get("bounds")) and "units" in other.encoding:
            return only(other.encoding, ("units", "calendar", "dtype"))
    return {"units": f"{_finest_unit(dataset[name])} since 1970-01-01", "dtype": np.dtype("int64")}


def _finest_unit(times: xr.DataArray) -> str:
    """Seconds, unless the times or durations have fractions of one."""

    def has(unit: str) -> bool:
        return bool(getattr(times.dt, unit + "s" if times.dtype.kind == "m" else unit).fillna(0).any())

    if times.dtype != object and has("nanosecond"):
        return "nanoseconds"
    return "microseconds" if has("microsecond") else "seconds"


def _shaped_like(variable: xr.Variable, old: xr.Variable) -> xr.Variable:
    if set(variable.dims) == set(old.dims):
        variable = variable.transpose(*old.dims)
    if old.dtype.kind in "SUT" and variable.dtype.kind in "OSUT":
        # In v2, xarray stores only objects as text of any length.
        return variable.astype(object if old.dtype.kind == "T" else old.dtype)
    return variable
