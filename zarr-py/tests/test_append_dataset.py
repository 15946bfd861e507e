"""The call of a daily job, checked through xarray's own engine."""

import itertools
import multiprocessing
import os
import pickle
import signal
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
import zarrkit
from climate import FORMATS, MONTHLY, assert_holds, steps, weather
from support import Dying, files


@pytest.mark.parametrize("layout", FORMATS)
def test_days_add_up_and_repeats_are_skipped(tmp_path, layout):
    whole = weather(("2024-01-29", 40))
    spans = [(0, 1), (0, 1), (1, 2), (1, 6), (6, 40), (3, 9), (0, 40)]
    added = [zarrkit.append_dataset(steps(whole, *span), tmp_path, **layout) for span in spans]
    assert added == [1, 0, 1, 4, 34, 0, 0]
    assert zarrkit.append_dataset(whole.isel(time=[2, 30]), tmp_path) == 0
    assert_holds(tmp_path, whole)
    assert zarr.open_array(tmp_path / "t").dtype == np.int16
    assert zarrkit.verify(tmp_path) == []


@pytest.mark.parametrize(
    ("start", "count", "freq", "calendar", "period"),
    [
        ("2024-01-29", 70, "D", None, "month"),
        ("2023-12-30 06:00", 200, "6h", None, "month"),
        ("2023-12-31 12:30", 30, "h", None, "year"),
        ("2024-02-27 12:00", 40, "D", "noleap", "month"),
        ("1850-02-29", 70, "D", "360_day", "month"),
        ("1900-02-20", 45, "D", "julian", "month"),
        ("1582-09-25", 60, "D", "standard", "month"),
        ("2001-03-01", 30, "MS", "noleap", "year"),
    ],
)
def test_shards_are_the_periods_of_the_calendar(tmp_path, start, count, freq, calendar, period):
    times = xr.date_range(
        start, periods=count, freq=freq, calendar=calendar or "standard", use_cftime=bool(calendar)
    )
    whole = weather(times)
    for span in [(0, 2), (2, 3), (3, count)]:
        zarrkit.append_dataset(steps(whole, *span), tmp_path, chunks={"time": 1}, shards={"time": period})
    assert_holds(tmp_path, whole, decode_times=xr.coders.CFDatetimeCoder(use_cftime=bool(calendar)))
    periods = itertools.groupby(times, lambda time: (time.year, period == "month" and time.month))
    expected = tuple(len(list(group)) for _, group in periods)
    assert zarr.open_array(tmp_path / "t").write_chunk_sizes == (expected, (5,), (4,))
    assert zarr.open_array(tmp_path / "rain").write_chunk_sizes == ((4,), expected, (5,))


def test_files_with_encodings_of_their_own_take_the_stored_ones(tmp_path):
    whole = weather(("2024-01-01", 3))
    whole["time_bnds"] = ("time", "nv"), np.stack([whole.time, whole.time + np.timedelta64(1, "D")], axis=1)
    whole.time.attrs["bounds"] = "time_bnds"
    for day, options in enumerate([{}, {"decode_cf": False}, {"decode_coords": "all"}]):
        encoding = {
            "t": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 270.0 + day, "_FillValue": -9999 - day},
            "time": {"units": f"hours since 200{day}-01-01 00:00:00.0"},
        }
        steps(whole, day, day + 1).to_netcdf(tmp_path / "day.nc", engine="h5netcdf", encoding=encoding)
        with xr.open_dataset(tmp_path / "day.nc", **options) as given:
            zarrkit.append_dataset(
                given.transpose(*list(given.dims)[::-1]) if day else given, tmp_path / "a", **MONTHLY
            )
    assert_holds(tmp_path / "a", whole)
    assert zarr.open_array(tmp_path / "a/t").attrs["add_offset"] == 270


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_store_from_xarray_grows_by_lazy_data_and_single_steps(tmp_path, zarr_format):
    whole = weather(("2024-01-01", 9)).assign(note=("time", np.array(list("abcdefghi"), object)))
    steps(whole, 0, 3).to_zarr(tmp_path, zarr_format=zarr_format)
    assert zarrkit.append_dataset(steps(whole, 2, 8).chunk(time=4, lat=2), tmp_path) == 5
    assert zarrkit.append_dataset(whole.isel(time=8), tmp_path) == 1
    assert_holds(tmp_path, whole)


