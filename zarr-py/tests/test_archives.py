"""Many files as one dataset, beside `xarray.open_mfdataset`."""

import functools
import http.server
import os
import pickle
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import archives
import h5py
import numpy as np
import pytest
import xarray as xr
import zarr
import zarrkit
from archives import maps
from support import default_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(1)
DAYS = xr.date_range("2024-01-01", periods=9)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expected(pattern="*.nc", **options):
    strict = {"data_vars": "minimal", "coords": "minimal", "compat": "no_conflicts", "join": "exact"}
    with xr.open_mfdataset(pattern, **strict, **options) as ds:
        return ds.load()


def ours(source="*.nc", **options):
    return xr.open_dataset(source, engine="zarrkit", **options)


def assert_same(found, wanted):
    xr.testing.assert_identical(found, wanted)
    assert {name: it.dtype for name, it in found.variables.items()} == {
        name: it.dtype for name, it in wanted.variables.items()
    }


def copied(source="*.nc", **options):
    zarrkit.copy(source, "copy.zarr", overwrite=True, **options)
    with default_pipeline(), zarr.config.set({"array.rectilinear_chunks": False}):
        return xr.open_zarr("copy.zarr", consolidated=False).load()


def save(**datasets):
    for name, ds in datasets.items():
        ds.to_netcdf(f"{name}.nc")


@pytest.mark.parametrize("write", [archives.daily, archives.packed, archives.noleap, archives.classic])
def test_an_archive_opens_and_converts(write):
    write(Path(), RNG)
    wanted = expected()
    assert_same(ours(), wanted)
    assert_same(ours(sorted(Path().glob("*.nc"), reverse=True), chunks={}), wanted)
    assert_same(copied(), wanted)
    assert zarrkit.diff("*.nc", "copy.zarr") == zarrkit.verify("*.nc") == []
    assert_same(copied(chunks={"time": -1, "lat": 2, "lon": 2}, memory=1 << 20), wanted)
    month = str(wanted.time.values[-1])[:7]
    assert_same(copied(variables="t", sel={"time": month}), wanted[["t"]].sel(time=month))
    assert zarrkit.stats("*.nc/t").mean == pytest.approx(wanted.t.astype("f8").mean().item())


@pytest.mark.parametrize("seed", range(int(os.environ.get("ARCHIVE_CASES", "20"))))
def test_a_mixture_is_joined_as_xarray_does(seed):
    archives.mixture(Path(), np.random.default_rng(seed))
    wanted = expected()
    assert_same(ours(), wanted)
    assert_same(copied(), wanted)


def test_chunks_and_a_shared_packing_are_kept_as_they_are():
    whole = maps(DAYS[:4], RNG)
    encoding = {"t": archives.packing(whole.t) | {"zlib": True, "complevel": 1, "chunksizes": (1, 4, 3)}}
    for name, part in {"b": slice(2), "a": slice(2, 4)}.items():
        whole.isel(time=part).to_netcdf(f"{name}.nc", encoding=encoding)
    # No encoder of ours would store a chunk so.
    with h5py.File("a.nc", "r+") as file:
        _, chunk = file["t"].id.read_direct_chunk((1, 0, 0))
        chunk = zlib.compress(zlib.decompress(chunk), 0)
        file["t"].id.write_direct_chunk((1, 0, 0), chunk)
    assert_same(copied(), expected())
    assert Path("copy.zarr/t/c/3/0/0").read_bytes() == chunk


def test_a_copy_says_that_it_stores_floats_and_dask_follows_the_files():
    archives.packed(Path(), RNG)
    with pytest.warns(UserWarning, match="differ in their packing.*stored as float64"):
        zarrkit.copy("*.nc", "copy.zarr")
    assert ours(chunks={}).t.chunks == ((8, 8, 8, 7, 8, 8, 8, 5, 8, 8, 8, 7), (3, 1), (2, 1))


def with_units(ds, units):
    return ds.assign(t=ds.t.assign_attrs(units=units))


