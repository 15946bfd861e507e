"""Test values, and their bytes as the Rust side takes them."""

import random
import struct
from typing import Any

import numpy as np

type NDArray = np.ndarray[Any, Any]

STRING = np.dtypes.StringDType()
BYTES = np.dtype(object)
WORDS = ["", "a", "zarr", "é", "日本", "🦀", "x y", "\n"]


def to_bytes(values: NDArray) -> bytes:
    """Little-endian C order. A variable-length element is a u32 length and its bytes."""
    if values.dtype.kind in "TO":
        items = [item.encode() if isinstance(item, str) else item for item in values.flat]
        return b"".join(struct.pack("<I", len(item)) + item for item in items)
    return values.astype(values.dtype.newbyteorder("<")).tobytes()


def sample(rng: random.Random, shape: tuple[int, ...], dtype: Any) -> NDArray:
    """Small values that suit any codec. `random` is used because its stream never changes."""
    dtype = dtype if dtype is STRING else np.dtype(dtype)
    values = np.zeros(shape, dtype)
    if dtype.names:
        for name in dtype.names:
            values[name] = sample(rng, shape, dtype[name])
        return values
    items = [element(rng, dtype) for _ in range(values.size)]
    if dtype.kind in "Mm":
        return np.array(items, np.dtype("i8").newbyteorder(dtype.byteorder)).view(dtype).reshape(shape)
    return np.array(items, dtype).reshape(shape)


def element(rng: random.Random, dtype: Any) -> Any:
    if dtype.name == "bfloat16":
        return rng.uniform(-30, 30)
    match dtype.kind:
        case "b":
            return rng.random() < 0.5
        case "u":
            return rng.randrange(100)
        case "i" | "M" | "m":
            return rng.randrange(-50, 50)
        case "f":
            return rng.uniform(-30, 30)
        case "c":
            return complex(rng.uniform(-9, 9), rng.uniform(-9, 9))
        case "T" | "U":
            return rng.choice(WORDS)
        case "V":
            return rng.randbytes(dtype.itemsize)
        case _:
            return bytes(rng.randrange(1, 256) for _ in range(rng.randrange(5)))


def formula(kind: str, size: int) -> bytes:
    """`size` bytes that the Rust side computes too, for chunks too large to commit."""
    position = np.arange(size, dtype=np.uint64)
    mixed = position * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    noise = mixed >> np.uint64(56)
    ramp = position // np.uint64(4) >> np.uint64(8) * (position % np.uint64(4))
    by_kind = {
        "noise": noise,
        "ramp": ramp,
        "sparse": np.where(position % np.uint64(2) == 0, noise % np.uint64(7), np.uint64(0)),
        "mixed": np.where(position // np.uint64(5000) % np.uint64(3) == 0, noise % np.uint64(16), ramp),
    }
    return by_kind[kind].astype(np.uint8).tobytes()