def with_first_value(dataset, value):
    dataset = dataset.copy(deep=True)
    dataset.t[0, 1, 1] = value
    return dataset


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda ds: with_first_value(steps(ds, 2, 5), 1.0),
            '"t" is stored with other values at time 2024-01-03',
        ),
        (lambda ds: ds.isel(time=[4, 3]), "2024-01-04 cannot follow 2024-01-05"),
        (lambda ds: ds.isel(time=[3, 3]), "out of order"),
        (lambda ds: weather(("2023-12-31", 6)), "2023-12-31 cannot follow 2024-01-03"),
        (lambda ds: ds.assign_coords(lon=ds.lon + 1), '"lon" is stored with other values'),
        (lambda ds: ds.assign_coords(height=10.0), '"height" is stored with other values'),
        (lambda ds: ds.isel(lat=slice(3)), '"lat" has the length 3'),
        (lambda ds: ds.drop_vars("rain"), '"rain" is not among the new ones'),
        (lambda ds: ds.assign(t=ds.t.assign_attrs(units="degC")), "has the units"),
        (lambda ds: with_first_value(steps(ds, 3, 5), 900.0), '"t" cannot hold'),
        (lambda ds: with_first_value(steps(ds, 3, 5), 280 - 327.67), '"t" cannot hold'),
        (lambda ds: steps(ds, 3, 5).convert_calendar("noleap"), "calendar|cannot hold"),
        (lambda ds: steps(ds, 3, 5).assign(count=lambda part: part["count"] + 0.25), "cannot hold"),
        (lambda ds: steps(ds, 3, 5).assign(rain=lambda part: part.rain.astype("f8") * 1e300), "cannot hold"),
        (lambda ds: ds.rename(rain="mm/h"), "no slash"),
        (lambda ds: ds.drop_vars("time"), "needs a coordinate"),
        (lambda ds: ds.rename(time="step"), 'no dimension "time"; choose from lat, lon, step'),
    ],
)
def test_what_does_not_fit_is_refused_before_any_write(tmp_path, spoil, message):
    whole = weather(("2024-01-01", 5))
    zarrkit.append_dataset(steps(whole, 0, 3), tmp_path, **MONTHLY)
    before = files(tmp_path)
    with pytest.raises(ValueError, match=message):
        zarrkit.append_dataset(spoil(whole), tmp_path)
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chunks": {"tim": 1}}, 'no dimension "tim"; choose from lat, lon, time'),
        ({"shards": {"lat": "month"}}, "no coordinate of dates"),
        ({"chunks": {"time": 2}, "shards": {"time": "month"}}, "cannot create"),
        ({"zarr_format": 2, **MONTHLY}, "v2 has no shards"),
    ],
)
def test_a_wrong_layout_creates_nothing(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        zarrkit.append_dataset(weather(("2024-01-01", 2)), tmp_path / "a", **options)
    assert not (tmp_path / "a").exists()


def test_hours_that_come_one_by_one_are_kept_and_a_broken_calendar_is_told(tmp_path):
    whole = weather(("2024-01-01", 2, "h"))
    zarrkit.append_dataset(steps(whole, 0, 1), tmp_path / "a", **MONTHLY)
    with pytest.warns(UserWarning, match="no longer follow the calendar"):
        zarrkit.append_dataset(steps(whole, 1, 2), tmp_path / "a")
    assert_holds(tmp_path / "a", whole)
    steps(whole, 0, 1).to_zarr(tmp_path / "b")
    with pytest.raises(ValueError, match="finer units"):
        zarrkit.append_dataset(steps(whole, 1, 2), tmp_path / "b")


@pytest.mark.parametrize(
    "axis",
    [
        pd.to_timedelta([0, 6, 7], unit="h"),
        xr.Variable("time", [0.5, 1.5, 2.5], {"units": "months since 1960-01-01"}),
        [10, 20, 30],
    ],
)
def test_an_axis_with_no_dates_grows_too(tmp_path, axis):
    whole = xr.Dataset({"t": ("time", [1.0, 2.0, 3.0])}, {"time": axis})
    assert [zarrkit.append_dataset(steps(whole, 0, stop), tmp_path) for stop in (1, 3, 3)] == [1, 2, 0]
    xr.testing.assert_equal(xr.open_zarr(tmp_path, decode_times=False, decode_timedelta=True), whole)


@pytest.mark.parametrize("layout", FORMATS)
def test_an_append_may_bring_a_new_variable(tmp_path, layout):
    whole = weather(("2024-01-30", 4))
    zarrkit.append_dataset(steps(whole, 0, 2), tmp_path, **layout)
    more = steps(whole.assign(wind=whole.rain, gusts=whole["count"], sea=~whole.land), 1, 4)
    assert [zarrkit.append_dataset(more, tmp_path, **layout) for _ in range(2)] == [2, 0]
    assert_holds(tmp_path, more.combine_first(whole).assign(land=whole.land, sea=more.sea))


def test_a_type_that_is_given_replaces_the_packing_of_the_first_file(tmp_path):
    whole = weather(("2024-01-01", 2))
    zarrkit.append_dataset(steps(whole, 0, 1), tmp_path, encoding={"t": {"dtype": "float64"}})
    whole.t[1, 1, 1] = 900.123
    zarrkit.append_dataset(whole, tmp_path)
    assert_holds(tmp_path, whole)


def test_a_tree_grows_only_where_each_group_has_its_own_times(tmp_path):
    whole = weather(("2024-01-01", 3))
    tree = xr.DataTree.from_dict({"/": steps(whole, 0, 2), "/a": steps(whole, 0, 2)})
    tree.to_zarr(tmp_path / "inherited")
    with pytest.raises(ValueError, match="would have to grow too"):
        zarrkit.append_dataset(whole, tmp_path / "inherited")
    tree.to_zarr(tmp_path / "own", write_inherited_coords=True)
    for path in ("", "a"):
        zarrkit.append_dataset(whole, tmp_path / "own", path=path)
    xr.testing.assert_allclose(xr.open_datatree(tmp_path / "own", engine="zarr")["a"].to_dataset(), whole)


def test_a_lossy_filter_does_not_make_a_repeat_differ(tmp_path):
    whole = weather(("2024-01-01", 3))
    encoding = {"rain": {"filters": [zarr.codecs.numcodecs.BitRound(keepbits=5)]}}
    assert zarrkit.append_dataset(steps(whole, 0, 2), tmp_path, encoding=encoding) == 2
    assert zarrkit.append_dataset(whole, tmp_path) == 1
    error = abs(xr.open_zarr(tmp_path).rain / whole.rain - 1).max()
    assert 2**-9 < error <= 2**-6


@pytest.mark.filterwarnings("ignore:only the first")
@pytest.mark.parametrize("layout", FORMATS)
@pytest.mark.parametrize("stored", [0, 2])
def test_a_call_that_stops_at_any_write_shows_no_missing_data_and_is_finished(layout, stored):
    whole = weather(("2024-01-30", 4)).drop_vars(["count", "land"])
    for lives in itertools.count():
        store = zarr.storage.MemoryStore()
        if stored:
            zarrkit.append_dataset(steps(whole, 0, stored), store, **layout)
        dying = Dying(store)
        dying.lives = lives
        try:
            zarrkit.append_dataset(steps(whole, 0, 3), dying, **layout)
            break
        except OSError:
            pass
        for engine, consolidated in [("zarr", True), ("zarrkit", False)] if stored else []:
            seen = xr.open_dataset(store, engine=engine, consolidated=consolidated)
            assert seen.sizes["time"] >= stored
            xr.testing.assert_allclose(seen, steps(whole, 0, seen.sizes["time"]))
        zarrkit.append_dataset(whole, store, **layout)
        assert_holds(store, whole)
    assert lives >= 7


def test_values_with_no_time_give_way_to_the_next_call(tmp_path):
    whole = weather(("2024-01-01", 3))
    zarrkit.append_dataset(steps(whole, 0, 2), tmp_path, **MONTHLY)
    zarrkit.open_array(tmp_path / "t", "r+").append(np.ones((2, 5, 4)))
    with pytest.warns(UserWarning, match="have been removed"):
        zarrkit.append_dataset(steps(whole, 2, 3), tmp_path)
    assert_holds(tmp_path, whole)


def job(store, options, days, results):
    added = 0
    for day in range(days):
        given = weather((pd.Timestamp("2024-01-28") + pd.Timedelta(days=day), 1))
        given.time.encoding["units"] = f"hours since 2000-01-{os.getpid() % 28 + 1}"
        added += zarrkit.append_dataset(given, store, storage_options=options, **MONTHLY)
    results.put(added)


def test_racing_jobs_store_each_day_once(place):
    context = multiprocessing.get_context("spawn")
    results = context.Queue()
    jobs = [context.Process(target=job, args=(*place, 6, results)) for _ in range(3)]
    for process in jobs:
        process.start()
    for process in jobs:
        process.join()
    assert [process.exitcode for process in jobs] == [0, 0, 0]
    assert sum(results.get() for _ in jobs) == 6
    assert_holds(place[0], weather(("2024-01-28", 6)), storage_options=place[1])


def append_until_paused(given, url, options):
    zarrkit.append_dataset(pickle.loads(given), url, storage_options=options)


def test_a_job_that_is_paused_and_overtaken_spoils_nothing(s3):
    url, options = s3
    whole = weather(("2024-01-28", 4))
    many = whole.assign({f"v{number}": whole.rain + number for number in range(30)})
    zarrkit.append_dataset(steps(many, 0, 2), url, storage_options=options, **MONTHLY)
    stale = steps(many, 2, 3).assign(t=steps(many, 2, 3).t + 1)
    paused = multiprocessing.get_context("spawn").Process(
        target=append_until_paused, args=(pickle.dumps(stale), url, options)
    )
    paused.start()
    while zarrkit.open_array(f"{url}/count", storage_options=options).shape == (2,):
        assert paused.is_alive()
        time.sleep(0.002)
    os.kill(paused.pid, signal.SIGSTOP)
    try:
        assert zarrkit.open_array(f"{url}/time", storage_options=options).shape == (2,)
        assert zarrkit.append_dataset(many, url, storage_options=options) == 2
    finally:
        os.kill(paused.pid, signal.SIGCONT)
        paused.join()
    assert paused.exitcode == 1
    assert_holds(url, many, storage_options=options)
    assert zarrkit.verify(url, storage_options=options) == []
