"""Makes a new array from zarr-python's arguments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _elements, _native
from ._address import Address, StoreLike
from ._array import Array
from ._attributes import warn_of
from ._calendar import Calendar
from ._elements import lengths

type _Grid = int | Sequence[int | Sequence[int] | Calendar]


class ArrayArguments(TypedDict, total=False):
    """Those of `create_array` that a group passes on."""

    shape: int | Iterable[int] | None
    dtype: DTypeLike | None
    data: ArrayLike | None
    chunks: _Grid | Literal["auto"]
    shards: _Grid | None
    filters: Any
    compressors: Any
    serializer: Any
    fill_value: Any
    order: Literal["C", "F"] | None
    zarr_format: Literal[2, 3] | None
    attributes: Mapping[str, Any] | None
    chunk_key_encoding: Any
    dimension_names: Iterable[str | None] | None
    storage_options: Mapping[str, Any] | None
    overwrite: bool
    config: Mapping[str, Any] | None
    write_data: bool


def create_array(
    store: StoreLike,
    *,
    name: str | None = None,
    shape: int | Iterable[int] | None = None,
    dtype: DTypeLike | None = None,
    data: ArrayLike | None = None,
    chunks: _Grid | Literal["auto"] = "auto",
    shards: _Grid | None = None,
    filters: Any = "auto",
    compressors: Any = "auto",
    serializer: Any = "auto",
    fill_value: Any = ...,
    order: Literal["C", "F"] | None = None,
    zarr_format: Literal[2, 3] | None = None,
    attributes: Mapping[str, Any] | None = None,
    chunk_key_encoding: Any = None,
    dimension_names: Iterable[str | None] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    config: Mapping[str, Any] | None = None,
    write_data: bool = True,
) -> Array:
    """Creates an array, as `zarr.create_array` does.

    A codec is a name, a dict as in the metadata, or an object from zarr-python or numcodecs.

    Args:
        store: A path, a URL or a zarr-python store.
        name: Where the array goes below `store`. Missing groups above it are created.
        shape: The length of each axis.
        dtype: NumPy's type, or `str` or `bytes` for elements of any length.
        data: The values, in place of `shape`. The array opens only once they are all stored.
        chunks: The pieces that are compressed. Each axis has a length, -1 for all of it, a list of edges,
            or `months(...)` or `years(...)`.
        shards: The stored objects, given as `chunks` are. Each then holds many chunks.
        filters: Codecs for a chunk's elements. None by default.
        compressors: Codecs for a chunk's bytes. By default zstd, and `None` is no compression.
        serializer: The v3 codec that turns elements into bytes.
        fill_value: What cells read as until they are written.
        order: "F" stores v2 chunks in Fortran order.
        zarr_format: By default that of the group above, or else 3.
        attributes: Anything that JSON can hold.
        chunk_key_encoding: Such as `{"name": "v2", "separator": "/"}`.
        dimension_names: A name or `None` for each axis.
        overwrite: Removes a Zarr node that is in the way.
        write_data: With `False`, `data` gives only the shape and the type.
        storage_options, config: As in `open_array`.
    """
    if data is not None:
        if shape is not None:
            raise ValueError("data has its own shape, so give only one of the two")
        data = _elements.converted(data, None if dtype is None else _elements.parse_dtype(dtype))
        shape, dtype = data.shape, data.dtype if dtype is None else dtype
    if shape is None or dtype is None:
        raise ValueError("give shape and dtype, or data")
    if zarr_format not in (None, 2, 3) or order not in (None, "C", "F"):
        raise ValueError('zarr_format is 2 or 3, and order is "C" or "F"')
    shape, numpy_type = lengths(shape, "the shape"), _elements.parse_dtype(dtype)
    address = Address.of(store, name, storage_options, config).writable()
    location = address.location()
    zarr_format = zarr_format or location.default_format()
    description: _native.Description = {
        "shape": shape,
        # A pair of small floats is a complex number only by name.
        "numpy_type": _elements.to_json(dtype)
        if isinstance(dtype, str) and dtype.startswith("complex_")
        else _elements.dtype_to_json(numpy_type),
        "chunks": None if _is_auto(chunks) else _grid(chunks, shape, "chunks"),
        "shards": None if shards is None else _grid(shards, shape, "shards"),
        "filters": codec_texts(filters, zarr_format) or [],
        "serializer": None if _is_auto(serializer) else _codec(serializer, zarr_format),
        "compressors": codec_texts(compressors, zarr_format),
        "fill_element": None
        if fill_value is None or fill_value is ...
        else _fill_element(fill_value, numpy_type),
        "has_null_fill": fill_value is None and zarr_format == 2,
        "fortran_order": order == "F",
        "zarr_format": zarr_format,
        "attributes": _elements.to_json(dict(attributes or {})),
        "key_encoding": None if chunk_key_encoding is None else _key_encoding(chunk_key_encoding),
        "dimension_names": None if dimension_names is None else list(dimension_names),
        "overwrite": overwrite,
    }
    if data is None or not write_data:
        native = _native.Array.create(location, description)
    else:
        values = _elements.converted(data, _elements.little_endian(numpy_type))
        native = _native.Array.create_from(location, description, *_elements.flattened(values))
    warn_of(native)
    return Array(native, address, read_only=False)


def _is_auto(given: Any) -> bool:
    return isinstance(given, str) and given == "auto"


def _grid(given: Any, shape: list[int], name: str) -> list[int | list[int] | Calendar]:
    axes = [given] * len(shape) if isinstance(given, int | np.integer) else given
    if not isinstance(axes, Sequence | np.ndarray) or isinstance(axes, str) or len(axes) != len(shape):
        raise ValueError(f"{name} needs one entry for each of the {len(shape)} axes, and is {given!r:.60}")

    def axis(edges: Any, length: int) -> int | list[int] | Calendar:
        if isinstance(edges, Calendar):
            return edges
        if np.ndim(edges) > 0:
            return lengths(edges, name)
        return max(length, 1) if edges == -1 else lengths(edges, name)[0]

    return [axis(edges, length) for edges, length in zip(axes, shape, strict=True)]


def codec_texts(given: Any, zarr_format: int) -> list[str] | None:
    if _is_auto(given):
        return None
    each = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [_codec(codec, zarr_format) for codec in each]


def _codec(given: Any, zarr_format: int) -> str:
    if hasattr(given, "to_dict"):
        # zarr-python's blosc has stand-ins for the settings that follow from the data type.
        stand_ins, given = getattr(given, "_tunable_attrs", ()), given.to_dict()
        for name in stand_ins:
            del given["configuration"][name]
    elif hasattr(given, "get_config"):
        given = given.get_config()
    if zarr_format == 3 and isinstance(given, Mapping) and "id" in given:
        settings = dict(given)
        name = settings.pop("id")
        prefix = "" if name in ("blosc", "gzip", "zstd") else "numcodecs."
        given = {"name": prefix + name, "configuration": settings}
    return _elements.to_json(given)


def _fill_element(value: Any, dtype: np.dtype[Any]) -> bytes:
    if _elements.varies(dtype):
        wanted = str if dtype.kind == "T" else bytes
        if not isinstance(value, wanted):
            raise TypeError(f"the fill value must be {wanted.__name__}, not {type(value).__name__}")
        return value.encode() if isinstance(value, str) else value
    try:
        element = _elements.converted(value, _elements.little_endian(dtype))
    except ValueError as error:
        raise ValueError(f"the fill value cannot be used: {error}") from None
    is_exact = dtype.kind in "SU" or dtype.name.startswith(("int", "uint"))
    is_cut = is_exact and element.ndim == 0 and element.item() != value
    if element.ndim > 0 or is_cut:
        raise ValueError(f"the fill value {value!r:.60} is not one value of {dtype}")
    return element.tobytes()


def _key_encoding(given: Any) -> tuple[str, str]:
    given = given.to_dict() if hasattr(given, "to_dict") else given
    given = {"name": given} if isinstance(given, str) else given
    name = given["name"]
    separator = given.get("configuration", given).get("separator", "." if name == "v2" else "/")
    if name not in ("default", "v2") or separator not in ("/", "."):
        raise ValueError('chunk_key_encoding has the name "default" or "v2", and the separator "/" or "."')
    return name, separator
