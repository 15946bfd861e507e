"""`in_a_bucket.py KEY COMMAND...` serves this folder as S3, and kills the command when it stores KEY.

The first request to store KEY meets a conflict, so that a writer takes a shard's turn.
"""

import hashlib
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import ClassVar

KEY, *COMMAND = sys.argv[1:]


def etag(path: Path) -> str | None:
    return f'"{hashlib.md5(path.read_bytes()).hexdigest()}"' if path.is_file() else None


class Bucket(BaseHTTPRequestHandler):
    stored: ClassVar[set[Path]] = set()

    def answer(self, status: int, body: bytes = b"", **headers: str | None) -> None:
        self.send_response(status)
        for name, value in {"content_length": str(len(body)), **headers}.items():
            self.send_header(name.replace("_", "-"), value or "")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_GET(self) -> None:
        path = Path(self.path[1:])
        if "?" in self.path:
            return self.answer(200, b"<ListBucketResult></ListBucketResult>")
        if not path.is_file():
            return self.answer(404)
        body = path.read_bytes()
        first, last = re.findall(r"=(\d*)-(\d*)", self.headers["range"] or "=0-")[0]
        span = range(len(body))[
            slice(int(first), int(last or len(body)) + 1) if first else slice(-int(last), None)
        ]
        self.answer(
            206 if self.headers["range"] else 200,
            body[span.start : span.stop],
            etag=etag(path),
            content_range=f"bytes {span.start}-{span.stop - 1}/{len(body)}",
            last_modified=self.date_time_string(path.stat().st_mtime),
        )

    do_HEAD = do_GET

    def do_PUT(self) -> None:
        path, body = Path(self.path[1:]), self.rfile.read(int(self.headers["content-length"]))
        if path == Path(KEY) and path in self.stored:
            return command.kill()
        self.stored.add(path)
        is_taken = self.headers["if-none-match"] and path.exists()
        if path == Path(KEY) or is_taken or self.headers["if-match"] not in (None, etag(path)):
            return self.answer(412)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        self.answer(200, etag=etag(path))

    def do_DELETE(self) -> None:
        Path(self.path[1:]).unlink(missing_ok=True)
        self.answer(204)


server = ThreadingHTTPServer(("127.0.0.1", 0), Bucket)
Thread(target=server.serve_forever, daemon=True).start()
access = {
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_REGION": "us-east-1",
    "AWS_ALLOW_HTTP": "true",
}
command = subprocess.Popen(COMMAND, env=os.environ | access)
sys.exit(0 if command.wait() < 0 else f"{KEY} was not stored twice")
