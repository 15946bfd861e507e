"""Operations that must fail and change nothing. zarr-python or NumPy refuses each one."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import zarr

from ..arrays import LITTLE, Spec, codec
from ..case import Case, block

SHARDED: Spec = {"chunks": [2, 2], "shards": [4, 4]}
ROW: Spec = {"start": 0, "step": 1, "count": 4}


def errors() -> Iterator[Case]:
    yield from bad_requests()
    yield from occupied_and_missing()
    yield from invalid_documents()
    yield from damaged_chunks()


def start(name: str, **settings: Any) -> Case:
    defaults: Spec = {"chunks": [2, 4], "compressors": []}
    return Case(name).array([4, 4], "int16", **defaults | settings).write()


def refuse_selection(case: Case, selection: Any, cells: Spec) -> Case:
    indexer, key = case.locate(selection)
    case.refused("selection", lambda: indexer[key], "read", selection=selection, **cells)
    one = block(np.array(1, case.dtype))
    return case.refused(
        "selection", lambda: indexer.__setitem__(key, 1), "write", selection=selection, **cells, **one
    )


def bad_requests() -> Iterator[Case]:
    selections: dict[str, tuple[Any, Spec]] = {
        "index_past_the_end": ("4", {"axes": [{"start": 4, "step": 1, "count": 1}, ROW]}),
        "list_past_the_end": ("[0, 7]", {"axes": [[0, 7], ROW]}),
        "point_past_the_end": ({"points": [[0, 0], [1, 4]]}, {"points": [[0, 0], [1, 4]]}),
        "too_many_axes": (":, :, :", {"axes": [ROW, ROW, ROW]}),
    }
    for name, (selection, cells) in selections.items():
        yield refuse_selection(start(name), selection, cells)
        yield refuse_selection(start(f"{name}_sharded", **SHARDED), selection, cells)
    yield from values_that_do_not_fit()
    case = start("resize_to_another_rank")
    yield case.refused("invalid", lambda: case.node.resize([4]), "resize", shape=[4])


def values_that_do_not_fit() -> Iterator[Case]:
    values = np.ones([2, 3], "int16")
    case = start("too_few_values")
    yield case.refused(
        "invalid",
        lambda: case.node.__setitem__(slice(2), values),
        "write",
        **case.selected(":2"),
        **block(values),
    )
    case = start("append_of_another_width")
    yield case.refused("invalid", lambda: case.node.append(values), "append", axis=0, **block(values))


def refuse_opening(case: Case, cause: str, path: str = "") -> Case:
    return case.refused(cause, lambda: zarr.open_array(case.store, path=path, mode="r"), "open", path=path)


def refuse_creation(case: Case, version: Any) -> Case:
    request = Case("elsewhere").array([2], format=version).operations[0]
    del request["op"]
    return case.refused("exists", lambda: case.array([2], format=version), "array", **request)


def occupied_and_missing() -> Iterator[Case]:
    for version in (2, 3):
        yield refuse_creation(start(f"array_over_an_array_v{version}", format=version), version)
        yield refuse_creation(Case(f"array_over_a_group_v{version}").group("", version, k=1), version)
        yield refuse_opening(start(f"no_such_node_v{version}", path="a", format=version), "missing", "b")


def invalid_documents() -> Iterator[Case]:
    def grid(*shape: int) -> Spec:
        return {"name": "regular", "configuration": {"chunk_shape": shape}}

    uneven_shard = codec("sharding_indexed", chunk_shape=[2, 3], codecs=[LITTLE], index_codecs=[LITTLE])
    changes: dict[str, Spec] = {
        "negative_length": {"shape": [-4, 4]},
        "chunks_of_another_rank": {"chunk_grid": grid(2)},
        "later_format": {"zarr_format": 4},
        "two_serializers": {"codecs": [LITTLE, LITTLE]},
        "compressor_before_the_serializer": {"codecs": [codec("gzip", level=1), LITTLE]},
        "transpose_repeats_an_axis": {"codecs": [codec("transpose", order=[0, 0]), LITTLE]},
        "inner_chunks_do_not_divide": {"codecs": [uneven_shard]},
    }
    for name, change in changes.items():
        case = start(name)
        case.put("zarr.json", json.dumps(case.document("") | change).encode())
        case.invalid.add("")
        yield refuse_opening(case, "invalid")


def flip(position: int) -> Callable[[bytes], bytes]:
    def change(data: bytes) -> bytes:
        changed = bytearray(data)
        changed[position] ^= 1
        return bytes(changed)

    return change


def refuse_reading(case: Case, selection: str) -> Case:
    return case.refused("damaged", lambda: case.fetch(selection), "read", **case.selected(selection))


def damaged_chunks() -> Iterator[Case]:
    """The first two rows are damaged, and the others must still read."""
    checksum = [codec("crc32c")]
    shards: Spec = {"chunks": [2, 2], "shards": [2, 4]}
    damages: dict[str, tuple[Spec, Callable[[bytes], bytes]]] = {
        "short_chunk": ({}, lambda data: data[:-2]),
        "long_chunk": ({}, lambda data: data + b"\0\0"),
        "wrong_checksum": ({"compressors": checksum}, flip(0)),
        "short_zstd": ({"compressors": [codec("zstd")]}, lambda data: data[:-3]),
        "wrong_gzip_checksum": ({"compressors": [codec("gzip")]}, flip(-8)),
        "wrong_index_checksum": (shards, flip(-1)),
        "shard_shorter_than_its_index": (shards, lambda data: data[:10]),
        "wrong_inner_checksum": (shards | {"compressors": checksum}, flip(0)),
    }
    for name, (settings, damage) in damages.items():
        case = start(name, **settings)
        case.put("c/0/0", damage(case.objects["c/0/0"].to_bytes()))
        case.damaged.add("")
        yield refuse_reading(case.open(), ":2").read("2:")
