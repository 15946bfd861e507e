"""Turns a case's description of an array into zarr-python's arguments."""

from typing import Any

import numcodecs
import numpy as np
from zarr.codecs import BytesCodec, ShardingCodec, VLenBytesCodec, VLenUTF8Codec, ZstdCodec
from zarr.core.dtype import VariableLengthBytes
from zarr.registry import get_codec_class

type Spec = dict[str, Any]

SHARD_SETTINGS = ("inner_shards", "index_codecs", "index_location", "inner_order")


def codec(name: str, **configuration: Any) -> Spec:
    return {"name": name, "configuration": configuration}


LITTLE = codec("bytes", endian="little")


def numpy_type(description: Any) -> Any:
    if isinstance(description, list):
        return np.dtype([(name, numpy_type(field)) for name, field in description])
    special = {"string": np.dtypes.StringDType(), "bytes": np.dtype(object)}
    return special[description] if description in special else np.dtype(description)


def v3_codec(spec: Spec) -> Any:
    settings = dict(spec["configuration"])
    for key in ("codecs", "index_codecs"):
        if key in settings:
            settings[key] = [v3_codec(inner) for inner in settings[key]]
    return get_codec_class(spec["name"])(**settings)


def v2_codec(spec: Spec) -> Any:
    return numcodecs.get_codec({"id": spec["name"], **spec["configuration"]})


def arguments(description: Spec) -> Spec:
    """Whatever the description leaves out is left to zarr-python's defaults."""
    dtype = description["dtype"]
    result: Spec = {
        "shape": tuple(description["shape"]),
        "dtype": VariableLengthBytes() if dtype == "bytes" else numpy_type(dtype),
        "zarr_format": description.get("format", 3),
        "config": {"write_empty_chunks": description.get("write_empty_chunks", False)},
    }
    for key in ("chunks", "shards", "attributes", "dimension_names", "order", "overwrite"):
        if key in description:
            result[key] = description[key]
    make = v2_codec if result["zarr_format"] == 2 else v3_codec
    for key in ("filters", "compressors"):
        if key in description:
            result[key] = [make(spec) for spec in description[key]] or None
    if "serializer" in description:
        result["serializer"] = make(description["serializer"])
    if "key_encoding" in description:
        name, separator = description["key_encoding"]
        result["chunk_key_encoding"] = {"name": name, "separator": separator}
    if any(key in description for key in SHARD_SETTINGS):
        spell_out_shards(description, result)
    return result


def spell_out_shards(description: Spec, result: Spec) -> None:
    """The `shards` argument has no settings, so the codec is built by hand."""
    by_type = {"string": VLenUTF8Codec(), "bytes": VLenBytesCodec()}
    serializer = result.get("serializer") or by_type.get(
        str(description["dtype"]), BytesCodec(endian="little")
    )
    codecs = [*(result.get("filters") or []), serializer, *(result.get("compressors", [ZstdCodec()]) or [])]
    settings = {
        "index_location": description.get("index_location", "end"),
        "subchunk_write_order": description.get("inner_order", "morton"),
    }
    if "index_codecs" in description:
        settings["index_codecs"] = [v3_codec(spec) for spec in description["index_codecs"]]
    for shape in reversed([*description.get("inner_shards", []), description["chunks"]]):
        codecs = [ShardingCodec(chunk_shape=tuple(shape), codecs=codecs, **settings)]
    result.update(chunks=result.pop("shards"), filters=None, serializer=codecs[0], compressors=None)
