"""Writes archives of NetCDF files: four kinds that providers ship, and seeded mixtures."""

import itertools

import numpy as np
import xarray as xr

DEFLATED = {"zlib": True, "shuffle": True}


def maps(time, rng, names=("t",), lat=(50.0, 49.0, 48.0, 47.0), lon=(0.0, 10.0, 20.0)):
    shape = len(time), len(lat), len(lon)
    fields = {
        name: (("time", "lat", "lon"), rng.normal(280, 9, shape).astype("f4"), {"units": "K"})
        for name in names
    }
    return xr.Dataset(fields, {"time": time, "lat": list(lat), "lon": list(lon)})


def packing(field, kind=float):
    low, high = float(field.min()), float(field.max())
    step = (high - low + 1) / 60000
    return {
        "dtype": "i2",
        "scale_factor": kind(step),
        "add_offset": kind((high + low) / 2),
        "_FillValue": -32767,
    }


def months(rng, names=("t",), **calendar):
    firsts = xr.date_range("2020-01-01", periods=4, freq="MS", **calendar)
    for first, after in itertools.pairwise(firsts):
        yield (
            f"2020-{first.month:02}",
            maps(xr.date_range(first, after, inclusive="left", **calendar), rng, names),
        )


def daily(folder, rng):
    for day in xr.date_range("2023-12-30", periods=5):
        ds = maps(xr.date_range(day, periods=4, freq="6h"), rng, ("t", "u")).assign_attrs(history=f"{day}")
        encoding = {name: DEFLATED | {"chunksizes": (1, 4, 3)} for name in ds}
        ds.to_netcdf(folder / f"{day:%d-%m}.nc", encoding=encoding, unlimited_dims=["time"])


def packed(folder, rng):
    for name, ds in months(rng):
        ds.t[:, 1, 2] = np.nan
        storage = DEFLATED | packing(ds.t) | {"chunksizes": (8, 3, 2)}
        ds.to_netcdf(
            folder / f"{name}.nc", encoding={"t": storage, "time": {"units": f"days since {name}-01"}}
        )


def noleap(folder, rng):
    for variable in "t", "pr":
        for name, ds in months(rng, [variable], calendar="noleap", use_cftime=True):
            ds.to_netcdf(folder / f"{variable}_{name}.nc", encoding={variable: DEFLATED})


def classic(folder, rng):
    for name, ds in months(rng, ("t", "u")):
        ds.to_netcdf(folder / f"{name}.nc", format="NETCDF3_64BIT", unlimited_dims=["time"])


def mixture(folder, rng):
    """Cuts one dataset along up to two dimensions and by variables, and stores each file in its own way."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    calendar = pick("standard", "standard", "noleap", "360_day")
    edges = xr.date_range("1999-12-28", periods=13, freq=pick("6h", "1D", "90min"), calendar=calendar)
    whole = maps(edges[:-1], rng, ("t", "u"), lat=np.arange(6.0)[:: pick(1, -1)] - 2)
    whole["t"] = whole.t.where(rng.random(whole.t.shape) > 0.1)
    whole["n"] = (("lat", "time"), rng.integers(99, size=(6, 12), dtype="i2"))
    whole["land"] = (("lat", "lon"), np.where(rng.random((6, 3)) > 0.5, 1.0, np.nan))
    whole["time_bnds"] = (("time", "nv"), np.stack([edges[:-1], edges[1:]], axis=1))
    whole.time.attrs["bounds"] = "time_bnds"
    whole = whole.assign_coords(height=2.0)
    along = pick(["time"], ["time"], ["lat"], ["time", "lat"])
    shared = pick(None, packing(whole.t), {})
    names = iter(rng.permutation(99))
    for variables in pick([["t", "u", "n"]], [["t", "n"], ["u"]]):
        cuts = {
            dim: sorted({0, whole.sizes[dim], *rng.integers(1, whole.sizes[dim], size=2).tolist()})
            for dim in along
        }
        for box in itertools.product(*map(itertools.pairwise, cuts.values())):
            ds = whole[[*variables, "land", "time_bnds"]].isel(
                dict(zip(cuts, (slice(*it) for it in box), strict=True))
            )
            unit = f"{pick('days', 'hours', 'seconds')} since {pick('1999-12-28', '1990-01-01 06:00:00')}"
            encoding = {"time": {"units": unit, "dtype": "f8"}, "time_bnds": {"dtype": "f8"}}
            kind = pick("NETCDF4", "NETCDF4", "NETCDF3_64BIT")
            if "t" in ds:
                own = pick(
                    packing(whole.t * pick(1, 1.01), pick(float, np.float32)), {"_FillValue": -999.0}, {}
                )
                encoding["t"] = dict(own if shared is None else shared)
                if kind == "NETCDF4":
                    chunks = tuple(rng.integers(1, np.add(ds.t.shape, 1)).tolist())
                    encoding["t"] |= pick(DEFLATED, {}) | {"chunksizes": chunks}
            ds.to_netcdf(folder / f"{next(names)}.nc", format=kind, encoding=encoding)
