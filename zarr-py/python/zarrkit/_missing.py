"""Refuses values that say they are missing, which NumPy's conversions would turn into data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_TEXT = "SUT"
_NESTED = (list, tuple, np.ma.MaskedArray)


def with_its_mask(values: Any) -> Any:
    """Dask drops the mask when NumPy asks it for an array."""
    return values.compute() if isinstance(getattr(values, "_meta", None), np.ma.MaskedArray) else values


def check_unmasked(values: object) -> None:
    """Lists are searched too, since NumPy drops the masks of the arrays in them."""
    if isinstance(values, np.ma.MaskedArray):
        # A structured array's mask is structured too, with a flag for each field.
        if np.ravel(np.ma.getmask(values)).view(np.bool_).any():
            raise ValueError(
                "Zarr cannot store a mask; give the masked cells a value first, as with values.filled(fill_value)"
            )
    elif isinstance(values, list | tuple) and any(issubclass(kind, _NESTED) for kind in {*map(type, values)}):
        for item in values:
            check_unmasked(item)


def has_text(dtype: np.dtype[Any]) -> bool:
    return any(has_text(dtype[name]) for name in dtype.names) if dtype.names else dtype.kind in _TEXT


def check_text(values: Any, dtype: np.dtype[Any]) -> None:
    """Fails if converting `values` to `dtype` would store a word such as "None" or "nan"."""
    if not has_text(dtype):
        return
    if dtype.names:
        for name, field in fields_of(values, dtype):
            check_text(field, dtype[name])
    elif _has_missing(values if isinstance(values, np.ndarray) else np.asarray(values, object)):
        raise TypeError('a missing string cannot be stored; replace it first, for example with ""')


def fields_of(values: Any, dtype: np.dtype[Any]) -> list[tuple[str, NDArray[Any]]]:
    """What goes into each field of records. NumPy pairs fields by their order, and repeats a plain value in each."""
    records = np.asarray(
        values, None if isinstance(values, np.ndarray | np.generic) else _with_objects(dtype)
    )
    names = dtype.names or ()
    fields = [records[name] for name in records.dtype.names or ()] or [records] * len(names)
    return list(zip(names, fields, strict=False))


def _with_objects(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names:
        return np.dtype([(name, _with_objects(dtype[name])) for name in dtype.names])
    return np.dtype(object)


def _has_missing(values: NDArray[Any]) -> bool:
    if values.dtype.kind in "fcmM":
        return bool(np.isnan(values).any())
    # A string that stands for the missing ones is stored as that string.
    sentinel = getattr(values.dtype, "na_object", "")
    if values.dtype.kind != "O" and isinstance(sentinel, str):
        return False
    items = values.ravel().tolist()
    if {*map(type, items)} <= {str, bytes}:
        return False
    return any(_is_missing(item) or (item is sentinel and not isinstance(item, str)) for item in items)


def _is_missing(item: Any) -> bool:
    """NaN and NaT differ from themselves, and a comparison with pandas's NA gives NA."""
    if item is None or item is np.ma.masked:
        return True
    differs = item != item  # noqa: PLR0124
    return (
        differs is True or differs is np.True_ or (differs is item and not isinstance(item, bool | np.bool_))
    )
