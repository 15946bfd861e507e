"""Views where arrays go, batches, and the ways of Python."""

import array as stdlib_array
import asyncio
import inspect
import itertools
import pickle
import re
import subprocess
import sys
import warnings

import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarrkit
from numpy.testing import assert_array_equal

VALUES = np.arange(120, dtype="i2").reshape(10, 12)


@pytest.fixture
def stored(tmp_path):
    numbers = itertools.count()
    return lambda data, **more: zarrkit.create_array(tmp_path / f"{next(numbers)}.zarr", data=data, **more)


class Tensor:
    """Has only DLPack, as a tensor of PyTorch or JAX does."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("source", ["bool", "i1", "u1", "i4", "u8", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("target", ["bool", "i1", "u2", "i4", "u8", "i8", "f2", "f4", "f8", "c8"])
def test_a_cast_is_numpys_or_is_refused(stored, source, target):
    whole = [
        0,
        1,
        -1,
        127,
        128,
        -129,
        65504,
        65535,
        2**24 + 1,
        2**31,
        -(2**31),
        2**53 + 1,
        2**63 - 1,
        2**63,
        2**64 - 1,
    ]
    with warnings.catch_warnings(action="ignore"):
        if np.dtype(source).kind == "f":
            values = np.array([*whole, 0.5, -0.5, -1.5, 127.9, 2.0**64, 1e39, np.inf, np.nan], "f8").astype(
                source
            )
        else:
            limits = range(2) if source == "bool" else range(np.iinfo(source).min, np.iinfo(source).max + 1)
            values = np.array([number for number in whole if number in limits], source)
        expected = values.astype(target)
    view = stored(values).astype(target)
    for at, value in enumerate(values.tolist()):
        if np.dtype(target).kind in "iu":
            fits = np.isfinite(float(value)) and np.iinfo(target).min <= int(value) <= np.iinfo(target).max
        else:
            fits = np.isfinite(expected[at]) or not np.isfinite(float(value))
        if fits:
            assert_array_equal(view[at], expected[at], strict=True)
        else:
            with pytest.raises(ValueError, match="does not fit"):
                view[at]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.array(["a", "bc"]), np.array(["défg"])),
        (np.array([b"a"]), np.array([b"bcd"])),
        (np.array(["1969-12-31", "NaT"], "M8[D]"), np.array(["2024-02-29T12"], "M8[s]")),
        (np.array([1 + 2j], "c8"), np.array([2**30 + 1], "i4")),
        (np.array(["a", ""], "T"), np.array(["long enough to lie apart"], "T")),
    ],
)
def test_other_types_join_as_in_numpy(stored, first, second):
    view = zarrkit.concat([stored(first), stored(second)]).lazy[::-1]
    assert_array_equal(view[:], np.concatenate([first, second])[::-1], strict=True)
    assert_array_equal(zarrkit.read_batch([stored(VALUES), view])[1], view[:])


@pytest.mark.parametrize("formats", [(2, 2), (2, 3), (3, 3)])
def test_members_with_their_own_packing_join_as_xarray_joins_them(tmp_path, formats):
    paths = [tmp_path / "a", tmp_path / "b"]
    for path, zarr_format, scale in zip(paths, formats, [0.5, 0.01], strict=True):
        ds = xr.Dataset(
            {"t": (("time", "x"), [[280.5, np.nan], [281, 282]], {"units": "K", "month": path.name})}
        )
        packing = {"dtype": "i2", "scale_factor": scale, "add_offset": 280 + scale, "_FillValue": -999}
        ds.to_zarr(path, encoding={"t": packing}, zarr_format=zarr_format, consolidated=False)
    expected = xr.concat([xr.open_zarr(path, consolidated=False) for path in paths], "time").t
    view = zarrkit.concat([zarrkit.open_array(path / "t") for path in paths], "time")
    assert (view.dimension_names, dict(view.attrs)) == (("time", "x"), {"units": "K"})
    assert_array_equal(view[...], expected, strict=True)
    zarrkit.create_group(tmp_path / "out", zarr_format=3)
    zarrkit.copy(view, tmp_path / "out/t", zarr_format=3)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "out", consolidated=False).t, expected)


@pytest.mark.parametrize("name", ["missing_value", "_FillValue"])
def test_a_cast_keeps_which_cells_are_missing(stored, name):
    single, double = (stored(np.array([1, -999.9], it), attributes={name: -999.9}) for it in ("f4", "f8"))
    assert_array_equal(single.astype("f8").decode(), [1, np.nan])
    assert_array_equal(zarrkit.concat([single, double]).decode(), [1, np.nan] * 2)
    near = stored(np.array([-99, 2, -99.4], "f4"), attributes={name: -99})
    assert_array_equal(near.astype("i2").decode()[:2], [np.nan, 2])
    with pytest.raises(ValueError, match="-99.4"):
        near.astype("i2")[:]
    with pytest.raises(ValueError, match="decode"):
        near.astype(bool)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_mask_of_floats_has_no_missing_cells(tmp_path, zarr_format):
    xr.Dataset({"v": ("x", [0.0, 2.0])}).to_zarr(tmp_path, zarr_format=zarr_format, consolidated=False)
    assert_array_equal(
        zarrkit.open_array(tmp_path / "v").astype(bool).decode(), np.array([False, True]), strict=True
    )


def test_names_make_no_value_missing(stored):
    named = stored(np.array([0, 1], "u1"), zarr_format=2).with_dimension_names(["x"])
    assert_array_equal(named.decode(), np.array([0, 1], "u1"), strict=True)


def test_a_join_goes_by_what_its_numbers_mean(stored):
    def join(first, second, values=(1,)):
        return zarrkit.concat([stored(np.array(values), attributes=it) for it in (first, second)])

    with pytest.raises(ValueError, match='"days" in one and "hours"'):
        join({"units": "days"}, {"units": "hours"})
    with pytest.raises(ValueError, match=str(2**60 + 1)):
        join({"_FillValue": -1}, {"_FillValue": -2}, [2**60 + 1])[:]
    time = {"units": "days since 2000-01-01", "calendar": "noleap"}
    assert join(time, {"units": "days since 2000-1-1 00:00:00", "calendar": "365_day"}).attrs == time


def test_names_follow(stored):
    array = stored(VALUES, dimension_names=["y", "x"], attributes={"units": "m"})
    assert array.lazy[None, 3].dimension_names == (None, "x")
    assert array.lazy[[1, 2], [3, 4]].dimension_names == (None,)
    assert array.transpose("x", "y").downsample({"y": 5}).shape == (12, 2)
    channels = zarrkit.stack([array, stored(VALUES)], -1, name="c")
    assert (channels.dimension_names, dict(channels.attrs)) == (("y", "x", "c"), {})
    with pytest.raises(ValueError, match="'z' is not the name"):
        array.transpose("z", "y")
    with pytest.raises(ValueError, match="'x' already"):
        zarrkit.stack([array], name="x")


def test_mistakes_are_named(stored):
    array = stored(VALUES)
    with pytest.raises(TypeError, match="lazy"):
        zarrkit.read_batch([array[0]])
    with pytest.raises(ValueError, match=r"member 1 .* \[10, 12\] and \[10, 3\]"):
        zarrkit.concat([array, array.lazy[:, :3]])
    with pytest.raises(TypeError, match="read-only"):
        array.lazy[:2].oindex[0] = 1
    with pytest.raises(IndexError):
        array.lazy[10]
    with pytest.raises(IndexError, match="3..11"):
        array.ranges([3], [11])
    with pytest.raises(TypeError, match="cast"):
        array.astype(str)


def test_dask_gets_the_natural_blocks(stored):
    view = zarrkit.concat([stored(VALUES, chunks=(4, 12)).lazy[1:], stored(VALUES, chunks=(5, 12))])
    assert view.chunks == ((3, 4, 2, 5, 5), 12)
    expected = np.concatenate([VALUES[1:], VALUES])
    assert da.from_array(view, chunks=view.read_chunk_sizes).sum().compute() == expected.sum()
    assert_array_equal(da.from_array(view).compute(), expected)


def test_a_pickle_keeps_its_cells(stored):
    array, rows = stored(VALUES), [-1, 2]
    view = array.lazy[rows]
    rows[0] = 0
    array.append(VALUES)
    array.append(VALUES * 0)
    assert_array_equal(pickle.loads(pickle.dumps(view)), VALUES[[-1, 2]])
    array.resize((5, 12))
    with pytest.raises(ValueError, match="now has"):
        pickle.loads(pickle.dumps(view))


def test_a_pyramid_of_a_view_is_that_of_its_values(stored, tmp_path):
    view = zarrkit.stack([stored(VALUES, chunks=(3, 5)), stored(VALUES[::-1])], -1).astype("u2")
    ours, theirs = (
        zarrkit.pyramid(it, tmp_path / name, axes="yxc") for name, it in [("a", view), ("b", view[...])]
    )
    for level, other in zip(ours.levels, theirs.levels, strict=True):
        assert_array_equal(level.array, other.array[...], strict=True)
    assert_array_equal(view.transpose(2, 0, 1).downsample((1, 2, 2)), ours.levels[1].array)


@pytest.mark.parametrize(
    "key", [np.s_[None, 2:4], np.s_[[7, 1]], np.s_[[[1], [2]]], np.s_[[[1, 2], [3, 4]]], np.s_[..., ::-1]]
)
def test_a_view_is_assigned_as_its_values_are(stored, key):
    target, expected = stored(VALUES.astype("f4")), VALUES.astype("f4")
    target[key], expected[key] = stored(VALUES).lazy[::-1].lazy[0], VALUES[-1]
    assert_array_equal(target, expected)


def test_any_buffer_or_tensor_is_filled(stored):
    array, views = stored(VALUES), [stored(VALUES).lazy[at] for at in (3, 1)]
    memory = np.zeros((2, 12), "f4")
    tensor = Tensor(memory)
    assert zarrkit.read_batch(views, out=tensor) is tensor
    assert_array_equal(memory, VALUES[[3, 1]])
    assert bytes(array.read_batch([3, 1], out=bytearray(48))) == VALUES[[3, 1]].tobytes()
    assert array.read(np.s_[:2], out=stdlib_array.array("d", [0] * 24)).tolist() == list(range(24))
    with pytest.raises(ValueError, match="read-only"):
        array.read(0, out=bytes(24))


def test_an_orthogonal_key_in_a_batch_takes_no_memory_for_each_element(tmp_path):
    array = zarrkit.create_array(tmp_path, shape=(1 << 20,) * 3, dtype="u1", chunks=(64,) * 3)
    array[5, 6, 7] = 9
    rows = np.arange(1 << 20)
    assert array.lazy[np.ix_(rows, rows, rows)][5, 6, 7] == 9


def test_blocks_are_stored_objects(stored):
    array = stored(VALUES, chunks=(2, 2), shards=(4, 6))
    assert_array_equal(array.blocks[-1, 1:], VALUES[8:, 6:])
    assert array.lazy.blocks[0].shape == (4, 12)
    assert_array_equal(array.lazy[1:].blocks[0, 0], VALUES[1:4, :6])
    array.blocks[0, 0] = -1
    assert (array[...] == -1).sum() == 24
    with pytest.raises(IndexError):
        array.blocks[[0, 1]]


def test_iteration_reads_whole_chunks(stored):
    array, calls = stored(np.arange(4000).reshape(2000, 2), chunks=(100, 2)), []
    with zarrkit.progress(lambda done, total: calls.append(done == total)):
        assert [row[0] for row in array] == list(range(0, 4000, 2))
    assert sum(calls) <= 2


def test_reads_can_be_awaited(stored):
    async def both(array):
        return await asyncio.gather(array.read_async(0), array.transpose().read_async(np.s_[:, 0]))

    assert_array_equal(asyncio.run(both(stored(VALUES))), [VALUES[0]] * 2)


def test_stats_are_those_of_xarray(tmp_path):
    values = np.random.default_rng(1).normal(1e6, 0.5, (6, 4, 5))
    values[:, 0, 0] = np.nan
    ds = xr.Dataset({"t": (("time", "lat", "lon"), values)}, {"time": xr.date_range("2024-01-30", periods=6)})
    ds.to_zarr(tmp_path, encoding={"t": {"chunks": (2, 3, 3)}}, consolidated=False)
    february = ds.t.sel(time="2024-02")
    for over in ["lat", "lon"], ["time"]:
        for found in (
            zarrkit.stats(tmp_path / "t", sel={"time": "2024-02"}, over=over),
            zarrkit.stats(tmp_path, isel={"time": slice(2, None)}, over=over)["t"],
        ):
            assert found.dimension_names == february.mean(over).dims
            assert_array_equal(found.count, february.count(over))
            assert_array_equal(found.minimum, february.min(over))
            np.testing.assert_allclose(
                [found.mean, found.deviation], [february.mean(over), february.std(over)], rtol=1e-9
            )
    with pytest.raises(ValueError, match="choose from lat, lon, time"):
        zarrkit.stats(tmp_path, over="level")


def test_the_extremes_of_large_integers_are_exact(stored):
    assert zarrkit.stats(stored(np.array([2**63 + 1, 2**63 + 3], "u8"))).minimum == 2**63 + 1


def test_handles_show_their_place_and_members(tmp_path):
    group = zarrkit.create_group(tmp_path / "g")
    array = group.create_array("<b>", shape=(8,), dtype="f4", chunks=(2,), shards=(4,))
    assert (
        repr(array) == f"<zarrkit.Array '{tmp_path}/g/<b>' shape=(8,) dtype=float32 chunks=(2,) shards=(4,)>"
    )
    assert repr(group) == f"<zarrkit.Group '{tmp_path}/g' zarr_format=3 members=['<b>']>"
    for handle in group, array, array.lazy[1:]:
        assert "&lt;b&gt;" in handle._repr_html_() and "<b>" not in handle._repr_html_()


def test_docstrings_explain_each_argument():
    public = [getattr(zarrkit, name) for name in zarrkit.__all__ if name != "CodecPipeline"]
    classes = [zarrkit.Array, zarrkit.Group, zarrkit.Image, zarrkit.Stream, zarrkit.View]
    methods = [
        member for it in classes for name, member in inspect.getmembers(it) if not name.startswith("_")
    ]
    lacking = []
    for function in filter(inspect.isfunction, public + methods):
        if function.__module__.startswith("zarrkit"):
            explained = " ".join(
                re.findall(r"^ +([\w, ]+):", inspect.getdoc(function), re.MULTILINE)
            ).replace(",", "")
            names = set(inspect.signature(function).parameters) - {"self", *explained.split()}
            lacking += [(function.__qualname__, name) for name in names]
    assert not lacking


def test_mypy_takes_members_and_finds_misspelt_arguments(tmp_path):
    program = """import zarrkit
group = zarrkit.open_group("g")
print(group["x"][0], group["x"].lazy[0].astype("f4").shape, group["sub"]["y"].attrs, len(group["sub"].keys()))
group["x"][0] = 1
group["sub"].create_array("a", shape=(1,), dtype="f4")
group.create_array("a", shape=(1,), dtype="f4", chunkz=(1,))
group.create_group("b", atributes={})
group["x"].read(0, otu=None)
"""
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "program.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"program.py:(\d+): error", report) == ["6", "7", "8"], report
