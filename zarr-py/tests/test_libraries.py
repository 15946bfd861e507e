"""xarray, Dask, Cubed and VirtualiZarr on the engine."""

import dask.array
import distributed
import numpy as np
import pytest
import xarray
import zarr
import zarrkit
from support import default_pipeline, files, on_obstore

pytestmark = pytest.mark.filterwarnings(
    "error::zarrkit.FallbackWarning", "ignore::zarr.errors.ZarrUserWarning"
)

VALUES = np.random.default_rng(1).normal(280, 10, (60, 6, 8)).astype("f4")


@pytest.fixture
def no_default_pipeline(monkeypatch):
    def refuse(*_):
        raise AssertionError("zarr-python's pipeline was used")

    for method in ("read", "write"):
        monkeypatch.setattr(zarr.core.codec_pipeline.BatchedCodecPipeline, method, refuse)


def dataset():
    days = np.arange("2024-01-01", "2024-03-01", dtype="M8[D]").astype("M8[ns]")
    names = np.array([f"row {row}" for row in range(6)], object)
    return xarray.Dataset(
        {"t": (("time", "y", "x"), VALUES), "wet": (("time", "y"), VALUES[..., 0] > 280)},
        {"time": days, "y": names},
    )


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_xarray_writes_appends_and_reads(tmp_path, request, zarr_format):
    def store(path):
        encoding = {"t": {"chunks": (4, 3, 4)} | ({"shards": (16, 6, 8)} if zarr_format == 3 else {})}
        dataset().isel(time=slice(41)).to_zarr(path, encoding=encoding, zarr_format=zarr_format)
        dataset().isel(time=slice(41, None)).to_zarr(path, append_dim="time")

    with default_pipeline():
        store(tmp_path / "theirs")
    request.getfixturevalue("no_default_pipeline")
    store(tmp_path / "ours")
    assert files(tmp_path / "ours") == files(tmp_path / "theirs")
    stored = xarray.open_zarr(tmp_path / "ours", chunks=None)
    xarray.testing.assert_equal(stored.isel(time=[50, 3], x=2), dataset().isel(time=[50, 3], x=2))
    xarray.testing.assert_equal(stored, dataset())


def test_xarray_reads_our_calendar_shards(tmp_path, no_default_pipeline):
    zarrkit.create_array(
        tmp_path,
        name="t",
        data=VALUES,
        chunks=(1, 3, 4),
        shards=(zarrkit.months("2024-01-01"), 6, 8),
        dimension_names=["time", "y", "x"],
    )
    np.testing.assert_array_equal(xarray.open_zarr(tmp_path, consolidated=False)["t"], VALUES)


@pytest.fixture(scope="module")
def cluster():
    with distributed.Client(
        n_workers=3, threads_per_worker=2, processes=True, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield client


@pytest.mark.parametrize("api", ["pipeline", "direct"])
@pytest.mark.parametrize("place", ["folder", "s3fs", "obstore"])
def test_dask_workers_store_blocks_that_share_shards(tmp_path, request, cluster, api, place):
    store, options = (tmp_path, None) if place == "folder" else request.getfixturevalue("s3")
    array = zarrkit.create_array(
        store, data=VALUES, write_data=False, chunks=(4, 3, 4), shards=(32, 6, 8), storage_options=options
    )
    if api == "pipeline":
        array = (
            zarr.open_array(on_obstore(store, options))
            if place == "obstore"
            else zarr.open_array(store, storage_options=options)
        )
    # The blocks cut through the chunks too.
    dask.array.store(dask.array.from_array(VALUES, chunks=(5, 2, 5)), array, lock=False)
    with default_pipeline():
        assert (zarr.open_array(store, storage_options=options)[...] != VALUES).sum() == 0
    assert dask.array.from_array(array, chunks=array.write_chunk_sizes).max().compute() == VALUES.max()


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_cubed_computes_from_and_to_our_arrays(tmp_path, no_default_pipeline, executor):
    import cubed

    spec = cubed.Spec(str(tmp_path / "work"), allowed_mem="200MB", executor_name=executor)
    zarrkit.create_array(tmp_path / "in", data=VALUES, chunks=(20, 3, 8))
    result = zarrkit.create_array(tmp_path / "out", shape=(6, 8), dtype="f4", chunks=(3, 8), shards=(6, 8))
    source = cubed.from_zarr(str(tmp_path / "in"), spec=spec)
    cubed.store(cubed.max(source * 2, axis=0), zarr.open_array(tmp_path / "out"))
    np.testing.assert_array_equal(result, VALUES.max(axis=0) * 2)


def test_a_virtual_dataset_is_read(tmp_path, no_default_pipeline):
    from obspec_utils.registry import ObjectStoreRegistry
    from obstore.store import LocalStore
    from virtualizarr.parsers import HDFParser

    encoding = {"t": {"chunksizes": (7, 3, 8), "zlib": True, "shuffle": True}}
    dataset()[["t"]].drop_vars("y").to_netcdf(tmp_path / "t.nc", engine="h5netcdf", encoding=encoding)
    store = HDFParser()((tmp_path / "t.nc").as_uri(), ObjectStoreRegistry({"file://": LocalStore()}))
    np.testing.assert_array_equal(xarray.open_zarr(store, consolidated=False, zarr_format=3)["t"], VALUES)
