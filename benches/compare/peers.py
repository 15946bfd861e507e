"""Runs one workload on an engine in Python. The workload comes on standard input."""

import asyncio
import json
import os
import re
import sys
import time
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


class TensorStore:
    def __init__(self, *, cached: bool) -> None:
        # The pool also keeps decoded chunks. At this size it holds every shard index, and a
        # repeated run still has to decode most of what it returns.
        self.context: dict[str, Any] = {
            "file_io_sync": False,
            "cache_pool": {"total_bytes_limit": 4 << 20 if cached else 0},
        }
        self.context["http_request_concurrency"] = {"limit": 64}
        self.context["s3_request_concurrency"] = {"limit": 64}
        self.context["aws_credentials"] = {"type": "environment"}

    def open(self, location: str, *, in_memory: bool = False) -> Any:
        import tensorstore

        if in_memory:
            metadata = json.loads((Path(location) / "zarr.json").read_text())
            spec = {"kvstore": "memory://", "metadata": metadata, "create": True}
        elif location.startswith("s3://"):
            bucket, path = location.removeprefix("s3://").split("/", 1)
            address = {"endpoint": os.environ["AWS_ENDPOINT_URL"], "aws_region": os.environ["AWS_REGION"]}
            spec = {"kvstore": {"driver": "s3", "bucket": bucket, "path": f"{path}/", **address}}
        else:
            spec = {"kvstore": f"{location}/" if location.startswith("http") else f"file://{location}/"}
        return tensorstore.open({"driver": "zarr3", "context": self.context, **spec}).result()

    def read(self, array: Any, selection: Any) -> Any:
        return array[selection].read().result()

    def read_batch(self, array: Any, selections: list[Any]) -> list[Any]:
        import tensorstore

        with tensorstore.Batch() as batch:
            reads = [array[selection].read(batch=batch) for selection in selections]
        return [read.result() for read in reads]


class ZarrPython:
    def __init__(self, path: str, **settings: object) -> None:
        import zarr

        zarr.config.set({"array.rectilinear_chunks": True, "async.concurrency": 64})
        zarr.config.set(
            {f"codec_pipeline.{name}": value for name, value in {"path": path, **settings}.items()}
        )

    def open(self, location: str, *, in_memory: bool = False) -> Any:
        import zarr
        from obstore.store import HTTPStore, S3Store

        if in_memory:
            stored = zarr.open_array(location)
            return zarr.from_array({}, data=stored, write_data=False)
        if location.startswith("http"):
            client = HTTPStore.from_url(location, client_options={"allow_http": True})
            return zarr.open_array(zarr.storage.ObjectStore(client, read_only=True), mode="r", zarr_format=3)
        if location.startswith("s3://"):
            return zarr.open_array(zarr.storage.ObjectStore(S3Store.from_url(location)), zarr_format=3)
        return zarr.open_array(location)

    def read(self, array: Any, selection: Any) -> Any:
        return array[selection]

    def read_batch(self, array: Any, selections: list[Any]) -> list[Any]:
        async def together() -> list[Any]:
            turns = asyncio.Semaphore(64)

            async def one(selection: Any) -> Any:
                async with turns:
                    return await array.async_array.getitem(selection)

            return await asyncio.gather(*map(one, selections))

        return asyncio.run(together())


class Zarrkit:
    def open(self, location: str, *, in_memory: bool = False) -> Any:
        import zarrkit

        return zarrkit.open_array(location, "r+")

    def read(self, array: Any, selection: Any) -> Any:
        return array[selection]

    def read_batch(self, array: Any, selections: list[Any]) -> list[Any]:
        return array.read_batch(selections)


type Engine = TensorStore | ZarrPython | Zarrkit

ENGINES: dict[str, Callable[[], Engine]] = {
    "tensorstore": lambda: TensorStore(cached=False),
    "tensorstore-cached": lambda: TensorStore(cached=True),
    "zarr": lambda: ZarrPython("zarr.core.codec_pipeline.BatchedCodecPipeline"),
    "zarr-fused": lambda: ZarrPython("zarr.core.codec_pipeline.FusedCodecPipeline"),
    "zarr-on-zarrs": lambda: ZarrPython("zarrs.ZarrsCodecPipeline", strict=True),
    "zarr-on-zarrkit": lambda: ZarrPython("zarrkit.CodecPipeline"),
    "zarrkit": Zarrkit,
}


def best(run: Callable[[], Any]) -> tuple[float, Any]:
    """The same rule as in `src/measure.rs`."""
    start, times = time.perf_counter(), list[float]()
    while True:
        began = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - began)
        elapsed = time.perf_counter() - start
        if (len(times) >= 4 and elapsed > 1.5) or elapsed > 8:
            return min(times), result
        del result


def run(engine: Engine, workload: dict[str, Any], location: str) -> tuple[float, list[Any]]:
    kind, argument = workload["kind"], workload["argument"]
    array = engine.open(location, in_memory=kind == "write_one")
    if kind in ("read_each", "read_batch"):
        regions = [tuple(slice(*axis) for axis in region) for region in argument]
        if kind == "read_batch":
            return best(lambda: engine.read_batch(array, regions))
        return best(lambda: [engine.read(array, region) for region in regions])
    if kind.startswith("read"):
        selection = (
            tuple(np.array(argument).T) if kind == "read_points" else (slice(None, None, argument),) * 3
        )
        return best(lambda: [engine.read(array, selection)])
    if kind == "overwrite":
        place, values = ..., engine.read(engine.open(workload["source"]), ...)
        seconds, _ = best(lambda: array.__setitem__(place, values))
        del values
    else:
        array[...] = np.full(array.shape, argument, np.uint8)
        seconds, _ = best(lambda: array.__setitem__((3, 4, 5), np.uint8(7)))
    return seconds, [engine.read(array, ...)]


def main() -> None:
    warnings.filterwarnings("ignore", "Successfully reconstructed a store")
    variant, _, location = sys.argv[1:]
    engine = ENGINES[variant]()
    seconds, results = run(engine, json.load(sys.stdin), location)
    digest = 0
    for result in results:
        digest = zlib.crc32(np.ascontiguousarray(result).data, digest)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(
        json.dumps(
            {"seconds": seconds, "crc32": digest, "bytes": sum(r.nbytes for r in results), "peak_kib": peak}
        )
    )


main()
