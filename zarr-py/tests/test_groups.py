"""Groups, and the tools for whole hierarchies, on each kind of store."""

import pickle
from importlib.metadata import version

import icechunk
import numpy as np
import pytest
import xarray as xr
import zarr
import zarrkit
from climate import assert_holds, weather
from support import on_obstore


def icechunk_session():
    return icechunk.Repository.create(icechunk.in_memory_storage()).writable_session("main")


@pytest.fixture(params=["path", "local", "memory", "obstore", "icechunk"])
def store(request, tmp_path):
    return {
        "path": lambda: tmp_path / "store",
        "local": lambda: zarr.storage.LocalStore(tmp_path / "store"),
        "memory": zarr.storage.MemoryStore,
        "obstore": lambda: on_obstore(*request.getfixturevalue("s3")),
        "icechunk": lambda: icechunk_session().store,
    }[request.param]()


@pytest.mark.parametrize("client", ["obstore", "s3fs"])
def test_nothing_is_created_above_a_stores_prefix(s3, client):
    import s3fs

    url, options = s3
    inner = f"{url}/above/store"
    with_s3fs = zarr.storage.FsspecStore.from_url(inner, storage_options=options)
    zarrkit.create_array(
        on_obstore(inner, options) if client == "obstore" else with_s3fs, name="a/b", data=[1]
    )
    keys = [key.split("/", 2)[2] for key in s3fs.S3FileSystem(**options).find(url)]
    assert keys == [f"above/store/{key}" for key in ("a/b/c/0", "a/b/zarr.json", "a/zarr.json", "zarr.json")]


def test_members_and_attributes_are_those_that_zarr_python_sees(store):
    root = zarrkit.create_group(store, attributes={"title": "a"})
    root.create_array("x/t", data=np.arange(6).reshape(2, 3), dimension_names=["y", None])
    root.create_group("gone").create_array("u", data=[1.5])
    root["x"].attrs["depth"] = 2
    del root["gone"]

    theirs = zarr.open_group(store, mode="r")
    assert sorted(name for name, _ in theirs.members(max_depth=None)) == ["x", "x/t"]
    assert (theirs.attrs["title"], theirs["x"].attrs["depth"]) == ("a", 2)
    np.testing.assert_array_equal(theirs["x/t"][...], [[0, 1, 2], [3, 4, 5]])

    ours = zarrkit.open_group(store)
    assert (list(ours), len(ours), "x/t" in ours, "gone" in ours) == (["x"], 1, True, False)
    assert ours["x"]["t"].dimension_names == ("y", None)
    assert zarrkit.open_array(store, path="x/t")[1, 2] == 5
    with pytest.raises(KeyError, match="no member 'gone'; the group has x"):
        ours["gone"]
    with pytest.raises(ValueError, match="read-only"):
        ours["x/t"][0] = 1


def test_a_dataset_goes_into_and_out_of_each_store(store, tmp_path):
    whole = weather(("2024-01-30", 5))
    zarrkit.append_dataset(whole.isel(time=slice(2)), store, chunks={"time": 1})
    zarrkit.append_dataset(whole, store)
    zarrkit.copy(store, tmp_path / "series", chunks={"time": -1, "lat": 2})
    assert_holds(tmp_path / "series", whole)
    assert zarr.open_array(tmp_path / "series/rain").chunks == (4, 5, 2)
    assert zarrkit.diff(store, tmp_path / "series") == []

    zarrkit.copy(tmp_path / "series", store, overwrite=True, isel={"time": slice(3)})
    xr.testing.assert_allclose(xr.open_zarr(store), whole.isel(time=slice(3)))
    assert zarrkit.verify(store) == []
    assert {found.path for found in zarrkit.diff(store, tmp_path / "series")} == {
        "t",
        "rain",
        "count",
        "time",
    }


def test_an_array_shrinks_and_grows_in_each_store(store):
    array = zarrkit.create_array(store, name="a", data=np.arange(1, 8), chunks=2)
    array.resize(3)
    array.resize(5)
    array.append([8, 9])
    assert list(zarr.open_array(store, path="a", mode="r")[:]) == [1, 2, 3, 0, 0, 8, 9]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_node_that_is_created_by_its_path_is_a_member_of_the_group_above(tmp_path, zarr_format):
    zarr.create_group(tmp_path, zarr_format=zarr_format)
    zarrkit.create_array(tmp_path / "a", data=[1, 2])
    zarrkit.create_array(tmp_path / "b", name="c", data=[3])
    zarrkit.create_group(tmp_path / "d")
    with pytest.raises(FileExistsError, match="the other Zarr format"):
        zarrkit.create_array(tmp_path / "e", data=[4], zarr_format=5 - zarr_format)
    members = dict(zarr.open_group(tmp_path, mode="r").members(max_depth=None))
    assert sorted(members) == ["a", "b", "b/c", "d"]
    assert list(members["a"][:]) == [1, 2]


class Subclass(zarr.storage.LocalStore):
    pass


@pytest.mark.parametrize("kind", ["wrapper", "subclass", "fsspec", "dict"])
def test_a_copy_does_not_overwrite_its_source_under_another_name(tmp_path, kind):
    source = {} if kind == "dict" else tmp_path
    other = {
        "wrapper": lambda: zarr.storage.WrapperStore(zarr.storage.LocalStore(tmp_path)),
        "subclass": lambda: Subclass(tmp_path),
        "fsspec": lambda: zarr.storage.FsspecStore.from_url(tmp_path.as_uri()),
        "dict": lambda: zarr.storage.MemoryStore(source),
    }[kind]()
    zarrkit.create_array(source, data=[1, 2, 3])
    for pair in [(source, other), (other, source)]:
        with pytest.raises(ValueError, match="overlap"):
            zarrkit.copy(*pair, overwrite=True)
    assert list(zarrkit.open_array(source)[:]) == [1, 2, 3]


