"""A case: operations that run on zarr-python as they are recorded, and the store that they leave."""

import base64
import gzip
import hashlib
import itertools
import json
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import zarr
from zarr.core.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from .arrays import Spec, arguments, numpy_type
from .indexing import numpy_key, parse_axes, resolve, result_shape, steps_back
from .nodes import DOCUMENTS, MAIN_DOCUMENTS, survey
from .values import NDArray, formula, sample, to_bytes

# gzip puts the clock in its header, and zarrkit puts 0.
vars(gzip)["time"] = SimpleNamespace(time=lambda: 0)

LARGEST_INLINE = 1 << 16


def inline(data: bytes) -> str:
    return base64.b64encode(data).decode()


def blob(data: bytes) -> Any:
    if len(data) > LARGEST_INLINE:
        return {"sha256": hashlib.sha256(data).hexdigest()}
    return inline(data)


def block(values: NDArray) -> Spec:
    return {"shape": values.shape, "values": blob(to_bytes(values))}


def join(path: str, name: str) -> str:
    return f"{path}/{name}".lstrip("/")


class Case:
    """Each method does something in zarr-python, and logs it as a request to an adapter."""

    def __init__(self, name: str, *, values_only: bool = False) -> None:
        self.name = name
        self.values_only = values_only
        self.rng = random.Random(name)
        self.objects: dict[str, Any] = {}
        self.store = MemoryStore(self.objects)
        self.operations: list[Spec] = []
        self.node: Any = None
        self.dtype: Any = None
        # The keys that zarr-python deleted because a write to a part of them left only fill values.
        self.emptied: set[str] = set()
        self.cut: set[str] = set()
        # The paths of nodes that do not open, and of arrays that open and cannot be read whole.
        self.invalid: set[str] = set()
        self.damaged: set[str] = set()

    def log(self, operation: str, **details: Any) -> Self:
        self.operations.append({"op": operation, **details})
        return self

    def document(self, path: str) -> Any:
        """The main document that is now stored at `path`."""
        for name in MAIN_DOCUMENTS:
            if stored := self.objects.get(join(path, name)):
                return json.loads(stored.to_bytes())
        return None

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
        return self.log("array", path=path, **description, document=self.document(path))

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
        if steps_back(selection):
            # zarr-python has no negative steps, so NumPy selects from the whole.
            cells = resolve(selection, self.node)
            return self.fetch("...")[numpy_key(cells)].reshape(result_shape(selection, cells))
        indexer, key = self.locate(selection)
        return np.asarray(indexer[key], self.dtype)

    def selected(self, selection: Any) -> Spec:
        return {"selection": selection, **resolve(selection, self.node)}

    def read(self, selection: Any = "...") -> Self:
        return self.log("read", **self.selected(selection), **block(self.fetch(selection)))

    def batch(self, *selections: Any) -> Self:
        reads = [self.selected(selection) | block(self.fetch(selection)) for selection in selections]
        return self.log("batch", reads=reads)

    def write(self, selection: Any = "...", values: Any = None) -> Self:
        """Writes `values`, which may be a scalar, or else random ones."""
        if values is None:
            values = sample(self.rng, self.fetch(selection).shape, self.dtype)
        values = np.asarray(values, self.dtype)
        key = numpy_key(resolve(selection, self.node))
        with self.noting_emptied(key):
            if steps_back(selection):
                self.node.oindex[tuple(map(np.ravel, key))] = (
                    values[()] if values.ndim == 0 else values.reshape([axis.size for axis in key])
                )
            else:
                indexer, own_key = self.locate(selection)
                indexer[own_key] = values[()] if values.ndim == 0 else self.last_wins(key, values)
        return self.log("write", **self.selected(selection), **block(values))

    def last_wins(self, key: Any, values: NDArray) -> NDArray:
        """Gives all repeats of a cell the last value, as NumPy would leave it.

        zarr-python sorts indices with an unstable sort, so there any of the repeats can win.
        """
        order = np.arange(self.node.size).reshape(self.node.shape)[key].ravel().tolist()
        last = {cell: position for position, cell in enumerate(order)}
        return values.ravel()[[last[cell] for cell in order]].reshape(values.shape)

    def chunks(self) -> Iterator[tuple[str, tuple[slice, ...]]]:
        """The key of each object that the array can have, and its cells within the shape."""
        bounds = [[0, *itertools.accumulate(sizes)] for sizes in self.node.write_chunk_sizes]
        for chunk in np.ndindex(*(len(edges) - 1 for edges in bounds)):
            cells = tuple(slice(edges[at], edges[at + 1]) for edges, at in zip(bounds, chunk, strict=True))
            yield join(self.node.path, self.node.metadata.encode_chunk_key(chunk)), cells

    @contextmanager
    def noting_emptied(self, key: Any) -> Iterator[None]:
        """Keeps `emptied` up to date across a write to the cells at `key`."""
        before = set(self.objects)
        yield
        written = np.zeros(self.node.shape, bool)
        written[key] = True
        self.emptied = (self.emptied | before) - set(self.objects)
        for name, cells in self.chunks():
            if name in self.emptied and written[cells].all() and not self.reaches_past_the_end(cells):
                self.emptied.remove(name)

    def reaches_past_the_end(self, cells: tuple[slice, ...]) -> bool:
        for axis, edges in enumerate(self.edges()):
            ends = itertools.accumulate(edges)
            if next(end for end in ends if end >= cells[axis].stop) > cells[axis].stop:
                return True
        return False

    def edges(self) -> list[list[int]]:
        """The stored length of each chunk or shard along each axis, even past the shape."""
        document = self.document(self.node.path)
        grid = document["chunk_grid"]["configuration"] if "chunk_grid" in document else {}
        axes = grid.get("chunk_shapes") or grid.get("chunk_shape") or document.get("chunks", [])
        return list(map(expand_edges, axes, self.node.shape))

    def write_formula(self, kind: str) -> Self:
        values = np.frombuffer(formula(kind, self.node.nbytes), self.dtype).reshape(self.node.shape)
        self.node[...] = values
        return self.log("write", **self.selected("..."), shape=values.shape, formula=kind, size=values.nbytes)

    def slab(self, length: int, axis: int) -> NDArray:
        """Random values to put at the end of `axis`."""
        shape = tuple(length if at == axis else extent for at, extent in enumerate(self.node.shape))
        return sample(self.rng, shape, self.dtype)

    def append(self, length: int, axis: int = 0) -> Self:
        values = self.slab(length, axis)
        self.node.append(values, axis)
        return self.log("append", axis=axis, **block(values))

    def stream(self, *lengths: int, axis: int = 0) -> Self:
        """zarr-python has no streams. A stream stores what one append of all its pieces would."""
        pieces = [self.slab(length, axis) for length in lengths]
        self.node.append(np.concatenate(pieces, axis), axis)
        return self.log("stream", axis=axis, pieces=list(map(block, pieces)))

    def assume_edges(self, *edges: int, axis: int = 0) -> Self:
        """Gives zarr-python the edges that the next operation must add by itself."""
        document = self.document(self.node.path)
        document["chunk_grid"]["configuration"]["chunk_shapes"][axis] += edges
        self.objects[join(self.node.path, "zarr.json")] = Buffer.from_bytes(json.dumps(document).encode())
        # An empty update makes zarr-python store the document in its own spelling.
        self.node = zarr.open_array(self.store, path=self.node.path).update_attributes({})
        return self

    def add_edges(self, *edges: int, axis: int = 0) -> Self:
        return self.assume_edges(*edges, axis=axis).log("add_edges", axis=axis, edges=edges)

    def resize(self, *shape: int) -> Self:
        before = self.node.shape
        for name, cells in self.chunks():
            if name in self.objects and any(axis.stop > end for axis, end in zip(cells, shape, strict=True)):
                self.cut.add(name)
        self.node.resize(shape)
        self.emptied &= {name for name, _ in self.chunks()}
        grown = [axis for axis in range(len(shape)) if shape[axis] > before[axis]]
        cleared = [axis for axis in grown if self.clear(axis, before[axis])]
        return self.log("resize", shape=shape, **({"cleared": cleared} if cleared else {}))

    def clear(self, axis: int, start: int) -> bool:
        """zarr-python brings old values back on growth. zarrkit does not, so any are overwritten here."""
        exposed = (slice(None),) * axis + (slice(start, None),)
        found = np.asarray(self.node[exposed], self.dtype)
        if to_bytes(found) == to_bytes(np.full(found.shape, self.node.fill_value, self.dtype)):
            return False
        with self.noting_emptied(exposed):
            self.node[exposed] = self.node.fill_value
        return True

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

    def put(self, key: str, data: bytes) -> Self:
        """Replaces an object behind the library's back. The runner does this itself."""
        self.objects[key] = Buffer.from_bytes(data)
        return self.log("put", key=key, bytes=inline(data))

    def refused(self, cause: str, attempt: Callable[[], object], operation: str, **details: Any) -> Self:
        """Logs an operation that must fail, once `attempt` has shown that it does."""
        try:
            attempt()
        except (IndexError, OSError, RuntimeError, TypeError, ValueError):
            return self.log(operation, **details, error=cause)
        raise AssertionError(f"{self.name}: {operation} was not refused")

    def record(self, *, whole: bool = False) -> Spec:
        """With `whole`, no stored object is reduced to its digest."""
        store: Spec = {}
        nodes = {}
        for key, value in sorted(self.objects.items()):
            data = value.to_bytes()
            path, _, name = key.rpartition("/")
            if name in DOCUMENTS:
                store[key] = {"text": data.decode()}
            else:
                store[key] = inline(data) if whole else blob(data)
            if name in MAIN_DOCUMENTS and path not in self.invalid:
                nodes[path] = survey(self.store, path, is_damaged=path in self.damaged)
        record = {
            "name": self.name,
            "values_only": self.values_only,
            "operations": list(map(self.abridged, self.operations)),
            "store": store,
            "nodes": dict(sorted(nodes.items())),
        }
        excused = {"emptied": sorted(self.emptied - set(store)), "cut": sorted(self.cut)}
        return record | {name: keys for name, keys in excused.items() if keys}

    def abridged(self, operation: Spec) -> Spec:
        """Leaves out a new array's document if it is still in the store, where the runner finds it."""
        if operation["op"] != "array" or operation["document"] != self.document(operation["path"]):
            return operation
        return {key: value for key, value in operation.items() if key != "document"}


def expand_edges(axis: Any, length: int) -> list[int]:
    if isinstance(axis, int):
        return [axis] * -(-length // axis)
    runs = [run if isinstance(run, list) else [run, 1] for run in axis]
    return [size for size, count in runs for _ in range(count)]
