"""The cache of decoded chunks, and `exact_bytes`."""

import os
import pickle
import subprocess
import sys
import time

import numpy as np
import pytest
import zarr
import zarrkit
from support import default_pipeline, files

VALUES = np.random.default_rng(1).normal(500, 20, (64, 1024)).astype("u2")


def bytes_read():
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])


def test_both_apis_share_one_cache_that_is_never_stale(tmp_path):
    zarr.create_array(tmp_path, data=VALUES, chunks=VALUES.shape)
    direct, piped = zarrkit.open_array(tmp_path), zarr.open_array(tmp_path)
    piped[...]
    for first, second, added in [(direct, piped, 1), (piped, direct, 2)]:
        write = "import sys, zarr; a = zarr.open_array(sys.argv[1]); a[...] = a[...] + 1"
        subprocess.run([sys.executable, "-c", write, tmp_path], check=True)
        time.sleep(0.1)
        np.testing.assert_array_equal(first[:, 3], VALUES[:, 3] + added)
        before = bytes_read()
        np.testing.assert_array_equal(second[:, 4], VALUES[:, 4] + added)
        assert bytes_read() - before < 10_000

    assert zarrkit.set_cache_size(0) == 256 << 20
    try:
        before = bytes_read()
        direct[:, 4]
        assert bytes_read() - before > 10_000
    finally:
        zarrkit.set_cache_size(256 << 20)


@pytest.mark.parametrize(("size", "is_kept"), [(0, False), ("1kB", False), ("32MiB", True), (1 << 25, True)])
def test_an_array_has_a_cache_of_its_own_size(tmp_path, size, is_kept):
    zarr.create_array(tmp_path, data=VALUES, chunks=VALUES.shape, compressors=zarr.codecs.GzipCodec())
    time.sleep(0.1)
    array = zarrkit.open_array(tmp_path, config={"cache_size": size})
    np.testing.assert_array_equal(array[:, 3], VALUES[:, 3])
    before = bytes_read()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(array))[:, 4], VALUES[:, 4])
    assert (bytes_read() - before < 10_000) == is_kept


@pytest.mark.parametrize("size", [-1, 1.5, "much"])
def test_an_array_refuses_a_cache_size_that_is_none(tmp_path, size):
    with pytest.raises(ValueError, match="cache_size is not"):
        zarrkit.create_array(tmp_path, data=[1], config={"cache_size": size})


def test_the_environment_sizes_the_cache(tmp_path):
    def run(size):
        code = "import zarrkit; zarrkit.create_array('a', data=[1], overwrite=True); "
        command = [sys.executable, "-c", code + "print(zarrkit.set_cache_size(0))"]
        environment = os.environ | {"ZARRKIT_CACHE_SIZE": size}
        return subprocess.run(
            command, check=False, env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    assert [int(run(size).stdout) for size in ("0", "1.5 GB", "64MiB")] == [0, 1_500_000_000, 64 << 20]
    assert 'ValueError: ZARRKIT_CACHE_SIZE is "much", which is not a size' in run("much").stderr


@pytest.mark.parametrize("size", [-1, 2**64, 1.5, "1GB", None])
def test_a_cache_size_is_a_number_of_bytes(size):
    with pytest.raises(ValueError, match="number of bytes"):
        zarrkit.set_cache_size(size)


@pytest.mark.parametrize("shards", [None, VALUES.shape])
def test_inexact_bytes_read_back_in_zarr_python(tmp_path, shards):
    options = {"data": VALUES, "chunks": (32, 1024), "shards": shards, "compressors": zarr.codecs.GzipCodec()}
    zarr.create_array(tmp_path / "exact", **options)
    zarrkit.create_array(tmp_path / "direct", config={"exact_bytes": False}, **options)
    with zarr.config.set({"codec_pipeline.exact_bytes": False}):
        zarr.create_array(tmp_path / "piped", **options)
    exact = files(tmp_path / "exact")["c/0/0"]
    for name in ("direct", "piped"):
        chunk = files(tmp_path / name)["c/0/0"]
        assert chunk != exact
        assert len(chunk) < 1.05 * len(exact)
        with default_pipeline():
            np.testing.assert_array_equal(zarr.open_array(tmp_path / name)[...], VALUES)


def test_memory_is_a_number_or_a_size(tmp_path):
    array = zarrkit.create_array(tmp_path / "a", data=np.arange(16, dtype="u1").reshape(4, 4))
    for call in (
        lambda memory: zarrkit.copy(array, tmp_path / "b", memory=memory),
        lambda memory: zarrkit.pyramid(array, tmp_path / "c", axes="yx", memory=memory),
        lambda memory: zarrkit.prefetch([], memory=memory),
        lambda memory: array.stream(memory=memory).close(),
    ):
        for wrong in "plenty", -1, 1.5:
            with pytest.raises(ValueError, match="memory must be a number of bytes"):
                call(wrong)
        call("64MiB")


def test_a_limit_among_the_storage_options_is_not_ignored():
    with pytest.raises(ValueError, match="give it in `config`"):
        zarrkit.open_array("http://127.0.0.1:9/a", storage_options={"max_requests": 3})
