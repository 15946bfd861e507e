"""NetCDF and HDF5 files, beside netCDF-C and h5py."""

import os
import pickle
import re
import zipfile
from pathlib import Path

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarrkit
from netcdf_files import write_hdf5, write_netcdf
from support import default_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")
MANUAL = (Path(__file__).parents[2] / "docs/netcdf.md").read_text()
REAL = os.environ.get("ZARRKIT_NETCDF", "none")
SEEDS = range(int(os.environ.get("NETCDF_CASES", "28")))


def real_files():
    if REAL == "none":
        return [pytest.param(None, marks=pytest.mark.skip(reason="ZARRKIT_NETCDF names no folder"))]
    found = sorted(path for path in Path(REAL).rglob("*") if path.suffix in (".nc", ".hdf5"))
    assert found
    return [pytest.param(path, id=path.name) for path in found]


def assert_same_values(ours, theirs):
    theirs = np.asarray(theirs)
    if ours.dtype.kind == "T":
        texts = [text.decode() if isinstance(text, bytes) else text for text in theirs.ravel().tolist()]
        assert (ours.shape, ours.ravel().tolist()) == (theirs.shape, texts)
    else:
        assert ours.dtype == theirs.dtype.newbyteorder("<")
        assert (ours.shape, ours.tobytes()) == (theirs.shape, theirs.astype(ours.dtype).tobytes())


def netcdf_variables(path):
    """netCDF-C can crash on a file that is open twice, so this closes it."""

    def within(group):
        group.set_auto_maskandscale(False)
        group.set_auto_chartostring(False)
        yield from ((f"{group.path}/{name}".lstrip("/"), it) for name, it in group.variables.items())
        for inner in group.groups.values():
            yield from within(inner)

    with netCDF4.Dataset(path) as root:
        yield from within(root)


def assert_reads_as_netcdf_c(path):
    for name, variable in netcdf_variables(path):
        array = zarrkit.open_array(f"{path}/{name}")
        assert (array.dimension_names or ()) == variable.dimensions
        assert [key for key in array.attrs if key != "enum"] == variable.ncattrs()
        assert_same_values(np.asarray(array[...]), one_row_at_a_time(variable))


def one_row_at_a_time(variable):
    """netCDF-C misreads a short variable that has an unlimited dimension after its first."""
    if not any(dim.isunlimited() for dim in variable.get_dims()[1:]) or variable.size == 0:
        return variable[...]
    rows = [variable[index] for index in np.ndindex(variable.shape[:-1])]
    return np.array(rows).reshape(variable.shape)


def assert_reads_as_h5py(path):
    def check(name, dataset):
        if not isinstance(dataset, h5py.Dataset) or b"not a netCDF variable" in dataset.attrs.get(
            "NAME", b""
        ):
            return
        try:
            ours = np.asarray(zarrkit.open_array(path, path=name.replace("_nc4_non_coord_", ""))[...])
        except OSError as refusal:
            assert re.search("it uses (.*), which zarrkit does not read", str(refusal))[1] in MANUAL
        else:
            assert_same_values(ours[*map(slice, dataset.shape), ...], dataset[...])

    with h5py.File(path) as file:
        file.visititems(check)


def assert_same_attributes(ours, theirs):
    def described(attrs):
        return [(key, type(value), getattr(value, "dtype", None)) for key, value in attrs.items()]

    assert described(ours) == described(theirs)


def assert_opens_as_netcdf4(path, **options):
    ours, theirs = (xr.open_groups(path, engine=engine, **options) for engine in ["zarrkit", "netcdf4"])
    theirs = {group: dataset.load() for group, dataset in theirs.items()}
    for dataset in theirs.values():
        dataset.close()
    assert set(ours) == set(theirs)
    for group, expected in theirs.items():
        xr.testing.assert_identical(ours[group], expected)
        assert list(ours[group].variables) == list(expected.variables)
        assert ours[group].encoding["unlimited_dims"] == expected.encoding["unlimited_dims"]
        assert_same_attributes(ours[group].attrs, expected.attrs)
        for name, variable in expected.variables.items():
            assert ours[group][name].values.dtype == variable.dtype
            assert_same_attributes(ours[group][name].attrs, variable.attrs)


