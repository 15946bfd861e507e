"""Ctrl-C stops a call and leaves whole objects, and calls can show their progress."""

import asyncio
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import zarr
import zarrkit

# The child's calls would each take far longer than a test waits for them. Under zarr-python they stop
# because the child then exits.
CHILD = r"""
import os, signal, sys, numpy as np, zarr, zarrkit
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
route, job, path = sys.argv[1:]
zarr.config.set({"codec_pipeline.path": "zarrkit.CodecPipeline"})
try:
    if job == "open":
        print("started", flush=True)
        zarrkit.open_array(path)
    array = zarrkit.open_array(path, "r+") if route == "direct" else zarr.open_array(path)
    noise = np.random.default_rng(0).integers(1, 9, array.shape[1], dtype="u1")
    with zarrkit.progress(lambda done, total: done and os.write(1, b"started\n")):
        if job == "write":
            array[:] = np.broadcast_to(noise, array.shape)
        else:
            array[:, 0]
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""


def interrupt(*arguments, once=lambda: None):
    with subprocess.Popen(
        [sys.executable, "-c", CHILD, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "started\n"
            once()
            child.send_signal(signal.SIGINT)
            output, errors = child.communicate(timeout=20)
            assert "interrupted" in output
            assert "Traceback" not in errors
            assert child.returncode == 0
        finally:
            child.kill()


def slow_array(path, rows, columns):
    codec = zarr.codecs.GzipCodec(level=9)
    return zarr.create_array(path, shape=(rows, columns), chunks=(1, columns), dtype="u1", compressors=codec)


@pytest.mark.parametrize("route", ["direct", "pipeline"])
def test_a_write_stops_and_leaves_whole_chunks(tmp_path, route):
    array = slow_array(tmp_path, 4000, 1 << 18)
    interrupt(route, "write", str(tmp_path))
    written = [int(path.parent.name) for path in tmp_path.glob("c/*/0")]
    assert 0 < len(written) < 500
    noise = np.random.default_rng(0).integers(1, 9, array.shape[1], dtype="u1")
    assert all((array[row] == noise).all() for row in written)


@pytest.mark.parametrize("route", ["direct", "pipeline"])
def test_a_read_stops(tmp_path, route):
    array = slow_array(tmp_path, 20_000, 1 << 25)
    array[0] = 1
    for row in range(1, array.shape[0]):
        (tmp_path / f"c/{row}").symlink_to("0")
    interrupt(route, "read", str(tmp_path))


def test_a_wait_for_a_silent_server_stops():
    with socket.create_server(("127.0.0.1", 0)) as server:
        held = []
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        interrupt("direct", "open", url, once=lambda: held.append(server.accept()))


@pytest.mark.parametrize("open_array", [lambda path: zarrkit.open_array(path, "r+"), zarr.open_array])
def test_progress_ends_at_the_bytes_of_the_values(tmp_path, open_array):
    zarr.create_array(tmp_path, shape=(100, 10), chunks=(7, 10), dtype="u2")
    array = open_array(str(tmp_path))
    seen = []
    with zarrkit.progress(lambda done, total: seen.append((done, total))):
        array[:] = 1
        assert seen[-1] == (2000, 2000)
        array[:50]
        assert seen[-1] == (1000, 1000)
    seen.clear()
    array[:]
    assert not seen


def test_an_exception_in_the_callback_cancels_the_call(tmp_path):
    slow_array(tmp_path, 4000, 1 << 18)
    noise = np.random.default_rng(0).integers(1, 9, 1 << 18, dtype="u1")

    def give_up(done, total):
        raise TimeoutError

    with pytest.raises(TimeoutError), zarrkit.progress(give_up):
        zarrkit.open_array(tmp_path, "r+")[:] = noise
    time.sleep(0.2)
    assert len(list(tmp_path.glob("c/*/0"))) < 500


def test_cancelling_its_task_stops_a_write(tmp_path):
    array = slow_array(tmp_path, 4000, 1 << 18)
    noise = np.random.default_rng(0).integers(1, 9, 1 << 18, dtype="u1")

    async def cancel_once_begun():
        loop, begun = asyncio.get_running_loop(), asyncio.Event()
        with zarrkit.progress(lambda done, total: done and loop.call_soon_threadsafe(begun.set)):
            write = asyncio.create_task(array.async_array.setitem(..., np.broadcast_to(noise, array.shape)))
        await begun.wait()
        write.cancel()
        with pytest.raises(asyncio.CancelledError):
            await write

    asyncio.run(cancel_once_begun())
    assert 0 < len(list(tmp_path.glob("c/*/0"))) < 500
