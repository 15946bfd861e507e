"""Corrections by label, and the values and types that an update or an append must keep."""

import itertools
import multiprocessing

import cftime
import dask.array
import icechunk
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
import zarrkit
from climate import FORMATS, MONTHLY, assert_holds, steps, weather
from support import Dying, files

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")


def days(values, start="2024-01-01", encoding=None, **attrs):
    variable = xr.Variable("time", values, attrs, encoding)
    return xr.Dataset({"v": variable}, {"time": pd.date_range(start, periods=len(values))})


def opened(store, **options):
    return xr.open_zarr(store, chunks=None, **options).load()


def corrected_week(whole):
    week = steps(whole, -8, None)
    return week.assign(t=week.t - 1, wind=week.rain * 2, gusts=week["count"] % 7)


@pytest.mark.parametrize("layout", FORMATS)
def test_a_week_is_corrected_with_a_new_day_and_new_variables(place, layout):
    store, options = place
    whole = weather(("2024-01-01", 35))
    zarrkit.append_dataset(steps(whole, 0, 34), store, storage_options=options, **layout)
    week = corrected_week(whole)
    for added in {"time": 1}, {}:
        assert zarrkit.update_dataset(week, store, storage_options=options, **layout) == added
        assert_holds(store, week.combine_first(whole), storage_options=options)
    assert zarrkit.verify(store, storage_options=options) == []
    if "shards" in layout:
        assert zarr.open_array(f"{store}/gusts", storage_options=options).write_chunk_sizes == ((31, 4),)


def test_icechunk_takes_corrections_in_month_shards():
    repository = icechunk.Repository.create(icechunk.in_memory_storage())
    whole = weather(("2024-01-01", 35))
    week = corrected_week(whole)
    for write, given in (zarrkit.append_dataset, steps(whole, 0, 34)), (zarrkit.update_dataset, week):
        session = repository.writable_session("main")
        write(given, session.store, **MONTHLY)
        session.commit("more")
    found = opened(repository.readonly_session("main").store, consolidated=False)
    xr.testing.assert_allclose(found, week.combine_first(whole))


def test_cells_that_get_no_value_are_missing_whatever_the_fill_value(tmp_path):
    whole = weather(("2024-01-01", 3))[["t", "rain"]]
    whole.isel(time=slice(2), lon=slice(3)).to_zarr(tmp_path)
    assert zarr.open_array(tmp_path / "t").fill_value == 0
    part = whole[["rain"]].isel(time=[2], lon=[3, 2], lat=[4, 1])
    part = part.assign(ok=part.rain > 1, note=("time", ["late"]), z=part.rain * 1j)
    assert zarrkit.update_dataset(part, tmp_path) == {"time": 1, "lon": 1}
    found = opened(tmp_path)
    assert found.note.values.tolist() == ["", "", "late"]
    expected = (
        part.drop_vars("note").combine_first(whole.isel(time=slice(2), lon=slice(3))).reindex_like(found)
    )
    xr.testing.assert_allclose(found.drop_vars("note"), expected.assign(ok=expected.ok.astype("f4")))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda ds: ds.assign(t=ds.t + 900), '"t" cannot hold'),
        (lambda ds: ds.drop_vars("count"), '"count" would have cells with no value'),
        (lambda ds: ds.isel(time=[1, 1]), "2024-01-02 twice"),
        (lambda ds: ds.assign_coords(time=ds.time - pd.Timedelta("1h")), "out of order"),
        (lambda ds: ds.assign_coords(lon=ds.lon - 360), "out of order"),
        (lambda ds: ds.assign_coords(lon=ds.lon + 360), "round more than once"),
        (lambda ds: ds.assign_coords(lon=[350, 350.5, 351, np.nextafter(351.5, 400)]), "nearly the stored"),
        (lambda ds: ds.assign_coords(height=10.0), '"height" is stored with other values'),
        (lambda ds: ds.isel(lat=[0]).drop_vars("lat"), '"lat" has the length 1'),
        (lambda ds: ds.assign(t=ds.t.isel(lat=0, drop=True)), "has the dimensions"),
        (lambda ds: ds.assign(t=ds.t.assign_attrs(units="degC")), "has the units"),
        (lambda ds: ds.assign(odd=("time", np.array([{}] * 4))), "Python objects"),
        (lambda ds: ds.assign_coords(time=ds.indexes["time"].as_unit("ns").tz_localize("UTC")), "time zone"),
    ],
)
def test_an_update_that_does_not_fit_writes_nothing(tmp_path, spoil, message):
    whole = weather(("2024-01-01", 4))
    zarrkit.update_dataset(steps(whole, 0, 3), tmp_path, **MONTHLY)
    before = files(tmp_path)
    with pytest.raises(ValueError, match=message):
        zarrkit.update_dataset(spoil(whole.assign(rain=whole.rain + 1, wind=whole.rain)), tmp_path)
    assert files(tmp_path) == before


