"""`prefetch` keeps its order, bounds its memory, and stops."""

import itertools
import threading
from collections import namedtuple
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import zarrkit

Pair = namedtuple("Pair", "values label")


@pytest.fixture
def rows(tmp_path):
    return zarrkit.create_array(tmp_path, data=np.arange(40).repeat(8).reshape(40, 8), chunks=(1, 8))


def test_samples_keep_their_order_and_their_form(rows):
    def samples():
        reused = {}
        for at in range(40):
            reused.update(pair=Pair(rows.lazy[at], at), more=[(rows.lazy[at, 0],)])
            yield reused

    for at, sample in enumerate(zarrkit.prefetch(samples())):
        assert sample["pair"].values.tolist() == [at] * 8 == [sample["pair"].label] * 8
        assert sample["more"] == [(at,)]
    assert at == 39


@pytest.mark.parametrize(
    ("ahead", "memory", "most"), [(3, 1 << 20, 4), (0, 1 << 20, 1), (30, 128, 4), (30, 1, 3)]
)
def test_only_so_many_are_taken_ahead(rows, ahead, memory, most):
    taken = []
    endless = (taken.append(at) or rows.lazy[at % 40] for at in itertools.count())
    for used, _ in enumerate(itertools.islice(zarrkit.prefetch(endless, ahead, memory=memory), 20)):
        assert len(taken) - used == most


def test_an_error_comes_at_its_sample(rows, tmp_path):
    (tmp_path / "c/2/0").write_text("damage")
    samples = zarrkit.prefetch(rows.lazy[at] for at in [0, 1, 2, 3, 99])
    assert [next(samples)[0], next(samples)[0]] == [0, 1]
    with pytest.raises(ValueError, match="c/2/0"):
        next(samples)
    assert next(samples)[0] == 3
    with pytest.raises(IndexError, match="99"):
        next(samples)
    assert list(samples) == []


def test_dropping_it_ends_its_requests(rows, tmp_path):
    begun, ended = threading.Semaphore(0), threading.Semaphore(0)

    class Stalling(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/c/") or self.path == "/c/0/0":
                return super().do_GET()
            begun.release()
            # This returns once the client has hung up.
            self.connection.recv(1)
            return ended.release()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Stalling, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        slow = zarrkit.open_array(f"http://127.0.0.1:{server.server_port}")
        samples = zarrkit.prefetch((slow.lazy[at] for at in range(40)), ahead=2)
        next(samples)
        assert all(begun.acquire(timeout=20) for _ in range(2))
        del samples
        assert all(ended.acquire(timeout=20) for _ in range(2))
        assert not begun.acquire(blocking=False)
        server.shutdown()