FIRST, LATER = maps(DAYS[:3], RNG), maps(DAYS[3:6], RNG)
CONFLICTS = {
    "they overlap along": maps(DAYS[2:5], RNG),
    "they overlap, since": FIRST,
    "lies between two": LATER.assign_coords(lat=LATER.lat + 0.5),
    "in no file like it": LATER.assign_coords(lat=LATER.lat + 10),
    "rises in one and falls": LATER.sortby("lat"),
    "neither rises nor falls": LATER.isel(time=[1, 0, 2]),
    'units "K" in one and "degC"': with_units(LATER, "degC"),
    "the calendar": LATER.convert_calendar("noleap"),
    "the dimensions": LATER.transpose("time", "lon", "lat"),
    '"height" differs': LATER.assign_coords(height=10.0),
    '"t" differs': LATER.drop_vars("time"),
    "repeats its label number 1": LATER.isel(time=[0, 1, 1]),
    "_Encoding": LATER.assign(t=LATER.t.assign_attrs(_Encoding="latin-1")),
    "dtype": LATER.assign(t=LATER.t > 0).assign(t=lambda ds: ds.t.assign_attrs(LATER.t.attrs)),
    "the lengths 3 and 2": LATER.isel(lon=[0, 1]).drop_vars("lon"),
}


@pytest.mark.parametrize("cause", CONFLICTS)
def test_a_conflict_names_both_files(cause):
    second = CONFLICTS[cause]
    save(
        a=FIRST.assign_coords(height=2.0),
        b=second if "height" in second else second.assign_coords(height=2.0),
    )
    with pytest.raises(ValueError, match=cause) as error:
        zarrkit.open_group("*.nc")
    assert "a.nc" in str(error.value)
    assert "b.nc" in str(error.value)


def test_a_variable_that_a_file_lacks_or_refuses_leaves_the_others():
    save(a=FIRST.assign(u=FIRST.t, v=FIRST.t))
    LATER.assign(u=LATER.t).to_netcdf("b.nc", encoding={"u": {"compression": "szip"}})
    wanted = xr.concat([FIRST, LATER], "time")
    assert_same(ours(drop_variables=["u", "v"]), wanted)
    assert_same(copied(variables="t"), wanted)
    for name, cause in {"u": "b.nc.*SZIP", "v": "a.nc.*in no file.*b.nc"}.items():
        assert ours()[name].shape == wanted.t.shape
        with pytest.raises(OSError, match=cause):
            ours()[name].load()
    with pytest.raises(OSError, match="SZIP"):
        zarrkit.copy("*.nc", "all.zarr")
    assert not Path("all.zarr").exists()


@pytest.mark.parametrize("extra", ["aaa", "zzz"])
@pytest.mark.parametrize("holder", [0, 1])
def test_attributes_are_the_first_files_whatever_variables_it_has(extra, holder):
    parts = [ds.assign_attrs(title=title) for ds, title in [(FIRST, "first"), (LATER, "later")]]
    parts[holder] = parts[holder].assign_coords({extra: 2.0})
    save(b=parts[0], a=parts[1])
    wanted = xr.concat([FIRST, LATER], "time").assign_coords({extra: 2.0}).assign_attrs(title="first")
    assert_same(ours(), wanted)
    assert_same(copied(), wanted)


def tile(x, meridian=9.0):
    place = {"GeoTransform": f"{x} 1 0 0 0 1"}
    crs = {"grid_mapping_name": "transverse_mercator", "longitude_of_central_meridian": meridian} | place
    variables = {"v": (("y", "x"), [[x, x + 1]], {"grid_mapping": "crs"}), "crs": ((), x, crs)}
    return xr.Dataset(variables, {"x": [x + 0.5, x + 1.5], "y": [0.5]}, place)


def test_tiles_keep_no_transform_of_one_and_need_one_projection():
    save(a=tile(0), b=tile(4))
    for ds in ours(), copied():
        assert ds.v.values.tolist() == [[0, 1, 4, 5]]
        assert "GeoTransform" not in ds.attrs | ds.crs.attrs
    save(b=tile(4, meridian=15.0))
    with pytest.raises(ValueError, match="longitude_of_central_meridian 9.0 in one and 15.0"):
        ours()


