"""The command on datasets that xarray wrote, beside what xarray makes of them."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr


@pytest.fixture(params=[2, 3])
def dataset(request, zarrkit):
    """It is stored as `a`."""
    rng = np.random.default_rng(1)
    time = pd.date_range("2023-11-20", periods=80)
    t = (280 + 10 * rng.normal(size=(80, 6, 4))).round(2)
    t[::7, 2] = np.nan
    made = xr.Dataset(
        {
            "t": (("time", "lat", "lon"), t, {"units": "K"}),
            "wind": (("lon", "lat", "time"), t.T.astype("f4") / 20),
            "flag": ("time", np.where(np.arange(80) % 9, np.arange(80) * 3, np.nan)),
            "time_bnds": (("time", "nv"), np.stack([time, time + pd.Timedelta("1D")], axis=1)),
            "note": ("lon", np.array(["=SUM(A1)", 'a,"b"\nc', "-1", "Zürich"], object)),
        },
        {
            "time": ("time", time, {"bounds": "time_bnds"}),
            "lat": np.arange(50, 44, -1, dtype="f4"),
            "lon": [350.0, 350.5, 351.0, 351.5],
            "depth": (("lon", "lat"), rng.integers(100, size=(4, 6))),
            "height": 2.0,
        },
        {"title": "Weather"},
    )
    encoding = {
        "t": {
            "dtype": "i2",
            "scale_factor": 0.01,
            "add_offset": 280.0,
            "_FillValue": -32767,
            "chunks": (4, 3, 4),
        },
        "flag": {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1},
        "time": {"units": "hours since 1900-01-01"},
    }
    made.to_zarr("a", zarr_format=request.param, encoding=encoding)
    return xr.open_zarr("a", chunks=None).load()


def table(zarrkit, *arguments):
    return pd.read_csv(
        io.BytesIO(zarrkit("get", *arguments, "--format", "csv")), float_precision="round_trip"
    )


def test_selections_and_decoding_are_those_of_xarray(zarrkit, dataset):
    for name in ("t", "wind", "flag"):
        ours = zarrkit.get(f"a/{name}", "--decode")
        assert ours.dtype == dataset[name].dtype
        np.testing.assert_array_equal(ours, dataset[name])
    for arguments, expected in [
        (["--sel", "time=2024-01,lat=49:47"], dataset.sel(time="2024-01", lat=slice(49, 47))),
        (
            ["--sel", "time=2023-12-02,lat=47.9", "--isel", "lon=-1"],
            dataset.sel(time="2023-12-02", lat=48, lon=351.5),
        ),
        (["--isel", "time=[9,2],lon=::-2"], dataset.isel(time=[9, 2], lon=slice(None, None, -2))),
    ]:
        np.testing.assert_array_equal(zarrkit.get("a/t", *arguments, "--decode"), expected.t, strict=True)
        np.testing.assert_array_equal(zarrkit.get("a/wind", *arguments), expected.wind, strict=True)


def test_a_table_has_the_coordinates_that_xarray_gives_one(zarrkit, dataset):
    ours = table(zarrkit, "a/t", "--sel", "time=2023-12,lon=351", "--decode", "--memory", "5000")
    theirs = dataset.t.sel(time="2023-12", lon=[351]).to_dataframe().reset_index()
    ours["time"] = pd.to_datetime(ours.time, format="%Y-%m-%d")
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, check_like=True, check_exact=True)
    assert list(table(zarrkit, "a/time_bnds", "0").time_bnds) == ["2023-11-20", "2023-11-21"]
    shown = zarrkit("get", "a/t", "--sel", "lon=351,time=2024", "--format", "table").decode()
    assert shown.split()[:7] == ["50.0", "49.0", "48.0", "47.0", "46.0", "45.0", "2024-01-01"]

    zarrkit("get", "a/note", "-o", "note.csv")
    with open("note.csv", newline="", encoding="utf-8") as file:
        assert [row["note"] for row in csv.DictReader(file)] == ["'=SUM(A1)", 'a,"b"\nc', "'-1", "Zürich"]


def test_a_copy_goes_by_the_names_of_dimensions(zarrkit, dataset):
    zarrkit("copy", "a", "b", "--chunks", "time=-1,lat=2", "--compressor", "t=gzip:2")
    xr.testing.assert_identical(xr.open_zarr("b"), dataset)
    stored = zarr.open_group("b")
    assert [stored[name].chunks for name in ("t", "wind", "lat", "lon")] == [
        (80, 2, 4),
        (4, 2, 80),
        (2,),
        (4,),
    ]
    assert ["gzip" in repr(stored[name].compressors).lower() for name in ("t", "wind")] == [True, False]

    zarrkit("copy", "a", "c", "--zarr-format", "3", "--shards", "time=month")
    xr.testing.assert_identical(xr.open_zarr("c"), dataset)
    assert zarr.open_array("c/wind").write_chunk_sizes[2] == (11, 31, 31, 7)
    zarrkit("copy", "c", "d", "--vars", "t", "--sel", "time=2023-12-30:,lat=47.9")
    part = dataset[["t", "time_bnds"]].sel(time=slice("2023-12-30", None), lat=[48])
    xr.testing.assert_identical(xr.open_zarr("d"), part)
    assert zarr.open_array("d/t").write_chunk_sizes == ((2, 31, 7), (1,), (4,))
    zarrkit("copy", "c/t", "e", "--sel", "time=2024-02", "--chunks", "lon=1")
    np.testing.assert_array_equal(zarr.open_array("e")[...], zarr.open_array("a/t")[-7:])


def test_a_lossy_filter_says_what_it_leaves(zarrkit, dataset):
    done = zarrkit.run("copy", "a", "b", "--filter", "bitround:keepbits=7")
    left = re.findall(r'"(\w+)" is left without bitround', done.stderr.decode())
    assert (done.returncode, set(left)) == (0, set(dataset.variables) - {"wind"})
    rounded = xr.open_zarr("b")
    xr.testing.assert_identical(rounded.drop_vars("wind"), dataset.drop_vars("wind"))
    assert 0 < abs(rounded.wind / dataset.wind - 1).max() <= 2**-8
    assert "keepbit" in zarrkit.fails("copy", "a", "c", "--filter", "bitround:keepbit=7")


def test_a_filter_makes_no_missing_value_a_number_and_wraps_none_around(zarrkit):
    values = {"fits": [281.5, 290], "gaps": [281.5, np.nan], "large": [101325, 99000], "masked": [1, np.nan]}
    given = xr.Dataset({name: ("x", np.array(row, "f4")) for name, row in values.items()})
    given.to_zarr("a", encoding={"masked": {"_FillValue": 1e20}})
    packing = "fixedscaleoffset:offset=280,scale=100,dtype=<f4,astype=<i2"
    remarks = zarrkit.run("copy", "a", "b", "--filter", packing).stderr.decode()
    assert re.findall(r'"(\w+)" is left without', remarks) == ["gaps", "large", "masked"]
    xr.testing.assert_identical(xr.open_zarr("b"), given)
    for named in ["masked=bitround:keepbits=3", f"gaps={packing}", "fits=delta:dtype=<f8"]:
        assert "cannot take" in zarrkit.fails("copy", "a", "c", "--filter", named)


def test_a_copy_is_resumed_only_with_its_own_selection(zarrkit):
    xr.Dataset({"a": ("time", [1, 2, 3, 4]), "b": ("x", [5, 6])}).to_zarr("source")
    chunk = Path("source/b/c/0")
    sound = chunk.read_bytes()
    chunk.write_bytes(b"damaged")
    arguments = ["copy", "source", "part", "--chunks", "x=1", "--threads", "1", "--isel"]
    zarrkit.fails(*arguments, "time=0:2")
    chunk.write_bytes(sound)
    assert "another source or layout" in zarrkit.fails(*arguments, "time=2:4", "--resume")
    zarrkit(*arguments, "time=0:2", "--resume")
    assert xr.open_zarr("part").a.values.tolist() == [1, 2]


def test_netcdf_reads_its_store_after_an_append_and_a_partial_copy(zarrkit, producer):
    from zarrkit import append_dataset

    times = pd.date_range("2024-01-01", periods=3)
    whole = xr.Dataset({"t": ("time", [1.5, 2.5, 3.5]), "u": ("time", [7, 8, 9])}, {"time": times})
    whole.isel(time=slice(2)).to_netcdf("a.nc", engine="h5netcdf")

    def url(name):
        return f"file://{Path(name).absolute()}#mode=nczarr,file"

    producer("nccopy", "a.nc", url("a"))
    append_dataset(whole, "a")
    assert "t = 1.5, 2.5, 3.5 ;" in producer("ncdump", url("a"))
    zarrkit("copy", "a", "b", "--vars", "t", "--sel", "time=2024-01-03")
    assert "t = 3.5 ;" in producer("ncdump", url("b"))


def test_longitudes_round_the_seam_durations_and_inherited_times(zarrkit):
    lags = np.array([1, "NaT"], "m8[h]").astype("m8[ns]")
    root = xr.Dataset(coords={"time": pd.date_range("2024-01-31", periods=2), "lon": np.arange(0, 360, 10)})
    below = xr.Dataset({"lag": ("time", lags), "east": ("lon", np.arange(36))})
    xr.DataTree.from_dict({"/": root, "/a": below}).to_zarr("tree")
    assert "write -10:30 to go east" in zarrkit.fails("get", "tree/a/east", "--sel", "lon=350:30")
    for across in ("lon=-10:30", "lon=[350:,:30]"):
        assert zarrkit.get("tree/a/east", "--sel", across).tolist() == [35, 0, 1, 2, 3]
    assert json.loads(zarrkit("stats", "tree/a/lag", "--json"))["missing"] == 1
    zarrkit("copy", "tree/a", "january", "--sel", "time=2024-01")
    assert zarrkit.get("january/lag").tolist() == [1]


def test_stats_over_some_dimensions_are_those_of_xarray(zarrkit, dataset):
    part = xr.open_zarr("a").t.isel(time=slice(1, 4))
    for path in "a/t", "a":
        found = json.loads(zarrkit("stats", path, "--isel", "time=1:4", "--over", "lat,lon", "--json"))
        found = found.get("t", found)
        assert (found["dimensions"], found["count"]) == (["time"], part.count(["lat", "lon"]).values.tolist())
        np.testing.assert_allclose(found["deviation"], part.std(["lat", "lon"]))
    table = zarrkit("stats", "a/t", "1:4", "--over", "lat,lon").decode().splitlines()
    assert [line.split()[1][:10] for line in table[1:]] == list(part.time.dt.strftime("%F").values)


def test_stats_are_those_of_xarray(zarrkit, dataset):
    found = json.loads(zarrkit("stats", "a", "--json"))
    for name in ("t", "wind", "flag", "depth", "height"):
        values = dataset[name].astype("f8")
        expected = [values.count(), values.isnull().sum(), values.min(), values.max(), values.mean()]
        *others, deviation = found[name].values()
        np.testing.assert_allclose(others, expected, rtol=1e-14)
        np.testing.assert_allclose(deviation, values.std(), rtol=1e-12)
    assert (found["time"]["minimum"], found["time_bnds"]["maximum"]) == ("2023-11-20", "2024-02-08")
    assert json.loads(zarrkit("stats", "a/t", "--raw", "--json"))["minimum"] == -32767


def test_info_reads_like_ncdump(zarrkit, dataset):
    lines = [line.strip() for line in zarrkit("info", "a").decode().splitlines()]
    for line in [
        "time = 80 ;  // 2023-11-20 to 2024-02-07",
        "lat = 6 ;  // 50.0 to 45.0",
        "int16 t(time, lat, lon) ;  // chunks 4, 3, 4",
        "t:_FillValue = -32767 ;",
        't:units = "K" ;',
        ':title = "Weather" ;',
    ]:
        assert line in lines
    assert b"2023-11-20 to 2024-02-07" in zarrkit("info", "a/time")


def test_a_mistake_tells_what_there_is(zarrkit, dataset):
    for arguments, message in [
        ("get a/t --sel tim=2024", "choose from lat, lon, time"),
        ("get a/flag --isel lat=0", "choose from time"),
        ("get a/t --sel time=2025-01", "80 steps from 2023-11-20 to 2024-02-07"),
        ("get a/t --sel lon=9", "from 350.0 to 351.5"),
        ("get a/t --isel time=80", '"time": index 80 is out of bounds'),
        ("get a/time_bnds --sel nv=0", "has no coordinate"),
        ("get a/temperature", "choose from depth, flag, height"),
        ("copy a b --vars u", "choose from depth, flag, height"),
        ("copy a b --compressor u=zstd", "choose from depth, flag, height"),
        ("copy a b --chunks latitude=3", "choose from lat, lon, nv, time"),
        ("copy a b --chunks lat=month", "no coordinate of dates"),
    ]:
        assert message in zarrkit.fails(*arguments.split())
    assert not Path("b").exists()


def test_the_manual_runs_on_a_bucket(run_manual, with_bucket):
    run_manual("datasets.md", with_bucket)
    assert len(pd.read_csv("point.csv")) == 4
