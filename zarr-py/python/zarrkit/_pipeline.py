"""A codec pipeline for zarr-python."""

import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from zarr import config
from zarr.abc.buffer import NDBuffer
from zarr.abc.codec import GetResult
from zarr.abc.store import Store
from zarr.codecs import ShardingCodec
from zarr.core.array import create_codec_pipeline
from zarr.core.codec_pipeline import BatchedCodecPipeline
from zarr.errors import UnstableSpecificationWarning
from zarr.storage import LocalStore

from . import _batch, _elements, _missing, _stores
from ._fallback import FallbackWarning
from ._native import Pipeline
from ._threads import in_a_thread

# To hand a call to a thread takes longer than these seconds. After a local read that was quicker,
# the next one of its size runs on the event loop.
_QUICK = 200e-6
# The packages whose codecs do what ours of the same names do.
_KNOWN_PACKAGES = ("zarr", "numcodecs", "virtual_tiff")


class _Engine:
    """The native pipeline of one array. It is made on first use, and again when its setting changes."""

    def __init__(self, metadata: Any) -> None:
        self.metadata = metadata
        self.dtype = _elements.little_endian(metadata.dtype.to_native_dtype())
        self._made: tuple[object, Pipeline | None] = (None, None)
        self._has_warned = False
        # The size of the last read, if that was quick.
        self._quick_size = 0
        self._has_shuffle_0 = metadata.zarr_format == 2 and any(
            getattr(codec, "elementsize", None) in (0, "0") for codec in _codecs(metadata)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _Engine, (self.metadata,)

    def warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, FallbackWarning, stacklevel=1)

    def fall_back(self, reason: object) -> None:
        if self._has_shuffle_0:
            # zarr-python's own pipeline would garble netCDF-C's chunks.
            raise ValueError(str(reason))
        self.warn_once(f"zarrkit leaves an array to zarr-python's pipeline: {reason}")

    async def prepare(
        self, batch: list[Any], array: object, *, is_write: bool
    ) -> tuple[Pipeline, list[_batch.Chunk]] | None:
        first, spec, *_ = batch[0]
        if not isinstance(array, np.ndarray):
            self.fall_back(f"its values are in a {type(array).__name__}, not a NumPy array")
            return None
        # A key is the array's path, and then as many names as any chunk's key has.
        depth = self.metadata.encode_chunk_key((0,) * len(spec.shape)).count("/") + 1
        path = "/".join(first.path.split("/")[:-depth])
        route = await _stores.route(first.store, spec.prototype)
        options = {
            "write_empty_chunks": spec.config.write_empty_chunks,
            "exact_bytes": bool(config.get("codec_pipeline.exact_bytes", True)),
            "threads": config.get("codec_pipeline.max_workers", None) or 0,
        }
        limit = config.get("codec_pipeline.max_decompressed_nbytes", None)
        made, setting = self._made, (id(first.store), route, path, options, limit)
        if made[0] != setting:
            make = partial(self._make, route, path, options, bool(first.store.read_only), limit)
            # To tell what such a shuffle means, the engine reads the store, which may need this loop.
            made = self._made = setting, await in_a_thread(make) if self._has_shuffle_0 else make()
        if made[1] is None:
            return None
        if is_write and not self._can_encode(made[1]):
            return None
        if is_write and isinstance(route, _stores.Bridge) and _stores.is_bucket(first.store):
            self.warn_once(
                "zarrkit has no client for this bucket with these options, so it uses the store's own methods, "
                "and processes that write to one chunk or shard can lose each other's changes"
            )
        skipped = len(path) + bool(path)
        return made[1], [
            _batch.Chunk(stored.path[skipped:], spec.shape, *rest) for stored, spec, *rest in batch
        ]

    def _can_encode(self, native: Pipeline) -> bool:
        try:
            native.check_encoder()
        except ValueError as reason:
            self.fall_back(reason)
            return False
        return True

    async def read(
        self,
        native: Pipeline,
        chunks: list[_batch.Chunk],
        drop_axes: tuple[int, ...],
        out: NDArray[Any],
        *,
        is_local: bool,
    ) -> list[str]:
        def timed() -> list[str]:
            start = perf_counter()
            absent = _batch.read(native, chunks, drop_axes, out, self.dtype)
            self._quick_size = out.size if perf_counter() - start < _QUICK else 0
            return absent

        is_quick = is_local and len(chunks) == 1 and out.size <= self._quick_size
        return timed() if is_quick else await in_a_thread(timed)

    def _make(
        self, route: _stores.Route, path: str, options: dict[str, Any], read_only: bool, limit: int | None
    ) -> Pipeline | None:
        metadata = self.metadata
        codecs = _codecs(metadata)
        # Another class can be registered under a standard name, and do anything.
        for part in (metadata.dtype, getattr(metadata, "chunk_key_encoding", None), *codecs):
            if part is not None and type(part).__module__.partition(".")[0] not in _KNOWN_PACKAGES:
                self.fall_back(
                    f"{type(part).__module__}.{type(part).__name__} is not from zarr-python or numcodecs"
                )
                return None
        order = next(
            (codec.subchunk_write_order for codec in codecs if isinstance(codec, ShardingCodec)), "morton"
        )
        try:
            location = _stores.location(route).at(path, inner_order=order, **options)
            return Pipeline(location, _document(metadata), metadata.zarr_format, read_only, limit)
        except ValueError as reason:
            self.fall_back(str(reason).replace(f'"{path}/', '"', 1))
            return None


