"""Every fixed-size type that NumPy saves goes in, and comes out as NumPy would save it."""

import io
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

PADDED = np.dtype([("a", "u1"), ("b", ">i4"), ("c", "u1")], align=True)


def saved(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def counting(dtype, shape=(2, 3)):
    values = np.zeros(shape, dtype)
    for name in dtype.names or [...]:
        part = values[name]
        part[...] = counting(part.dtype, shape) if part.dtype.names else np.arange(values.size).reshape(shape)
    return values


@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 3)])
@pytest.mark.parametrize("dtype", ["M8[10s]", "m8[25us]", "M8[D]", "m8", "f2", "U2", "i2,f8", "?"])
def test_the_file_that_comes_out_is_the_one_that_went_in(zarrkit, dtype, shape):
    np.save("in.npy", counting(np.dtype(dtype), shape))
    zarrkit("create", "a", "--from", "in.npy")
    assert zarrkit("get", "a", "--format", "npy") == Path("in.npy").read_bytes()


@pytest.mark.parametrize(
    ("given", "packed"),
    [
        (PADDED, [("a", "u1"), ("b", "<i4"), ("c", "u1")]),
        (np.dtype([("x", "u1"), ("in", PADDED)], align=True), [("x", "u1"), ("in", "u1,i4,u1")]),
        ([(("a title", "a"), "<i2")], [("a", "<i2")]),
        ([('it\'s "é"\\\n', "<i2"), ("温度", "f4")], None),
        ([(f"field{number}", "u1") for number in range(4000)], None),
    ],
)
def test_records(zarrkit, given, packed):
    values = counting(np.dtype(given))
    np.save("in.npy", values)
    zarrkit("create", "a", "--from", "in.npy")
    zarrkit("put", "a", "-i", "in.npy")
    back = np.load(io.BytesIO(zarrkit("get", "a", "--format", "npy")), max_header_size=10**6)
    assert back.dtype.names == values.dtype.names
    assert back.tobytes() == values.astype(packed or given).tobytes()


@pytest.mark.parametrize(
    "name", ["bfloat16", "int4", "float8_e4m3", "float8_e5m2", "float4_e2m1fn", "complex32"]
)
def test_the_types_of_ml_dtypes_go_as_opaque_bytes(zarrkit, name):
    values = np.array([0, 1, 2, 6], getattr(ml_dtypes, name))
    zarrkit("create", "a", "--shape", "4", "--dtype", name)
    zarrkit.put("a", values)
    assert zarrkit.get("a").view(values.dtype).tolist() == values.tolist()
    assert [complex(word.decode()) for word in zarrkit("get", "a").split()] == [0, 1, 2, 6]


def test_a_header_from_python_2(zarrkit):
    header = b"{'descr': [(u'a', '<i2')], 'fortran_order': False, 'shape': (1L, 2L), }\n"
    Path("in.npy").write_bytes(b"\x93NUMPY\x01\x00" + bytes([len(header), 0]) + header + b"\x01\x00\x02\x00")
    zarrkit("create", "a", "--from", "in.npy")
    assert zarrkit.get("a")["a"].tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "magic"),
        (b"PK\x03\x04 and so on", ".npz"),
        (saved(np.array([None])), "pickled"),
        (saved(np.zeros(2, [("a", "u1", 3)])), "sub-array"),
        (saved(np.zeros(2, np.longdouble)), "unsupported data type"),
        (saved(np.zeros(2))[:50], "cut short"),
        (saved(np.zeros(2))[:-1], "15 bytes"),
        (b"\x93NUMPY\x01\x00\x10\x27" + b"(" * 10000, "header is invalid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(zarrkit, contents, message):
    Path("in.npy").write_bytes(contents)
    assert message in zarrkit.fails("create", "a", "--from", "in.npy")


def test_a_small_float_is_printed_in_full(zarrkit):
    zarrkit("create", "a", "--shape", "1", "--dtype", "float8_e5m2", "--fill-value", "57344")
    assert zarrkit("get", "a") == b"57344.0\n"
