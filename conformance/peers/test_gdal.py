"""GDAL writes, we read and change, and GDAL reads the change."""

from pathlib import Path

import numpy as np
import pytest

# Large and regular enough for every compressor to have work to do.
VALUES = (np.arange(50 * 70).reshape(50, 70) // 3 % 101).astype("f8")
FORMATS = ["ZARR_V2", "ZARR_V3"]
TYPES = {
    "Byte": "u1",
    "Int8": "i1",
    "Int16": "i2",
    "UInt16": "u2",
    "Int32": "i4",
    "UInt32": "u4",
    "Int64": "i8",
    "UInt64": "u8",
    "Float16": "f2",
    "Float32": "f4",
    "Float64": "f8",
    "CFloat32": "c8",
    "CFloat64": "c16",
}
BLOSC = [
    f"COMPRESS=BLOSC BLOSC_CNAME={name} BLOSC_SHUFFLE={shuffle}"
    for name in ("blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd")
    for shuffle in ("NONE", "BYTE", "BIT")
]
IN_BOTH_FORMATS = [
    *BLOSC,
    "COMPRESS=BLOSC BLOSC_CLEVEL=9 BLOSC_BLOCKSIZE=256",
    "COMPRESS=GZIP",
    "COMPRESS=GZIP GZIP_LEVEL=1",
    "COMPRESS=ZSTD",
    "COMPRESS=ZSTD ZSTD_LEVEL=3 ZSTD_CHECKSUM=YES",
    "CHUNK_MEMORY_LAYOUT=F",
]
IN_V2 = [
    "COMPRESS=BLOSC BLOSC_SHUFFLE=2 BLOSC_NUM_THREADS=2",
    "COMPRESS=ZLIB",
    "COMPRESS=ZLIB ZLIB_LEVEL=9",
    "COMPRESS=LZMA",
    "COMPRESS=LZMA LZMA_PRESET=1 LZMA_DELTA=2",
    "COMPRESS=LZ4",
    "COMPRESS=LZ4 LZ4_ACCELERATION=5",
    "FILTER=DELTA",
    "FILTER=DELTA DELTA_DTYPE=<i2 COMPRESS=ZSTD",
    "DIM_SEPARATOR=/",
]


def written_by_gdal(producer, zarr_format, gdal_type, options="", *more):
    VALUES.tofile("source.img")
    Path("source.hdr").write_text(
        "ENVI\nsamples = 70\nlines = 50\nbands = 1\ndata type = 5\nbyte order = 0\n"
    )
    options = f"FORMAT={zarr_format} BLOCKSIZE=32,48 {options}".split()
    creation = [word for option in options for word in ("-co", option)]
    producer("gdal_translate", "-of", "Zarr", "-ot", gdal_type, *creation, *more, "source.img", "a.zarr")
    return "a.zarr/a"


def read_by_gdal(producer, path="a.zarr"):
    producer("gdal_translate", "-of", "ENVI", "-ot", "Float64", path, "back.img")
    return np.fromfile("back.img", "f8").reshape(VALUES.shape)


def check_both_ways(zarrkit, producer, path, dtype):
    np.testing.assert_array_equal(zarrkit.get(path), VALUES.astype(dtype), strict=True)
    zarrkit("verify", "a.zarr")
    changed = VALUES.copy()
    changed[30:35, 40:] = 7
    zarrkit.put(path, np.array(7, dtype), "30:35, 40:")
    zarrkit("attrs", path, "--set", "note=changed")
    np.testing.assert_array_equal(read_by_gdal(producer), changed)
    zarrkit("copy", "a.zarr", "b.zarr", "--chunks", "20,20")
    zarrkit("diff", "a.zarr", "b.zarr")
    np.testing.assert_array_equal(read_by_gdal(producer, "b.zarr"), changed)


@pytest.mark.parametrize("zarr_format", FORMATS)
@pytest.mark.parametrize("gdal_type", TYPES)
def test_types(zarrkit, producer, zarr_format, gdal_type):
    check_both_ways(zarrkit, producer, written_by_gdal(producer, zarr_format, gdal_type), TYPES[gdal_type])


@pytest.mark.parametrize("zarr_format", FORMATS)
def test_complex_halves(zarrkit, producer, zarr_format):
    pairs = zarrkit.get(written_by_gdal(producer, zarr_format, "CFloat16")).view("2f2")
    np.testing.assert_array_equal(pairs, np.stack([VALUES, 0 * VALUES], axis=-1))


@pytest.mark.parametrize(
    ("zarr_format", "options"),
    [(name, options) for name in FORMATS for options in IN_BOTH_FORMATS]
    + [("ZARR_V2", one) for one in IN_V2],
)
def test_compressors(zarrkit, producer, zarr_format, options):
    check_both_ways(zarrkit, producer, written_by_gdal(producer, zarr_format, "Int16", options), "i2")


@pytest.mark.parametrize("zarr_format", FORMATS)
@pytest.mark.parametrize(
    ("gdal_type", "no_data"),
    [
        ("Byte", "none"),
        ("Byte", "255"),
        ("Int16", "-9999"),
        ("Int64", "-9223372036854775807"),
        ("UInt64", "9223372036854775806"),
        ("Float16", "-1"),
        ("Float32", "none"),
        ("Float32", "nan"),
        ("Float32", "-3.4028234663852886e+38"),
        ("Float64", "-inf"),
        ("CFloat32", "none"),
        ("CFloat32", "-1"),
    ],
)
def test_absent_chunks_hold_what_gdal_reads(zarrkit, producer, zarr_format, gdal_type, no_data):
    path = written_by_gdal(producer, zarr_format, gdal_type, "", "-a_nodata", no_data)
    Path(path, "1.1" if zarr_format == "ZARR_V2" else "c/1/1").unlink()
    np.testing.assert_array_equal(zarrkit.get(path).real.astype("f8"), read_by_gdal(producer))
    other = "3" if zarr_format == "ZARR_V2" else "2"
    zarrkit("copy", "a.zarr", "b.zarr", "--zarr-format", other)
    zarrkit("diff", "a.zarr", "b.zarr")
    np.testing.assert_array_equal(zarrkit.get("b.zarr/a"), zarrkit.get(path))
