"""zarr-python as a reader of what other libraries wrote: python -m adapters.zarr_python"""

import base64
from typing import Any

import numpy as np
import zarr
from generator import nodes
from generator.indexing import numpy_key
from generator.values import to_bytes

from .protocol import Message, Unsupported, serve


class Reader:
    node: Any

    def answer(self, request: Message) -> Message | None:
        match request["op"]:
            case "open":
                self.node = zarr.open(request["store"], path=request["path"], mode="r")
                return None
            case "describe":
                return nodes.describe(self.node)
            case "members":
                return {"members": nodes.members(self.node)}
            case "consolidated":
                return {"consolidated": nodes.consolidated(self.node)}
            case "read":
                return {"values": base64.b64encode(to_bytes(self.read(request))).decode()}
            case other:
                raise Unsupported(other)

    def read(self, request: Message) -> Any:
        axes = request.get("axes")
        if axes is None or not all(isinstance(axis, dict) and axis["step"] == 1 for axis in axes):
            return self.node[...][numpy_key(request)]
        box = tuple(slice(axis["start"], axis["start"] + axis["count"]) for axis in axes)
        return np.asarray(self.node[box], self.node.dtype)


serve(Reader().answer)
