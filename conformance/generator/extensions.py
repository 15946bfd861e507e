"""Teaches zarr-python two entries of the extension registry, each by a plain model."""

from dataclasses import dataclass
from typing import Any, Self

import ml_dtypes
import numcodecs
import numpy as np
from zarr.abc.codec import ArrayArrayCodec
from zarr.core.dtype import data_type_registry
from zarr.core.dtype.npy.float import BaseFloat
from zarr.registry import register_codec

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


@dataclass(frozen=True, kw_only=True)
class BFloat16(BaseFloat[Any, Any]):
    """ml_dtypes has the numbers. Only v3 and little-endian chunks are modelled."""

    dtype_cls = type(BFLOAT16)
    _zarr_v3_name = "bfloat16"
    _zarr_v2_names = ()

    def to_native_dtype(self) -> Any:
        return BFLOAT16

    def cast_scalar(self, data: Any) -> Any:
        return BFLOAT16.type(data)

    @property
    def item_size(self) -> int:
        return 2


def keep_leading_bits(value: int, count: int) -> int:
    unit = 2 ** max(value.bit_length() - count, 0)
    return round(value / unit) * unit  # Python rounds ties to even.


@dataclass(frozen=True)
class BitRound(ArrayArrayCodec):
    """Floats are rounded by numcodecs. Integers must be small, and not negative."""

    keepbits: int
    is_fixed_size = True

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        return cls(**data["configuration"])

    def to_dict(self) -> Any:
        return {"name": "bitround", "configuration": {"keepbits": self.keepbits}}

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: Any) -> int:
        return input_byte_length

    async def _decode_single(self, chunk_data: Any, chunk_spec: Any) -> Any:
        return chunk_data

    async def _encode_single(self, chunk_data: Any, chunk_spec: Any) -> Any:
        values = chunk_data.as_numpy_array()
        if values.dtype.kind == "f":
            rounded = numcodecs.BitRound(self.keepbits).encode(values.copy()).view(values.dtype)
        else:
            rounded = np.array([keep_leading_bits(int(v), self.keepbits) for v in values.flat], values.dtype)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(rounded.reshape(values.shape))


def register() -> None:
    data_type_registry.register("bfloat16", BFloat16)
    register_codec("bitround", BitRound)
