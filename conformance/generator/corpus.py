"""Prints what is expected of the corpus's arrays that have no digest in its `expected.tsv`.

python -m generator.corpus CORPUS > corpus.tsv

zarr-python reads their chunks once the document is respelled. The others must be refused.
"""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import zarr
from zarr.core.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from .arrays import LITTLE, Spec
from .nodes import DOCUMENTS, digest

# Words that the error must hold, by a word in the array's path.
REFUSALS = {
    "ref_noshape": "an intact one",
    "json2": 'unsupported object codec "json2"',
    "n5_default": 'unsupported codec "n5_default"',
    "zfpy": 'zfpy"',
    "array_optional": 'unsupported data type "optional"',
    "some/group/name": 'unsupported data type "char"',
}


def modern_codecs(codecs: list[Spec], rank: int) -> list[Spec]:
    """Drafts of v3 had other names, and no need for a serializer."""
    for codec in codecs:
        settings = codec.get("configuration", {})
        if codec["name"] == "endian":
            codec["name"] = "bytes"
        if settings.get("order") == "F":
            settings["order"] = list(reversed(range(rank)))
        if "codecs" in settings:
            settings["codecs"] = modern_codecs(settings["codecs"], rank)
            settings.setdefault("index_codecs", [LITTLE, {"name": "crc32c"}])
    if any(codec["name"] in ("bytes", "sharding_indexed", "numcodecs.pcodec") for codec in codecs):
        return codecs
    return [LITTLE, *codecs]


def respelled(document: Spec) -> Spec:
    if document["zarr_format"] == 2:
        # Every chunk of these is stored, so the fill value is never used.
        return document | {"fill_value": None}
    if document["data_type"] == "complex32":
        # Two halves, and no chunk is stored. Their bytes are those of this type.
        document |= {"data_type": "uint32", "fill_value": 0}
    return document | {"codecs": modern_codecs(document["codecs"], len(document["shape"]))}


def read(folder: Path, zarr_format: str) -> Any:
    files = [file for file in folder.rglob("*") if file.is_file() and file.name not in DOCUMENTS]
    objects = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
    name = "zarr.json" if zarr_format == "3" else ".zarray"
    objects[name] = json.dumps(respelled(json.loads((folder / name).read_text()))).encode()
    return zarr.open_array(MemoryStore({key: Buffer.from_bytes(data) for key, data in objects.items()}))


def main(corpus: Path) -> None:
    lines = (corpus / "expected.tsv").read_text().splitlines()
    print("path\tzarr_format\trefusal\tsha256")
    for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
        if row["sha256"]:
            continue
        refusal = next((words for part, words in REFUSALS.items() if part in row["path"]), "")
        sha256 = "" if refusal else digest(read(corpus / row["path"], row["zarr_format"]))
        print(row["path"], row["zarr_format"], refusal, sha256, sep="\t")


main(Path(sys.argv[1]))
