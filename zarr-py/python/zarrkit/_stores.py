"""Finds the way to a zarr-python store: our own client where we have one, or else its methods."""

import asyncio
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from importlib import import_module
from itertools import batched
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from zarr import config
from zarr.abc.buffer import BufferPrototype
from zarr.abc.store import ByteRequest, RangeByteRequest, Store, SuffixByteRequest
from zarr.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, MemoryStore, ObjectStore, StorePath, WrapperStore

from . import _icechunk
from ._address import connect, may_be_archive
from ._native import Location

_DOCUMENTS = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")
_OBSTORE_SCHEMES = {"S3Store": "s3", "GCSStore": "gs", "AzureStore": "az"}
_BUCKET_PROTOCOLS = {"s3", "gs", "gcs", "abfs", "az"}
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_OBSTORE_BACKOFF = {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=15), "base": 2}
# Amazon's ordinary endpoints, from which botocore follows a bucket to its region.
_PUBLIC_ENDPOINT = re.compile(r"https://s3([.-][a-z]{2}(-[a-z]+)+-\d+)?\.amazonaws\.com/?")
_RENEWAL_WAIT = 300
_PLAIN_S3FS_OPTIONS = {
    "asynchronous",
    "loop",
    "skip_instance_cache",
    "anon",
    "key",
    "secret",
    "token",
    "profile",
    "endpoint_url",
    "client_kwargs",
}


@dataclass(frozen=True)
class Refreshable:
    """botocore's temporary credentials, as a `Renewal`."""

    credentials: Any = field(repr=False)
    loop: asyncio.AbstractEventLoop
    process: int = field(default_factory=os.getpid)

    def __call__(self) -> tuple[str, str, str | None, int]:
        now = _start(self.credentials.get_frozen_credentials(), self.loop, self.process).result(_RENEWAL_WAIT)
        # Credentials are reused for a minute only if they will also outlast a request's retries after it.
        seconds = 0 if self.credentials.refresh_needed(refresh_in=180) else 60
        return now.access_key, now.secret_key, now.token, seconds


@dataclass(frozen=True)
class Url:
    """A store for which we have a client."""

    url: str
    # Apart from the URL, in which a name that ends in ".zip" would be taken for an archive.
    prefix: str
    options: dict[str, Any] = field(repr=False)
    credentials: Refreshable | None = None


