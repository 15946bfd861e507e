"""Streams frames beside acquire-zarr, and builds a pyramid beside ngff-zarr.

Each run is this module again, in a process that imports only its own engine.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

RUNS = 3
FRAMES, SIDE = 256, 2048
# Chunks and shards. The cubes are those of acquire-zarr's own benchmark.
LAYOUTS = {"tiles": ((1, 512, 512), (16, 2048, 2048)), "cubes": ((64, 64, 64), (64, 1024, 1024))}
LZ4 = {"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "shuffle": "shuffle"}}

type Job = Callable[[], object]


def camera(z: int, height: int, width: int) -> NDArray[np.uint16]:
    rng = np.random.default_rng(z)
    plane, x = np.empty((height, width), "u2"), np.arange(width)
    for y in range(height):
        light = 900 * np.maximum(0, np.sin(z / 9) * np.sin(y / 17) * np.sin(x / 13))
        plane[y] = rng.normal(100 + light, np.sqrt(9 + light))
    return plane


def push_all(push: Callable[[Any], object], close: Job) -> Job:
    # Windows on one strip, so far apart that no chunk has the same noise twice.
    strip = camera(14, SIDE + 63 * 64, SIDE)
    frames = [strip[64 * nth :][:SIDE] for nth in range(64)]

    def job() -> None:
        for nth in range(FRAMES):
            push(frames[nth % len(frames)])
        close()

    return job


def stream_zarrkit(target: str, layout: str, codec: str) -> Job:
    import zarrkit

    chunks, shards = LAYOUTS[layout]
    compressors = LZ4 if codec == "blosc" else None
    array = zarrkit.create_array(
        target, shape=(0, SIDE, SIDE), dtype="u2", chunks=chunks, shards=shards, compressors=compressors
    )
    stream = array.stream(frame_ndim=2)
    return push_all(stream.push, stream.close)


def stream_acquire_zarr(target: str, layout: str, codec: str) -> Job:
    import acquire_zarr as az

    dimensions = [
        az.Dimension(
            name=name,
            kind=az.DimensionType.SPACE,
            array_size_px=length,
            chunk_size_px=chunk,
            shard_size_chunks=shard // chunk,
        )
        for name, length, chunk, shard in zip("zyx", (0, SIDE, SIDE), *LAYOUTS[layout], strict=True)
    ]
    array = az.ArraySettings(dimensions=dimensions, data_type=np.uint16)
    if codec == "blosc":
        array.compression = az.CompressionSettings(
            compressor=az.Compressor.BLOSC1, codec=az.CompressionCodec.BLOSC_LZ4, level=5, shuffle=1
        )
    stream = az.ZarrStream(az.StreamSettings(store_path=target, arrays=[array]))
    return push_all(stream.append, stream.close)


def pyramid_zarrkit(target: str, source: str) -> Job:
    import zarrkit

    return lambda: zarrkit.pyramid(source, target, axes="zyx", levels=3)


def pyramid_ngff_zarr(target: str, source: str, method: str) -> Job:
    import dask.array
    import ngff_zarr
    import zarr

    def job() -> None:
        image = ngff_zarr.to_ngff_image(dask.array.from_zarr(source), dims=["z", "y", "x"])
        levels = ngff_zarr.to_multiscales(image, [2, 4], method=ngff_zarr.Methods(method), chunks=64)
        compressors = zarr.open_array(source).compressors
        ngff_zarr.to_ngff_zarr(target, levels, version="0.5", chunks_per_shard=4, compressors=compressors)

    return job


def run(job: str, *arguments: str) -> None:
    """Prints the seconds, and the peak memory in KiB."""
    work = globals()[job](*arguments)
    os.sync()
    # A virtual machine's first touch of idle memory is slow, in the page cache too.
    subprocess.run([sys.executable, "-c", "b'1' * (3 << 30)"], check=True)
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start, *re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()))


def compare(title: str, folder: Path, ours: list[str], theirs: list[str], below: str = "") -> None:
    """The engines take turns. `below` is the path of the array whose values must agree."""
    import zarrkit

    best: dict[str, tuple[float, int]] = {}
    for job, *arguments in [ours, theirs] * RUNS:
        target = folder / f"{job}.zarr"
        shutil.rmtree(target, ignore_errors=True)
        command = [sys.executable, "-m", "compare.images", job, str(target), *arguments]
        output = subprocess.check_output(command, text=True)
        seconds, peak = output.split()[-2:]
        result = float(seconds), int(peak) >> 10
        best[job] = min(result, best.get(job, result))
    first = zarrkit.open_array(folder / f"{ours[0]}.zarr", path=below and "0")
    second = zarrkit.open_array(folder / f"{theirs[0]}.zarr", path=below)
    slabs = (slice(z, z + 64) for z in range(0, len(first), 64))
    if first.shape != second.shape or not all(np.array_equal(first[it], second[it]) for it in slabs):
        sys.exit(f"{title}: the engines disagree")
    for job in best:
        shutil.rmtree(folder / f"{job}.zarr")
    results = "; ".join(f"{job} {seconds:.2f} s, {peak} MiB" for job, (seconds, peak) in best.items())
    print(f"{title}: {results}; {best[theirs[0]][0] / best[ours[0]][0]:.2f}x", flush=True)


def main(folder: Path) -> None:
    import zarrkit

    volume = folder / "volume.zarr"
    values = np.stack([camera(z, 768, 768) for z in range(256)])
    zarrkit.create_array(volume, data=values, chunks=64, shards=256, compressors=LZ4, overwrite=True)
    for layout in LAYOUTS:
        for codec in ("raw", "blosc"):
            ours, theirs = ([job, layout, codec] for job in ("stream_zarrkit", "stream_acquire_zarr"))
            compare(f"{layout}, {codec}", folder, ours, theirs)
    # Its mean, and its default.
    for method in ("dask_bin_shrink", "itkwasm_gaussian"):
        ours, theirs = ["pyramid_zarrkit", str(volume)], ["pyramid_ngff_zarr", str(volume), method]
        compare(f"pyramid, {method}", folder, ours, theirs, "scale0/image")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        run(*sys.argv[1:])
    else:
        main(Path(sys.argv[1]).resolve() / "images")
