"""Appends beside other writers and consolidated metadata, and arrays that are created from values."""

import concurrent.futures
import multiprocessing
import os

import numcodecs
import numpy as np
import pytest
import zarr
import zarrkit


def append_ten(url, options, writer):
    array = zarrkit.open_array(url, "r+", storage_options=options)
    for nth in range(10):
        array.append(np.full(3, 100 * writer + nth))


def test_appenders_share_an_array_in_a_bucket(s3):
    url, options = s3
    zarrkit.create_array(url, shape=(0,), dtype="i8", chunks=(2,), shards=(8,), storage_options=options)
    with concurrent.futures.ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(append_ten, [url] * 3, [options] * 3, [1, 2, 3]))
    appends = zarr.open_array(url, mode="r", storage_options=options)[:].reshape(-1, 3)
    assert sorted(appends.tolist()) == [[100 * writer + nth] * 3 for writer in (1, 2, 3) for nth in range(10)]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_consolidated_metadata_follows_an_append(tmp_path, zarr_format):
    zarr.create_group(tmp_path, zarr_format=zarr_format).create_array("g/v", data=np.arange(3))
    zarr.consolidate_metadata(tmp_path)
    zarrkit.open_array(tmp_path / "g/v", "r+").append([7])
    assert zarr.open_consolidated(tmp_path, mode="r")["g/v"][:].tolist() == [0, 1, 2, 7]


def test_consolidated_metadata_that_cannot_follow_is_a_warning(tmp_path):
    zarr.create_group(tmp_path).create_array("v", data=np.arange(3))
    zarr.consolidate_metadata(tmp_path)
    os.mkdir(tmp_path / "zarr.json.__lock")
    array = zarrkit.open_array(tmp_path / "v", "r+")
    with pytest.warns(UserWarning, match="consolidate that group again"):
        assert array.append([7]) == (4,)


def test_values_that_cannot_be_encoded_overwrite_nothing(tmp_path):
    zarrkit.create_array(tmp_path, data=np.arange(3))
    with pytest.raises(ValueError, match="delta"):
        delta = [numcodecs.Delta("f8")]
        zarrkit.create_array(
            tmp_path, data=np.array([1, np.nan, 3]), filters=delta, zarr_format=2, overwrite=True
        )
    assert zarr.open_array(tmp_path, mode="r")[:].tolist() == [0, 1, 2]
