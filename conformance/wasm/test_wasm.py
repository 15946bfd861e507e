"""Node reads what zarr-python wrote. ZARRKIT_WASM is the module, as `.ci/targets` builds it."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zarr
from zarr.codecs import BytesCodec, Crc32cCodec, TransposeCodec, ZstdCodec
from zarr.codecs.numcodecs import BZ2, PCodec, Shuffle

VALUES = np.random.default_rng(1).integers(0, 5000, (64, 96), dtype="u2")
CHAINS = {
    "checksum": {"compressors": [Crc32cCodec()]},
    "bz2": {
        "filters": [TransposeCodec(order=(1, 0))],
        "serializer": BytesCodec(endian="big"),
        "compressors": [Shuffle(elementsize=2), BZ2()],
    },
    "pcodec": {"serializer": PCodec(), "compressors": None},
}


def create(path, **chain):
    zarr.create_array(path, data=VALUES, chunks=(16, 32), shards=VALUES.shape, **chain)


def read(path, selection):
    command = ["node", Path(__file__).with_name("read.mjs"), os.environ["ZARRKIT_WASM"], path, selection]
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize("chain", CHAINS)
def test_an_inner_chunk_takes_the_index_and_one_range(tmp_path, chain):
    create(tmp_path, **CHAINS[chain])
    result = read(tmp_path, "16:32, 64:96")
    assert result["values"] == VALUES[16:32, 64:96].tobytes().hex()
    index = np.frombuffer((tmp_path / "c/0/0").read_bytes()[-196:-4], "<u8").reshape(4, 3, 2)
    assert result["lengths"] == [196, index[1, 2, 1]]


def test_an_entry_past_4_gib_is_damage_and_does_not_wrap(tmp_path):
    create(tmp_path, compressors=None)
    document = json.loads((tmp_path / "zarr.json").read_text())
    document["codecs"][0]["configuration"]["index_codecs"].pop()
    (tmp_path / "zarr.json").write_text(json.dumps(document))
    shard = bytearray((tmp_path / "c/0/0").read_bytes()[:-4])
    shard[-192 + 4] = 1
    (tmp_path / "c/0/0").write_bytes(shard)
    assert "error" in read(tmp_path, "0, 0")
    assert read(tmp_path, "16, 0")["values"] == VALUES[16, 0].tobytes().hex()


def test_a_codec_that_is_left_out_is_named(tmp_path):
    create(tmp_path, compressors=[ZstdCodec()])
    assert "zstd" in read(tmp_path, "0, 0")["error"]
