"""The limits on what is under way to a server, from Python and from the command."""

import subprocess
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import zarr
import zarrkit

VALUES = np.arange(12 << 10, dtype="u4")


@pytest.fixture
def served(tmp_path):
    """Twelve chunks of 4 KiB, and what the server has seen of the requests for them."""
    zarr.create_array(tmp_path / "a", data=VALUES, chunks=(1 << 10,))
    seen = SimpleNamespace(under_way=[], widths=[], ranges=set())

    class Slow(SimpleHTTPRequestHandler):
        def do_GET(self):
            if "/c/" in self.path:
                seen.under_way.append(self)
                seen.widths.append(len(seen.under_way))
                seen.ranges.add(self.headers["Range"])
                time.sleep(0.2)
                seen.under_way.remove(self)
            super().do_GET()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Slow, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/a"
        yield seen
        server.shutdown()


def from_python(url, name, value):
    np.testing.assert_array_equal(zarrkit.open_array(url, config={name: value})[...], VALUES)


def from_the_command(url, name, value):
    flag = "--" + name.replace("_", "-")
    subprocess.run(
        [sys.executable, "-m", "zarrkit", "get", url, flag, str(value)], check=True, capture_output=True
    )


@pytest.mark.parametrize("read", [from_python, from_the_command])
@pytest.mark.parametrize(("name", "value"), [("max_requests", 3), ("max_bytes", "12KiB")])
def test_a_limit_bounds_the_requests_under_way(served, read, name, value):
    read(served.url, name, value)
    assert max(served.widths) == 3


@pytest.mark.parametrize("read", [from_python, from_the_command])
def test_a_long_chunk_is_asked_for_by_range(served, read):
    read(served.url, "max_request_size", 1000)
    assert served.ranges == {"bytes=0-999"}


@pytest.mark.parametrize("name", ["max_requests", "max_bytes", "max_upload_bytes", "max_request_size"])
@pytest.mark.parametrize("value", [0, -1, 1.5, "much"])
def test_a_limit_that_is_none_is_refused(tmp_path, name, value):
    with pytest.raises(ValueError, match=f"{name} is not"):
        zarrkit.create_array(tmp_path, data=[1], config={name: value})
