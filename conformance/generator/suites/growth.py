"""Streams, added edges, and growth by lengths that do not divide into chunks."""

from collections.abc import Iterator
from typing import Any

from ..arrays import codec
from ..case import Case

REGULAR: dict[str, dict[str, Any]] = {
    "chunks": {"chunks": [4, 2]},
    "v2": {"chunks": [4, 2], "format": 2},
    "shards": {"chunks": [3, 2], "shards": [6, 4]},
    "nested": {"chunks": [2, 1], "shards": [8, 4], "inner_shards": [[4, 2]]},
    "transposed": {"chunks": [4, 2], "filters": [codec("transpose", order=[1, 0])]},
    "strings": {"chunks": [3, 2], "shards": [6, 2], "dtype": "string"},
}
RECTILINEAR: dict[str, dict[str, Any]] = {
    "rectilinear": {"chunks": [[3, 3], 2]},
    "rectilinear_shards": {"chunks": [3, 1], "shards": [[3, 3], 2]},
}


def start(name: str, rows: int, settings: dict[str, Any]) -> Case:
    defaults: dict[str, Any] = {"dtype": "int16", "compressors": []}
    return Case(name).array([rows, 3], **defaults | settings).write()


def growth() -> Iterator[Case]:
    for layout, settings in REGULAR.items():
        yield start(f"uneven_appends_{layout}", 5, settings).append(1).append(7).append(2, axis=1)
        yield start(f"uneven_resizes_{layout}", 5, settings).resize(7, 3).write("6").resize(13, 5).write("-1")
        yield start(f"stream_from_nothing_{layout}", 0, settings).stream(1, 1, 5, 2, 8)
        yield start(f"stream_from_within_a_chunk_{layout}", 5, settings).stream(2, 1, 7).append(1)
        yield start(f"stream_along_the_last_axis_{layout}", 5, settings).stream(1, 3, 2, axis=1)
    for layout, settings in RECTILINEAR.items():
        yield start(f"added_edges_keep_the_shape_{layout}", 6, settings).add_edges(3, 6, 6)
        yield start(f"appends_use_added_edges_{layout}", 6, settings).add_edges(6, 3).append(2).append(5)
        yield start(f"growth_past_added_edges_{layout}", 6, settings).add_edges(3).resize(15, 3).write("7:11")
        yield start(f"stream_uses_added_edges_{layout}", 6, settings).add_edges(6, 3).stream(1, 4, 3)
        yield start(f"stream_repeats_the_last_edge_{layout}", 6, settings).assume_edges(3, 3, 3).stream(2, 5)
    yield start("uneven_appends_rectilinear", 6, RECTILINEAR["rectilinear"]).append(1).append(7)
    # zarr-python refuses these. The new edge is the added length, rounded up to whole inner chunks.
    shards = RECTILINEAR["rectilinear_shards"]
    yield start("append_rounds_a_shard_up", 6, shards).assume_edges(6).append(4).append(1)
    yield start("resize_rounds_a_shard_up", 6, shards).assume_edges(3).resize(7, 3).write("-1")
    yield start("rounding_twice", 6, shards).assume_edges(3).append(1).assume_edges(6).append(7)