def misread_by_netcdf_c(path):
    """See `one_row_at_a_time`."""
    if not h5py.is_hdf5(path):
        return []
    shapes = {
        name: variable.shape
        for name, variable in netcdf_variables(path)
        if any(dim.isunlimited() for dim in variable.get_dims()[1:])
    }
    with h5py.File(path) as file:
        renamed = {name: re.sub("([^/]+)$", r"_nc4_non_coord_\1", name) for name in shapes}
        short = [
            name for name, shape in shapes.items() if file.get(renamed[name], file.get(name)).shape != shape
        ]
    return [name.rpartition("/")[2] for name in short]


@pytest.mark.parametrize("path", real_files())
def test_a_real_file_is_read_as_by_netcdf_c_and_h5py(path):
    if h5py.is_hdf5(path):
        assert_reads_as_h5py(path)
    assert_reads_as_netcdf_c(path)
    assert_opens_as_netcdf4(path, decode_times=False)
    # Its only time is the fill value, on which xarray fails.
    if path.name != "CRM032_test1.nc":
        assert_opens_as_netcdf4(path)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_netcdf_file_is_read_as_by_netcdf_c(seed, tmp_path):
    write_netcdf(path := tmp_path / "made", seed)
    assert_reads_as_netcdf_c(path)
    assert_opens_as_netcdf4(path, drop_variables=misread_by_netcdf_c(path))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_hdf5_file_is_read_as_by_h5py_and_netcdf_c(seed, tmp_path):
    write_hdf5(path := tmp_path / "made", seed)
    assert_reads_as_h5py(path)
    assert_opens_as_netcdf4(path)


@pytest.mark.parametrize("write", [write_netcdf, write_hdf5])
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_plain_xarray_finds_a_copy_equal(write, seed, tmp_path):
    write(path := tmp_path / "made.nc", seed)
    zarrkit.copy(path, copy := tmp_path / "copy.zarr")
    assert zarrkit.diff(path, copy) == zarrkit.diff(path, copy, bytes=True) == zarrkit.verify(path) == []
    with default_pipeline():
        copied = xr.open_groups(copy, engine="zarr", consolidated=False)
        for group, expected in xr.open_groups(path, engine="zarrkit").items():
            assert set(copied[group].variables) == set(expected.variables)
            for name, variable in expected.variables.items():
                # JSON has no float32, so xarray unpacks any Zarr into float64.
                if isinstance(variable.encoding.get("scale_factor"), np.float32):
                    xr.testing.assert_allclose(copied[group].variables[name], variable, rtol=1e-6)
                else:
                    xr.testing.assert_equal(copied[group].variables[name], variable)


def test_large_variables_are_cut_into_chunks(tmp_path):
    values = np.random.default_rng(0).random((3, 701, 503))
    wanted = xr.Dataset(
        {"a": (("t", "y", "x"), values), "b": (("t", "y"), values[..., 0]), "c": ("n", values.ravel())}
    )
    for name, options in {"4": {}, "3": {"format": "NETCDF3_64BIT", "unlimited_dims": ["t"]}}.items():
        wanted.to_netcdf(tmp_path / name, engine="netcdf4", **options)
        group = zarrkit.open_group(tmp_path / name)
        assert (group["a"].chunks, group["b"].chunks, group["c"].chunks) == (
            (1, 351, 503),
            (3, 701),
            (211562,),
        )
        assert (group["a"][:, 700, 5] == values[:, 700, 5]).all()
        assert_opens_as_netcdf4(tmp_path / name)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("maxshape", [(90, 70), (None, 70), (90, None), (None, None)])
def test_indexes_of_several_levels(libver, maxshape, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver=libver) as file:
        dataset = file.create_dataset("v", (90, 65), "i2", chunks=(1, 1), maxshape=maxshape, shuffle=True)
        dataset[:20], dataset[45:] = np.arange(20 * 65).reshape(20, 65), np.arange(45 * 65).reshape(45, 65)
    assert_reads_as_h5py(tmp_path / "a.h5")


