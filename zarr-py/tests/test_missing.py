"""No missing string becomes a word, and no mask is dropped."""

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
import zarrkit
from numpy.dtypes import StringDType


def assign(path, values, dtype):
    zarrkit.create_array(path, shape=2, dtype=dtype)[:] = values


def assign_points(path, values, dtype):
    zarrkit.create_array(path, shape=2, dtype=dtype).vindex[[1, 0]] = values


def append(path, values, dtype):
    zarrkit.create_array(path, shape=0, dtype=dtype).append(values)


def create(path, values, dtype):
    zarrkit.create_array(path, data=values, dtype=dtype)


def stream(path, values, dtype):
    with zarrkit.create_array(path, shape=(0, 2), dtype=dtype).stream() as frames:
        frames.push(values)


def pipeline(path, values, dtype):
    zarr.create_array(path, shape=2, dtype=dtype)[:] = values


DIRECT = [assign, assign_points, append, create, stream]
MASKED = np.ma.array([1, 2], mask=[False, True])


@pytest.mark.parametrize("write", DIRECT)
@pytest.mark.parametrize("dtype", [str, "U4", "S4"])
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT, np.float32("nan")], ids=repr)
def test_a_missing_string_is_refused(tmp_path, write, dtype, missing):
    forms = [["a", missing], np.array(["a", missing], object), pd.Series(["a", missing])]
    forms.append(np.array(["a", missing], StringDType(na_object=missing)))
    for nth, values in enumerate(forms):
        with pytest.raises(TypeError, match="missing string"):
            write(tmp_path / str(nth), values, dtype)


def test_a_missing_string_is_refused_alone_in_a_record_and_with_no_dtype(tmp_path):
    array = zarrkit.create_array(tmp_path / "a", shape=2, dtype=str)
    records = zarrkit.create_array(tmp_path / "b", shape=2, dtype=[("n", "f4"), ("name", "U4")])
    records[:] = [(np.nan, "a"), (1, "b")]
    for target, value in (array, None), (array, np.float64("nan")), (records, (1, None)):
        with pytest.raises(TypeError, match="missing string"):
            target[0] = value
    with pytest.raises(TypeError, match="missing string"):
        zarrkit.create_array(tmp_path / "c", data=["a", np.nan])


@pytest.mark.parametrize("write", [*DIRECT, pipeline])
def test_the_words_themselves_are_stored(tmp_path, write):
    write(tmp_path, np.array(["None", "nan"], StringDType(na_object=None)), str)
    assert sorted(zarrkit.open_array(tmp_path)[...].flat) == ["None", "nan"]


@pytest.mark.parametrize("missing", [pd.NA, object()], ids=["NA", "object"])
def test_the_pipeline_refuses_other_stand_ins(tmp_path, missing):
    with pytest.raises(TypeError, match="missing string"):
        pipeline(tmp_path, np.array(["a", missing], StringDType(na_object=missing)), str)


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_dataset_gets_no_word_for_a_missing_string(tmp_path, missing):
    more = xr.Dataset({"v": ("time", np.array(["a", missing], object))}, {"time": [1, 2]})
    for name, dtype in ("any", object), ("fixed", "U4"):
        first = xr.Dataset({"v": ("time", np.array(["abcd"], dtype))}, {"time": [0]})
        zarrkit.append_dataset(first, tmp_path / name, encoding={"v": {"dtype": dtype}})
    with pytest.raises(ValueError, match="cannot hold"):
        zarrkit.append_dataset(more, tmp_path / "fixed")
    # This is what xarray stores.
    zarrkit.append_dataset(more, tmp_path / "any")
    assert zarrkit.open_array(tmp_path / "any/v")[:].tolist() == ["abcd", "a", ""]


@pytest.mark.parametrize("write", [*DIRECT, pipeline])
@pytest.mark.parametrize("dtype", ["i8", "f4"])
def test_a_mask_is_refused_unless_it_hides_nothing(tmp_path, write, dtype):
    with pytest.raises(ValueError, match="mask"):
        write(tmp_path / "a", MASKED, dtype)
    write(tmp_path / "b", np.ma.array([1, 2], mask=False), dtype)
    assert sorted(zarrkit.open_array(tmp_path / "b")[...].flat) == [1, 2]


@pytest.mark.parametrize(
    "values",
    [
        np.ma.masked,
        [MASKED, MASKED],
        [[1, 2], [1, np.ma.masked]],
        dask.array.from_array(MASKED, asarray=False),
        np.ma.array([(1, 2)], [("a", "i4"), ("b", "i4")], mask=[(False, True)]),
    ],
    ids=["scalar", "frames", "nested", "lazy", "records"],
)
def test_a_mask_is_found_in_any_form(tmp_path, values):
    with pytest.raises(ValueError, match="mask"):
        zarrkit.create_array(tmp_path, data=values)