def test_a_label_that_the_stored_type_would_turn_into_another_is_refused(tmp_path):
    zarrkit.update_dataset(xr.Dataset({"v": ("day", [1.0])}, {"day": np.array([20240100], "f4")}), tmp_path)
    with pytest.raises(ValueError, match="too coarse"):
        zarrkit.update_dataset(xr.Dataset({"v": ("day", [2.0])}, {"day": [20240101.0]}), tmp_path)


def test_stations_and_levels_grow_by_name_and_a_new_coordinate_is_one(tmp_path):
    whole = xr.Dataset(
        {"t": (("level", "station"), np.arange(9.0).reshape(3, 3))},
        {"level": [850, 700, 500], "station": np.array(["Oslo", "Bern", "Reykjavík"], object)},
    )
    zarrkit.append_dataset(whole.isel(level=[0, 1], station=[0]), tmp_path, "station")
    assert zarrkit.append_dataset(whole.isel(level=[1, 0]), tmp_path, "station") == 2
    whole = whole.assign_coords(height=("station", [23.0, 540, 61]))
    assert zarrkit.update_dataset(whole.sel(level=500), tmp_path) == {"level": 1}
    xr.testing.assert_identical(opened(tmp_path), whole)


def test_text_may_get_longer(tmp_path):
    for day, text in ("2024-01-01", "RA"), ("2024-01-02", "+TSRA"):
        zarrkit.append_dataset(days([text], day), tmp_path)
    assert opened(tmp_path).v.values.tolist() == ["RA", "+TSRA"]


def test_a_coordinate_is_not_changed_under_the_steps_that_it_describes(tmp_path):
    def day(number, names):
        return xr.Dataset(
            {"t": (("time", "station"), [[1.0, 2]])}, {"time": [number], "name": ("station", names)}
        )

    zarrkit.update_dataset(day(1, ["Oslo", "Rome"]), tmp_path)
    for number in 1, 2:
        with pytest.raises(ValueError, match='"name" is stored with other values; a coordinate'):
            zarrkit.update_dataset(day(number, ["Rome", "Oslo"]), tmp_path)
    zarrkit.update_dataset(day(1, ["Oslo", "Roma"])[["name"]], tmp_path)
    xr.testing.assert_equal(opened(tmp_path), day(1, ["Oslo", "Roma"]))


@pytest.mark.parametrize("is_cf", [False, True])
def test_a_raster_keeps_its_coordinate_system_its_transform_and_its_flags(tmp_path, is_cf):
    def tile(left, zone=32, flags="land sea"):
        mapping = {"crs_wkt": f"UTM {zone}", "GeoTransform": f"{left} 10 0 100 0 -10"}
        if is_cf:
            mapping |= {
                "grid_mapping_name": "transverse_mercator",
                "longitude_of_central_meridian": 6 * zone - 183,
            }
        band = (("y", "x"), np.ones((2, 2)), {"grid_mapping": "crs", "flag_meanings": flags})
        return xr.Dataset(
            {"b": band}, {"y": [95.0, 85], "x": [left + 5.0, left + 15], "crs": ((), 0, mapping)}
        )

    zarrkit.update_dataset(tile(0), tmp_path)
    for other, message in [
        (tile(20, zone=33), '"crs" has the'),
        (tile(50), "GeoTransform cannot describe"),
        (tile(20, flags="sea land"), "flag_meanings"),
    ]:
        with pytest.raises(ValueError, match=message):
            zarrkit.update_dataset(other, tmp_path)
    assert zarrkit.update_dataset(tile(20), tmp_path) == {"x": 2}


def test_a_group_goes_by_the_coordinate_that_it_inherits(tmp_path):
    below = xr.Dataset({"v": ("x", [1.0, 2, 3])}, {"x": [10, 20, 30]})
    xr.DataTree.from_dict({"/": below[["x"]], "/a": below}).to_zarr(tmp_path)
    zarrkit.update_dataset(below.isel(x=[2, 1, 0]) * 2, tmp_path, path="a")
    with pytest.raises(ValueError, match="cannot grow"):
        zarrkit.update_dataset(below.assign_coords(x=[20, 30, 40]), tmp_path, path="a")
    assert xr.open_datatree(tmp_path, engine="zarr")["a"].v.values.tolist() == [2, 4, 6]


def test_a_lazy_source_may_be_made_of_the_cells_that_it_replaces(tmp_path):
    pair = days([1.0, 2.0]).assign(w=("time", [3.0, 4.0]))
    zarrkit.append_dataset(pair, tmp_path)
    zarrkit.update_dataset(xr.open_zarr(tmp_path).rename(v="w", w="v"), tmp_path)
    xr.testing.assert_equal(opened(tmp_path), pair.rename(v="w", w="v"))


