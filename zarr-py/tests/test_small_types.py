"""The registry's types that NumPy lacks, against ml_dtypes and TensorStore."""

import json

import ml_dtypes
import numpy as np
import pytest
import tensorstore
import zarrkit

FLOATS = [name for name in dir(ml_dtypes) if name.startswith(("float4", "float6", "float8"))]
INTEGERS = ["int2", "int4", "uint2", "uint4"]


def every_value(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(2**bits, dtype="u1").view(dtype)


@pytest.mark.parametrize("name", FLOATS + INTEGERS)
@pytest.mark.parametrize("serializer", ["auto", "packbits"])
def test_every_value_comes_back(tmp_path, name, serializer):
    values = every_value(name)
    zarrkit.create_array(tmp_path, data=values, chunks=(3,), serializer=serializer, fill_value=1)
    array = zarrkit.open_array(tmp_path)
    assert (array.dtype, array.metadata["data_type"], array.fill_value) == (values.dtype, name, 1)
    assert array[:].tobytes() == values.tobytes()


def cast_by_us(folder, values, name, **settings):
    """The bits that `cast_value` stores, and what it makes of them."""
    cast = {"name": "cast_value", "configuration": {"data_type": name, **settings}}
    array = zarrkit.create_array(
        folder, data=values, chunks=values.shape, filters=[cast], compressors=None, fill_value=1
    )
    return np.fromfile(folder / "c/0", "u1"), array[:]


@pytest.mark.parametrize("name", FLOATS)
def test_floats_are_rounded_and_read_as_ml_dtypes_does(tmp_path, name):
    exact = np.unique(every_value(name).astype("f8"))
    exact = exact[np.isfinite(exact)]
    between = [exact[:-1] + np.diff(exact) * share for share in (0.25, 0.5, 0.75)]
    # ml_dtypes rounds this one type's ties up, and takes its two lowest values for subnormal.
    values = np.concatenate([exact, between[0][2:], between[2][2:]] if "e8m0" in name else [exact, *between])
    bits, back = cast_by_us(tmp_path, values, name)
    expected = values.astype(getattr(ml_dtypes, name))
    assert bits.tolist() == expected.view("u1").tolist()
    assert back.tolist() == expected.astype("f8").tolist()


@pytest.mark.parametrize(
    "name",
    ["int2", "int4", "float4_e2m1fn", "float8_e3m4", "float8_e4m3fn", "float8_e5m2", "float8_e5m2fnuz"],
)
def test_tensorstore_writes_and_reads_them(tmp_path, name):
    values = every_value(name)
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": f"{tmp_path}/"}}
    metadata = {"data_type": name, "shape": [len(values) + 1], "fill_value": 1}
    theirs = tensorstore.open(spec | {"metadata": metadata}, create=True).result()
    theirs[: len(values)] = values
    ours = zarrkit.open_array(tmp_path, "r+")
    np.testing.assert_array_equal(ours[:].astype("f8"), [*values.astype("f8"), 1])
    ours[1:] = values
    np.testing.assert_array_equal(theirs[1:].read().result().astype("f8"), values.astype("f8"))


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("complex_bfloat16", "complex_bfloat16"),
        (ml_dtypes.complex32, "complex_float16"),
        ("bcomplex32", "complex_bfloat16"),
    ],
)
def test_complex_halves(tmp_path, given, stored):
    array = zarrkit.create_array(tmp_path, shape=(3,), chunks=(1,), dtype=given, fill_value=1 + 2j)
    array[0] = 0.5 - 3j
    assert (array.metadata["data_type"], array.metadata["fill_value"]) == (stored, [1, 2])
    assert zarrkit.open_array(tmp_path)[:].astype("c8").tolist() == [0.5 - 3j, 1 + 2j, 1 + 2j]


def test_a_complex_small_float_is_a_pair(tmp_path):
    array = zarrkit.create_array(tmp_path, shape=(2,), dtype="complex_float8_e4m3", compressors=None)
    array[0] = (1.5, -2)
    assert json.loads((tmp_path / "zarr.json").read_text())["data_type"] == "complex_float8_e4m3"
    assert (tmp_path / "c/0").read_bytes() == np.array([1.5, -2, 0, 0], ml_dtypes.float8_e4m3).tobytes()
    assert array[:]["imag"].tolist() == [-2, 0]


def test_a_fill_value_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises((ValueError, OverflowError)):
        zarrkit.create_array(tmp_path, shape=(1,), dtype="int4", fill_value=8)
