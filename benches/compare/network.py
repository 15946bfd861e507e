"""Reads and writes whole arrays behind a server that limits each connection, or stalls a few requests."""

import asyncio
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import tensorstore
import zarr
import zarrkit
from numpy.typing import NDArray
from obstore.store import S3Store

from .processes import point_s3_clients_at

KIB, MIB = 1 << 10, 1 << 20
RATE = 5_000_000
REQUESTS_AT_ONCE = 512
# Plain requests move a longer object in pieces of this length, as AWS's own tools do.
PIECE = 8 * MIB
# Each time is the best of so many fresh processes, or of those that begin within so many seconds.
RUNS, SECONDS_TO_REPEAT = 3, 1.5
BUCKET, PATH = "bucket", "array"

type Values = NDArray[np.uint8]
# Given values it writes them, and given none it reads.
type Job = Callable[[Values | None], Any]


@dataclass(frozen=True)
class Row:
    name: str
    chunks: int
    chunk_size: int
    writes: bool = False
    rate: int = RATE
    stalls_one_in: int = 0

    def values(self) -> Values:
        """They do not compress, so every chunk is as long in the bucket."""
        words = np.random.default_rng(1).bit_generator.random_raw(self.chunks * self.chunk_size // 8)
        return words.view("u1").reshape(self.chunks, self.chunk_size)


ROWS = [
    Row("Read 8 chunks of 32 MiB", 8, 32 * MIB),
    Row("Read 96 chunks of 8 MiB", 96, 8 * MIB),
    Row("Read 512 chunks of 1 MiB", 512, MIB),
    Row("Write 4 chunks of 32 MiB", 4, 32 * MIB, writes=True),
    Row("Write 256 chunks of 1 MiB", 256, MIB, writes=True),
    Row("Read 2,000 chunks of 64 KiB, 1 in 200 stalled", 2000, 64 * KIB, rate=0, stalls_one_in=200),
]


def bucket() -> S3Store:
    return S3Store(BUCKET, prefix=PATH)


def indexing(array: Any) -> Job:
    return lambda values: array[...] if values is None else array.__setitem__(..., values)


def with_zarrkit() -> Job:
    return indexing(zarrkit.open_array(f"s3://{BUCKET}/{PATH}", mode="r+"))


def with_zarr_python() -> Job:
    pipeline = "zarr.core.codec_pipeline.FusedCodecPipeline"
    zarr.config.set({"async.concurrency": REQUESTS_AT_ONCE, "codec_pipeline.path": pipeline})
    return indexing(zarr.open_array(zarr.storage.ObjectStore(bucket()), mode="r+", zarr_format=3))


def with_tensorstore(**settings: Any) -> Job:
    server = {"endpoint": os.environ["AWS_ENDPOINT_URL"], "aws_region": os.environ["AWS_REGION"]}
    store = {"driver": "s3", "bucket": BUCKET, "path": f"{PATH}/", **server}
    context = tensorstore.Context({**settings, "aws_credentials": {"type": "environment"}})
    array = tensorstore.open({"driver": "zarr3", "kvstore": store}, context=context).result()
    return lambda values: (array.read() if values is None else array.write(values)).result()


def with_plain_requests() -> Job:
    """They move as many bytes, and neither encode nor decode. The listing is not timed."""
    store = bucket()
    sizes = {it["path"]: it["size"] for it in store.list("c").collect()}

    async def get(key: str, start: int) -> int:
        return len(await store.get_range_async(key, start=start, end=min(start + PIECE, sizes[key])))

    async def put(key: str, row: Values) -> int:
        await store.put_async(key, row.data, use_multipart=row.size > PIECE, chunk_size=PIECE)
        return row.size

    async def together(requests: Iterable[Callable[[], Awaitable[int]]]) -> int:
        slots = asyncio.Semaphore(REQUESTS_AT_ONCE)

        async def one(request: Callable[[], Awaitable[int]]) -> int:
            async with slots:
                return await request()

        return sum(await asyncio.gather(*map(one, requests)))

    def job(values: Values | None) -> int:
        if values is not None:
            return asyncio.run(together(partial(put, f"c/{nth}/0", row) for nth, row in enumerate(values)))
        # A chunk is a few bytes longer than its values, which is not worth another request.
        starts = ((key, at) for key, size in sizes.items() for at in range(0, size - KIB, PIECE))
        return asyncio.run(together(partial(get, *start) for start in starts))

    return job


PLAIN = "Plain requests"
COLUMNS: dict[str, Callable[[], Job]] = {
    "zarrkit": with_zarrkit,
    "TensorStore": with_tensorstore,
    "TensorStore, tuned": partial(with_tensorstore, s3_request_concurrency={"limit": REQUESTS_AT_ONCE}),
    "zarr-python, tuned": with_zarr_python,
    PLAIN: with_plain_requests,
}


def timed(column: str, row: Row) -> float:
    job = COLUMNS[column]()
    values = row.values()
    # On a virtual machine the first touch of idle memory is slow, whoever makes it.
    np.ones(2 << 30, "u1")
    start = time.perf_counter()
    result = job(values if row.writes else None)
    seconds = time.perf_counter() - start
    if column == PLAIN:
        assert result >= values.size, f"{row.name}: bytes are missing"
    elif not row.writes:
        assert np.array_equal(result, values), f"{row.name}: {column} has read other values"
    return seconds


def create(row: Row) -> None:
    store = zarr.storage.ObjectStore(bucket())
    array = zarr.create_array(
        store, shape=(row.chunks, row.chunk_size), chunks=(1, row.chunk_size), dtype="u1"
    )
    if not row.writes:
        with zarr.config.set({"async.concurrency": REQUESTS_AT_ONCE}):
            array[...] = row.values()


def check_stored(row: Row) -> None:
    assert np.array_equal(with_zarr_python()(None), row.values()), f"{row.name}: other values are stored"


class Server:
    """See `src/bin/serve.rs`."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._answers = process.stdin, process.stdout
        self.url = self._answers.readline().strip()

    def imitate(self, rate: int = 0, stalls_one_in: int = 0, seed: int = 0) -> None:
        self._tell(f"{rate} {stalls_one_in} {seed}")

    def empty(self) -> None:
        self._tell("empty")

    def _tell(self, line: str) -> None:
        print(line, file=self._requests, flush=True)
        self._answers.readline()


def in_fresh_process[T](work: Callable[..., T], *arguments: Any) -> T:
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(work, arguments)


def best(server: Server, column: str, row: Row) -> float:
    times: list[float] = []
    while len(times) < RUNS and sum(times) < SECONDS_TO_REPEAT:
        server.imitate(row.rate, row.stalls_one_in, seed=len(times))
        times.append(in_fresh_process(timed, column, row))
        server.imitate()
        if row.writes:
            if column != PLAIN and len(times) == 1:
                in_fresh_process(check_stored, row)
            server.empty()
            in_fresh_process(create, row)
    return min(times)


def main(serve: str, only: list[str]) -> None:
    multiprocessing.set_forkserver_preload(["obstore", "tensorstore", "zarr", "zarrkit"])
    with subprocess.Popen(
        [serve, "--link"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        server = Server(process)
        point_s3_clients_at(server.url)
        print("| Job |", " | ".join(COLUMNS), "| Times TensorStore | Of plain requests |")
        print("|---|" + "--:|" * (len(COLUMNS) + 2))
        for row in ROWS:
            if only and not any(word in row.name for word in only):
                continue
            server.empty()
            in_fresh_process(create, row)
            times = {column: best(server, column, row) for column in COLUMNS}
            cells = [f"{seconds:.2f} s" for seconds in times.values()]
            ours = times["zarrkit"]
            cells += [f"{times['TensorStore'] / ours:.1f}×", f"{times[PLAIN] / ours:.0%}"]
            print(f"| {row.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
