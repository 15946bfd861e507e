"""Where a node is, in a form that can be pickled."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ._joined import Joined
from ._native import Location

if TYPE_CHECKING:
    from zarr.abc.store import Store
    from zarr.storage import StorePath

type StoreLike = str | os.PathLike[str] | Store | StorePath | Sequence[str | os.PathLike[str]]
# Gives a key, its secret, a session token, and the seconds after which to ask again.
type Renewal = Callable[[], tuple[str, str, str | None, int]]

_LIMITS = {"max_requests", "max_bytes", "max_upload_bytes", "max_request_size"}
_FLAGS = ("anonymous", "durable", "forbidden_is_missing", "no_sync")
# s3fs's names, which users of zarr-python know.
_ALIASES = {
    "anon": "anonymous",
    "key": "access_key_id",
    "secret": "secret_access_key",
    "endpoint_url": "endpoint",
}
_CONFIG = (
    "write_empty_chunks",
    "read_missing_chunks",
    "single_writer",
    "conflict_timeout",
    "exact_bytes",
    "threads",
    "inner_order",
    "cache_size",
    "max_requests",
    "max_bytes",
    "max_upload_bytes",
    "max_request_size",
)


@dataclass(frozen=True)
class Address:
    store: "str | Store"
    path: str
    storage_options: dict[str, Any] = field(repr=False)
    config: dict[str, Any]
    use_consolidated: bool | None = None
    # For a list of files, whose first is `store`, and for what may be a pattern.
    joined: Joined | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(
        cls,
        store: StoreLike,
        path: str | None,
        storage_options: Mapping[str, Any] | None,
        config: Mapping[str, Any] | None,
    ) -> "Address":
        if unknown := [name for name in config or {} if name not in _CONFIG]:
            raise ValueError(f"config has {unknown[0]!r}, which is not one of {', '.join(_CONFIG)}")
        if isinstance(store, Sequence) and not isinstance(store, str):
            if not (paths := tuple(map(_absolute, store))):
                raise ValueError("the list of files is empty")
            options = dict(storage_options or {})
            return cls(paths[0], path or "", options, dict(config or {}), joined=Joined(paths))
        if not isinstance(store, str | os.PathLike):
            # Importing zarr-python takes longer than all the rest.
            from . import _stores

            if storage_options:
                raise ValueError("storage_options are for a URL; a store has its own")
            found, prefix = _stores.with_path(store)
            return cls(found, prefix, {}, dict(config or {})).join(path or "")
        store = _absolute(store)
        joined = Joined(None) if re.search(r"[*?[]", store) else None
        return cls(store, path or "", dict(storage_options or {}), dict(config or {}), joined=joined)

    def location(self) -> Location:
        if self.joined:
            root = self.joined.location(self._join)
        elif isinstance(self.store, str):
            root = connect(self.store, self.storage_options)
        else:
            from . import _stores

            root = _stores.reach(self.store)
        return root.at(self.path, use_consolidated=self.use_consolidated, **self.config)

    def _join(self) -> Location:
        like = Location.folder(".").at("", **self.config)
        if self.joined and self.joined.paths:
            return Location.many(self.joined.paths, Access.of(self.storage_options), like)
        return connect(str(self.store), self.storage_options, like=like)

    def open[T](self, open_node: Callable[[Location], T]) -> T:
        """If there is no node, the URL may be that of a file whose name does not show it."""
        location = self.location()
        try:
            return open_node(location)
        except (FileNotFoundError, PermissionError):
            may_be_file = isinstance(self.store, str) and location.digest() is None
            if not (may_be_file and _find_file(str(self.store), self.storage_options)):
                raise
        return open_node(self.location())

    def join(self, path: str) -> "Address":
        return replace(self, path="/".join(filter(None, (self.path.strip("/"), path.strip("/")))))

    def check_shared_options(self, other: "Address") -> None:
        """For two addresses that were given the same storage options."""
        if (
            isinstance(self.store, str)
            and isinstance(other.store, str)
            and Location.reaches_two_servers(self.store, other.store, Access.of(self.storage_options))
        ):
            raise ValueError(
                "storage_options may hold secrets, and here there are two servers. Open the source with "
                "open_array or open_group and its own options, and pass that: storage_options are then "
                "for the other side alone"
            )

    def writable(self) -> "Address":
        if self.joined and self.joined.paths:
            raise ValueError("a list of files is read-only; copy them to Zarr, and change the copy")
        if isinstance(self.store, str):
            Location.check_not_in_file(self.store, Access.of(self.storage_options))
        elif self.store.read_only:
            raise ValueError("the store is read-only")
        return self


class Access(NamedTuple):
    """The storage options, sorted into those of ours and the settings for a bucket's client."""

    settings: tuple[tuple[str, str], ...]
    headers: tuple[tuple[str, str], ...]
    anonymous: bool
    durable: bool
    no_sync: bool
    forbidden_is_missing: bool
    retries: int | None
    retry_for: float | None
    credentials: Renewal | None

    @classmethod
    def of(cls, storage_options: Mapping[str, Any], credentials: Renewal | None = None) -> "Access":
        options = {
            _ALIASES.get(name, name): value for name, value in storage_options.items() if value is not None
        }
        if limits := sorted(_LIMITS.intersection(options)):
            raise ValueError(f"{limits[0]} is no storage option; give it in `config`")
        flags = {name: bool(options.pop(name, False)) for name in _FLAGS}
        headers = options.pop("headers", {})
        if not isinstance(headers, Mapping) or not all(isinstance(text, str) for text in headers.values()):
            raise ValueError("the storage option 'headers' is not a dict of strings")
        retries = options.pop("retries", None)
        if retries is not None and not (isinstance(retries, int) and 0 <= retries < 2**32):
            raise ValueError("the storage option 'retries' is not a whole number from 0 up")
        retry_for = options.pop("retry_for", None)
        if isinstance(retry_for, timedelta):
            retry_for = retry_for.total_seconds()
        if retry_for is not None and not (isinstance(retry_for, int | float) and retry_for >= 0):
            raise ValueError("the storage option 'retry_for' is not a number of seconds")
        if nested := [name for name, value in options.items() if not isinstance(value, str | int | float)]:
            # What does not look like a name may be a secret in the wrong place.
            named = f" {nested[0]!r}" if re.fullmatch("[a-z_]+", str(nested[0])) else ""
            raise ValueError(f"the storage option{named} is not a string, a number or a bool")
        settings = tuple(
            (name, str(value).lower() if isinstance(value, bool) else str(value))
            for name, value in options.items()
        )
        return cls(
            settings,
            tuple(headers.items()),
            retries=retries,
            retry_for=retry_for,
            credentials=credentials,
            **flags,
        )


