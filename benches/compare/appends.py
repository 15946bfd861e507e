"""Appends two months day by day, with `append_dataset` and with xarray's `to_zarr(append_dim="time")`."""

import resource
import shutil
import sys
import time
import uuid
import warnings
from pathlib import Path
from typing import Any

import icechunk
import numpy as np
import xarray as xr
import zarr
import zarrkit
from obstore.store import S3Store

from .processes import FORKS

DAYS = 59
RUNS = 3
PACKING = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
# The variables, the steps of a day, the grid, and the encoding.
KINDS: dict[str, tuple[int, int, tuple[int, int], dict[str, Any]]] = {
    "maps": (3, 1, (721, 1440), {}),
    "packed maps": (3, 1, (721, 1440), PACKING),
    "many variables": (20, 4, (181, 360), {}),
}


def days(kind: str) -> list[xr.Dataset]:
    """The days share their values, so that they all fit into memory."""
    count, steps, (rows, columns), _ = KINDS[kind]
    rng = np.random.default_rng(1)
    base = 250 + 40 * np.sin(np.linspace(0, np.pi, rows))[:, None] + 8 * np.sin(np.arange(columns) / 37)
    values = [(base + rng.normal(0, 0.2, (steps, rows, columns))).astype("f4") for _ in range(count)]
    variables = {f"v{nth}": (("time", "lat", "lon"), it, {"units": "K"}) for nth, it in enumerate(values)}
    grid = {"lat": np.linspace(90, -90, rows), "lon": np.arange(columns) * 360 / columns}
    times = xr.date_range("2023-01-01", periods=DAYS * steps, freq=f"{24 // steps}h")
    return [
        xr.Dataset(variables, grid | {"time": times[at : at + steps]}) for at in range(0, len(times), steps)
    ]


def add(engine: str, day: xr.Dataset, store: Any, packing: dict[str, Any], *, is_first: bool) -> None:
    consolidated = getattr(store, "supports_consolidated_metadata", True)
    if engine == "zarrkit":
        zarrkit.append_dataset(day, store, chunks={"time": 1}, encoding=dict.fromkeys(map(str, day), packing))
    elif is_first:
        encoding = {name: packing | {"chunks": (1, *day[name].shape[1:])} for name in day}
        encoding["time"] = {"units": "seconds since 1970-01-01", "chunks": (4096,)}
        day.to_zarr(store, encoding=encoding, consolidated=consolidated)
    else:
        # This mode leaves the variables without time as they are.
        day.to_zarr(store, mode="a-", append_dim="time", consolidated=consolidated)


def run(engine: str, kind: str, place: str, location: str) -> float:
    warnings.simplefilter("ignore")
    zarr.config.set({"async.concurrency": 256})
    given, packing = days(kind), KINDS[kind][3]
    add(engine, given[0], zarr.storage.MemoryStore(), packing, is_first=True)
    store: Any = location
    if place == "bucket" and engine == "xarray":
        store = zarr.storage.ObjectStore(S3Store.from_url(location))
    if place == "Icechunk":
        repository = icechunk.Repository.create(icechunk.local_filesystem_storage(location))
    start = time.perf_counter()
    for nth, day in enumerate(given):
        session = repository.writable_session("main") if place == "Icechunk" else None
        add(engine, day, session.store if session else store, packing, is_first=nth == 0)
        if session:
            session.commit("a day")
    seconds = time.perf_counter() - start
    stored = xr.open_dataset(
        repository.readonly_session("main").store if session else store, engine="zarrkit"
    )
    xr.testing.assert_allclose(stored.sel(time=given[-1].time), given[-1], rtol=0, atol=0.00501)
    assert stored.sizes["time"] == DAYS * given[0].sizes["time"]
    return seconds


def peak_of_a_lazy_append(source: str, target: str) -> int:
    """In MiB."""
    zarrkit.append_dataset(xr.open_dataset(source, engine="zarrkit"), target)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def in_a_fresh_process(function: Any, *arguments: Any) -> Any:
    with FORKS.Pool(1) as pool:
        return pool.apply(function, arguments)


def memory(root: Path) -> None:
    step = np.random.default_rng(1).integers(100, size=(1000, 1000)).astype("f4")
    for steps in 100, 1000:
        shutil.rmtree(root, ignore_errors=True)
        group = zarrkit.create_group(root / "source")
        group.create_array("time", data=np.arange(steps), dimension_names=["time"])
        shape, names = (steps, *step.shape), ["time", "y", "x"]
        group.create_array("v", shape=shape, dtype="f4", chunks=(1, -1, -1), dimension_names=names)[:] = step
        peak = in_a_fresh_process(peak_of_a_lazy_append, str(root / "source"), str(root / "target"))
        print(f"{4 * steps} MB that are opened lazily: {peak} MiB", flush=True)


def main(root: Path, bucket: str) -> None:
    for kind in KINDS:
        for place in "disk", "bucket", "Icechunk":
            seconds = dict.fromkeys(("zarrkit", "xarray"), float("inf"))
            for engine in [*seconds] * RUNS:
                shutil.rmtree(root, ignore_errors=True)
                location = f"{bucket}/{uuid.uuid4()}" if place == "bucket" else str(root)
                seconds[engine] = min(seconds[engine], in_a_fresh_process(run, engine, kind, place, location))
            times = "; ".join(f"{engine} {taken:.2f} s" for engine, taken in seconds.items())
            print(f"{kind}, {place}: {times}; {seconds['xarray'] / seconds['zarrkit']:.2f}x", flush=True)
    memory(root)
    shutil.rmtree(root)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "appends", sys.argv[2].rstrip("/"))
