"""NumPy arrays to and from the flat elements that the native module takes."""

import json
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray


@lru_cache
def dtype_from_json(text: str) -> np.dtype[Any]:
    def described(code: Any) -> Any:
        if code == "bfloat16":
            return import_module("ml_dtypes").bfloat16
        return code if isinstance(code, str) else [(name, described(field)) for name, field in code]

    return np.dtype(described(json.loads(text)))


def dtype_to_json(dtype: np.dtype[Any]) -> str:
    def code(dtype: np.dtype[Any]) -> Any:
        if dtype.subdtype:
            raise ValueError("sub-array fields are not supported")
        if dtype.names:
            return [(name, code(dtype[name])) for name in dtype.names]
        return dtype.kind if varies(dtype) else "bfloat16" if dtype.name == "bfloat16" else dtype.str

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


def is_dense(array: NDArray[Any]) -> bool:
    return array.flags.c_contiguous or array.flags.f_contiguous


def flat(array: NDArray[Any]) -> Any:
    """The elements of a dense array in the order of its memory. Only a list is a copy."""
    elements = array.ravel("A")
    return elements.tolist() if varies(array.dtype) else elements.view(np.uint8)


def strides(array: NDArray[Any]) -> list[int]:
    """Counted in elements."""
    return [
        stride // array.itemsize if length > 1 else 0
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