def _document(metadata: Any) -> str:
    with warnings.catch_warnings(action="ignore", category=UnstableSpecificationWarning):
        document = metadata.to_dict()
    # Simple attributes may describe a packing. netCDF-C's own show that a fill value is text, not base64.
    document["attributes"] = {
        str(name): value
        for name, value in metadata.attributes.items()
        if not isinstance(value, dict) or str(name).lower() == "_nczarr_array"
    }
    if metadata.zarr_format == 3 and isinstance(fill := metadata.fill_value, np.inexact):
        is_complex = isinstance(fill, np.complexfloating)
        document["fill_value"] = [_exactly(fill.real), _exactly(fill.imag)] if is_complex else _exactly(fill)
    return json.dumps(document, default=str)


def _exactly(number: Any) -> float | str:
    """zarr-python reads a NaN that is given as bits, and would spell it as any other."""
    if np.isnan(number) and number.tobytes() != type(number)("nan").tobytes():
        return f"0x{number.view(f'u{number.itemsize}'):0{2 * number.itemsize}x}"
    return float(number) if np.isfinite(number) else json.dumps(float(number))


def _codecs(metadata: Any) -> list[Any]:
    if metadata.zarr_format == 3:
        return list(_nested(metadata.codecs))
    return [*(metadata.filters or ()), metadata.compressor]


def _nested(codecs: Iterable[Any]) -> Iterator[Any]:
    for codec in codecs:
        yield codec
        if isinstance(codec, ShardingCodec):
            yield from _nested((*codec.codecs, *codec.index_codecs))


@dataclass(frozen=True)
class CodecPipeline(BatchedCodecPipeline):
    """Reads and writes zarr-python's chunks on our engine. To use it:

    zarr.config.set({"codec_pipeline.path": "zarrkit.CodecPipeline"})
    """

    # zarr-python finds a pipeline by its module and name.
    __module__ = "zarrkit"

    # `None` in a pipeline that belongs to no array, such as one within a shard.
    _engine: _Engine | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_array_metadata_and_store(cls, array_metadata: Any, store: Store) -> Self:
        default = create_codec_pipeline(array_metadata)
        return cls(
            **{part.name: getattr(default, part.name) for part in fields(BatchedCodecPipeline)},
            _engine=_Engine(array_metadata),
        )

    async def read(
        self, batch_info: Iterable[Any], out: NDBuffer, drop_axes: tuple[int, ...] = ()
    ) -> tuple[GetResult, ...]:
        batch, array = list(batch_info), out.as_ndarray_like()
        if not (
            batch and self._engine and (prepared := await self._engine.prepare(batch, array, is_write=False))
        ):
            return await super().read(batch, out, drop_axes)
        absent = set(
            await self._engine.read(
                *prepared, drop_axes, np.asarray(array), is_local=type(batch[0][0].store) is LocalStore
            )
        )
        return tuple(
            GetResult(status="missing" if stored.path in absent else "present") for stored, *_ in batch
        )

    async def write(
        self, batch_info: Iterable[Any], value: NDBuffer, drop_axes: tuple[int, ...] = ()
    ) -> None:
        batch, array = list(batch_info), value.as_ndarray_like()
        _missing.check_unmasked(array)
        if not (
            batch and self._engine and (prepared := await self._engine.prepare(batch, array, is_write=True))
        ):
            return await super().write(batch, value, drop_axes)
        if batch[0][0].store.read_only:
            # zarr-python raises its own error for a read-only store.
            return await super().write(batch, value, drop_axes)
        await in_a_thread(_batch.write, *prepared, drop_axes, np.asarray(array), self._engine.dtype)
