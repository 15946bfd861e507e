"""What other readers make of a command that was killed, and of what a lease leaves in a bucket."""

import contextlib
import ctypes
import fcntl
import os
import select
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pytest
import s3fs
import tensorstore
import zarr


def await_polling(path):
    """A command that waits for a lock looks at its file again and again. Others look once or twice."""
    libc, opened = ctypes.CDLL(None), 0x20
    with open(libc.inotify_init(), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), os.fsencode(path), opened) >= 0
        for _ in range(10):
            assert select.select([events], [], [], 20)[0], "nothing waits for the lock"
            events.read(4096)


def kill_at(zarrkit, key, *arguments):
    """Kills the command when it is about to store or delete `key`."""
    Path(key).parent.mkdir(parents=True, exist_ok=True)
    with open(f"{key}.__lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        command = subprocess.Popen([zarrkit.binary, *map(str, arguments)])
        try:
            await_polling(lock.name)
        finally:
            command.kill()
            command.wait()


def views(root, path, zarr_format):
    """The values that each reader gets, if it opens the array at all."""
    driver = {2: "zarr", 3: "zarr3"}[zarr_format]
    readers = [
        lambda: zarr.open_group(root, mode="r")[path][:],
        lambda: zarr.open_group(root, mode="r", zarr_format=zarr_format, use_consolidated=True)[path][:],
        lambda: zarr.open_array(f"{root}/{path}", mode="r")[:],
        lambda: (
            tensorstore.open({"driver": driver, "kvstore": f"file://{root}/{path}"})
            .result()[:]
            .read()
            .result()
        ),
    ]
    seen = []
    for read in readers:
        with contextlib.suppress(ValueError, KeyError, TypeError, FileNotFoundError):
            seen.append(read().tolist())
    return seen


def consolidated(root, zarr_format, values):
    zarr.create_group(root, zarr_format=zarr_format).create_array("v", data=values, chunks=(1,))
    zarr.consolidate_metadata(root)
    assert views(root, "v", zarr_format) == [values.tolist()] * 4


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("chunk", [2, 6], ids=["while_deleting", "while_writing"])
@pytest.mark.parametrize("verb", ["create", "copy"])
def test_a_killed_replacement_shows_no_fill(zarrkit, tmp_path, zarr_format, chunk, verb):
    root, new = tmp_path / "g", np.arange(11, 19)
    consolidated(root, zarr_format, np.arange(1, 5))
    consolidated(tmp_path / "new", zarr_format, new)
    np.save("new.npy", new)
    arguments = {
        "create": ["create", root / "v", "--from", "new.npy", "--chunks", 1, "--overwrite"],
        "copy": ["copy", "new", root, "--overwrite"],
    }[verb]
    kill_at(zarrkit, root / "v" / {2: f"{chunk}", 3: f"c/{chunk}"}[zarr_format], *arguments)
    assert views(root, "v", zarr_format) == []
    if chunk == 6:
        assert "unfinished" in zarrkit.fails("verify", root)
    zarrkit(*arguments)
    assert views(root, "v", zarr_format) == [new.tolist()] * 4


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_other_readers_do_not_trip_on_a_lease(zarrkit, zarr_format):
    endpoint, prefix = os.environ["ZARRKIT_S3_ENDPOINT"], str(uuid.uuid4())
    key, secret, url = "zarrkit", "zarrkit-test-secret", f"s3://zarrkit/{prefix}"
    settings = [f"endpoint={endpoint}", f"access_key_id={key}", f"secret_access_key={secret}"]
    access = [f"--store-option={setting}" for setting in settings]
    consolidated(Path("g").absolute(), zarr_format, np.arange(1, 7))
    np.save("more.npy", np.array([7]))
    zarrkit("copy", "g", url, *access)
    zarrkit("resize", f"{url}/v", 2, *access)
    zarrkit("append", f"{url}/v", "-i", "more.npy", *access)
    zarrkit("resize", f"{url}/v", 4, *access)
    assert zarrkit("verify", url, *access) == b"no damage\n"

    storage = {"endpoint_url": endpoint, "key": key, "secret": secret}
    for use_consolidated in [True, False]:
        group = zarr.open_group(url, mode="r", storage_options=storage, use_consolidated=use_consolidated)
        assert {name: array[:].tolist() for name, array in group.members()} == {"v": [1, 2, 7, 0]}
    s3fs.S3FileSystem(**storage).get(url, "fetched", recursive=True)
    assert Path("fetched/v/.lease").exists()
    assert views(Path("fetched").absolute(), "v", zarr_format) == [[1, 2, 7, 0]] * 4