@dataclass(frozen=True)
class Bridge:
    """A store's own methods, for the native module's threads to call."""

    store: Store = field(compare=False)
    loop: asyncio.AbstractEventLoop
    prototype: BufferPrototype
    process: int = field(default_factory=os.getpid)

    def _start(self, request: Coroutine[Any, Any, Any]) -> Future[Any]:
        return _start(request, self.loop, self.process)

    def _is_icechunks_document(self, key: str) -> bool:
        return key.rpartition("/")[2] == "zarr.json" and _is_icechunk(self.store)

    async def _get(self, key: str, byte_range: ByteRequest | None, part: slice) -> Any:
        """`part` is `byte_range` as a slice, which may reach past the object's ends."""

        async def get(byte_range: ByteRequest | None) -> Any:
            try:
                found = await self.store.get(key, prototype=self.prototype, byte_range=byte_range)
            except KeyError:
                # tifffile takes the key of a node that it lacks for that of a chunk.
                if is_tifffile(self.store) and key.rpartition("/")[2] in _DOCUMENTS:
                    return None
                raise
            return None if found is None else found.as_numpy_array()

        if self._is_icechunks_document(key):
            # Icechunk panics on some ranges of a document, and gives the wrong bytes for others.
            whole = await get(None)
            return None if whole is None else _icechunk.with_regular_axes(whole.tobytes())[part]
        try:
            return await get(byte_range)
        except NotImplementedError:
            # tifffile's stores give only whole objects.
            whole = await get(None)
            return None if whole is None else whole[part]
        except Exception:
            if byte_range is None:
                raise
            # Icechunk and others refuse a range that is not all within the object.
            size = await self.store.getsize(key)
            if max(part.stop or 0, -part.start) <= size:
                raise
        start, end, _ = part.indices(size)
        return await get(RangeByteRequest(start, end)) if start < end else b""

    def get(self, key: str) -> Future[Any]:
        return self._start(self._get(key, None, slice(None)))

    def get_span(self, key: str, start: int, end: int) -> Future[Any]:
        return self._start(self._get(key, RangeByteRequest(start, end), slice(start, end)))

    def get_suffix(self, key: str, length: int) -> Future[Any]:
        part = slice(-length, None) if length else slice(0, 0)
        return self._start(self._get(key, SuffixByteRequest(length), part))

    def find(self, key: str) -> Future[Any]:
        async def find() -> bytes | None:
            return b"" if await self.store.exists(key) else None

        return self._start(find())

    def set(self, key: str, value: bytes) -> Future[Any]:
        if self._is_icechunks_document(key):
            value = _icechunk.with_runs(value)
        return self._change(self.store.set(key, self.prototype.buffer.from_bytes(value)))

    def delete(self, key: str) -> Future[Any]:
        return self._change(self.store.delete(key))

    def list(self, folder: str) -> Future[Any]:
        """The keys in `folder` with no sizes, and for each folder in it one that ends in a slash."""

        async def entry(name: str) -> tuple[str, int]:
            key = f"{folder}/{name}".strip("/")
            with suppress(NotImplementedError):
                # Icechunk has no loose files, and raises for a key that is none of Zarr's.
                if name in _DOCUMENTS or (not _is_icechunk(self.store) and await self.store.exists(key)):
                    return key, 0
            return f"{key}/", 0

        return self._listing(lambda: self.store.list_dir(folder), entry)

    def walk(self, folder: str) -> Future[Any]:
        async def entry(key: str) -> tuple[str, int]:
            if self._is_icechunks_document(key):
                return key, len(await self._get(key, None, slice(None)) or b"")
            return key, await self.store.getsize(key)

        async def keys() -> AsyncIterator[str]:
            # It would decode every chunk to tell its size.
            if is_tifffile(self.store):
                raise NotImplementedError
            # Icechunk raises for a prefix under which there is nothing.
            if _is_icechunk(self.store) and not [name async for name in self.store.list_dir(folder)]:
                return
            async for key in self.store.list_prefix(f"{folder}/" if folder else ""):
                yield key

        return self._listing(keys, entry)

    def _listing(
        self, names: Callable[[], AsyncIterator[str]], entry: Callable[[str], Awaitable[tuple[str, int]]]
    ) -> Future[Any]:
        """JSON, or `None` if the store cannot list in this way."""

        async def listing() -> bytes | None:
            try:
                found = {name async for name in names()}
            except NotImplementedError:
                return None
            entries = []
            for batch in batched(found, _concurrency()):
                entries += await asyncio.gather(*map(entry, batch))
            return json.dumps(sorted(entries)).encode()

        return self._start(listing())

    def _change(self, request: Awaitable[Any]) -> Future[Any]:
        async def change() -> None:
            # Some stores return a value, as Icechunk does, which is no result of ours.
            await request

        return self._start(change())


type Route = Path | Url | Bridge


async def route(store: Store, prototype: BufferPrototype) -> Route:
    # A subclass may change what the methods do, so our own code replaces only these exact classes.
    found: Route | None = None
    if type(store) is LocalStore:
        found = store.root
    elif type(store) is ObjectStore:
        found = await _obstore_route(store.store)
    elif type(store) is FsspecStore and type(store.fs).__name__ == "S3FileSystem":
        found = await _s3fs_route(store.fs, store.path)
    return found or Bridge(store, asyncio.get_running_loop(), prototype)


