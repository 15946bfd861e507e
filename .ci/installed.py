"""Does the main jobs of the installed package and its command, in the current folder."""

import subprocess

import numpy as np
import xarray as xr
import zarr
import zarrkit

days = np.arange("2024-01-01", "2024-03-01", dtype="datetime64[D]").astype("datetime64[ns]")
values = np.random.default_rng(1).random((len(days), 4), dtype="f4")
dataset = xr.Dataset({"rain": (("time", "site"), values)}, {"time": days})
for part in (slice(40), slice(40, None)):
    zarrkit.append_dataset(dataset.isel(time=part), "rain.zarr", chunks={"time": 1}, shards={"time": "month"})
xr.testing.assert_equal(xr.open_dataset("rain.zarr", engine="zarrkit"), dataset)

subprocess.run(["zarrkit", "copy", "rain.zarr", "series.zarr", "--chunks", "time=-1,site=1"], check=True)
subprocess.run(["zarrkit", "verify", "series.zarr"], check=True)
np.testing.assert_array_equal(zarr.open_array("series.zarr/rain")[:], values)

zarr.config.set({"codec_pipeline.path": "zarrkit.CodecPipeline"})
zarr.create_array("plain.zarr", data=values)
np.testing.assert_array_equal(zarrkit.open_array("plain.zarr")[:], values)

small = zarrkit.create_array("small.zarr", shape=(2,), dtype="bfloat16")
small[:] = 1.5
np.testing.assert_array_equal(small[:].astype("f4"), [1.5, 1.5])