def test_what_a_lazy_source_raises_reaches_the_caller(tmp_path):
    def fail(_):
        raise KeyError("gone")

    with pytest.raises(KeyError, match="gone"):
        zarrkit.append_dataset(days(dask.array.ones(2).map_blocks(fail, dtype="f8")), tmp_path)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    ("numbers", "attrs"),
    [
        (np.array([2**63 + 1, 2**63 + 2, 0], "u8"), {"_FillValue": np.uint64(0)}),
        (np.array([2**60 + 1, -1, 2**60 + 2]), {"missing_value": -1, "scale_factor": 0.1}),
        (np.array([-56, -1, 3], "i1"), {"_Unsigned": "true"}),
        (np.array([0.1, 0.7, np.nan], "f4"), {"scale_factor": np.float32(0.3), "add_offset": 1e6}),
        (np.array([60.1, 61, 62]), {"units": "seconds since 2019-04-02 22:00:02 0:00"}),
        (np.array([3, 4, 5]), {"units": "days since sowing"}),
        (np.array([3, 4, 5]), {"units": "days since 01-01-1970"}),
    ],
)
def test_numbers_that_come_undecoded_are_stored_as_they_are(tmp_path, zarr_format, numbers, attrs):
    whole = days(numbers, **attrs)
    for stop in 1, 3, 3:
        zarrkit.append_dataset(steps(whole, 0, stop), tmp_path, zarr_format=zarr_format)
    found = opened(tmp_path, decode_cf=False).v
    np.testing.assert_array_equal(found, numbers, strict=True)
    assert {name: found.attrs[name] for name in attrs} == attrs


@pytest.mark.parametrize(
    "whole",
    [
        xr.decode_cf(days(np.array([2.5, -999], "f4"), missing_value=np.float32(-999))),
        xr.decode_cf(days(np.array([1, -56], "i1"), _Unsigned="true")),
        xr.decode_cf(days(np.array([-1, -56], "i1"), _Unsigned="true", _FillValue=np.int8(-1))),
        days(np.array(["Oslo", "Tromsø"], object), encoding={"dtype": "S1", "_Encoding": "utf-8"}),
        days(np.array([b"ab", b"c"])),
        days(pd.Categorical(["a", "b"])).astype(object),
        days(np.array([1 + 2j, np.nan])),
        days([True, False]),
        days(pd.to_timedelta([24, None], "h")),
        days(pd.to_datetime(["2024-01-01", "2024-01-01T00:00:01"], format="ISO8601")),
        days(pd.to_datetime(["2024-01-01", None]), encoding={"dtype": "M8[ms]"}),
        days([cftime.Datetime360Day(2000, 2, 30), cftime.Datetime360Day(1, 1, 1, 6)]),
    ],
)
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_what_the_first_day_creates_takes_the_second(tmp_path, whole, zarr_format):
    for day in 0, 1, 1:
        zarrkit.append_dataset(whole.isel(time=[day]), tmp_path, zarr_format=zarr_format)
    xr.testing.assert_equal(opened(tmp_path), whole)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.array([1], "i2"), days([1.4], "2024-01-02", {"dtype": "i2", "scale_factor": 0.1})),
        (np.array([1], "i2"), days(np.array([14], "i2"), "2024-01-02", scale_factor=0.1)),
        (np.array([1], "f4"), days([20240102123], "2024-01-02")),
        (np.array([1], "u1"), days([-1], "2024-01-02")),
        (np.array([b"ab"]), days(["abc"], "2024-01-02")),
        (np.array([1.0]), days(["1"], "2024-01-02")),
        (np.array([1.0]), days([1j], "2024-01-02")),
    ],
)
def test_a_value_that_the_stored_type_would_change_is_refused(tmp_path, first, second):
    zarrkit.append_dataset(days(first), tmp_path)
    before = files(tmp_path)
    with pytest.raises(ValueError, match="cannot hold"):
        zarrkit.append_dataset(second, tmp_path)
    assert files(tmp_path) == before


def test_zarrs_own_types_of_time_grow(tmp_path):
    whole = days(pd.to_timedelta([1, 90], "min"))
    group = zarr.open_group(tmp_path, mode="w")
    for name, dtype in ("time", "M8[D]"), ("v", "m8[m]"):
        group.create_array(name, data=whole[name].values[:1].astype(dtype), dimension_names=["time"])
    assert zarrkit.append_dataset(whole, tmp_path) == 1
    for name in ("time", "v"):
        np.testing.assert_array_equal(zarr.open_array(tmp_path / name)[:], whole[name])


