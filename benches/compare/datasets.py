"""Opens a dataset of 100 variables with xarray and reads a point's series, on our engine and on its own."""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from obstore.store import S3Store

from .processes import FORKS, serving

DAYS, LATITUDES, LONGITUDES = 365, 45, 90
RUNS = 3


def generate(folder: Path, zarr_format: Any) -> None:
    rng = np.random.default_rng(1)
    shape = (DAYS, LATITUDES, LONGITUDES)
    values = (280 + 10 * rng.standard_normal(shape, dtype="f4")).round(1)
    dataset = xr.Dataset(
        {f"v{number}": (("time", "lat", "lon"), values, {"units": "K"}) for number in range(100)},
        {
            "time": xr.date_range("2023-01-01", periods=DAYS),
            "lat": np.linspace(88, -88, LATITUDES),
            "lon": np.arange(LONGITUDES) * 4.0,
        },
    )
    encoding = {name: {"chunks": (5, LATITUDES, LONGITUDES)} for name in dataset}
    unfinished = folder.with_name("unfinished")
    dataset.to_zarr(unfinished, mode="w", zarr_format=zarr_format, consolidated=False, encoding=encoding)
    unfinished.rename(folder)


def run(engine: str, location: str, reads: bool, warm_up: str) -> tuple[float, bytes]:
    """`warm_up` is another dataset, which gets the imports of both engines out of the way."""
    warnings.simplefilter("ignore")
    zarr.config.set({"async.concurrency": 256})
    xr.open_dataset(warm_up, engine=engine).load()
    store: Any = location
    if engine == "zarr" and "://" in location:
        store = zarr.storage.ObjectStore(S3Store.from_url(location), read_only=True)
    start = time.perf_counter()
    dataset = xr.open_dataset(store, engine=engine, consolidated=False)
    series = dataset["v50"].sel(lat=48, lon=352).to_numpy().tobytes() if reads else b""
    return time.perf_counter() - start, series


def in_a_fresh_process(*arguments: Any) -> Any:
    with FORKS.Pool(1) as pool:
        return pool.apply(run, arguments)


def main(root: Path) -> None:
    warm_up = str(root / "warm_up")
    xr.Dataset({"a": ("time", [1.0])}, {"time": xr.date_range("2023-01-01", periods=1)}).to_zarr(
        warm_up, mode="w", consolidated=False
    )
    with serving(root) as server:
        for name, zarr_format in [("v3", 3), ("v2", 2)]:
            if not (root / "bucket" / name).exists():
                generate(root / "bucket" / name, zarr_format)
            for place, location in [("disk", str(root / "bucket" / name)), ("bucket", f"s3://bucket/{name}")]:
                seconds, trips, results = {}, {}, set()
                for engine in ("zarrkit", "zarr"):
                    server.round_trips()
                    in_a_fresh_process(engine, location, False, warm_up)
                    trips[engine] = server.round_trips()
                    runs = [in_a_fresh_process(engine, location, True, warm_up) for _ in range(RUNS)]
                    seconds[engine] = min(taken for taken, _ in runs)
                    results |= {series for _, series in runs}
                if len(results) != 1:
                    sys.exit("the engines disagree")
                times = "; ".join(
                    f"{it} {1000 * seconds[it]:.0f} ms, {trips[it]} round trips" for it in seconds
                )
                print(f"{name}, {place}: {times}; {seconds['zarr'] / seconds['zarrkit']:.2f}x", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "datasets")
