"""xarray opens a dataset that we have converted as it opens the source."""

from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr


def check_conversion(zarrkit, first, *options):
    """There and back again."""
    source = xarray.open_zarr("a", chunks=None).load()
    for before, after, zarr_format in [("a", "b", 5 - first), ("b", "c", first)]:
        zarrkit("copy", before, after, "--zarr-format", zarr_format, *options)
        zarrkit("diff", before, after)
        zarrkit("diff", after, before)
        converted = xarray.open_zarr(after, chunks=None).load()
        xarray.testing.assert_identical(converted, source)
        assert converted.dtypes == source.dtypes


@pytest.mark.parametrize(("first", "second"), [(2, 3), (3, 2)])
def test_xarray_reads_the_same_after_a_change_of_format(zarrkit, first, second):
    gappy = np.array([np.nan, np.nan, 0, 0, 1.5, 0])
    dataset = xarray.Dataset(
        {name: ("x", gappy) for name in ("packed", "marked", "plain")}, {"x": np.arange(6)}
    )
    dataset["counts"], dataset["names"] = ("x", [0, 0, 0, 1, 7, 7]), ("x", np.array(["", "a"] * 3, object))
    encoding = {name: {"chunks": 2} for name in dataset}
    encoding["packed"] |= {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -999}
    encoding["marked"] |= {"_FillValue": -1e30}
    encoding["counts"] |= {"fill_value": 7} if first == 3 else {}
    dataset.to_zarr("a", zarr_format=first, encoding=encoding)
    zarrkit("copy", "a", "b", "--zarr-format", str(second))
    zarrkit("diff", "a", "b")
    xarray.testing.assert_equal(xarray.open_zarr("b"), dataset)


@pytest.mark.parametrize("first", [2, 3])
@pytest.mark.parametrize("options", [[], ["--chunks", "3"]], ids=" ".join)
@pytest.mark.parametrize(
    ("dtype", "mask"),
    [
        *((code, mask) for code in ("i1", "u2", "i8", "f2", "f4", "f8") for mask in (None, 0, 7)),
        ("u8", 2**64 - 1),
        ("f4", np.nan),
        ("f8", -np.inf),
        ("f4", 9.96921e36),
        ("?", None),
        ("c8", None),
        ("c16", 7 + 0j),
        ("U3", None),
        ("S3", None),
        ("O", None),
        ("M8[ns]", None),
        ("m8[s]", None),
    ],
)
def test_masks_scalars_and_absent_chunks(zarrkit, first, options, dtype, mask):
    numbers = np.array([0, 0, 7, 7, 1, 0, 0, 0])
    values = (
        np.array(["", "", "7", "7", "a", "", "", ""], dtype) if dtype[0] in "USO" else numbers.astype(dtype)
    )
    dataset = xarray.Dataset({"v": ("x", values), "scalar": ((), values[2]), "zero": ((), values[0])})
    encoding = {name: {} if dtype[0] in "USOMm?" else {"_FillValue": mask} for name in dataset}
    encoding["v"]["chunks"] = 2
    dataset.to_zarr("a", zarr_format=first, encoding=encoding, write_empty_chunks=False)
    check_conversion(zarrkit, first, *options)


@pytest.mark.parametrize(
    ("dtype", "fill"), [("U2", "ab"), (str, "ab"), ("S2", b"ab"), ("?", True), ("c8", 1 + 2j)]
)
def test_a_v2_fill_value_of_any_type_stays_a_mask(zarrkit, dtype, fill):
    group = zarr.create_group("a", zarr_format=2)
    attributes = {"_ARRAY_DIMENSIONS": ["x"]}
    array = group.create_array(
        "v", shape=(4,), chunks=(2,), dtype=dtype, fill_value=fill, attributes=attributes
    )
    array[0] = type(fill)()
    check_conversion(zarrkit, 2)


def test_absent_chunks_keep_a_fill_value_that_is_no_mask(zarrkit):
    group = zarr.create_group("a")
    group.create_array("v", shape=(6,), chunks=(2,), dtype="i2", fill_value=5, dimension_names=["x"])[0] = 0
    assert not Path("a/v/c/1").exists()
    check_conversion(zarrkit, 3)
