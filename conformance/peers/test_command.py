"""The built command beside zarr-python and NumPy."""

import json
import os

import numcodecs
import numpy as np
import pytest
import zarr


@pytest.mark.parametrize(
    ("calendar", "edges"), [("months:2020-01-15", (17, 29, 24)), ("years:2019-12-01", (31, 39))]
)
def test_calendar_shards_open_in_zarr_python(zarrkit, calendar, edges):
    values = np.arange(140, dtype="f4").reshape(70, 2)
    np.save("first.npy", values[:40])
    np.save("rest.npy", values[40:])
    zarrkit("create", "a", "--from", "first.npy", "--chunks", "1,2", "--shards", f"{calendar},2")
    zarrkit("append", "a", "-i", "rest.npy", "--edges", calendar)
    array = zarr.open_array("a")
    assert array.write_chunk_sizes[0] == edges
    np.testing.assert_array_equal(array[...], values)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "dtype", ["?", ">i2", "<f2", ">f8", ">c8", ">U3", "S2", "<M8[s]", ">m8[ms]", "<i2,>f4"]
)
def test_npy_files_go_in_and_come_out(zarrkit, dtype, order):
    values = np.asarray(np.arange(24).reshape(2, 3, 4).astype(dtype), order=order)
    np.save("in.npy", values)
    zarrkit("create", "a", "--from", "in.npy", "--chunks", "2,2,3")
    np.testing.assert_array_equal(zarr.open_array("a")[...], values)
    zarrkit("get", "a", "[1,0], ::-2, [0,2]", "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), values[np.ix_([1, 0], [2, 0], [0, 2])])


def test_like_and_put_give_zarr_pythons_bytes(zarrkit, tmp_path):
    values = np.random.default_rng(0).normal(size=(60, 8)).astype("f4")
    theirs = zarr.create_array(
        "theirs", shape=(60, 8), dtype="f4", chunks=(1, 4), shards=[[31, 29], 8], attributes={"é": np.nan}
    )
    theirs[...] = values
    np.save("in.npy", values)
    zarrkit("create", "ours", "--like", "theirs")
    zarrkit("put", "ours", "-i", "in.npy")

    def files(name):
        return {
            path.relative_to(tmp_path / name): path.read_bytes()
            for path in (tmp_path / name).rglob("*")
            if path.is_file()
        }

    assert files("ours") == files("theirs")
    assert zarrkit("get", "ours", "--format", "raw") == values.tobytes()
    np.testing.assert_array_equal(
        np.array(json.loads(zarrkit("get", "ours", "--format", "json")), "f4"), values
    )


def test_strings_pass_through_npy_and_zip(zarrkit):
    with zarr.storage.ZipStore("a.zip", mode="w") as store:
        zarr.create_array(store, name="words", shape=(2,), dtype=str)[:] = ["é", "abc"]
    zarrkit("get", "a.zip/words", "-o", "words.npy")
    assert np.load("words.npy").tolist() == ["é", "abc"]
    zarrkit("create", "b", "--like", "a.zip/words")
    zarrkit("put", "b", "::-1", "-i", "words.npy")
    assert zarrkit("get", "b", "--format", "raw") == b"\3\0\0\0abc\2\0\0\0\xc3\xa9"


@pytest.mark.parametrize("source_format", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--zarr-format", "2", "--chunks", "60,1"],
        ["--zarr-format", "3", "--chunks", "1,4", "--shards", "months:2020-01-01,8", "--compressor", "blosc"],
    ],
)
def test_zarr_python_opens_copies(zarrkit, source_format, options):
    values = np.arange(480, dtype=">i4").reshape(60, 8)
    root = zarr.create_group("source", zarr_format=source_format, attributes={"title": "é"})
    root.create_array("deep/numbers", data=values, chunks=(7, 8))
    root.create_array("words", shape=(2,), dtype=str)[:] = ["a", "bc"]
    zarr.consolidate_metadata("source")
    zarrkit("copy", "source", "copy", *options)
    copy = zarr.open_consolidated("copy")
    np.testing.assert_array_equal(copy["deep/numbers"][...], values)
    assert (copy.attrs["title"], list(copy["words"][:])) == ("é", ["a", "bc"])


def test_zarr_python_refuses_an_unfinished_copy(zarrkit, tmp_path):
    zarr.create_array("source", data=np.arange(8), chunks=(2,))
    (tmp_path / "source/c/3").write_bytes(b"damaged")
    assert "c/3" in zarrkit.fails("copy", "source", "copy", "--chunks", "1")
    with pytest.raises(Exception, match="unfinished_copy"):
        zarr.open("copy", mode="r")


@pytest.mark.parametrize("filter_", [numcodecs.Delta("i8"), numcodecs.Quantize(1, "f8", "f4")], ids=str)
def test_filters_that_v3_cannot_express_do_not_go_there(zarrkit, filter_):
    zarr.create_array("a", data=np.array([1.5, 2.5]), zarr_format=2, filters=[filter_])
    zarrkit("copy", "a", "b", "--zarr-format", "3")
    assert zarr.open_array("b")[:].tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("dtype", "filters"),
    [
        ("<U2", [numcodecs.Categorize(["a", "Ā", "bb"], "<U2")]),
        (">U2", [numcodecs.Categorize(["bb", "a", "Ā"], ">U2", ">i2"), numcodecs.Delta(">i2")]),
        ("<U2", [numcodecs.Base64()]),
    ],
)
def test_codecs_that_only_v2_has(zarrkit, dtype, filters):
    values = np.array(["a", "bb", "", "Ā", "a"], dtype)
    zarr.create_array("a", data=values, chunks=(3,), zarr_format=2, filters=filters)
    assert zarrkit.get("a").tolist() == values.tolist()
    zarrkit("create", "b", "--like", "a")
    zarrkit.put("b", values)
    zarrkit("diff", "--bytes", "a", "b")
    zarrkit("copy", "a", "c", "--zarr-format", "3")
    assert zarr.open_array("c")[:].tolist() == values.tolist()


def test_the_manual_runs(run_manual):
    january = np.arange(31 * 180 * 360, dtype="f4").reshape(31, 180, 360)
    np.save("january.npy", january)
    np.save("corrected.npy", np.float32(-1))
    old = zarr.create_array("old.zarr", shape=(60, 180, 360), chunks=(1, 90, 90), dtype="f4", zarr_format=2)
    old[:31] = january

    run_manual("command.md", os.environ)

    new = zarr.open_array(zarr.storage.ZipStore("new.zip"), mode="r")
    assert new.write_chunk_sizes[0] == (31, 29)
    np.testing.assert_array_equal(new[...], old[...])
    january[0, :10] = -1
    series = zarr.open_array("series.zarr")
    assert series.chunks == (1460, 10, 10)
    np.testing.assert_array_equal(series[...], january)