def location(route: Route) -> Location:
    if isinstance(route, Bridge):
        # A copy uses these to tell whether its source and its destination are one place.
        inner = _unwrapped(route.store)
        identity = id(inner._store_dict if isinstance(inner, MemoryStore) else inner)
        return Location.bridged(route, identity, _concurrency(), _is_icechunk(inner), _folder(inner))
    return (
        Location.folder(route)
        if isinstance(route, Path)
        else connect(route.url, route.options, route.credentials).at(route.prefix).as_root()
    )


def with_path(given: object) -> tuple[Store, str]:
    if isinstance(given, Store):
        return given, ""
    if isinstance(place := getattr(given, "store_path", given), StorePath):
        return place.store, place.path
    if isinstance(given, dict):
        return MemoryStore(given), ""
    # Whoever has a mapper has imported fsspec, which we do not need otherwise.
    if (fsspec := sys.modules.get("fsspec")) and isinstance(given, fsspec.FSMap):
        return FsspecStore.from_mapper(given), ""
    raise TypeError(
        f"a store is a path, a URL, an fsspec mapper or one of zarr-python's, not {type(given).__name__}"
    )


def reach(store: Store) -> Location:
    """For callers that are not on zarr-python's event loop."""

    async def opened() -> Route:
        if type(store) is not LocalStore:
            await StorePath.open(store, "")
        return await route(store, default_buffer_prototype())

    return location(sync(opened()))


def _start(request: Coroutine[Any, Any, Any], loop: asyncio.AbstractEventLoop, process: int) -> Future[Any]:
    # After a fork, nothing runs the parent's loop.
    running = loop if process == os.getpid() else sync(_running_loop())
    return asyncio.run_coroutine_threadsafe(request, running)


async def _running_loop() -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()


def _unwrapped(store: Store) -> Store:
    return _unwrapped(store._store) if isinstance(store, WrapperStore) else store


def _folder(store: Store) -> Path | None:
    if isinstance(store, FsspecStore) and "file" in store.fs.protocol:
        return Path(store.path)
    return store.root if isinstance(store, LocalStore) else None


def _is_icechunk(store: Store) -> bool:
    return type(_unwrapped(store)).__module__.partition(".")[0] == "icechunk"


def is_tifffile(store: object) -> bool:
    return type(store).__module__.partition(".")[0] == "tifffile"


def _concurrency() -> int:
    return int(config.get("async.concurrency") or 64)


def is_bucket(store: Store) -> bool:
    if isinstance(store, FsspecStore):
        protocol = store.fs.protocol
        return not _BUCKET_PROTOCOLS.isdisjoint([protocol] if isinstance(protocol, str) else protocol)
    return isinstance(store, ObjectStore) and type(store.store).__name__ in _OBSTORE_SCHEMES


async def _obstore_route(client: Any) -> Route | None:
    kind = type(client).__name__
    if kind == "LocalStore":
        return Path(client.prefix or "/")
    if kind != "HTTPStore" and kind not in _OBSTORE_SCHEMES:
        return None
    retry = client.retry_config or {}
    if _OBSTORE_BACKOFF | retry.get("backoff", {}) != _OBSTORE_BACKOFF:
        return None
    settings = dict(client.client_options or {})
    headers = settings.pop("default_headers", {})
    ours = {
        "retries": retry.get("max_retries"),
        "retry_for": retry.get("retry_timeout"),
        "headers": {name: os.fsdecode(value) for name, value in headers.items()},
    }
    if kind == "HTTPStore":
        is_plain = set(settings) <= {"allow_http"} and not may_be_archive(client.url)
        return Url(client.url, "", ours) if is_plain else None

    settings |= client.config
    bucket = settings.pop("container_name" if kind == "AzureStore" else "bucket")
    if (
        client.credential_provider is not None
        or not all(isinstance(value, str) for value in settings.values())
        or settings.get("conditional_put") == "disabled"
    ):
        return None
    if kind == "S3Store":
        if not await _goes_where_we_would(client, settings):
            return None
        # obstore does not read AWS's configuration files, or its bundle of certificates.
        settings |= {"profile": "", "ca_bundle": ""}
    return Url(f"{_OBSTORE_SCHEMES[kind]}://{bucket}", client.prefix or "", settings | ours)


