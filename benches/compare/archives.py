"""Reads and converts a year of daily NetCDF files, beside xarray, Dask and h5py. Each job is a whole process.

The arguments are the path of the command, a folder for the data, and optionally the number of days.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import xarray as xr

from .processes import timed

ROWS, COLUMNS = 181, 360
RUNS = 3
POINT_WITH_XARRAY = """
import sys, xarray as xr
xr.open_mfdataset(sys.argv[1]).t2m.sel(lat=48, lon=10).to_series().to_csv(sys.argv[2])
"""
POINT_WITH_H5PY = """
import glob, sys, h5py, numpy as np
series = []
for path in sorted(glob.glob(sys.argv[1])):
    with h5py.File(path) as file:
        series.append(file["t2m"][:, 42, 10])
np.savetxt(sys.argv[2], np.concatenate(series))
"""
SERIES_WITH_DASK = """
import sys, xarray as xr
maps = xr.open_mfdataset(sys.argv[1]).drop_encoding()
maps.chunk(time=-1, lat=16, lon=16).to_zarr(sys.argv[2], consolidated=False)
"""
OPEN_OURS = "import sys, xarray as xr; xr.open_dataset(sys.argv[1], engine='zarrkit')"
OPEN_THEIRS = "import sys, xarray as xr; xr.open_mfdataset(sys.argv[1])"


def generate(folder: Path, days: int) -> None:
    """Each file has four maps of two variables, and each map is a deflated chunk."""
    unfinished = folder.with_name("unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    rng = np.random.default_rng(1)
    lat, lon = np.linspace(90, -90, ROWS), np.arange(float(COLUMNS))
    climate = 300 - 50 * np.sin(np.radians(lat[:, None])) ** 2
    storage = {"zlib": True, "shuffle": True, "complevel": 4, "chunksizes": (1, ROWS, COLUMNS)}
    for day in xr.date_range("2023-01-01", periods=days):
        waves = 3 * np.sin(np.radians(3 * lon + rng.uniform(0, 360))) + rng.uniform(-8, 8)
        t2m = (np.round(64 * rng.normal(climate + waves, 0.3, (4, ROWS, COLUMNS))) / 64).astype("f4")
        fields = {"t2m": t2m, "tp": np.maximum(t2m - 299, 0)}
        xr.Dataset(
            {name: (("time", "lat", "lon"), values) for name, values in fields.items()},
            {"time": xr.date_range(day, periods=4, freq="6h"), "lat": lat, "lon": lon},
        ).to_netcdf(
            unfinished / f"{day:%F}.nc", encoding=dict.fromkeys(fields, storage), unlimited_dims=["time"]
        )
    unfinished.rename(folder)


def best(result: Path, *command: str | Path) -> tuple[float, int]:
    """The seconds and the peak MiB of the quickest run. `result` is cleared before each."""
    runs = []
    for _ in range(RUNS):
        shutil.rmtree(result, ignore_errors=True)
        result.mkdir()
        runs.append(timed(*command))
    return min(runs)


def report(job: str, ours: tuple[float, int], peers: dict[str, tuple[float, int]]) -> None:
    theirs = (
        f"{name} {seconds:.2f} s, {peak} MiB, {seconds / ours[0]:.1f}x"
        for name, (seconds, peak) in peers.items()
    )
    print(f"{job}: zarrkit {ours[0]:.2f} s, {ours[1]} MiB; {'; '.join(theirs)}", flush=True)


def main(zarrkit: Path, root: Path, days: int) -> None:
    folder = root / f"{days}_days"
    if not folder.exists():
        generate(folder, days)
    pattern, python = f"{folder}/*.nc", (sys.executable, "-c")
    ours, theirs, loop = root / "zarrkit", root / "xarray", root / "h5py"

    report(
        "A point's series",
        best(ours, zarrkit, "get", f"{pattern}/t2m", "--sel", "lat=48,lon=10", "-o", ours / "a.csv"),
        {
            "open_mfdataset": best(theirs, *python, POINT_WITH_XARRAY, pattern, theirs / "a.csv"),
            "h5py": best(loop, *python, POINT_WITH_H5PY, pattern, loop / "a.txt"),
        },
    )
    for result in ours, theirs:
        series = np.loadtxt(result / "a.csv", "f4", delimiter=",", skiprows=1, usecols=-1)
        np.testing.assert_array_equal(series, np.loadtxt(loop / "a.txt", "f4"))

    chunks = "time=-1,lat=16,lon=16"
    dask = {"Dask": best(theirs, *python, SERIES_WITH_DASK, pattern, theirs / "a.zarr")}
    codecs = {"zlib": [], "zstd": ["--compressor", "zstd", "--filter", "none"]}
    for name, flags in codecs.items():
        copy = best(root / name, zarrkit, "copy", pattern, root / name / "a.zarr", "--chunks", chunks, *flags)
        report(f"To series chunks with {name}", copy, dask)
    report(
        "Opening in xarray",
        best(loop, *python, OPEN_OURS, pattern),
        {"open_mfdataset": best(loop, *python, OPEN_THEIRS, pattern)},
    )
    # Last, since a child's peak memory is at least that of this process.
    for name in codecs:
        copies = (xr.open_zarr(it / "a.zarr", consolidated=False) for it in (root / name, theirs))
        xr.testing.assert_equal(*copies)


if __name__ == "__main__":
    main(
        Path(sys.argv[1]), Path(sys.argv[2]).resolve() / "archives", int(sys.argv[3]) if sys.argv[3:] else 365
    )
