"""A case: operations that run on zarr-python as they are recorded, and the store that they leave."""

import base64
import gzip
import hashlib
import random
import warnings
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import zarr
from zarr.storage import MemoryStore

from .arrays import Spec, arguments, numpy_type
from .values import NDArray, formula, sample, to_bytes

warnings.simplefilter("ignore")
zarr.config.set({"array.rectilinear_chunks": True})
# gzip puts the clock in its header, and zarrkit puts 0.
vars(gzip)["time"] = SimpleNamespace(time=lambda: 0)

LARGEST_INLINE = 1 << 16


def blob(data: bytes) -> Any:
    if len(data) > LARGEST_INLINE:
        return {"sha256": hashlib.sha256(data).hexdigest()}
    return base64.b64encode(data).decode()


def parse_axes(text: str) -> tuple[Any, ...]:
    """The text is the generator's own, in the NumPy syntax that both sides read."""
    parsed = eval(f"s[{text},]", {"s": np.s_})
    return tuple(np.array(axis) if isinstance(axis, list) else axis for axis in parsed)


class Case:
    """A selection is NumPy text, or a dictionary of `blocks`, `points` or `mask`."""

    def __init__(self, name: str, *, values_only: bool = False) -> None:
        self.name = name
        self.values_only = values_only
        self.rng = random.Random(name)
        self.objects: dict[str, Any] = {}
        self.store = MemoryStore(self.objects)
        self.operations: list[Spec] = []
        self.node: Any = None
        self.dtype: Any = None

    def log(self, operation: str, **details: Any) -> Self:
        self.operations.append({"op": operation, **details})
        return self

    def array(
        self, shape: Any, dtype: Any = "int32", *, path: str = "", fill: Any = ..., **more: Any
    ) -> Self:
        description = {"shape": list(shape), "dtype": dtype, **more}
        given = arguments(description) | ({} if fill is ... else {"fill_value": fill})
        self.node = zarr.create_array(self.store, name=path, **given)
        self.dtype = numpy_type(dtype)
        if fill is not ...:
            data_type = self.node.metadata.dtype
            spelled = None if fill is None else data_type.to_json_scalar(self.node.fill_value, zarr_format=3)
            description["fill"] = spelled
        return self.log("array", path=path, **description)

    def group(self, path: str = "", zarr_format: Any = 3, **attributes: Any) -> Self:
        self.node = zarr.create_group(self.store, path=path, zarr_format=zarr_format, attributes=attributes)
        return self.log("group", path=path, format=zarr_format, attributes=attributes)

    def open(self, path: str = "") -> Self:
        self.node = zarr.open(self.store, path=path, mode="r+")
        return self.log("open", path=path)

    def locate(self, selection: Any) -> tuple[Any, Any]:
        if isinstance(selection, str):
            axes = parse_axes(selection)
            is_basic = not any(isinstance(axis, np.ndarray) for axis in axes)
            return (self.node if is_basic else self.node.oindex), axes
        if "blocks" in selection:
            return self.node.blocks, parse_axes(selection["blocks"])
        if "points" in selection:
            return self.node.vindex, tuple(np.array(selection["points"]).T)
        return self.node.vindex, np.array(selection["mask"], bool).reshape(self.node.shape)

    def fetch(self, selection: Any) -> NDArray:
        indexer, key = self.locate(selection)
        return np.asarray(indexer[key], self.dtype)

    def read(self, selection: Any = "...") -> Self:
        values = self.fetch(selection)
        return self.log("read", selection=selection, shape=values.shape, values=blob(to_bytes(values)))

    def write(self, selection: Any = "...", values: Any = None) -> Self:
        """Writes `values`, which may be a scalar, or else random ones."""
        if values is None:
            values = sample(self.rng, self.fetch(selection).shape, self.dtype)
        values = np.asarray(values, self.dtype)
        indexer, key = self.locate(selection)
        indexer[key] = values[()] if values.ndim == 0 else self.last_wins(selection, values)
        return self.log("write", selection=selection, shape=values.shape, values=blob(to_bytes(values)))

    def last_wins(self, selection: Any, values: NDArray) -> NDArray:
        """Gives all repeats of a cell the last value, as NumPy would leave it.

        zarr-python sorts indices with an unstable sort, so there any of the repeats can win.
        """
        shape = self.node.shape
        if isinstance(selection, str) and "[" in selection:
            cells = zarr.array(np.arange(self.node.size).reshape(shape)).oindex[parse_axes(selection)]
        elif isinstance(selection, dict) and "points" in selection:
            cells = np.arange(self.node.size).reshape(shape)[tuple(np.array(selection["points"]).T)]
        else:
            return values
        order = np.ravel(cells).tolist()
        last = {cell: place for place, cell in enumerate(order)}
        return values.ravel()[[last[cell] for cell in order]].reshape(values.shape)

    def write_formula(self, kind: str) -> Self:
        values = np.frombuffer(formula(kind, self.node.nbytes), self.dtype).reshape(self.node.shape)
        self.node[...] = values
        return self.log("write", selection="...", shape=values.shape, formula=kind)

    def append(self, length: int, axis: int = 0) -> Self:
        shape = tuple(length if at == axis else extent for at, extent in enumerate(self.node.shape))
        values = sample(self.rng, shape, self.dtype)
        self.node.append(values, axis)
        return self.log("append", axis=axis, shape=shape, values=blob(to_bytes(values)))

    def resize(self, *shape: int) -> Self:
        before = self.node.shape
        self.node.resize(shape)
        # zarr-python brings old values back on growth. zarrkit does not, so they are cleared here.
        for axis in (axis for axis in range(len(shape)) if shape[axis] > before[axis]):
            exposed = (slice(None),) * axis + (slice(before[axis], None),)
            found = np.asarray(self.node[exposed], self.dtype)
            if to_bytes(found) != to_bytes(np.full(found.shape, self.node.fill_value, self.dtype)):
                self.node[exposed] = self.node.fill_value
        return self.log("resize", shape=shape)

    def attributes(self, *remove: str, **changes: Any) -> Self:
        for name in remove:
            del self.node.attrs[name]
        self.node = self.node.update_attributes(changes)
        return self.log("attributes", remove=remove, set=changes)

    def delete(self, path: str) -> Self:
        del self.node[path]
        return self.log("delete", path=path)

    def consolidate(self, path: str = "") -> Self:
        self.node = zarr.consolidate_metadata(self.store, path=path)
        return self.log("consolidate", path=path)

    def record(self) -> Spec:
        stored = {key: value.to_bytes() for key, value in sorted(self.objects.items())}
        arrays = {}
        for key, data in stored.items():
            folder, _, name = key.rpartition("/")
            if name == ".zarray" or (name == "zarr.json" and b'\n  "node_type": "array"' in data):
                array = zarr.open_array(self.store, path=folder, mode="r")
                values = np.asarray(array[...], array.dtype)
                arrays[folder] = hashlib.sha256(to_bytes(values)).hexdigest()
        is_text = (".zarray", ".zattrs", ".zgroup", ".zmetadata", "zarr.json")
        store = {
            key: {"text": data.decode()} if key.endswith(is_text) else blob(data)
            for key, data in stored.items()
        }
        return {
            "name": self.name,
            "values_only": self.values_only,
            "operations": self.operations,
            "store": store,
            "arrays": arrays,
        }
