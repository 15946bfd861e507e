"""NumPy arrays to and from the flat elements that the native module takes."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _fitting, _missing, _native

# The types that NumPy lacks, by their names in Zarr and in `ml_dtypes`.
_SMALL_FLOATS = (
    "float4_e2m1fn",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3b11fnuz",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
)
_ML_NAMES = {name: name for name in (*_SMALL_FLOATS, "bfloat16", "int2", "int4", "uint2", "uint4")} | {
    "complex_bfloat16": "bcomplex32",
    "<c4": "complex32",
    "complex_float16": "complex32",
}
_ZARR_NAMES = {theirs: ours for ours, theirs in _ML_NAMES.items()}
_VARIABLE: dict[object, str] = {
    str: "T",
    "str": "T",
    "string": "T",
    bytes: "O",
    "bytes": "O",
    "variable_length_bytes": "O",
}


def extension_dtype(name: str) -> np.dtype[Any] | None:
    """`None` unless NumPy lacks the type. Where `ml_dtypes` has no complex type, it is a pair."""
    if name in _ML_NAMES or name in _ZARR_NAMES:
        theirs = _ML_NAMES.get(name, name)
        try:
            return np.dtype(getattr(import_module("ml_dtypes"), theirs))
        except (ImportError, AttributeError) as lack:
            raise ImportError(f"the data type {theirs} needs the package ml_dtypes, 0.6 or newer") from lack
    if (part := name.removeprefix("complex_")) in _SMALL_FLOATS:
        return np.dtype([("real", extension_dtype(part)), ("imag", extension_dtype(part))])
    return None


def parse_dtype(given: Any) -> np.dtype[Any]:
    if isinstance(given, str | type) and given in _VARIABLE:
        return np.dtype(_VARIABLE[given])
    extension = extension_dtype(given) if isinstance(given, str) else None
    dtype = np.dtype(given) if extension is None else extension
    if dtype.kind == "O":
        raise ValueError(
            "Python objects cannot be stored; for text or bytes of any length, give dtype=str or dtype=bytes"
        )
    return dtype


@lru_cache
def dtype_from_json(text: str) -> np.dtype[Any]:
    def described(code: Any) -> Any:
        if not isinstance(code, str):
            return [(name, described(field)) for name, field in code]
        extension = extension_dtype(code)
        return code if extension is None else extension

    return np.dtype(described(json.loads(text)))


def dtype_to_json(dtype: np.dtype[Any]) -> str:
    def code(dtype: np.dtype[Any]) -> Any:
        if dtype.subdtype:
            raise ValueError("sub-array fields are not supported")
        if dtype.names:
            return [(name, code(dtype[name])) for name in dtype.names]
        return dtype.kind if varies(dtype) else _ZARR_NAMES.get(dtype.name, dtype.str)

    return json.dumps(code(dtype))


def varies(dtype: np.dtype[Any]) -> bool:
    """Whether the elements are strings or bytes of any length."""
    return dtype.kind in "TO"


def little_endian(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if varies(dtype) else dtype.newbyteorder("<")


def to_array(elements: Any, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    if isinstance(elements, list):
        return np.array(elements, dtype).reshape(shape)
    return np.ndarray(shape, dtype, elements)


def converted(values: ArrayLike, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """With no `dtype`, NumPy chooses one."""
    values = _missing.with_its_mask(values)
    if not isinstance(values, np.ndarray) and hasattr(values, "__array__"):
        # A lazy array is computed once, and may turn out to have a mask.
        values = np.asanyarray(values)
    _missing.check_unmasked(values)
    if dtype is None:
        array = np.asarray(values)
        _missing.check_text(values, array.dtype)
        return array
    _missing.check_text(values, dtype)
    # NumPy copies strings even to an equal type, since each array has an instance of its own.
    is_ready = isinstance(values, np.ndarray) and values.dtype == dtype
    return np.asarray(values) if is_ready else _fitting.cast(values, dtype)


def is_dense(array: NDArray[Any]) -> bool:
    return array.flags.c_contiguous or array.flags.f_contiguous


def flat(array: NDArray[Any]) -> Any:
    """The elements of a dense array in the order of its memory. Only a list is a copy."""
    elements = array.ravel("A")
    if array.dtype.kind == "T":
        return elements
    return elements.tolist() if array.dtype.kind == "O" else elements.view(np.uint8)


def strides(array: NDArray[Any]) -> list[int]:
    """Counted in elements."""
    return [
        stride // array.itemsize if length > 1 and array.size else 0
        for stride, length in zip(array.strides, array.shape, strict=True)
    ]


def compact(array: NDArray[Any]) -> NDArray[Any]:
    """A dense array that broadcasts to `array`, so that repeated values are not spelled out."""
    if is_dense(array):
        return array
    once = array[tuple(slice(1 if stride == 0 else None) for stride in array.strides)]
    return once if is_dense(once) else once.copy()


def to_json(value: object) -> str:
    def plain(value: object) -> object:
        if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufUT":
            return value.tolist()
        raise TypeError(f"an object of type {type(value).__name__} cannot be stored as JSON")

    return json.dumps(value, default=plain)


def flattened(array: NDArray[Any]) -> tuple[Any, tuple[int, ...], list[int]]:
    """The elements, the shape and the strides, as the engine takes them."""
    dense = compact(array)
    return flat(dense), array.shape, strides(dense)


def lengths(given: Any, name: str) -> list[int]:
    numbers = [given] if np.ndim(given) == 0 and not isinstance(given, Iterator) else list(given)
    if not all(isinstance(number, int | np.integer) and 0 <= number < 2**64 for number in numbers):
        raise ValueError(f"{name} must be made of integers from 0 up, and is {given!r:.60}")
    return [int(number) for number in numbers]


def count(given: int | None, name: str) -> int | None:
    return None if given is None else lengths([given], name)[0]


def size(given: int | str, name: str) -> int:
    number = _native.parse_size(given) if isinstance(given, str) else given
    if not isinstance(number, int | np.integer) or not 0 <= number < 2**64:
        raise ValueError(
            f'{name} must be a number of bytes from 0 up or a size such as "512MiB", and is {given!r:.60}'
        )
    return int(number)
