"""Regular and rectilinear grids, shards and shards of shards."""

from collections.abc import Iterator
from typing import Any

from ..arrays import LITTLE, codec
from ..case import Case


def grids() -> Iterator[Case]:
    layouts: dict[str, tuple[list[int], list[Any]]] = {
        "exact": ([4, 6], [2, 3]),
        "edge_chunks": ([5, 7], [2, 3]),
        "chunk_larger_than_array": ([2, 3], [5, 5]),
        "single_cells": ([2, 2], [1, 1]),
        "five_axes": ([2, 3, 1, 2, 3], [2, 2, 1, 1, 2]),
        "rectilinear": ([6, 5], [[1, 2, 3], [4, 1]]),
        "rectilinear_and_fixed": ([6, 5], [[1, 2, 3], 2]),
        "rectilinear_equal_edges": ([6, 2], [[2, 2, 2], 2]),
        "rectilinear_runs": ([9, 2], [[1, 1, 3, 2, 2], [2]]),
    }
    for name, (shape, chunks) in layouts.items():
        yield Case(f"{name}_whole").array(shape, "int16", chunks=chunks).write()
        yield (
            Case(f"{name}_partial")
            .array(shape, "int16", chunks=chunks, fill=9)
            .write("1:, 1:")
            .write(":2, -1")
        )
        yield Case(f"{name}_erased").array(shape, "int16", chunks=chunks).write().write(":-1", 0)
        yield (
            Case(f"{name}_empty_chunks_kept")
            .array(shape, "int16", chunks=chunks, write_empty_chunks=True)
            .write("1:", 0)
        )
    for encoding in ("default", "v2"):
        for word, separator in (("slash", "/"), ("dot", ".")):
            keys = [encoding, separator]
            yield (
                Case(f"keys_{encoding}_{word}")
                .array([3, 12], "uint8", chunks=[2, 1], key_encoding=keys)
                .write("1:, 9:")
            )
            yield (
                Case(f"keys_{encoding}_{word}_no_axes").array([], "uint8", key_encoding=keys).write("...", 1)
            )
    yield Case("v2_nested_keys").array([3, 3], chunks=[2, 2], format=2, key_encoding=["v2", "/"]).write()
    yield Case("v2_no_axes").array([], format=2).write("...", 1)
    yield Case("no_elements").array([0, 3], chunks=[2, 2]).write()
    yield Case("no_elements_automatic").array([0, 3]).read()
    for shape, dtype in [
        ([1000, 1000], "float32"),
        ([10**6], "uint8"),
        ([300, 200, 10], "float64"),
        ([99999], "string"),
        ([7, 200000], "int16"),
    ]:
        yield Case(f"automatic_chunks_{'x'.join(map(str, shape))}_{dtype}").array(shape, dtype)


