"""Finds the way to a zarr-python store: our own client where we have one, or else its methods."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zarr import config
from zarr.abc.store import ByteRequest, RangeByteRequest, Store, SuffixByteRequest
from zarr.core.buffer import BufferPrototype
from zarr.storage import FsspecStore, LocalStore, ObjectStore

from ._address import connect
from ._native import Location

_OBSTORE_SCHEMES = {"S3Store": "s3", "GCSStore": "gs", "AzureStore": "az"}
_BUCKET_PROTOCOLS = {"s3", "gs", "gcs", "abfs", "az"}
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
class Url:
    """A store for which we have a client."""

    url: str
    # Apart from the URL, in which a name that ends in ".zip" would be taken for an archive.
    prefix: str
    options: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Bridge:
    """A store's own methods, for the native module's threads to call."""

    store: Store = field(compare=False)
    loop: asyncio.AbstractEventLoop
    prototype: BufferPrototype

    def _start(self, request: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(request, self.loop)

    def get(self, key: str, byte_range: ByteRequest | None = None) -> Future[Any]:
        async def get() -> Any:
            found = await self.store.get(key, prototype=self.prototype, byte_range=byte_range)
            return None if found is None else found.as_numpy_array()

        return self._start(get())

    def get_span(self, key: str, start: int, end: int) -> Future[Any]:
        return self.get(key, RangeByteRequest(start, end))

    def get_suffix(self, key: str, length: int) -> Future[Any]:
        return self.get(key, SuffixByteRequest(length))

    def find(self, key: str) -> Future[Any]:
        async def find() -> bytes | None:
            return b"" if await self.store.exists(key) else None

        return self._start(find())

    def set(self, key: str, value: bytes) -> Future[Any]:
        return self._start(self.store.set(key, self.prototype.buffer.from_bytes(value)))

    def delete(self, key: str) -> Future[Any]:
        return self._start(self.store.delete(key))


type Route = Path | Url | Bridge


async def route(store: Store, prototype: BufferPrototype) -> Route:
    # A subclass may change what the methods do, so only these very classes are gone around.
    found: Route | None = None
    if type(store) is LocalStore:
        found = store.root
    elif type(store) is ObjectStore:
        found = _obstore_route(store.store)
    elif type(store) is FsspecStore and type(store.fs).__name__ == "S3FileSystem":
        found = await _s3fs_route(store.fs, store.path)
    return found or Bridge(store, asyncio.get_running_loop(), prototype)


def location(route: Route) -> Location:
    if isinstance(route, Bridge):
        return Location.bridged(route, config.get("async.concurrency") or 64)
    return (
        Location.folder(route)
        if isinstance(route, Path)
        else connect(route.url, route.options).at(route.prefix)
    )


def is_bucket(store: Store) -> bool:
    if isinstance(store, FsspecStore):
        protocol = store.fs.protocol
        return not _BUCKET_PROTOCOLS.isdisjoint([protocol] if isinstance(protocol, str) else protocol)
    return isinstance(store, ObjectStore) and type(store.store).__name__ in _OBSTORE_SCHEMES


def _obstore_route(client: Any) -> Route | None:
    kind = type(client).__name__
    if kind == "LocalStore":
        return Path(client.prefix or "/")
    if kind == "HTTPStore":
        is_plain = set(client.client_options or {}) <= {"allow_http"} and ".zip" not in client.url.lower()
        return Url(client.url, "", {}) if is_plain else None
    if kind not in _OBSTORE_SCHEMES or client.credential_provider is not None:
        return None
    options = {**client.config, **(client.client_options or {})}
    bucket = options.pop("container_name" if kind == "AzureStore" else "bucket")
    is_plain = (
        all(isinstance(value, str) for value in options.values())
        and options.get("conditional_put") != "disabled"
    )
    return Url(f"{_OBSTORE_SCHEMES[kind]}://{bucket}", client.prefix or "", options) if is_plain else None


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
    options = {
        "anon": fs.anon,
        "key": fs.key,
        "secret": fs.secret,
        "token": fs.token,
        "region": client.meta.region_name,
    }
    if client.meta.endpoint_url.endswith(".amazonaws.com"):
        # Unlike botocore, our client does not follow a bucket to its region.
        options["region"] = await _region(client, bucket)
    else:
        options["endpoint"] = client.meta.endpoint_url
    if not fs.anon and not fs.key:
        if (credentials := await fs.session.get_credentials()) is None:
            return None
        now = await credentials.get_frozen_credentials()
        options |= {"key": now.access_key, "secret": now.secret_key, "token": now.token}
    return Url(f"s3://{bucket}", prefix, options) if options["region"] else None


_regions: dict[str, str | None] = {}


async def _region(client: Any, bucket: str) -> str | None:
    if bucket not in _regions:
        try:
            answer = await client.head_bucket(Bucket=bucket)
        except client.exceptions.ClientError as refusal:
            answer = refusal.response
        _regions[bucket] = answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
    return _regions[bucket]
