"""An xarray dataset as the source of an update. It gives plain values, and `zarr-dataset` encodes them."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import xarray as xr
from xarray.conventions import encode_dataset_coordinates

from . import _elements, _native
from ._given import Given, holds_dates
from ._model import model

# xarray moves these from the attributes into the encoding.
_LINKS = ("bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms")

# A variable's name, dimensions and shape, and the JSON of its type and its attributes.
type Description = tuple[str, tuple[str, ...], tuple[int, ...], str, str]


class Source:
    def __init__(
        self,
        dataset: xr.Dataset | xr.DataArray,
        dim: str | None,
        chunks: Mapping[str, Any],
        encoding: Mapping[str, Mapping[str, Any]],
    ) -> None:
        """`dim` is that of an append."""
        if isinstance(dataset, xr.DataArray):
            dataset = dataset.to_dataset()
        if not isinstance(dataset, xr.Dataset):
            raise TypeError(f"an xarray Dataset is needed, not {type(dataset).__name__}")
        if unknown := [name for name in encoding if name not in dataset.variables]:
            known = ", ".join(map(str, dataset.variables))
            raise ValueError(f"there is no variable {unknown[0]!r}; choose from {known}")
        names = (*dataset.variables, *dataset.dims)
        if odd := [name for name in names if not isinstance(name, str) or "/" in name]:
            raise ValueError(f"{odd[0]!r} cannot be the name of a variable, which is text with no slash")
        self._variables, self._attrs = encode_dataset_coordinates(dataset)
        for variable in self._variables.values():
            variable.attrs |= {name: variable.encoding[name] for name in _LINKS if name in variable.encoding}
        self._coordinates = set(dataset.coords)
        self._dim = dim
        self._chunks = chunks
        self._encoding = encoding
        self._given: dict[str, Given] = {}
        self._lengths: dict[str | None, int] = {}

    def variables(self, arrays: list[tuple[str, _native.Array]]) -> tuple[list[Description], str]:
        """Describes the variables for a target that has `arrays`, and gives the JSON of the attributes."""
        stored = dict(arrays)
        self._lengths = {
            dim: length
            for array in stored.values()
            for dim, length in zip(array.view().dimension_names() or (), array.shape(), strict=False)
        }
        steps = self._single_steps(stored)
        may_grow = {self._dim} if self._dim else self._coordinates
        for name, variable in self._variables.items():
            dims = self._dims_of(name, stored.get(name), steps)
            chosen = self._encoding.get(name, {})
            given = Given(name, variable, dims, stored.get(name), chosen, grows=not may_grow.isdisjoint(dims))
            given.attrs = _without_coordinates(given.attrs, steps)
            self._given[name] = given
        return [*map(_described, self._given.values())], _as_json(_without_coordinates(self._attrs, steps))

    def _single_steps(self, stored: Mapping[str, _native.Array]) -> list[str]:
        """One step that was selected from a longer dataset has a scalar for its coordinate."""
        first = self._dim or (None if stored else "time")
        return [
            name
            for name, variable in self._variables.items()
            if name in self._coordinates and not variable.dims and (name == first or name in self._lengths)
        ]

    def _dims_of(self, name: str, stored: _native.Array | None, steps: list[str]) -> tuple[str, ...]:
        """Its own, with those of single steps, and in the stored order."""
        own = self._variables[name].dims
        if name in steps:
            return (name,)
        if stored is None:
            return (*(step for step in steps if self._varies_with(name, step)), *own)
        dims = [dim for dim in stored.view().dimension_names() or () if dim]
        return tuple(dims) if set(own) <= set(dims) <= {*own, *steps} else own

    def _varies_with(self, name: str, step: str) -> bool:
        """Of the coordinates, that is a step's bounds, and dates such as a forecast's `valid_time`."""
        variable, coordinate = self._variables[name], self._variables[step]
        if name in (coordinate.attrs.get("bounds"), coordinate.attrs.get("climatology")):
            return True
        if name not in self._coordinates:
            return True
        is_time = holds_dates(coordinate) or coordinate.dtype.kind == "m"
        return is_time and variable.dims != (name,) and holds_dates(variable) and name != "time"

    def read(self, name: str, keys: list[slice | list[int]]) -> Any:
        return self._given[name].read(keys)

    def model(self, name: str, zarr_format: Literal[2, 3]) -> _native.Array:
        given = self._given[name]
        indexes = [other for other in self._given.values() if other.dims == (other.name,)]
        growing = (
            [self._dim] if self._dim else [index.name for index in indexes if holds_dates(index.variable)]
        )
        lengths = {
            dim: max(length, self._lengths.get(dim, 0))
            for dim, length in zip(given.dims, given.shape, strict=True)
        }
        bounded = (other for other in self._given.values() if other.attrs.get("bounds") == name)
        return model(given, next(bounded, None), lengths, growing, self._chunks, zarr_format)


def _described(given: Given) -> Description:
    attrs = given.attrs | given.units
    if isinstance(attrs.get("_FillValue"), bytes | complex):
        del attrs["_FillValue"]
    return given.name, given.dims, given.shape, _elements.dtype_to_json(given.dtype), _as_json(attrs)


def _as_json(attrs: Mapping[str, Any]) -> str:
    for name, value in attrs.items():
        try:
            _elements.to_json(value)
        except TypeError as error:
            raise TypeError(f"in the attribute {name!r}, {error}") from None
    return _elements.to_json(attrs)


def _without_coordinates(attrs: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """The attribute `coordinates` lists only those that are no dimension."""
    listed = str(attrs.get("coordinates", "")).split()
    kept = [name for name in listed if name not in names]
    if kept == listed:
        return attrs
    others = {name: value for name, value in attrs.items() if name != "coordinates"}
    return others | {"coordinates": " ".join(kept)} if kept else others