def test_forecasts_with_scalar_times_add_up_as_in_concat(tmp_path):
    def run(day):
        start, step = np.datetime64(day, "ns"), pd.to_timedelta([6, 12], "h")
        coordinates = {"time": start, "step": step, "valid_time": ("step", start + step), "number": 0}
        return xr.Dataset({"v": ("step", [1.0, 2])}, coordinates)

    runs = [run("2024-01-01"), run("2024-01-02")]
    assert [zarrkit.append_dataset(it, tmp_path) for it in runs] == [1, 1]
    expected = xr.concat(runs, "time", data_vars="all", coords="different", compat="equals")
    xr.testing.assert_identical(opened(tmp_path), expected)


def test_the_steps_of_a_forecast_have_their_own_valid_times(tmp_path):
    start, lags = np.datetime64("2024-01-01", "ns"), pd.to_timedelta([0, 6], "h")
    runs = [xr.Dataset({"v": 1.0}, {"time": start, "step": lag, "valid_time": start + lag}) for lag in lags]
    assert [zarrkit.append_dataset(it, tmp_path, "step") for it in runs] == [1, 1]
    expected = xr.concat(runs, "step", data_vars="all", coords="different", compat="equals")
    xr.testing.assert_identical(opened(tmp_path), expected)


def test_what_xarray_has_packed_and_dated_is_known_as_a_repeat(tmp_path):
    """It packs `float32` in single precision, and its dates keep the rounding errors of float days."""
    values = np.random.default_rng(1).normal(280, 30, (48, 200)).astype("f4")
    units = {"units": "days since 1850-01-01", "calendar": "standard"}
    raw = xr.Dataset({"t": (("time", "x"), values)}, {"time": ("time", 63000 + np.arange(48) / 24, units)})
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
    steps(raw, 0, 40).to_zarr(tmp_path, encoding={"t": packing})
    assert zarrkit.append_dataset(xr.decode_cf(raw), tmp_path) == 8
    assert (
        zarrkit.update_dataset(xr.decode_cf(raw, decode_times=xr.coders.CFDatetimeCoder(True)), tmp_path)
        == {}
    )
    np.testing.assert_allclose(opened(tmp_path, decode_times=False).time, raw.time, rtol=1e-15)


@pytest.mark.filterwarnings(
    "ignore:only the first", "ignore:Object at", "ignore:.*is left out", "ignore:the values of"
)
@pytest.mark.parametrize("layout", FORMATS)
def test_an_update_that_stops_at_any_write_shows_old_or_new_values_and_is_finished(tmp_path, layout):
    whole = weather(("2024-01-30", 3))[["t"]].drop_vars("height")
    old = whole.isel(time=slice(2), lon=slice(3))
    new = whole.assign(t=whole.t + 1, wind=whole.t.astype("f4"))
    for lives in itertools.count():
        store = zarr.storage.MemoryStore()
        zarrkit.append_dataset(old, store, **layout)
        dying = Dying(store)
        dying.lives = lives
        try:
            zarrkit.update_dataset(new, dying, **layout)
            break
        except OSError:
            pass
        zarrkit.copy(store, tmp_path / str(lives))
        for seen in (
            opened(store),
            opened(tmp_path / str(lives)),
            xr.open_dataset(store, engine="zarrkit", consolidated=False),
        ):
            is_right = [abs(seen.t - it.t.reindex_like(seen)) < 1e-9 for it in (old, new)]
            assert (is_right[0] | is_right[1] | new.t.isnull()).all()
            if "wind" in seen:
                xr.testing.assert_equal(seen.wind, new.wind.reindex_like(seen))
        if "wind" not in seen and seen.sizes == old.sizes:
            # Another job clears up, and what it cannot know to be left over harms no reader.
            zarrkit.update_dataset(old, store)
            assert opened(store).sizes == old.sizes
        zarrkit.update_dataset(new, store, **layout)
        assert_holds(store, new)
    assert lives >= 10


SQUARE = xr.Dataset(
    {name: (("y", "x"), np.arange(36.0).reshape(6, 6)) for name in "ab"},
    {"y": np.arange(6), "x": np.arange(6)},
)


def grow(store, options, dim):
    for step in range(2, 6):
        part = SQUARE.isel({"y": [0, 1], "x": [0, 1], dim: [step]})
        zarrkit.update_dataset(part, store, storage_options=options)


def test_jobs_that_grow_different_dimensions_wait_for_each_other(place):
    store, options = place
    zarrkit.update_dataset(SQUARE.isel(y=[0, 1], x=[0, 1]), store, storage_options=options)
    jobs = [multiprocessing.get_context("spawn").Process(target=grow, args=(*place, dim)) for dim in "xyx"]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert [job.exitcode for job in jobs] == [0, 0, 0]
    assert_holds(store, SQUARE.where((SQUARE.x < 2) | (SQUARE.y < 2)), storage_options=options)
