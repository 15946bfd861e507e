"""TIFF files through virtual-tiff, beside tifffile."""

import enum
import itertools

import numpy as np
import pytest
import tifffile
import zarr
import zarrkit
from obspec_utils.registry import ObjectStoreRegistry
from obstore.store import LocalStore
from virtual_tiff import VirtualTIFF

pytestmark = pytest.mark.filterwarnings("error::zarrkit.FallbackWarning")

PREDICTED = [(dtype, 2) for dtype in ("u1", "i2", "u4")] + [(dtype, 3) for dtype in ("f2", "f4", "f8")]
SAMPLES = [(1, None), (3, "contig"), (2, "separate")]
CUTS = [{"tile": (16, 32)}, {"rowsperstrip": 20}]


@pytest.fixture(autouse=True)
def endian_as_an_enum(monkeypatch):
    """virtual-tiff's `ChunkyCodec` needs this class as zarr-python used to have it."""
    monkeypatch.setattr("virtual_tiff.codecs.Endian", enum.Enum("Endian", {"little": "little", "big": "big"}))


def virtual(path, values, planar=None, **options):
    """`values` has the samples first, as virtual-tiff gives them."""
    given = np.moveaxis(values, 0, -1) if planar == "contig" else values
    tifffile.imwrite(path, given, planarconfig=planar, photometric="minisblack", **options)
    assert tifffile.imread(path).tobytes() == given.tobytes()
    return VirtualTIFF(ifd=0)(path.as_uri(), ObjectStoreRegistry({"file://": LocalStore()}))


def seeded(seed, dtype, shape):
    """Any bits, NaNs too, with runs for the compressors."""
    random = np.random.default_rng(seed)
    values = (
        np.frombuffer(random.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape).copy()
    )
    values[..., : shape[-2] // 2, 5:] = 7
    return values


@pytest.mark.parametrize("compression", [None, "lzw", "zstd", "zlib", "lzma"])
@pytest.mark.parametrize("byteorder", "<>")
def test_every_layout_reads_as_in_tifffile(tmp_path, compression, byteorder):
    types = [("u1", None), ("i2", None), ("f8", None), *(PREDICTED if compression else [])]
    for seed, ((dtype, predictor), (samples, planar), cut) in enumerate(
        itertools.product(types, SAMPLES, CUTS)
    ):
        values = seeded(seed, dtype, (samples, 40, 50) if planar else (40, 50))
        options = {"compression": compression, "predictor": predictor, "byteorder": byteorder, **cut}
        store = virtual(tmp_path / f"{seed}.tif", values, planar, **options)
        case = (dtype, planar, options)
        assert zarr.open_array(store, path="0", mode="r")[...].tobytes() == values.tobytes(), case
        part = zarrkit.open_array(store, path="0")[..., 13:37, 9::7]
        assert part.tobytes() == values[..., 13:37, 9::7].tobytes(), case


def test_a_large_strip_fills_the_table_of_lzw_many_times(tmp_path):
    values = seeded(0, "u2", (600, 700))
    store = virtual(tmp_path / "a.tif", values, compression="lzw", rowsperstrip=600)
    np.testing.assert_array_equal(zarrkit.open_array(store, path="0")[...], values)


@pytest.mark.parametrize(("dtype", "predictor"), [("i2", 2), ("f4", 3)])
def test_a_copy_keeps_the_tiles_or_takes_other_codecs(tmp_path, dtype, predictor):
    values = seeded(0, dtype, (3, 40, 50))
    options = {"compression": "lzw", "predictor": predictor, "byteorder": ">", "tile": (16, 16)}
    source = zarrkit.open_array(virtual(tmp_path / "a.tif", values, "contig", **options), path="0")
    zarrkit.copy(source, tmp_path / "same")
    zarrkit.copy(source, tmp_path / "other", chunks=(1, 40, 50), filters=[], compressors="zstd")
    for name in ("same", "other"):
        assert zarr.open_array(tmp_path / name, mode="r")[...].tobytes() == values.tobytes()
    with pytest.raises(ValueError, match="only for reading"):
        zarrkit.open_array(tmp_path / "same", "r+")[0] = 1
