"""The adapter for TensorStore: python -m adapters.tensor_store"""

import base64
import ctypes
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore

from .protocol import Message, Unsupported, serve

# How TensorStore says that it has no such codec, type or grid.
LACKS = re.compile(
    "is not registered|is not one of the supported|Unsupported zarr dtype|"
    'not supported|not compatible with subsequent|Expected "regular"'
)


def indices_along(axis: Any) -> Any:
    if isinstance(axis, list):
        return np.array(axis, int)
    # TensorStore takes no stop beyond the bounds, and does not count -1 from the end.
    last = axis["start"] + axis["step"] * (axis["count"] - 1)
    stop = last + np.sign(axis["step"]) if axis["count"] else axis["start"]
    return slice(axis["start"], stop, axis["step"])


class Adapter:
    array: Any
    spec: Message

    def answer(self, request: Message) -> Message | None:
        match request["op"]:
            case "array":
                self.create(request)
            case "open":
                self.open(request)
            case "describe":
                return self.describe()
            case "read":
                return self.reply(self.select(request).read())
            case "batch":
                with tensorstore.Batch() as batch:
                    reads = [self.select(read).read(batch=batch) for read in request["reads"]]
                return {"reads": list(map(self.reply, reads))}
            case "write":
                self.write(self.select(request), request)
            case "resize":
                self.resize(request["shape"], request.get("cleared", []))
            case "append":
                self.append(request)
            case other:
                raise Unsupported(other)
        return None

    def reach(self, request: Message, zarr_format: int, more: Message) -> None:
        spec = {
            "driver": "zarr3" if zarr_format == 3 else "zarr",
            "kvstore": {"driver": "file", "path": f"{Path(request['store'], request['path'])}/"},
            "context": {"file_io_sync": False},
        }
        try:
            self.array = tensorstore.open(spec | more).result()
        except ValueError as error:
            message = str(error).partition(" [source locations")[0].partition(" [tensorstore_spec")[0]
            raise (Unsupported if LACKS.search(message) else ValueError)(message) from None
        self.spec = self.array.spec().to_json()

    def create(self, request: Message) -> None:
        zarr_format = request.get("format", 3)
        if request["path"]:
            raise Unsupported("groups")
        if zarr_format == 2 and request.get("attributes"):
            raise Unsupported("attributes in v2")
        more = {
            "metadata": request["document"],
            "create": True,
            "delete_existing": request.get("overwrite", False),
            "store_data_equal_to_fill_value": request.get("write_empty_chunks", False),
        }
        fields = field_names(request["document"])
        self.reach(request, zarr_format, more | ({"field": fields[0]} if fields else {}))
        if fields:
            self.open(request)

    def open(self, request: Message) -> None:
        folder = Path(request["store"], request["path"])
        stored = [folder / name for name in ("zarr.json", ".zarray", ".zgroup") if (folder / name).exists()]
        document = json.loads(stored[0].read_text()) if stored else {"shape": []}
        if "shape" not in document:
            raise Unsupported("groups")
        if (folder / ".zattrs").exists() and json.loads((folder / ".zattrs").read_text()):
            raise Unsupported("attributes in v2")
        # TensorStore opens one field of a record at a time, unless it is asked for the stored bytes.
        is_record = bool(field_names(document))
        if is_record and ">" in str(document.get("dtype")):
            raise Unsupported("whole records with a big-endian field")
        self.reach(request, 2 if "dtype" in document else 3, {"open_as_void": True} if is_record else {})

    @property
    def rank(self) -> int:
        """Bytes and records have one more axis in TensorStore."""
        return len(self.spec["metadata"]["shape"])

    def describe(self) -> Message:
        metadata = self.spec["metadata"]
        data_type = metadata.get("data_type") or metadata["dtype"]
        if data_type == "raw_bytes":
            data_type = f"|V{self.array.shape[-1]}"
        return {
            "kind": "array",
            "shape": self.array.shape[: self.rank],
            "data_type": data_type,
            "attributes": metadata.get("attributes", {}),
            "dimension_names": metadata.get("dimension_names"),
        }

    def select(self, request: Message) -> Any:
        # A resizable array would otherwise take any index past its end.
        array = self.array[tensorstore.d[:].mark_bounds_implicit[False]] if self.array.rank else self.array
        if "points" in request:
            return array.vindex[tuple(np.array(request["points"]).T)]
        return array.oindex[tuple(map(indices_along, request["axes"]))]

    def reply(self, read: Any) -> Message:
        return {"values": base64.b64encode(raw_bytes(read.result())).decode()}

    def write(self, target: Any, request: Message) -> None:
        element_shape = self.array.shape[self.rank :]
        values = np.frombuffer(base64.b64decode(request["values"]), native_type(self.array))
        if not request["shape"]:
            values = values.reshape(element_shape)
        elif values.size == target.size:
            values = values.reshape(target.shape)
        else:
            values = values.reshape(*request["shape"], *element_shape)
        target.write(values).result()

    def resize(self, shape: list[int], cleared: list[int]) -> None:
        before = self.array.shape
        self.array = self.array.resize(exclusive_max=[*shape, *before[self.rank :]]).result()
        for axis in cleared:
            fill = self.array.fill_value
            self.tail(axis, before[axis]).write(0 if fill is None else fill).result()

    def tail(self, axis: int, start: int) -> Any:
        return self.array[tensorstore.d[axis][start:]]

    def append(self, request: Message) -> None:
        axis = request["axis"]
        shape = list(self.array.shape[: self.rank])
        start = shape[axis]
        shape[axis] = request["shape"][axis]
        if shape != request["shape"]:
            raise Unsupported("checking an append, which the adapter makes of other calls")
        shape[axis] += start
        self.resize(shape, [])
        self.write(self.tail(axis, start), request)


def field_names(document: Message) -> list[str]:
    match document.get("data_type") or document.get("dtype"):
        case {"name": "struct", "configuration": {"fields": fields}}:
            return [field["name"] for field in fields]
        case [*pairs]:
            return [pair[0] for pair in pairs]
        case _:
            return []


def native_type(array: Any) -> Any:
    return {"char": np.dtype("S1"), "byte": np.dtype("V1")}.get(array.dtype.name, array.dtype.numpy_dtype)


def raw_bytes(values: Any) -> bytes:
    """NumPy takes TensorStore's single bytes for elements of no size, so `tobytes` would be empty."""
    return ctypes.string_at(values.ctypes.data, values.size * max(values.itemsize, 1))


serve(Adapter().answer)