def test_a_virtual_store_is_copied(tmp_path):
    from obspec_utils.registry import ObjectStoreRegistry
    from obstore.store import LocalStore
    from virtualizarr.parsers import HDFParser

    whole = weather(("2024-01-30", 5)).drop_vars("land")
    whole.to_netcdf(
        tmp_path / "a.nc", engine="h5netcdf", encoding={"rain": {"zlib": True, "chunksizes": (2, 2, 5)}}
    )
    virtual = HDFParser()(f"file://{tmp_path}/a.nc", ObjectStoreRegistry({"file://": LocalStore()}))
    assert_same = xr.testing.assert_identical
    assert_same(xr.open_dataset(virtual, engine="zarrkit"), xr.open_zarr(virtual, consolidated=False))
    for name, chunks in [("same", None), ("series", {"time": -1})]:
        zarrkit.copy(virtual, tmp_path / name, chunks=chunks)
        xr.testing.assert_allclose(xr.open_zarr(tmp_path / name, consolidated=False), whole)
        assert zarrkit.diff(virtual, tmp_path / name) == []
    assert zarrkit.verify(virtual) == []


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            {"sel": {"time": "2024-02", "lat": slice(47.1, 49.1)}},
            {"time": "2024-02", "lat": slice(49.1, 47.0)},
        ),
        (
            {"sel": {"time": slice("2024-01-31", None), "lon": [351.1, 350]}},
            {"time": slice("2024-01-31", None), "lon": [351, 350]},
        ),
        ({"sel": {"time": np.datetime64("2024-03-01T00:00:00", "ns")}}, {"time": ["2024-03-01"]}),
        ({"isel": {"lon": slice(None, None, -2)}}, {"lon": [351.5, 350.5]}),
    ],
)
def test_a_part_is_what_xarray_selects(tmp_path, ours, theirs):
    whole = weather(("2024-01-20", 60))
    zarrkit.append_dataset(whole, tmp_path / "a", chunks={"time": 1, "lon": 2}, shards={"time": "month"})
    zarrkit.copy(tmp_path / "a", tmp_path / "b", variables="t", **ours)
    assert_holds(tmp_path / "b", whole[["t"]].sel(theirs))


def test_a_lossy_filter_spares_what_it_would_spoil(tmp_path):
    whole = weather(("2024-01-20", 3))
    whole["sea"] = whole.rain.where(whole.rain > 1)
    whole.sea.encoding["_FillValue"] = -9999.0
    whole.to_zarr(tmp_path / "a")
    with pytest.warns(UserWarning, match="is left without bitround") as remarks:
        zarrkit.copy(
            tmp_path / "a",
            tmp_path / "b",
            filters={"name": "bitround", "configuration": {"keepbits": 7}},
            compressors={"t": zarr.codecs.GzipCodec(level=2)},
        )
    assert any("its missing value -9999.0 would change" in str(remark.message) for remark in remarks)
    rounded = xr.open_zarr(tmp_path / "b")
    xr.testing.assert_identical(rounded.drop_vars("rain"), xr.open_zarr(tmp_path / "a").drop_vars("rain"))
    assert 0 < abs(rounded.rain / whole.rain - 1).max() <= 2**-8
    assert rounded.t.encoding["compressors"] == (zarr.codecs.GzipCodec(level=2),)


def test_damage_is_found_and_a_read_only_store_is_not_written(tmp_path):
    group = zarrkit.create_group(tmp_path, zarr_format=2)
    group.create_array("a", data=np.ones(4), chunks=2, attributes={"_ARRAY_DIMENSIONS": ["x"]})
    group.consolidate()
    assert list(zarr.open_consolidated(tmp_path)) == ["a"]
    assert pickle.loads(pickle.dumps(group))["a"].dimension_names == ("x",)
    (tmp_path / "a/1").write_bytes(b"damaged")
    assert [(found.key, found.is_damage) for found in zarrkit.verify(group)] == [("a/1", True)]
    with pytest.raises(ValueError, match="read-only"):
        zarrkit.create_group(zarr.storage.LocalStore(tmp_path, read_only=True), path="b")


def test_the_version_is_the_installed_one():
    assert zarrkit.__version__ == version("zarrkit")


@pytest.mark.parametrize("name", ["part.nc", "x.TIF"])
def test_no_new_node_takes_the_name_of_another_formats_file(tmp_path, name):
    source = zarrkit.create_array(zarr.storage.MemoryStore(), data=np.ones((2, 2)))
    for make in (
        lambda path: zarrkit.copy(source, path),
        lambda path: zarrkit.pyramid(source, path, axes="yx"),
        lambda path: zarrkit.create_array(path, data=[1]),
        lambda path: zarrkit.create_array(path, shape=(1,), dtype="u1"),
        lambda path: zarrkit.create_image(path, shape=(2, 2), dtype="u1", axes="yx"),
        zarrkit.create_group,
    ):
        with pytest.raises(ValueError, match="would be a Zarr folder"):
            make(tmp_path / name)
    assert list(tmp_path.iterdir()) == []
    zarrkit.create_group(tmp_path).create_array(name, data=[1])
    assert zarr.open_group(tmp_path)[name][0] == 1