async def _goes_where_we_would(client: Any, settings: dict[str, str]) -> bool:
    """obstore took the environment as it was when the store was made, and prefers
    `AWS_ENDPOINT_URL_S3` even to an endpoint that it is given. Only a signed URL shows the outcome."""
    in_environment = [os.environ.get(name) for name in _ENDPOINT_VARIABLES]
    ours = next(filter(None, [settings.get("endpoint"), *in_environment]), None)
    if settings.get("skip_signature", os.environ.get("AWS_SKIP_SIGNATURE", "false")).lower() != "false":
        # Signing would look for credentials.
        return ours == settings.get("endpoint") and in_environment[0] in (None, ours)
    url = await import_module("obstore").sign_async(client, "GET", "key", timedelta(minutes=1))
    if ours is None:
        return urlsplit(url).netloc.endswith(".amazonaws.com")
    return bool(url.startswith(ours.rstrip("/") + "/"))


async def _s3fs_route(fs: Any, path: str) -> Route | None:
    """Takes the endpoint and the credentials that botocore has found, wherever they came from."""
    settings = fs.client_kwargs
    if not (
        set(fs.storage_options) <= _PLAIN_S3FS_OPTIONS and set(settings) <= {"endpoint_url", "region_name"}
    ):
        return None
    bucket, _, prefix = path.partition("/")
    await fs.set_session()
    client = await fs.get_s3(bucket)
    endpoint, region = client.meta.endpoint_url, client.meta.region_name
    if not _takes_bucket_in_path(client, bucket):
        return None
    # A directory bucket has an endpoint of its own, in the region that the user has chosen.
    is_express = bucket.endswith("--x-s3")
    if is_express:
        if not _PUBLIC_ENDPOINT.fullmatch(endpoint) or any(map(os.environ.get, _ENDPOINT_VARIABLES)):
            return None
        endpoint = None
    elif _PUBLIC_ENDPOINT.fullmatch(endpoint):
        if not (region := await _region(client, bucket)):
            return None
        endpoint = f"https://s3.{region}.amazonaws.com"
    # Each setting that says where a request goes is given, so that the environment's is not used.
    options = {
        "endpoint": endpoint,
        "region": region,
        "profile": "",
        "virtual_hosted_style_request": False,
        "s3_express": is_express,
        "ca_bundle": fs.session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE", ""),
        "skip_signature": bool(fs.anon),
        "key": fs.key,
        "secret": fs.secret,
        "token": fs.token,
    }
    refreshable = None
    if not fs.anon and not fs.key:
        if (credentials := await fs.session.get_credentials()) is None:
            return None
        now = await credentials.get_frozen_credentials()
        if hasattr(credentials, "refresh_needed"):
            refreshable = Refreshable(credentials, asyncio.get_running_loop())
        else:
            options |= {"key": now.access_key, "secret": now.secret_key, "token": now.token}
    return Url(f"s3://{bucket}", prefix, options, refreshable) if region else None


def _takes_bucket_in_path(client: Any, bucket: str) -> bool:
    """FIPS and accelerated endpoints and access points need it in the host's name."""
    style = client.meta.config.s3 or {}
    return not (
        bucket.startswith("arn:")
        or "fips" in client.meta.endpoint_url
        or client.meta.config.use_fips_endpoint
        or style.get("use_accelerate_endpoint")
        or style.get("addressing_style") == "virtual"
    )


_regions: dict[str, str | None] = {}


async def _region(client: Any, bucket: str) -> str | None:
    if bucket not in _regions:
        try:
            answer = await client.head_bucket(Bucket=bucket)
        except client.exceptions.ClientError as refusal:
            answer = refusal.response
        _regions[bucket] = answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
    return _regions[bucket]
