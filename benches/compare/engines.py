"""The engines that run in Python, behind the same few calls."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tensorstore
import zarr
import zarrista
import zarrkit
import zarrs  # noqa: F401 (imported before the fork, so that no run pays for it)
from obstore.store import HTTPStore, S3Store

type Order = Literal["C", "F"]

REQUESTS_AT_ONCE = 512


def metadata(folder: Path) -> Any:
    v3 = folder / "zarr.json"
    return json.loads((v3 if v3.exists() else folder / ".zarray").read_text())


def is_remote(location: str) -> bool:
    return "://" in location


def object_store(url: str) -> Any:
    if url.startswith("s3://"):
        return S3Store.from_url(url)
    return HTTPStore.from_url(url, client_options={"allow_http": True})


async def together(read: Callable[[Any], Awaitable[Any]], keys: list[Any]) -> list[Any]:
    turns = asyncio.Semaphore(REQUESTS_AT_ONCE)

    async def one(key: Any) -> Any:
        async with turns:
            return await read(key)

    return await asyncio.gather(*map(one, keys))


class Engine:
    """One array, opened by one engine."""

    array: Any
    writes_fortran_order = True

    def open(self, location: str) -> None:
        raise NotImplementedError

    def create_in_memory(self, like: Path) -> None:
        raise NotImplementedError("it has no store in memory")

    def read(self, key: Any, order: Order = "C") -> Any:
        return self.array[key]

    def read_batch(self, keys: list[Any]) -> list[Any]:
        return self.array.read_batch(keys)

    def write(self, key: Any, values: Any) -> None:
        self.array[key] = values


class Zarrkit(Engine):
    def __init__(self, storage_options: Any = None, **config: object) -> None:
        self.settings: Any = {"config": config, "storage_options": storage_options}

    def open(self, location: str) -> None:
        self.array = zarrkit.open_array(location, "r+", **self.settings)

    def read(self, key: Any, order: Order = "C") -> Any:
        return self.array[key] if order == "C" else self.array.read(key, order=order)


class TensorStore(Engine):
    def __init__(self, pool_mib: int, *, syncs: bool = False) -> None:
        self.context = {
            "file_io_sync": syncs,
            "cache_pool": {"total_bytes_limit": pool_mib << 20},
            "http_request_concurrency": {"limit": REQUESTS_AT_ONCE},
            "s3_request_concurrency": {"limit": REQUESTS_AT_ONCE},
            "aws_credentials": {"type": "environment"},
        }

    def open(self, location: str) -> None:
        if location.startswith("s3://"):
            bucket, path = location.removeprefix("s3://").split("/", 1)
            address = {"endpoint": os.environ["AWS_ENDPOINT_URL"], "aws_region": os.environ["AWS_REGION"]}
            self._open(kvstore={"driver": "s3", "bucket": bucket, "path": f"{path}/", **address})
        elif is_remote(location):
            self._open(kvstore=f"{location}/")
        else:
            is_v2 = Path(location, ".zarray").exists()
            self._open(kvstore=f"file://{location}/", driver="zarr" if is_v2 else "zarr3")

    def create_in_memory(self, like: Path) -> None:
        self._open(kvstore="memory://", metadata=metadata(like), create=True)

    def _open(self, **spec: object) -> None:
        self.array = tensorstore.open({"driver": "zarr3", "context": self.context, **spec}).result()

    def read(self, key: Any, order: Order = "C") -> Any:
        return self.array[key].read(order=order).result()

    def read_batch(self, keys: list[Any]) -> list[Any]:
        with tensorstore.Batch() as batch:
            reads = [self.array[key].read(batch=batch) for key in keys]
        return [read.result() for read in reads]


class ZarrPython(Engine):
    """It gives a v2 array's values in the order in which they are stored."""

    def __init__(self, path: str, **settings: object) -> None:
        zarr.config.set({"array.rectilinear_chunks": True, "async.concurrency": REQUESTS_AT_ONCE})
        for name, value in {"path": path, **settings}.items():
            zarr.config.set({f"codec_pipeline.{name}": value})

    def open(self, location: str) -> None:
        if not is_remote(location):
            self.array = zarr.open_array(location)
            return
        read_only = not location.startswith("s3://")
        store = zarr.storage.ObjectStore(object_store(location), read_only=read_only)
        self.array = zarr.open_array(store, mode="r" if read_only else "r+", zarr_format=3)

    def create_in_memory(self, like: Path) -> None:
        self.array = zarr.from_array({}, data=zarr.open_array(like), write_data=False)

    def read_batch(self, keys: list[Any]) -> list[Any]:
        return asyncio.run(together(self.array.async_array.getitem, keys))


