"""Axes that grow by a calendar. cftime gives the expected edges."""

import json
import pickle
from collections import Counter
from datetime import UTC, date, datetime

import cftime
import numpy as np
import pytest
import zarr
import zarrkit

FIELD = "zarrkit.dimensions"
CALENDARS = [
    "proleptic_gregorian",
    "standard",
    "gregorian",
    "julian",
    "noleap",
    "365_day",
    "all_leap",
    "366_day",
    "360_day",
]


def daily(path, days=0):
    shards = (zarrkit.months("2023-01-01"),)
    return zarrkit.create_array(path, shape=(days,), dtype="i2", chunks=(1,), shards=shards)


def field(path):
    return json.loads((path / "zarr.json").read_text()).get(FIELD)


def test_seventy_appends_through_fresh_handles(tmp_path):
    daily(tmp_path)
    for day in range(70):
        zarrkit.open_array(tmp_path, "r+").append([day])
    theirs = zarr.open_array(tmp_path)
    assert theirs.write_chunk_sizes == ((31, 28, 11),)
    assert theirs[...].tolist() == list(range(70))


@pytest.mark.parametrize("name", CALENDARS)
@pytest.mark.parametrize("start", [(1499, 12, 30), (1582, 10, 4), (1582, 10, 20), (1896, 1, 1)])
def test_edges_are_cftimes(tmp_path, name, start):
    first = cftime.datetime(*start, calendar=name)
    # Longer than a cycle of 400 years, where that follows the Julian years.
    count = 190_000 if start[0] == 1499 else 4000
    days = cftime.num2date(np.arange(count), f"days since {first}", name)
    edges = (zarrkit.months(first), zarrkit.years("{}-{}-{}@{}".format(*start, name)))
    zarrkit.create_array(tmp_path, shape=(0, 0), dtype="u1", chunks=edges)
    array = zarrkit.open_array(tmp_path, "r+")
    array.resize((count, count))
    months = Counter((day.year, day.month) for day in days)
    years = Counter(day.year for day in days)
    assert array.write_chunk_sizes == (tuple(months.values()), tuple(years.values()))


@pytest.mark.parametrize(
    "start",
    [
        "20230102",
        " 2023-1-2 00:00:00 ",
        "2023-01-02T00:00:00+02:00",
        date(2023, 1, 2),
        datetime(2023, 1, 2, tzinfo=UTC),
        np.datetime64("2023-01-02", "ns"),
        cftime.DatetimeProlepticGregorian(2023, 1, 2),
    ],
)
def test_a_start_can_be_written_in_many_ways(start):
    assert zarrkit.months(start) == zarrkit.Calendar("months", 2023, 1, 2, 1)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("2023-02-30", "not a date"),
        ("2024-02-29@noleap", "not a date"),
        ("1582-10-10@standard", "not a date"),
        ("2023-01-01T12:00", "midnight"),
        (cftime.Datetime360Day(2023, 2, 30, 12), "midnight"),
        ("2023-01-01@lunar", "360_day"),
        ("01-02-03", "YYYY-MM-DD"),
    ],
)
def test_a_bad_start_is_refused(start, cause):
    with pytest.raises(ValueError, match=cause):
        zarrkit.months(start)


def test_zarr_python_works_on_the_array_and_keeps_the_field(tmp_path):
    daily(tmp_path, 40)
    remembered = field(tmp_path)
    theirs = zarr.open_array(tmp_path, mode="r+")
    theirs[:] = 5
    theirs.attrs["units"] = "K"
    theirs.resize((20,))
    theirs.append(np.full(30, 6, "i2"))
    assert field(tmp_path) == remembered is not None

    ours = zarrkit.open_array(tmp_path, "r+")
    ours.append(np.full(20, 7))
    assert ours.shards == ((31, 28, 11),)
    assert ours[...].tolist() == [5] * 20 + [6] * 30 + [7] * 20


def test_an_edge_that_zarr_python_adds_stops_growth_until_it_is_forgotten(tmp_path):
    daily(tmp_path, 31)
    zarr.open_array(tmp_path, mode="r+").resize((40,))
    array = zarrkit.open_array(tmp_path, "r+")
    with pytest.raises(ValueError, match=r"chunk 1 is 9 long and should be 28.*forget_dimension"):
        array.append([1])
    with pytest.raises(ValueError, match="read-only"):
        zarrkit.open_array(tmp_path).forget_dimension(0)
    array.forget_dimension(-1)
    array.append([1])
    assert array.shards == ((31, 9, 1),)
    assert field(tmp_path) is None


def test_a_pickle_holds_an_attached_calendar_but_not_a_forgotten_one(tmp_path):
    array = daily(tmp_path, 31)
    array.attach(0, zarrkit.months("2024-01-01"))
    pickle.loads(pickle.dumps(array)).resize(32)
    zarrkit.open_array(tmp_path, "r+").resize(61)
    array.forget_dimension(0)
    pickle.loads(pickle.dumps(array)).resize(93)
    assert zarrkit.open_array(tmp_path).shards == ((31, 29, 31, 2),)
