"""Generated variables: decoding and packing beside xarray, and dates beside cftime.

CASES is the number of variables in each test, and SEED that of the first.
"""

import base64
import csv
import io
import json
import os
import random
import re
import shutil
import struct
from collections import Counter
from datetime import timedelta
from pathlib import Path

import cftime
import numpy as np
import pytest
import xarray as xr
from xarray.coding.times import decode_cf_datetime
from xarray.conventions import decode_cf_variable, encode_cf_variable
from zarrkit import append_dataset, open_array

pytestmark = pytest.mark.filterwarnings("ignore")

FIRST = int(os.environ.get("SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("CASES", "100")))
TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
CALENDARS = ["standard", "gregorian", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
# Each unit's names, and its length in microseconds.
UNITS = [
    (["days", "day", "d", "Days"], 86_400_000_000),
    (["hours", "hour", "hr", "hrs", "h", "HOURS"], 3_600_000_000),
    (["minutes", "minute", "min", "mins"], 60_000_000),
    (["seconds", "second", "sec", "secs", "s"], 1_000_000),
    (["milliseconds", "millisec", "msecs", "ms"], 1000),
    (["microseconds", "microsec"], 1),
]


def for_each_seed(check):
    """Gives how often `check` has returned each outcome."""
    outcomes, failures = Counter(), []
    for seed in SEEDS:
        try:
            outcomes[check(random.Random(seed))] += 1
        except AssertionError as error:
            failures.append(f"SEED={seed}: {str(error)[:300]!r}")
    assert not failures, "\n".join([f"{len(failures)} fail", *failures[:30]])
    print(dict(outcomes))
    return outcomes


def store(path, values, attributes, zarr_format=2):
    """Lays an array out as xarray does, which is too slow for so many."""
    path, attributes = Path(path), dict(attributes)
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    fill, shape = attributes.pop("_FillValue", None), [len(values)]
    if zarr_format == 2:
        document = {"chunks": shape, "dtype": values.dtype.str, "order": "C", "compressor": None}
        document |= {"filters": None, "fill_value": fill if fill is None or np.isfinite(fill) else "NaN"}
        (path / ".zattrs").write_text(json.dumps(attributes | {"_ARRAY_DIMENSIONS": ["time"]}))
        (path.parent / ".zgroup").write_text('{"zarr_format": 2}')
    else:
        if fill is not None:
            is_float = values.dtype.kind == "f"
            attributes["_FillValue"] = (
                base64.b64encode(struct.pack("<d", fill)).decode() if is_float else fill
            )
        document = {
            "node_type": "array",
            "data_type": values.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}},
            "chunk_key_encoding": {"name": "v2"},
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
            "fill_value": 0,
            "dimension_names": ["time"],
            "attributes": attributes,
        }
    name = ".zarray" if zarr_format == 2 else "zarr.json"
    (path / name).write_text(json.dumps(document | {"zarr_format": zarr_format, "shape": shape}))
    (path / "0").write_bytes(values.tobytes())


def element(rng, dtype):
    if dtype.kind == "f":
        usual = [0, -9999, 0.1, rng.uniform(-300, 300), np.finfo(dtype).max, np.nan]
        return dtype.type(rng.choice(usual)).item()
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return rng.choice(
        [low, low + 1, high, high - 1, 0, max(low, -1), rng.randint(low, high), rng.randint(0, 99)]
    )


def coding(rng, dtype, is_packed):
    attributes = {}
    if dtype.kind != "f" and rng.random() < 0.3:
        attributes["_Unsigned"] = rng.choice(["true", "false"])
    if rng.random() < 0.7:
        attributes["_FillValue"] = element(rng, dtype)
    if is_packed:
        scale = rng.choice([0.01, 0.5, -0.25, 1.0, 1e-4, 1000.0, rng.uniform(-2, 2)])
        offset = rng.choice([0.0, 273.15, -0.1, rng.uniform(-1e5, 1e5)])
        both = {"scale_factor": scale, "add_offset": offset}
        attributes |= {name: both[name] for name in rng.sample(sorted(both), rng.randint(1, 2))}
    return attributes


def changes_sign(dtype, attributes):
    return (dtype.kind, attributes.get("_Unsigned")) in [("i", "true"), ("u", "false")]


def decoded(stored, attributes):
    """By xarray, but for its slips. It compares some missing values before `_Unsigned` has changed their
    sign, or after it has rounded 64-bit integers to floats, and it may unpack in half precision."""
    attributes = dict(attributes)
    if stored.dtype == "f2" and {"scale_factor", "add_offset"} & set(attributes):
        attributes["missing_value"] = [*np.ravel(attributes.get("missing_value", [])), 1e300]
    if stored.dtype.kind in "iu" and (stored.itemsize == 8 or attributes.get("_Unsigned") == "false"):
        marks = [
            mark for name in ("_FillValue", "missing_value") for mark in np.ravel(attributes.pop(name, []))
        ]
    elif changes_sign(stored.dtype, attributes):
        marks = list(np.ravel(attributes.pop("missing_value", [])))
    else:
        marks = []
    values = decode_cf_variable("v", xr.Variable("time", stored, attributes)).values
    if not marks:
        return values
    is_kept = [all(int(mark) != number for mark in marks) for number in stored.tolist()]
    return xr.Variable("time", values).where(xr.Variable("time", is_kept)).values


def test_decoding_is_that_of_xarray(zarrkit):
    def check(rng):
        dtype = np.dtype(rng.choice(TYPES))
        attributes = coding(rng, dtype, is_packed=rng.random() < 0.5)
        if rng.random() < 0.3:
            marks = [element(rng, dtype) for _ in range(rng.randint(1, 2))]
            is_exact = dtype.itemsize < 8 or dtype.kind == "f"
            attributes["missing_value"] = rng.choice([marks, float(marks[0])]) if is_exact else marks[0]
        stored = np.array([element(rng, dtype) for _ in range(12)], dtype)
        store("v", stored, attributes, rng.choice([2, 3]))
        wanted = decoded(stored, attributes)
        case = f"{dtype} {attributes}"

        route = rng.choice(["npy", "npy", "csv", "stats"])
        if route == "npy":
            np.testing.assert_array_equal(zarrkit.get("v", "--decode"), wanted, case, strict=True)
        elif route == "csv":
            rows = csv.DictReader(io.StringIO(zarrkit("get", "v", "--format", "csv").decode()))
            parse = float if wanted.dtype.kind == "f" else int
            shown = np.array([parse(row["v"] or "nan") for row in rows], wanted.dtype)
            np.testing.assert_array_equal(shown, wanted, case)
        else:
            found = json.loads(zarrkit("stats", "v", "--json"))
            known = wanted[~np.isnan(wanted)]
            assert (found["count"], found["missing"]) == (len(known), 12 - len(known)), case
            if len(known):
                ends = np.array([found["minimum"], found["maximum"]], wanted.dtype)
                np.testing.assert_array_equal(ends, [known.min(), known.max()], case)
        return route

    for_each_seed(check)


def test_floats_are_packed_as_by_xarray_or_refused(zarrkit):
    def check(rng):
        dtype = np.dtype(rng.choice(["i1", "u1", "i2", "u2", "i4", "u4", "f4"]))
        attributes = coding(rng, dtype, is_packed=True)
        scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
        if (scale, offset) == (1, 0):
            scale = attributes["scale_factor"] = 2.0
        meant = dtype
        if changes_sign(dtype, attributes):
            meant = np.dtype(f"{'u' if dtype.kind == 'i' else 'i'}{dtype.itemsize}")
        steps = [element(rng, meant) + rng.choice([0, 0.5, rng.uniform(-0.7, 0.7)]) for _ in range(2)]
        given = np.array([step * scale + offset for step in steps] + [np.nan] * (rng.random() < 0.3))
        given = given.astype(rng.choice(["f4", "f8"]))
        case = f"{given.tolist()} into {dtype} {attributes}"

        # xarray wraps around what does not fit, and its own decoding then shows that.
        fill = attributes.get("_FillValue")
        encoding = {"dtype": meant, "scale_factor": scale, "add_offset": offset}
        encoding["_FillValue"] = None if fill is None else np.array(fill, dtype).view(meant)[()]
        wanted = encode_cf_variable(xr.Variable("time", given.astype("f8"), encoding=encoding))
        wanted = wanted.values.view(dtype)
        back = decoded(wanted, attributes)
        is_near = np.isfinite(back) if dtype.kind == "f" else abs(back - given) <= abs(scale) * 0.5001
        fits = (np.where(np.isfinite(given), is_near, back == given) | np.isnan(given) & np.isnan(back)).all()

        shutil.rmtree("target", ignore_errors=True)
        store("target/v", np.ones(1, dtype), attributes)
        store("target/time", np.zeros(1), {})
        source = xr.Dataset({"v": ("time", given)}, {"time": 1.0 + np.arange(len(given))})
        try:
            append_dataset(source, Path("target").absolute().as_uri(), storage_options={"no_sync": True})
        except ValueError as error:
            assert not fits and '"v" cannot hold' in str(error), f"{case}: {error}"
            assert not Path("target/v/1").exists(), case
            return "refused"
        assert fits, case
        stored = open_array("target/v")[:]
        np.testing.assert_array_equal(stored[1:], wanted, case, strict=True)
        return "stored"

    outcomes = for_each_seed(check)
    assert len(SEEDS) < 100 or set(outcomes) == {"stored", "refused"}


def test_tables_are_decoded_and_formats_for_programs_are_not(zarrkit):
    store("a/t", np.array([-156, -1], "i2"), {"scale_factor": -0.5, "_FillValue": -1})
    store("a/id", np.array([2**60 + 1, 0], "u8"), {"_FillValue": 0})
    store("a/time", np.array([0, 1]), {"units": "days since 2024-01-31"})
    for arguments, words in [
        ("a/t --format csv", "time,t 2024-01-31,78.0 2024-02-01,"),
        ("a/t --format csv --raw", "time,t 2024-01-31,-156 2024-02-01,-1"),
        ("a/t --format table", "2024-01-31 78.0 2024-02-01 NaN shape [2], float64"),
        ("a/id --format table", f"2024-01-31 {2**60 + 1} 2024-02-01 NaN shape [2], uint64"),
        ("a/time --format csv --raw", "time 0 1"),
        ("a/t --format json", "[-156, -1]"),
        ("a/t", "-156 -1"),
    ]:
        assert zarrkit("get", *arguments.split()).decode().split() == words.split()


def test_times_with_an_unclear_origin_are_refused_or_raw(zarrkit):
    store("a/t", np.array([5, 6]), {})
    store("a/time", np.array([0, 2020]), {"units": "days since 01-02-1970"})
    for arguments in ("--sel time=2020", "--format csv"):
        assert "origin is not a date" in zarrkit.fails("get", "a/t", *arguments.split())
    assert b"origin is not a date" in zarrkit("info", "a/time")
    assert zarrkit("get", "a/t", "--isel", "time=1", "--format", "csv", "--raw").split() == [
        b"time,t",
        b"2020,6",
    ]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_shape_may_lack_its_brackets(zarrkit, zarr_format):
    store("v", np.array([1.5, 2.5]), {}, zarr_format)
    document = Path("v", ".zarray" if zarr_format == 2 else "zarr.json")
    document.write_text(document.read_text().replace("[2]", "2"))
    assert zarrkit.get("v").tolist() == [1.5, 2.5]


def origin(rng, calendar):
    """A date, one way to write it, and whether CF or ISO 8601 has that way."""
    year = rng.choice([1, 1582, 1900, 1970, rng.randint(1700, 2200), rng.randint(-5000, 9999) or 1])
    date = cftime.datetime(year, rng.randint(1, 12), 1, calendar=calendar) + timedelta(rng.randint(0, 30))
    year, month, day = date.year, date.month, date.day
    padded = f"{'-' * (year < 0)}{abs(year):04}-{month:02}-{day:02}"
    dates = [(padded, True)] * 3 + [(f"{year}-{month}-{day}", True)]
    if year > 0:
        dates += [(padded.replace("-", ""), False), (padded.replace("-", rng.choice("/.")), False)]
    text, is_usual = rng.choice(dates)
    if year > 0 and rng.random() < 0.05:
        return rng.choice(
            [(date.replace(day=1), padded[:7], False), (date.replace(month=1, day=1), padded[:4], False)]
        )

    hour, minute, second = (rng.choice([0, rng.randrange(limit)]) for limit in (24, 60, 60))
    whole = hour * 3600 + minute * 60 + second
    clock, seconds, is_usual_clock = rng.choice(
        [
            ("", 0, True),
            (f"{hour:02}:{minute:02}:{second:02}", whole, True),
            (f"{hour}:{minute}:{second}.0", whole, True),
            (f"{hour:02}:{minute:02}:{second:02}.25", whole + 0.25, True),
            (f"{hour:02}:{minute:02}", whole - second, True),
            (f"{hour:02}", hour * 3600, False),
            (f"{hour:02}{minute:02}{second:02}", whole, False),
        ]
    )
    separator = rng.choice([" ", " ", " ", "T", "T", "_", "  "]) if clock else ""
    zones = [("", 0)] * 6 + [("Z", 0), (" UTC", 0), (" GMT", 0), ("+00:00", 0), (" 0:00", 0)]
    if clock:
        zones += [(" -6:00", -360), ("+05:30", 330), (" +0100", 60), (" -03", -180), (" +1", 60)]
    zone, ahead = rng.choice(zones)
    if rng.random() < 0.05:
        zone, ahead = rng.choice([" EST", " UTC+1", " noon", " 6:00 0:00 x"]), None
    is_usual &= is_usual_clock and separator != "  " and ahead is not None
    meant = None if ahead is None else date + timedelta(seconds=seconds, minutes=-ahead)
    return meant, text + separator + clock + zone, is_usual


def as_dates(texts, calendar):
    def date(text):
        *fields, fraction = re.fullmatch(r"(-?\d+)-(\d+)-(\d+)(?:T(\d+):(\d+):(\d+))?(\.\d+)?", text).groups(
            "0"
        )
        whole = cftime.datetime(*map(int, fields), calendar=calendar)
        return whole + timedelta(seconds=float(fraction))

    return np.array([date(text) for text in texts])


def origins(units, calendar):
    """That of cftime and that of xarray, where they have one."""
    for read in (cftime.num2date, decode_cf_datetime):
        try:
            dates = read(np.zeros(1, "i8"), units, calendar)
        except (ValueError, OverflowError, TypeError):
            continue
        yield (as_dates(dates.astype(str), calendar) if dates.dtype.kind == "M" else dates)[0]


def test_dates_are_those_of_cftime_or_refused(zarrkit):
    def check(rng):
        calendar = rng.choice(CALENDARS)
        meant, text, is_usual = origin(rng, calendar)
        names, length = rng.choice(UNITS)
        units = rng.choice(names) + rng.choice([" since "] * 8 + ["  since  ", " SINCE "]) + text
        dtype = np.dtype(rng.choice(["i2", "i4", "u4", "i8", "f4", "f8"]))
        most = min(
            rng.choice([40, 40_000, 2_000_000]) * UNITS[0][1] // length, 2 ** (8 * dtype.itemsize - 1) - 1
        )
        low = 0 if dtype.kind == "u" else -most
        numbers = np.array([0, rng.randint(low, most), rng.uniform(low, most)]).astype(dtype)
        store("time", numbers, {"units": units, "calendar": calendar})
        case = f"{numbers.tolist()} {units!r} {calendar}"

        done = zarrkit.run("get", "time", "--decode", "--format", "json")
        if done.returncode:
            assert not is_usual and b"has no dates: " in done.stderr, f"{case}: {done.stderr}"
            return "refused"
        assert meant is not None, case
        ours = as_dates(json.loads(done.stdout), calendar)

        def is_ours(dates):
            # We round a fraction to what its float can tell apart, so that 1/24 of a day is an hour.
            slack = [
                2 + 10 * abs(number) * length * 2**-52 if number % 1 else 0 for number in numbers.tolist()
            ]
            return all(
                abs(a - b) <= timedelta(microseconds=c) for a, b, c in zip(ours, dates, slack, strict=True)
            )

        plain = f"{names[0]} since {meant.isoformat()}"
        assert is_ours(cftime.num2date(numbers, plain, calendar)), f"{case}: {ours}"
        theirs = list(origins(units, calendar))
        assert not theirs or ours[0] in theirs, f"{case}: {ours[0]}, not {[*map(str, theirs)]}"
        return "read" if theirs else "read only here"

    assert for_each_seed(check)["read"] >= len(SEEDS) // 3
