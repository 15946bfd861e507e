"""Icechunk refuses a bare integer in a rectilinear grid's `chunk_shapes`, which is how a regular axis is written.

Such an axis is stored as runs that reach just to the array's end, of which the last is `[edge, 1]`. No writer
spells a single edge so, which lets it be read back as a regular axis. To others it is the same grid.
"""

import json
from collections.abc import Callable
from typing import Any


def with_runs(document: bytes) -> bytes:
    return _respelled(document, lambda edges, length: _runs(edges, length) if type(edges) is int else edges)


def with_regular_axes(document: bytes) -> bytes:
    def regular(edges: Any, length: int) -> Any:
        match edges:
            case [*_, [int(edge), 1]] if edges == _runs(edge, length):
                return edge
        return edges

    return _respelled(document, regular)


def _runs(edge: int, length: int) -> list[list[int]]:
    before_last = (length - 1) // max(edge, 1)
    return [[edge, before_last], [edge, 1]] if before_last > 0 else [[edge, 1]]


def _respelled(document: bytes, spell: Callable[[Any, int], Any]) -> bytes:
    if b"chunk_shapes" not in document:
        return document
    try:
        metadata = json.loads(document)
        grid = metadata["chunk_grid"]["configuration"]
        axes = [spell(*axis) for axis in zip(grid["chunk_shapes"], metadata["shape"], strict=True)]
    except (ValueError, KeyError, TypeError):
        # The document has no rectilinear grid, or is invalid, which its next reader will report.
        return document
    if axes == grid["chunk_shapes"]:
        return document
    grid["chunk_shapes"] = axes
    return json.dumps(metadata, indent=2).encode() + document[len(document.rstrip()) :]
