"""netCDF-C writes, we read and change, and netCDF-C reads the change."""

import json
from pathlib import Path

import numpy as np
import pytest

MODES = ["nczarr", "zarr"]
NUMBERS = np.arange(300) // 3
# Each type's NumPy code and netCDF's default fill value, from netcdf.h.
TYPES = {
    "byte": ("i1", -127),
    "ubyte": ("u1", 255),
    "short": ("i2", -32767),
    "ushort": ("u2", 65535),
    "int": ("i4", -2147483647),
    "uint": ("u4", 4294967295),
    "int64": ("i8", -9223372036854775806),
    "uint64": ("u8", 18446744073709551614),
    "float": ("f4", 9.9692099683868690e36),
    "double": ("f8", 9.9692099683868690e36),
}
DEFLATE = ["_DeflateLevel=4", '_Shuffle="true"']
FILTERS = [
    DEFLATE,
    [*DEFLATE, '_Fletcher32="true"'],
    [*DEFLATE, '_Endianness="big"'],
    ["_DeflateLevel=9"],
    ['_Shuffle="true"'],
    ['_Fletcher32="true"'],
    ['_Filter="32015,3"'],
    ['_Filter="32015,4294967293"'],
    ['_Filter="307,9"'],
    # Blosc's last two numbers are the shuffle and the compressor.
    *([f'_Filter="32001,0,0,0,0,5,1,{compressor}"'] for compressor in (0, 1, 2, 3, 4, 5)),
    ['_Filter="32001,0,0,0,0,5,2,1"'],
]


def url(name, mode):
    return f"file://{Path(name).absolute()}#mode={mode},file"


def generate(producer, mode, netcdf_type, attributes, data, length=300):
    settings = "".join(f"v:{attribute}; " for attribute in attributes)
    values = f"data: v = {data};" if data else ""
    cdl = f"netcdf a {{ dimensions: x = {length}; variables: {netcdf_type} v(x); {settings}{values} }}"
    Path("a.cdl").write_text(cdl)
    producer("ncgen", "-4", "-lb", "-o", url("a.zarr", mode), "a.cdl")


def dumped(producer, mode, name="a.zarr"):
    """`None` stands for the fill value."""
    data = producer("ncdump", "-v", "v", url(name, mode)).split("v =")[-1].rpartition(";")[0]
    return json.loads(f"[{data.replace('_', 'null')}]")


def check_both_ways(zarrkit, producer, mode, dtype):
    np.testing.assert_array_equal(zarrkit.get("a.zarr/v"), NUMBERS.astype(dtype), strict=True)
    zarrkit("verify", "a.zarr")
    zarrkit.put("a.zarr/v", np.array(7, dtype), "120:140")
    zarrkit("attrs", "a.zarr/v", "--set", "note=changed")
    changed = [*NUMBERS[:120], *[7] * 20, *NUMBERS[140:]]
    assert dumped(producer, mode) == changed
    zarrkit("copy", "a.zarr", "b.zarr", "--chunks", "200")
    assert dumped(producer, mode, "b.zarr") == changed
    zarrkit("copy", "a.zarr", "c.zarr", "--zarr-format", "3")
    zarrkit("diff", "a.zarr", "c.zarr")
    assert zarrkit.get("c.zarr/v").tolist() == changed


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("netcdf_type", TYPES)
def test_types_under_the_default_compression(zarrkit, producer, mode, netcdf_type):
    generate(producer, mode, netcdf_type, ["_ChunkSizes=128", *DEFLATE], ",".join(map(str, NUMBERS)))
    check_both_ways(zarrkit, producer, mode, TYPES[netcdf_type][0])


@pytest.mark.parametrize("netcdf_type", ["int", "double"])
@pytest.mark.parametrize("filters", FILTERS, ids=" ".join)
def test_filters(zarrkit, producer, netcdf_type, filters):
    generate(producer, "nczarr", netcdf_type, ["_ChunkSizes=256", *filters], ",".join(map(str, NUMBERS)))
    check_both_ways(zarrkit, producer, "nczarr", TYPES[netcdf_type][0])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("netcdf_type", "given", "dtype", "fill"),
    [
        *((name, None, dtype, fill) for name, (dtype, fill) in TYPES.items()),
        ("short", "-9999s", "i2", -9999),
        ("float", "NaNf", "f4", np.nan),
        ("double", "-Infinity", "f8", -np.inf),
        ("char", None, "S1", b""),
        ("char", '"x"', "S1", b"x"),
        ("string", None, "S128", b""),
        ("string", '"none"', "S128", b"none"),
        ("string", '"a b"', "S128", b"a b"),
    ],
)
def test_fill_values(zarrkit, producer, mode, netcdf_type, given, dtype, fill):
    generate(producer, mode, netcdf_type, [f"_FillValue={given}"] if given else [], None)
    for chunk in Path("a.zarr/v").glob("[0-9]*"):
        chunk.unlink()
    expected = np.full(300, fill, dtype)
    # netCDF-C rounds a float's fill value to six digits in the document.
    is_rounded = given is None and dtype.startswith("f")
    check = np.testing.assert_allclose if is_rounded else np.testing.assert_array_equal
    check(zarrkit.get("a.zarr/v"), expected, **({"rtol": 1e-5} if is_rounded else {}))
    zarrkit("copy", "a.zarr", "b.zarr", "--zarr-format", "3")
    zarrkit("diff", "a.zarr", "b.zarr")
    zarrkit("copy", "b.zarr", "c.zarr", "--zarr-format", "2")
    for copy in ("b.zarr/v", "c.zarr/v"):
        np.testing.assert_array_equal(zarrkit.get(copy), zarrkit.get("a.zarr/v"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("filters", [[], DEFLATE], ids=" ".join)
def test_text(zarrkit, producer, mode, filters):
    generate(producer, mode, "string", ['_FillValue="none"', *filters], '"a", "bb", "é"', length=3)
    assert zarrkit.get("a.zarr/v").tolist() == [b"a", b"bb", "é".encode()]
    zarrkit.put("a.zarr/v", np.array(b"new"), "1")
    zarrkit("attrs", "a.zarr/v", "--set", "note=changed")
    assert dumped(producer, mode) == ["a", "new", "é"]
    assert json.loads(Path("a.zarr/v/.zarray").read_text())["fill_value"] == "none"


def test_attributes_that_are_not_json_leave_the_values_readable_and_are_kept(zarrkit, producer):
    generate(producer, "nczarr", "int", ['units="a\\001 b"'], "1, 2, 3", length=3)
    stored = Path("a.zarr/v/.zattrs").read_bytes()
    assert zarrkit.get("a.zarr/v").tolist() == [1, 2, 3]
    zarrkit("copy", "a.zarr", "b.zarr", "--chunks", "2")
    assert dumped(producer, "nczarr", "b.zarr") == [1, 2, 3]
    assert "attributes" in zarrkit.fails("attrs", "a.zarr/v", "--set", "a=1")
    assert Path("a.zarr/v/.zattrs").read_bytes() == Path("b.zarr/v/.zattrs").read_bytes() == stored
