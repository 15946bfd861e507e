"""Writes the files beside it, with netCDF-C and h5py. Unless a comment says otherwise, cells count up from 0."""

import os
from pathlib import Path

import h5py
import netCDF4
import numpy as np

os.chdir(Path(__file__).parent)


def counting(*shape):
    return np.arange(np.prod(shape)).reshape(shape)


def steps(file, **storage):
    file.title = "Steps"
    file.createDimension("time", None)
    file.createDimension("x", 5)
    file.createVariable("time", "f8", "time")[:] = counting(4)
    packed = file.createVariable("packed", "i2", ("time", "x"), fill_value=-1, **storage)
    packed[:] = counting(4, 5)
    packed.scale_factor = np.float32(0.1)


with netCDF4.Dataset("classic.nc", "w", format="NETCDF3_CLASSIC") as file:
    steps(file)

with netCDF4.Dataset("netcdf4.nc", "w") as file:
    steps(file, compression="zlib", fletcher32=True, chunksizes=(1, 5))
    # One step of four.
    file.createVariable("short", "i4", "time", fill_value=-1, chunksizes=(3,))[:1] = 7
    inner = file.createGroup("inner")
    inner.createVariable("names", str, "x")[:] = np.array(["a", "", "Zürich", "d", "e"], object)
    inner.setncatts({f"a{nth}": nth for nth in range(9, -1, -1)})

# Between them, these have every kind of group and of index.
for libver in ["earliest", "latest"]:
    with h5py.File(f"{libver}.h5", "w", libver=libver) as file:
        data = counting(4, 5).astype(">i2")
        for name, limits in {"fixed": (6, 9), "growing": (4, None), "free": (None, None)}.items():
            file.create_dataset(name, data=data, chunks=(3, 2), maxshape=limits, fletcher32=True)
        file.create_dataset("single", data=data, chunks=(4, 5), compression="gzip")
        file["plain"] = data
        file["soft"] = h5py.SoftLink("/plain")
        file.create_dataset("szip", data=counting(64), compression="szip")

# Laid out as xarray writes a day of maps: one variable's chunks lie between the header and the coordinates.
with netCDF4.Dataset("day.nc", "w") as file:
    for name, length in {"time": None, "lat": 61, "lon": 360}.items():
        file.createDimension(name, length)
    for name in ["t2m", "time", "lat", "lon", "tp"]:
        if name in file.dimensions:
            file.createVariable(name, "f8", name)[:] = counting(len(file.dimensions[name]))
        else:
            # Each map holds its step's number.
            maps = file.createVariable(name, "u1", ("time", "lat", "lon"), chunksizes=(1, 61, 360))
            maps[:4] = counting(4, 1, 1) * np.ones((61, 360))

# Two files to join, each with its own origin of time and its own packing. The values count up from 0.
Path("steps").mkdir(exist_ok=True)
for name, origin, scale, start in [("a", "00:00", 0.5, 0), ("b", "18:00", 0.25, 6)]:
    with netCDF4.Dataset(f"steps/{name}.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", 3)
        file.createDimension("x", 2)
        time = file.createVariable("time", "i4", "time")
        time.units = f"hours since 2024-01-01 {origin}"
        time[:] = [0, 6, 12]
        packed = file.createVariable("t", "i2", ("time", "x"))
        packed.scale_factor = scale
        packed[:] = start + counting(3, 2)
