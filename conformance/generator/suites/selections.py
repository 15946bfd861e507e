"""Each kind of selection on each kind of layout, and changes of shape."""

from collections.abc import Iterator
from typing import Any

from ..arrays import LITTLE, codec
from ..case import Case

SELECTIONS: dict[str, Any] = {
    "integers": "-1, 2",
    "slices": "1:-1, -4:",
    "steps": "::3, 1::2",
    "ellipsis": "..., 4",
    "lists": "[5, 0, -3], [3, 1]",
    "repeated_list": "[2, 4, 2], 1:5",
    "axis_mask": "[True, False, False, True, True, False], 3",
    "points": {"points": [[5, 5], [0, 1], [-2, 3], [0, 1]]},
    "mask": {"mask": [at % 5 == 0 for at in range(36)]},
    "blocks": {"blocks": "-1, 0:2"},
}
LAYOUTS: dict[str, dict[str, Any]] = {
    "regular": {"chunks": [4, 4]},
    "rectilinear": {"chunks": [[1, 3, 2], [5, 1]]},
    "sharded": {"chunks": [2, 2], "shards": [4, 4]},
    "nested": {"chunks": [1, 2], "shards": [[2, 4], 4], "inner_shards": [[2, 4]]},
}


def selections() -> Iterator[Case]:
    for name, selection in SELECTIONS.items():
        for layout, settings in LAYOUTS.items():
            case = Case(f"{name}_{layout}").array([6, 6], "int8", compressors=[], **settings)
            yield case.write("1:").read(selection).write(selection).read(selection)
        yield (
            Case(f"{name}_scalar")
            .array([6, 6], "int8", compressors=[], **LAYOUTS["sharded"])
            .write(selection, 7)
        )


SHARD = codec("sharding_indexed", chunk_shape=[2, 2], codecs=[LITTLE])
TRANSPOSE = codec("transpose", order=[1, 0])
# Layouts of which a reader may decode less than a whole object.
PARTLY_READ: dict[str, Any] = {name: settings | {"compressors": []} for name, settings in LAYOUTS.items()} | {
    "zstd": {"chunks": [4, 4]},
    "blosc": {"chunks": [6, 6], "compressors": [codec("blosc")]},
    "checksum": {"chunks": [4, 4], "compressors": [codec("crc32c")]},
    "transposed": {"chunks": [4, 5], "filters": [TRANSPOSE], "compressors": []},
    "big_endian": {"chunks": [4, 4], "serializer": codec("bytes", endian="big"), "compressors": []},
    "fortran_v2": {"chunks": [4, 5], "format": 2, "order": "F", "compressors": []},
    "index_at_start": {"chunks": [2, 2], "shards": [4, 6], "index_location": "start"},
    "transposed_shard": {"chunks": [4, 6], "filters": [TRANSPOSE], "serializer": SHARD, "compressors": []},
    "compressed_shard": {"chunks": [4, 4], "serializer": SHARD},
    "strings": {"chunks": [4, 4], "dtype": "string", "fill": "-"},
    "sharded_strings": {"chunks": [2, 2], "shards": [4, 4], "dtype": "string", "fill": "-"},
}


def partly_written(name: str, layout: str) -> Case:
    """Some chunks are absent, some partly filled and some whole."""
    settings: dict[str, Any] = {"dtype": "int16", "fill": -1} | PARTLY_READ[layout]
    return Case(f"{name}_{layout}").array([6, 6], **settings).write(":3").write("3:, :3")


def partial_reads() -> Iterator[Case]:
    """A read case repeats the reads at the end of a case, on zarr-python's own store."""
    for layout in PARTLY_READ:
        case = partly_written("selections", layout)
        for selection in ["0, 0", "5, 5", "2", "3:3", "2:99", *SELECTIONS.values()]:
            case.read(selection)
        yield case
        overlapping = ["1:5, 2:", "2, 3", "2, 3", "3:3", "[4, 0], ::2", SELECTIONS["points"]]
        yield partly_written("batch", layout).batch(*overlapping).batch()


def negative_steps() -> Iterator[Case]:
    for layout in [*LAYOUTS, "transposed", "fortran_v2", "sharded_strings"]:
        case = partly_written("reads", layout)
        for selection in ["::-1, ::-1", "4:0:-2, 1:", "2, -2::-3", "[0, 4], 3::-1", "1:4:-1", "99:-99:-5"]:
            case.read(selection)
        yield case
        case = partly_written("writes", layout).write("::-1, 4:0:-2").write("-2::-3, [5, 0]")
        yield case.write("0, ::-1").write("3:0:-1, 5", case.node.fill_value)


def resizing() -> Iterator[Case]:
    shard = codec("sharding_indexed", chunk_shape=[2], codecs=[LITTLE])
    layouts: dict[str, dict[str, Any]] = {
        "regular": {"chunks": [4]},
        "v2": {"chunks": [4], "format": 2},
        "rectilinear": {"chunks": [[3, 3, 2]]},
        "sharded": {"chunks": [2], "shards": [8]},
        "rectilinear_shards": {"chunks": [2], "shards": [[2, 6]]},
        "wrapped_shard": {"chunks": [8], "serializer": shard, "compressors": [codec("crc32c")]},
    }
    for layout, settings in layouts.items():
        settings.setdefault("compressors", [])

        def start(name: str, layout: str = layout, settings: dict[str, Any] = settings) -> Case:
            return Case(f"{layout}_{name}").array([8], "int8", **settings).write("...", range(1, 9))

        yield start("grow").resize(14).write("11")
        yield start("shrink").resize(3)
        yield start("shrink_to_nothing").resize(0)
        yield start("shrink_then_cover").resize(3).write("...", 9)
        yield start("shrink_then_cover_by_list").resize(3).write("[0, 1, 2]", 9)
        yield start("shrink_then_grow").resize(3).write("0", 9).resize(8)
        yield start("append").append(2).append(2).append(4)
        yield start("shrink_then_append").resize(5).append(2)
    yield Case("append_along_the_last_axis").array([3, 2], chunks=[2, [1, 1]]).write().append(3, axis=1)
    yield Case("append_to_declared_edges").array([0], chunks=[[2, 3]]).append(4).append(3)
    yield (
        Case("append_keeps_the_grid_rectilinear").array([24], "uint8", chunks=[[10, 10, 4]]).write().append(3)
    )
    yield (
        Case("grow_one_axis_and_shrink_another")
        .array([5, 5], "int8", chunks=[2, 2])
        .write()
        .resize(3, 5)
        .resize(6, 1)
    )