def _absolute(place: str | os.PathLike[str]) -> str:
    """A worker may have another current folder."""
    text = os.fspath(place)
    return text if "://" in text or not text else os.path.join(os.getcwd(), text)


def may_be_archive(url: str) -> bool:
    return ".zip" in url.lower() or ".ozx" in url.lower()


def connect(
    store: str,
    storage_options: Mapping[str, Any],
    credentials: Renewal | None = None,
    like: Location | None = None,
) -> Location:
    """The files of a pattern take their options from `like`."""
    access = Access.of(storage_options, credentials)
    # An archive's directory is read on opening, so that one is never kept.
    if "://" not in store or may_be_archive(store):
        return Location(store, access, like)
    kept = _kept(store, access)
    if kept.location is None or not kept.location.is_current():
        kept.location = Location(store, access, like)
    return kept.location


def _find_file(url: str, storage_options: Mapping[str, Any]) -> bool:
    """Whether there is one. `connect` then gives it."""
    access = Access.of(storage_options)
    found = None if "://" in url and may_be_archive(url) else Location.file(url, access)
    if found is not None:
        _kept(url, access).location = found
    return found is not None


@dataclass
class _Kept:
    location: Location | None = None


def _kept(url: str, access: Access) -> _Kept:
    environment = frozenset(
        item for item in os.environ.items() if item[0].startswith(("AWS_", "AZURE_", "GOOGLE_"))
    )
    return _shared(url, access, (environment, _aws_files_changed_at()))


def _aws_files_changed_at() -> tuple[float, ...]:
    """Logging in again puts new keys in them."""
    files = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
    paths = [os.path.expanduser(os.environ.get(variable, usual)) for variable, usual in files.items()]
    return tuple(os.path.getmtime(path) for path in paths if os.path.exists(path))


@lru_cache(maxsize=64)
def _shared(url: str, access: Access, _environment: object) -> _Kept:
    """Each of a worker's tasks unpickles its array anew, and must not connect anew."""
    return _Kept()
