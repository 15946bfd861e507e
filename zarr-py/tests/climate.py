"""Datasets as climate pipelines have them."""

import numpy as np
import pandas as pd
import xarray as xr

PACKING = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
MONTHLY = {"chunks": {"time": 1}, "shards": {"time": "month"}}
FORMATS = [MONTHLY, {"zarr_format": 2, "chunks": {"time": 2}}]


def steps(dataset, start, stop):
    return dataset.isel(time=slice(start, stop))


def weather(times):
    """The values depend only on the time, so any part of a dataset equals that part made alone."""
    if isinstance(times, tuple):
        times = pd.date_range(times[0], periods=times[1], freq=times[2] if len(times) > 2 else "D")
    seeds = [int(time.strftime("%Y%m%d%H")) for time in times]
    noise = np.array([np.random.default_rng(seed).normal(size=(5, 4)) for seed in seeds]).reshape(-1, 5, 4)
    t = (280 + 10 * noise).round(2)
    t[:, 0, 0] = np.nan
    dataset = xr.Dataset(
        {
            "t": (("time", "lat", "lon"), t, {"units": "K"}),
            "rain": (("lon", "time", "lat"), abs(noise).astype("f4").transpose(2, 0, 1)),
            "count": ("time", np.array(seeds, "i8")),
            "land": (("lat", "lon"), np.arange(20).reshape(5, 4) % 3 == 0),
        },
        {
            "time": times,
            "lat": np.array([49.1, 48.1, 47.1, 46.1, 45.1], "f4"),
            "lon": [350.0, 350.5, 351.0, 351.5],
            "height": 2.0,
        },
        {"title": "Wetter über Land"},
    )
    dataset.t.encoding = dict(PACKING)
    return dataset


def assert_holds(store, expected, **options):
    """Packing keeps hundredths, which come back with a rounding error."""
    for consolidated in (None, False):
        found = xr.open_zarr(store, consolidated=consolidated, chunks=None, **options).load()
        xr.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
        assert found.attrs == expected.attrs
