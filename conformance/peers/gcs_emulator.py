"""The part of Google Cloud Storage's XML API that zarrkit uses, with one bucket in memory.

It prints its endpoint. Writes depend on generations and ignore `If-Match`, and an ETag is a hash of the
content, so a client that treats it as S3 loses updates.
"""

import hashlib
import itertools
import time
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

PAGE = 100
_generations = itertools.count(1)


@dataclass(frozen=True)
class Object:
    content: bytes
    generation: int = field(default_factory=lambda: next(_generations))
    stored_at: float = field(default_factory=time.time)

    def headers(self) -> dict[str, str]:
        return {
            "ETag": f'"{hashlib.md5(self.content).hexdigest()}"',
            "Last-Modified": formatdate(self.stored_at, usegmt=True),
            "x-goog-generation": str(self.generation),
        }


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


objects: dict[str, Object] = {}
uploads: dict[str, dict[int, bytes]] = {}
one_at_a_time = Lock()


def xml(name: str, content: str) -> str:
    return f"<{name}>{content}</{name}>"


def listing(query: dict[str, str]) -> Answer:
    prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
    entries = {}
    for key in (key for key in objects if key.startswith(prefix)):
        if delimiter and delimiter in key[len(prefix) :]:
            folder = key[: key.index(delimiter, len(prefix)) + 1]
            entries[folder] = xml("CommonPrefixes", xml("Prefix", escape(folder)))
            continue
        stored_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(objects[key].stored_at))
        about = xml("Size", str(len(objects[key].content))) + xml("LastModified", stored_at)
        entries[key] = xml("Contents", xml("Key", escape(key)) + about)
    names = sorted(name for name in entries if name > query.get("continuation-token", ""))
    more = xml("NextContinuationToken", escape(names[PAGE - 1])) if len(names) > PAGE else ""
    return Answer(
        200, xml("ListBucketResult", "".join(map(entries.__getitem__, names[:PAGE])) + more).encode()
    )


def read(found: Object, wanted: str | None) -> Answer:
    if wanted is None:
        return Answer(200, found.content, found.headers())
    size = len(found.content)
    first, last = wanted.removeprefix("bytes=").split("-")
    start = int(first) if first else max(size - int(last), 0)
    end = min(int(last) + 1, size) if first and last else size
    if start >= end:
        return Answer(416)
    place = {"Content-Range": f"bytes {start}-{end - 1}/{size}"}
    return Answer(206, found.content[start:end], found.headers() | place)


def store(key: str, content: bytes) -> Answer:
    objects[key] = Object(content)
    return Answer(200, headers=objects[key].headers())


def upload(method: str, key: str, query: dict[str, str], body: bytes) -> Answer:
    if "uploads" in query:
        uploads[name := str(next(_generations))] = {}
        return Answer(200, xml("InitiateMultipartUploadResult", xml("UploadId", name)).encode())
    if query["uploadId"] not in uploads:
        return Answer(404)
    if method == "PUT":
        uploads[query["uploadId"]][int(query["partNumber"])] = body
        return Answer(200, headers={"ETag": Object(body).headers()["ETag"]})
    parts = uploads.pop(query["uploadId"])
    if method == "DELETE":
        return Answer(204)
    headers = store(key, b"".join(parts[number] for number in sorted(parts))).headers
    return Answer(200, xml("CompleteMultipartUploadResult", xml("ETag", headers["ETag"])).encode(), headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, body: bytes) -> Answer:
        url = urlsplit(self.path)
        key = unquote(url.path[1:].partition("/")[2])
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        if not key:
            return listing(query)
        if "uploads" in query or "uploadId" in query:
            return upload(self.command, key, query, body)
        found = objects.get(key)
        if self.headers["x-goog-if-generation-match"] not in (None, str(found.generation if found else 0)):
            return Answer(412)
        if self.command == "PUT":
            return store(key, body)
        if found is None:
            return Answer(404)
        if self.command == "DELETE":
            del objects[key]
            return Answer(204)
        if self.headers["If-Match"] not in (None, found.headers()["ETag"]):
            return Answer(412)
        return read(found, self.headers["Range"])

    def serve(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        with one_at_a_time:
            answer = self.answer(body)
        self.send_response_only(answer.status)
        for name, value in (answer.headers | {"Content-Length": str(len(answer.body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
