"""Turns 2 GiB of daily maps into time series, with `zarrkit copy` and with Dask."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import zarr

from .processes import timed

# The shape of the array, and the side of a time series' chunk.
GRIDS = {"one_degree": ((8286, 180, 360), 10), "fine": ((2048, 512, 512), 16)}
WITH_DASK = """
import sys, dask.array, zarr
maps = dask.array.from_zarr(sys.argv[1])
chunks = tuple(map(int, sys.argv[3].split(",")))
series = zarr.create_array(sys.argv[2], shape=maps.shape, dtype=maps.dtype, chunks=chunks)
dask.array.store(maps.rechunk(chunks), series, lock=False)
"""


def compare(zarrkit: Path, folder: Path, shape: tuple[int, int, int], side: int) -> None:
    maps, ours, theirs = folder / "maps", folder / "series_zarrkit", folder / "series_dask"
    if not maps.exists():
        rng = np.random.default_rng(1)
        array = zarr.create_array(
            folder / "unfinished", shape=shape, dtype="f4", chunks=(1, *shape[1:]), overwrite=True
        )
        for day in range(0, shape[0], 2):
            array[day : day + 2] = (280 + 10 * rng.standard_normal((2, *shape[1:]), dtype="f4")).round(1)
        (folder / "unfinished").rename(maps)
    for result in (ours, theirs):
        shutil.rmtree(result, ignore_errors=True)
    chunks = f"{shape[0]},{side},{side}"
    our_time, our_peak = timed(zarrkit, "copy", maps, ours, "--chunks", chunks, "--memory", "256MiB")
    their_time, their_peak = timed(sys.executable, "-c", WITH_DASK, maps, theirs, chunks)
    subprocess.run([zarrkit, "diff", "--bytes", ours, theirs], check=True)
    print(
        f"{shape}: zarrkit {our_time:.1f} s, {our_peak} MiB; Dask {their_time:.1f} s, {their_peak} MiB; {their_time / our_time:.2f}x"
    )


for name, grid in GRIDS.items():
    compare(Path(sys.argv[1]), Path(sys.argv[2]) / name, *grid)