def test_durations_are_brought_to_one_unit():
    for hours in 0, 6, 24:
        step = np.array([hours], "m8[h]").astype("m8[ns]")
        xr.Dataset({"wait": ("step", 48 * step - step[0] // 60)}, {"step": step}).to_netcdf(f"{hours}.nc")
    assert_same(ours(), expected())
    assert_same(copied(), expected())


def test_what_cannot_be_joined_in_one_variable_leaves_the_others():
    for name, year in {"a": 2000, "b": 2001}.items():
        units = {"units": f"days since {year}-01-01"}
        variables = {
            "v": ("time", [year]),
            "steps": ((), year),
            "seen": ("time", [9.96921e36], units),
            "bounds": (("time", "ends"), [[0, 1]], {"units": "days"}),
        }
        xr.Dataset(variables, {"time": ("time", [0.5], units | {"bounds": "bounds"})}).to_netcdf(f"{name}.nc")
    group = zarrkit.open_group("*.nc")
    assert group["v"][:].tolist() == [2000, 2001]
    for name, cause in {"steps": "differs", "seen": "no date", "bounds": "from when they count"}.items():
        with pytest.raises(OSError, match=cause):
            group[name]


def test_groups_are_joined_by_the_coordinates_above_them():
    for name, ds in {"b": FIRST, "a": LATER}.items():
        odd = xr.Dataset({"run": ("x", [name])})
        xr.DataTree.from_dict({"/": ds.drop_vars("t"), "inner": ds, "odd": odd}).to_netcdf(f"{name}.nc")
    wanted = xr.concat([FIRST, LATER], "time")
    assert_same(ours("*.nc/inner"), wanted)
    np.testing.assert_array_equal(zarrkit.open_group("*.nc")["inner/t"][:], wanted.t)
    with pytest.raises(OSError, match="run.* differs"):
        zarrkit.open_group("*.nc")["odd"]


def test_nothing_is_written_and_nothing_is_no_dataset():
    save(a=FIRST)
    for source in "*.nc", ["a.nc"]:
        with pytest.raises(ValueError, match="read-only"):
            zarrkit.open_group(source, "r+")
    for source in "z*.nc", "z*":
        with pytest.raises(FileNotFoundError, match="no file matches"):
            zarrkit.copy(source, "copy.zarr")
    with pytest.raises(ValueError, match="empty"):
        ours([])
    with pytest.raises(FileNotFoundError, match="b.nc"):
        ours(["a.nc", "b.nc"])
    zarrkit.create_array("run[1]", shape=2, dtype="i1", fill_value=7)
    assert pickle.loads(pickle.dumps(zarrkit.open_array("run[1]")))[1] == 7


def in_a_new_process(code, pickled):
    script = f"import pickle, sys, os; pickled = sys.stdin.buffer.read(); {code}"
    return subprocess.run([sys.executable, "-c", script], input=pickled, capture_output=True, check=False)


def test_a_process_reads_the_headers_once_for_each_opening():
    save(b=LATER, c=maps(DAYS[6:], RNG))
    before = zarrkit.open_array("*.nc/t")
    pickled = pickle.dumps(before)
    # A second opening would stumble over this file.
    twice = "pickle.loads(pickled); open('x.nc', 'w'); print(pickle.loads(pickled).shape); os.remove('x.nc')"
    assert in_a_new_process(twice, pickled).stdout.strip() == b"(6, 4, 3)"

    save(a=FIRST)
    assert zarrkit.open_array("*.nc/t").shape == (9, 4, 3)
    assert pickle.loads(pickled).shape == (6, 4, 3)
    assert zarrkit.stats(before).count == 6 * 4 * 3
    assert b"open them again" in in_a_new_process("pickle.loads(pickled)", pickled).stderr

    save(b=LATER + 1)
    with pytest.raises(OSError, match="has changed"):
        before[0]
    np.testing.assert_array_equal(zarrkit.open_array("*.nc/t")[3:6], LATER.t + 1)


def test_a_conversion_runs_on_worker_processes():
    from distributed import Client

    archives.packed(Path(), RNG)
    with Client(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None):
        ours(chunks={"time": 20, "lat": -1, "lon": -1}).to_zarr("copy.zarr")
    assert_same(xr.open_zarr("copy.zarr").load(), expected())


@pytest.mark.parametrize("source", ["a.nc", "*.nc"])
def test_a_resumed_copy_has_the_files_as_they_are_now(source):
    def write(name, ds):
        ds.to_netcdf(name, encoding={"t": {"zlib": True, "chunksizes": (1, 4, 3)}})

    write("a.nc", FIRST)
    write("b.nc", LATER)
    # A folder in place of the last chunk of `a.nc` stops the copy there.
    Path("copy.zarr/t/c/2/0/0/in").mkdir(parents=True)
    with pytest.raises(OSError, match="c/2/0/0"):
        zarrkit.copy(source, "copy.zarr")
    assert Path("copy.zarr/t/c/0/0/0").exists()
    os.removedirs("copy.zarr/t/c/2/0/0/in")
    write("a.nc", FIRST.copy(data={"t": FIRST.t.values + 1}))
    zarrkit.copy(source, "copy.zarr", resume=True)
    assert_same(xr.open_zarr("copy.zarr", consolidated=False).load(), expected(source))


def test_a_file_on_a_server_needs_no_extension(tmp_path):
    FIRST.to_netcdf("day")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/day"
        try:
            np.testing.assert_array_equal(zarrkit.open_array(f"{url}/t")[:], FIRST.t)
            assert_same(copied(url), FIRST)
        finally:
            server.shutdown()