class Zarrista(Engine):
    writes_fortran_order = False

    def open(self, location: str) -> None:
        self.array = zarrista.Array.open(zarrista.store.FilesystemStore(location))

    def create_in_memory(self, like: Path) -> None:
        self.array = zarrista.Array.from_metadata(metadata(like), zarrista.store.MemoryStore())

    def read(self, key: Any, order: Order = "C") -> Any:
        return self.array[key].to_numpy()

    def write(self, key: Any, values: Any) -> None:
        # An integer keeps its axis here.
        self.array[key] = values if values.ndim else np.reshape(values, [1] * len(key))


class ZarristaByChunk(Zarrista):
    """Its call for one inner chunk, which alone can use its cache of shard indexes."""

    def open(self, location: str) -> None:
        super().open(location)
        self.indexes = self.array.shard_cache()

    def read(self, key: Any, order: Order = "C") -> Any:
        return self.array.retrieve_subchunk(chunk_at(key), shard_cache=self.indexes).to_numpy()


class AsyncZarrista(Engine):
    """Only its asynchronous API reaches a server."""

    def open(self, location: str) -> None:
        self.runner = asyncio.Runner()
        self.array = self._wait(lambda: zarrista.AsyncArray.open(object_store(location)))
        self.indexes = self.array.shard_cache()

    def _wait(self, start: Callable[[], Awaitable[Any]]) -> Any:
        async def inside_the_loop() -> Any:
            return await start()

        return self.runner.run(inside_the_loop())

    def read(self, key: Any, order: Order = "C") -> Any:
        return self._wait(lambda: self.array.retrieve_array_subset(key)).to_numpy()

    def read_batch(self, keys: list[Any]) -> list[Any]:
        async def inner_chunk(key: Any) -> Any:
            return (await self.array.retrieve_subchunk(chunk_at(key), shard_cache=self.indexes)).to_numpy()

        return self._wait(lambda: together(inner_chunk, keys))

    def write(self, key: Any, values: Any) -> None:
        self._wait(lambda: self.array.store_array_subset(key, values))


def chunk_at(key: tuple[slice, ...]) -> list[int]:
    """The indices of the inner chunk that `key` covers exactly."""
    return [axis.start // (axis.stop - axis.start) for axis in key]


# By column and variant.
ENGINES: dict[tuple[str, str], Callable[[], Engine]] = {
    ("direct API", "default"): Zarrkit,
    ("direct API", "inexact"): lambda: Zarrkit(exact_bytes=False),
    ("direct API", "no_sync"): lambda: Zarrkit({"no_sync": True}),
    ("pipeline", "default"): lambda: ZarrPython("zarrkit.CodecPipeline"),
    ("zarrs package", "default"): lambda: ZarrPython("zarrs.ZarrsCodecPipeline", strict=True),
    ("zarrista", "default"): Zarrista,
    ("zarrista", "by chunk"): ZarristaByChunk,
    ("zarrista", "async"): AsyncZarrista,
    ("TensorStore", "no pool"): lambda: TensorStore(0),
    ("TensorStore", "4 MiB"): lambda: TensorStore(4),
    ("TensorStore", "256 MiB"): lambda: TensorStore(256),
    ("TensorStore", "synced"): lambda: TensorStore(0, syncs=True),
    ("zarr-python", "fused"): lambda: ZarrPython("zarr.core.codec_pipeline.FusedCodecPipeline"),
    ("zarr-python", "default"): lambda: ZarrPython("zarr.core.codec_pipeline.BatchedCodecPipeline"),
}