def test_an_index_with_pages_that_are_not_written(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        for name, limit in {"fixed": 300_000, "growing": None}.items():
            dataset = file.create_dataset(name, (300_000,), "i4", chunks=(1,), maxshape=(limit,))
            dataset[5], dataset[200_000], dataset[-1] = 1, 2, 3
    for array in zarrkit.open_group(tmp_path / "a.h5").values():
        assert array.oindex[[5, 6, 150_000, 200_000, 299_999]].tolist() == [1, 0, 0, 2, 3]


@pytest.mark.parametrize("name", ["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd", None])
def test_blosc_and_zstd(name, tmp_path):
    values = np.arange(4000, dtype="i4")
    # Blosc is skipped for a chunk that does not compress.
    values[1000:2000] = np.random.default_rng(0).integers(-(2**31), 2**31, 1000)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(
            "v", data=values, chunks=(1000,), **hdf5plugin.Blosc(name) if name else hdf5plugin.Zstd()
        )
    assert (zarrkit.open_array(tmp_path / "a.h5/v")[:] == values).all()


def test_named_types_and_links(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 3)
        kind = file.createEnumType("u1", "cloud", {"clear": 0, "thick": 1, "unknown": 255})
        file.createVariable("sky", kind, "x", fill_value=255)[:2] = [1, 0]
        pair = file.createCompoundType(np.dtype([("a", "i4"), ("b", "f4")]), "pair")
        file.createVariable("pairs", pair, "x")[:] = np.array([(1, 2), (3, 4), (5, 6)], pair.dtype)
    with h5py.File(path, "a") as file:
        file["soft"] = h5py.SoftLink("/sky")
    assert_reads_as_netcdf_c(path)
    assert zarrkit.open_array(path / "sky").attrs["enum"] == {"clear": 0, "thick": 1, "unknown": 255}


def odd_integers(file):
    kind = h5py.h5t.STD_I16LE.copy()
    kind.set_precision(12)
    h5py.h5d.create(file.id, b"v", kind, h5py.h5s.create_simple((4,)))


REFUSED = {
    "the filter SZIP": lambda file: file.create_dataset("v", data=np.arange(64), compression="szip"),
    "the filter LZF": lambda file: file.create_dataset("v", data=np.arange(64), compression="lzf"),
    "the filter Scale-Offset": lambda file: file.create_dataset("v", data=np.arange(64), scaleoffset=0),
    "a virtual dataset": lambda file: file.create_virtual_dataset("v", h5py.VirtualLayout((4,), "i4")),
    "data in other files": lambda file: file.create_dataset("v", (4,), "i4", external=[("raw", 0, 16)]),
    "a link to another file": lambda file: file.update(v=h5py.ExternalLink("other.h5", "/")),
    "a link that leads nowhere": lambda file: file.update(v=h5py.SoftLink("/v")),
    "a group that contains itself": lambda file: file.update(v=file),
    "sequences of varying length": lambda file: file.create_dataset("v", (4,), h5py.vlen_dtype("i4")),
    "a null dataspace": lambda file: file.create_dataset("v", data=h5py.Empty("f4")),
    "a compound type": lambda file: file.create_dataset("v", (4,), np.dtype("i1,f8", align=True)),
    "numbers of an unusual width": odd_integers,
    "HDF5's type for complex numbers": lambda file: h5py.h5d.create(
        file.id, b"v", h5py.h5t.COMPLEX_IEEE_F32LE, h5py.h5s.create_simple((4,))
    ),
}


@pytest.mark.parametrize("feature", REFUSED)
def test_a_feature_that_we_lack_refuses_only_its_variable(feature, tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["good"] = [1, 2, 3]
        REFUSED[feature](file)
    assert feature in MANUAL
    dataset = xr.open_dataset(path, engine="zarrkit")
    assert dataset.good.values.tolist() == [1, 2, 3]
    for read in [
        dataset.v.load,
        lambda: zarrkit.open_array(path / "v"),
        lambda: zarrkit.copy(path, tmp_path / "all"),
    ]:
        with pytest.raises(OSError, match=f'a.h5/v": it uses {feature}'):
            read()
    assert not (tmp_path / "all").exists()
    zarrkit.copy(path, tmp_path / "some", variables="good")
    assert list(zarrkit.open_group(tmp_path / "some")) == ["good"]


def test_an_attribute_of_an_unknown_type_refuses_a_variable_and_no_group(tmp_path):
    odd = h5py.h5t.STD_I16LE.copy()
    odd.set_precision(12)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        for node in [file["/"], file.create_dataset("v", data=[1])]:
            h5py.h5a.create(node.id, b"scale_factor", odd, h5py.h5s.create(h5py.h5s.SCALAR))
    assert list(zarrkit.open_group(path).attrs) == ["scale_factor"]
    with pytest.raises(OSError, match='in the attribute "scale_factor"'):
        zarrkit.open_array(path / "v")


@pytest.fixture
def day(tmp_path):
    dataset = xr.Dataset({"t": (("time", "x"), np.arange(12.0).reshape(3, 4))}, {"time": [1, 2, 3]})
    dataset.to_netcdf(
        tmp_path / "day.nc", engine="netcdf4", encoding={"t": {"zlib": True, "chunksizes": (1, 4)}}
    )
    return tmp_path / "day.nc"


def test_a_copy_has_the_files_bytes(day, tmp_path):
    zarrkit.copy(day, tmp_path / "copy.zarr")
    with h5py.File(day) as file:
        assert (tmp_path / "copy.zarr/t/c/2/0").read_bytes() == file["t"].id.read_direct_chunk((2, 0))[1]


def test_a_file_is_read_only(day):
    before = day.read_bytes()
    for write in [
        lambda: zarrkit.open_group(day, "r+"),
        lambda: zarrkit.open_array(day / "t", "r+"),
        lambda: zarrkit.create_group(day, overwrite=True),
        lambda: zarrkit.copy(day / "t", day / "u"),
    ]:
        with pytest.raises(ValueError, match="files are read-only"):
            write()
    assert day.read_bytes() == before


def test_trees_dask_and_archives(day, tmp_path):
    expected = xr.open_datatree(day, engine="netcdf4")
    xr.testing.assert_identical(xr.open_datatree(day, engine="zarrkit"), expected)
    lazy = pickle.loads(pickle.dumps(xr.open_dataset(day, engine="zarrkit", chunks={})))
    assert lazy.t.chunks == ((1, 1, 1), (4,))
    xr.testing.assert_identical(lazy.compute(), expected.to_dataset())
    for method in [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]:
        with zipfile.ZipFile(tmp_path / "days.zip", "w", method) as archive:
            archive.write(day, "day.nc")
        xr.testing.assert_identical(
            xr.open_datatree(tmp_path / "days.zip/day.nc", engine="zarrkit"), expected
        )


@pytest.mark.parametrize("name", ["day.nc", "wrfout_d01"])
def test_a_file_in_a_bucket_is_opened_anew_once_it_has_changed(name, day, s3):
    import s3fs

    url, options = f"{s3[0]}/{name}", s3[1]
    s3fs.S3FileSystem(**options).put(str(day), url)
    first = xr.open_dataset(url, engine="zarrkit", storage_options=options, cache=False)
    xr.testing.assert_identical(first, xr.open_dataset(day, engine="netcdf4"))
    (first + 1).to_netcdf(day.with_name("next.nc"))
    s3fs.S3FileSystem(**options).put(str(day.with_name("next.nc")), url)
    with pytest.raises(OSError, match="has changed"):
        first.t.load()
    assert xr.open_dataset(url, engine="zarrkit", storage_options=options).t[0, 0] == 1


def test_virtualizarrs_references(day, tmp_path):
    from obspec_utils.registry import ObjectStoreRegistry
    from obstore.store import LocalStore
    from virtualizarr import open_virtual_dataset
    from virtualizarr.parsers import HDFParser

    registry = ObjectStoreRegistry({"file://": LocalStore()})
    virtual = open_virtual_dataset(day.as_uri(), registry=registry, parser=HDFParser())
    virtual.vz.to_kerchunk(str(tmp_path / "index.json"), format="json")
    expected = xr.open_dataset(day, engine="netcdf4")
    xr.testing.assert_identical(xr.open_dataset(tmp_path / "index.json", engine="zarrkit"), expected)
    zarrkit.copy(tmp_path / "index.json", tmp_path / "copy.zarr")
    with default_pipeline():
        xr.testing.assert_identical(xr.open_zarr(tmp_path / "copy.zarr", consolidated=False), expected)


def test_references_in_parquet_are_refused(tmp_path):
    (tmp_path / ".zmetadata").write_text('{"metadata": {".zgroup": {"zarr_format": 2}}, "record_size": 10}')
    with pytest.raises(ValueError, match="Parquet"):
        zarrkit.verify(tmp_path)


def test_the_advice_for_a_tiff_file_works(tmp_path):
    import tifffile

    tifffile.imwrite(path := tmp_path / "scan", values := np.arange(12, dtype="u2").reshape(3, 4))
    with pytest.raises(ValueError, match=r"tifffile.imread\(path, aszarr=True\).*virtual-tiff"):
        zarrkit.open_array(path)
    assert (zarrkit.open_array(tifffile.imread(path, aszarr=True))[:] == values).all()