def shards() -> Iterator[Case]:
    for order in ("morton", "lexicographic", "colexicographic", "unordered"):
        for counts in ([4, 4], [3, 3], [2, 5], [5, 1, 3], [2, 3, 2, 3]):
            case = Case(f"{order}_{'x'.join(map(str, counts))}")
            yield (
                case.array(
                    counts,
                    "uint8",
                    chunks=[1] * len(counts),
                    shards=counts,
                    inner_order=order,
                    compressors=[],
                )
                .write()
                .write("1", 0)
            )
        yield (
            Case(f"{order}_then_reopened")
            .array([3, 3], chunks=[1, 1], shards=[3, 3], inner_order=order, compressors=[])
            .write()
            .open()
            .write("0, 0")
        )

    transposed = codec("transpose", order=[1, 0])
    shard = codec("sharding_indexed", chunk_shape=[2, 2], codecs=[LITTLE])
    layouts: dict[str, dict[str, Any]] = {
        "plain": {"shards": [4, 6]},
        "one_chunk_each": {"shards": [2, 2]},
        "index_at_start": {"shards": [4, 6], "index_location": "start"},
        "index_without_checksum": {"shards": [4, 6], "index_codecs": [LITTLE]},
        "index_big_endian": {
            "shards": [4, 6],
            "index_codecs": [codec("bytes", endian="big"), codec("numcodecs.adler32")],
        },
        "index_transposed": {
            "shards": [4, 6],
            "index_codecs": [codec("transpose", order=[2, 1, 0]), LITTLE, codec("crc32c")],
        },
        "transposed_chunks": {"shards": [4, 6], "filters": [transposed]},
        "rectilinear": {"shards": [[2, 4, 2], [6, 2]], "shape": [8, 8]},
        "rectilinear_and_fixed": {"shards": [[6, 2], 4], "shape": [8, 7]},
        "nested": {"shards": [8, 4], "inner_shards": [[4, 2]]},
        "nested_index_at_start": {"shards": [8, 4], "inner_shards": [[4, 4]], "index_location": "start"},
        "nested_colexicographic": {
            "shards": [8, 8],
            "inner_shards": [[4, 4]],
            "inner_order": "colexicographic",
        },
        "nested_twice": {"shards": [8, 8], "inner_shards": [[8, 4], [4, 2]]},
        "nested_rectilinear": {"shards": [[4, 4], [8]], "inner_shards": [[4, 4]], "shape": [8, 8]},
        "transpose_before": {"chunks": [4, 6], "filters": [transposed], "serializer": shard},
        "checksum_after": {"chunks": [4, 6], "serializer": shard, "compressors": [codec("crc32c")]},
        "zstd_after_transpose_before": {
            "chunks": [4, 6],
            "filters": [transposed],
            "serializer": shard,
            "compressors": [codec("zstd")],
        },
        "scale_offset_before": {
            "chunks": [4, 6],
            "filters": [codec("scale_offset", offset=3)],
            "serializer": shard,
        },
        "wrapped_inside_a_shard": {
            "chunks": [4, 4],
            "shards": [8, 4],
            "serializer": shard,
            "compressors": [codec("crc32c")],
        },
    }
    for name, layout in layouts.items():
        settings: dict[str, Any] = {
            "shape": [7, 7],
            "dtype": "int16",
            "chunks": [2, 2],
            "compressors": [],
        } | layout
        yield Case(f"{name}_whole").array(**settings).write().read("1:6, 3").read("[6, 0], 2:5")
        yield (
            Case(f"{name}_partial")
            .array(**settings, fill=5)
            .write("1:5, 2:")
            .write("4, :3")
            .write("2:4, 2:4", 5)
        )
        yield Case(f"{name}_erased").array(**settings).write().write(":4", 0).write("4:, 1:", 0)
        yield (
            Case(f"{name}_empty_chunks_kept")
            .array(**settings, write_empty_chunks=True)
            .write("3:, :3", 0)
            .write("0, 0")
        )
    yield Case("no_axes").array([], chunks=[], shards=[]).write("...", 3)
    yield (
        Case("strings_behind_a_checksum")
        .array(
            [5],
            "string",
            chunks=[4],
            compressors=[codec("crc32c")],
            serializer=codec("sharding_indexed", chunk_shape=[2], codecs=[codec("vlen-utf8")]),
        )
        .write()
    )
    rounding: dict[str, Any] = {
        "filters": [codec("cast_value", data_type="int16")],
        "serializer": codec("sharding_indexed", chunk_shape=[2], codecs=[LITTLE]),
    }
    yield (
        Case("values_that_round_to_fill")
        .array([8], "float32", chunks=[4], compressors=[], **rounding)
        .write("...", [0.1, 0.2, 0.1, 0.2, 0.1, 0.2, 3, 4])
    )
    months = [31, 29, 31]
    yield (
        Case("months_of_days")
        .array([91, 2, 2], "float32", chunks=[1, 2, 2], shards=[months, 2, 2])
        .write("25:35")
        .read(":, 1, 0")
    )
