"""Updates and appends of generated datasets, beside what xarray's `reindex` and `loc` make of them."""

from dataclasses import dataclass

import numpy as np
import pytest
import xarray as xr
import zarrkit
from generated import KINDS, encoder, for_each_seed, one_of, steps, write
from support import files

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")

QUICK = {"storage_options": {"no_sync": True}}
CODINGS = [
    ("f4", {}),
    ("f8", {"missing_value": -9999.0}),
    ("i2", {"scale_factor": 0.01, "add_offset": 280.0, "missing_value": -32767}),
    ("i2", {"scale_factor": -0.5, "add_offset": 3.0, "missing_value": 999}),
    ("i1", {"_Unsigned": "true", "scale_factor": 0.25}),
    ("i4", {"missing_value": -1}),
    ("i4", {}),
]


def decode(variables):
    return xr.decode_cf(xr.Dataset(variables), decode_timedelta=True).load()


@dataclass
class Axis:
    """Of its labels, the first `count` are stored. `gap` lies between the first two."""

    labels: xr.Variable
    count: int
    gap: xr.Variable
    is_text: bool

    @classmethod
    def generate(cls, rng, dim):
        kind = one_of(rng, KINDS)
        encode, numbers = encoder(rng, kind), 2 * steps(rng, one_of(rng, ["rising", "rising", "falling"]), 7)
        gap = encode(dim, [min(numbers[:2]) + 1])
        return cls(encode(dim, numbers), rng.integers(2, 5), gap, kind == "text")

    def some(self, rng, grows):
        stored = np.flatnonzero(rng.random(self.count) < 0.5)
        new = self.count + np.flatnonzero(rng.random(7 - self.count) < (0.5 if grows else 0))
        return np.r_[stored, new] if len(stored) + len(new) else np.array([0])


def stored_numbers(rng, dims, coding, sizes):
    dtype, attrs = coding
    numbers = rng.integers(200, size=[sizes[dim] for dim in dims]).astype(dtype)
    if mark := attrs.get("missing_value", np.nan if dtype == "f4" else None):
        numbers[rng.random(numbers.shape) < 0.15] = mark
    return xr.Variable(dims, numbers, attrs)


def has_missing_value(coding):
    return coding[0] == "f4" or "missing_value" in coding[1]


def create(rng, folder, variables):
    way = rng.random()
    if way < 0.8:
        return write(folder, variables)
    if way < 0.9:
        return xr.Dataset(variables).to_zarr(folder, encoding={"a": {"chunks": (2, 3)}}, consolidated=False)
    layout = one_of(rng, [{"zarr_format": 2}, {"shards": {"t": 4, "x": 2}}, {}])
    zarrkit.update_dataset(xr.Dataset(variables), folder.as_uri(), chunks={"t": 2}, **layout, **QUICK)


def check(rng, folder, is_append):
    axes = {dim: Axis.generate(rng, dim) for dim in "tx"}
    dims = {"a": ("t", "x"), "b": one_of(rng, [("x", "t"), ("t",), ("x",)])}
    dims["new"] = one_of(rng, [("t", "x"), ("t",), ("x",)])
    codings = {name: one_of(rng, CODINGS) for name in dims}

    def everything():
        data = {name: stored_numbers(rng, dims[name], codings[name], {"t": 7, "x": 7}) for name in dims}
        return xr.Dataset(data | {dim: axis.labels for dim, axis in axes.items()})

    old = everything()
    raw = old.drop_vars("new").isel({dim: slice(axis.count) for dim, axis in axes.items()})
    create(rng, folder, {name: variable.to_base_variable() for name, variable in raw.variables.items()})
    before = decode(raw.variables)

    places = {"t": axes["t"].some(rng, grows=True), "x": axes["x"].some(rng, rng.random() < 0.4)}
    if is_append:
        places["x"] = np.arange(axes["x"].count)
    for dim in ("x",) if is_append else places:
        places[dim] = rng.permutation(places[dim]) if rng.random() < 0.4 else places[dim]
    names = ["a", *(["b"] if rng.random() < 0.8 else []), *(["new"] if rng.random() < 0.25 else [])]
    is_other = not is_append or rng.random() < 0.1
    raw = (everything() if is_other else old)[names].isel(places)
    given = decode(raw.variables)

    added = {dim: places[dim][places[dim] >= axis.count] for dim, axis in axes.items()}
    labels = {
        dim: decode({dim: axis.labels})[dim].values[
            np.r_[: axis.count, added[dim] if axis.is_text else np.sort(added[dim])]
        ]
        for dim, axis in axes.items()
    }
    expected = before.reindex(labels).astype("f8")
    refusals = set()
    for name, own in dims.items():
        if name == "new" and name in given:
            expected[name] = given[name].reindex({dim: labels[dim] for dim in own})
        elif name in given:
            expected[name].loc[{dim: given[dim] for dim in own}] = given[name].values
        elif name in before and is_append and "t" in own and len(added["t"]):
            refusals.add("must grow too")
        if name in before and not has_missing_value(codings[name]) and expected[name].isnull().any():
            refusals.add("no _FillValue")
    kept = expected[list(before)].isel({dim: slice(axis.count) for dim, axis in axes.items()})
    if is_append and not kept.equals(before):
        refusals.add("other values")

    spoiler, step = rng.random(), abs(codings["a"][1].get("scale_factor", 0))
    if spoiler < 0.3:
        given = raw
    elif spoiler < 0.35 and codings["a"][0][0] == "i":
        given["a"] = given.a.copy(data=np.full(given.a.shape, one_of(rng, [1e12, -np.inf])))
        refusals.add("cannot hold")
    elif spoiler < 0.4 and not axes["t"].is_text:
        given = given.isel(t=[0]).assign_coords(t=decode({"t": axes["t"].gap}).t)
        refusals.add("out of order")
    else:
        given["a"] = given.a + step * rng.uniform(-0.4, 0.4, given.a.shape) if step else given.a
    if rng.random() < 0.3:
        given = given.transpose("x", "t")
    if given.sizes["t"] == 1 and "new" not in given and rng.random() < 0.5:
        given = given.isel(t=0)

    def call():
        if is_append:
            return {"t": zarrkit.append_dataset(given, folder.as_uri(), "t", **QUICK), "x": 0}
        return {"t": 0, "x": 0} | zarrkit.update_dataset(given, folder.as_uri(), **QUICK)

    if refusals:
        stored = files(folder)
        with pytest.raises(ValueError, match="|".join(refusals)):
            call()
        assert files(folder) == stored
        return min(refusals)
    assert call() == {dim: len(added[dim]) for dim in axes}
    if rng.random() < 0.2:
        assert call() == {"t": 0, "x": 0}
    found = xr.open_dataset(folder, engine="zarr" if rng.random() < 0.3 else "zarrkit", decode_timedelta=True)
    xr.testing.assert_equal(found.coords.to_dataset(), expected.coords.to_dataset())
    xr.testing.assert_allclose(found, expected, rtol=1e-12, check_dim_order=False)
    return "written"


def test_an_update_is_what_xarray_assigns_by_label(tmp_path):
    for_each_seed(80, tmp_path, lambda rng, folder: check(rng, folder, is_append=False))


def test_an_append_is_that_too_or_is_refused_for_a_change(tmp_path):
    for_each_seed(80, tmp_path, lambda rng, folder: check(rng, folder, is_append=True))
