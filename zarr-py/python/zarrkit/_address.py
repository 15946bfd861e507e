"""Where an array is, in a form that can be pickled."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ._native import Location

_FLAGS = ("anonymous", "durable", "forbidden_is_missing")
# s3fs's names, which users of zarr-python know.
_ALIASES = {
    "anon": "anonymous",
    "key": "access_key_id",
    "secret": "secret_access_key",
    "endpoint_url": "endpoint",
}
_CONFIG = ("write_empty_chunks", "read_missing_chunks", "single_writer", "threads", "inner_order")


@dataclass(frozen=True)
class Address:
    store: str
    path: str
    storage_options: dict[str, Any] = field(repr=False)
    config: dict[str, Any]

    @classmethod
    def of(
        cls,
        store: str | os.PathLike[str],
        path: str | None,
        storage_options: Mapping[str, Any] | None,
        config: Mapping[str, Any] | None,
    ) -> "Address":
        if unknown := [name for name in config or {} if name not in _CONFIG]:
            raise ValueError(f"config has {unknown[0]!r}, which is not one of {', '.join(_CONFIG)}")
        store = os.fspath(store)
        # A worker may have another current folder.
        store = store if "://" in store or not store else os.path.join(os.getcwd(), store)
        return cls(store, path or "", dict(storage_options or {}), dict(config or {}))

    def location(self) -> Location:
        return connect(self.store, self.storage_options).at(self.path, **self.config)


def connect(store: str, storage_options: Mapping[str, Any]) -> Location:
    options = {
        _ALIASES.get(name, name): value for name, value in storage_options.items() if value is not None
    }
    flags = tuple((name, bool(options.pop(name))) for name in _FLAGS if name in options)
    if nested := [name for name, value in options.items() if not isinstance(value, str | int | float)]:
        raise ValueError(f"the storage option {nested[0]!r} is not a string, a number or a bool")
    if str(options.get("endpoint")).startswith("http://"):
        options.setdefault("allow_http", True)
    settings = tuple(
        (name, str(value).lower() if isinstance(value, bool) else str(value))
        for name, value in options.items()
    )
    # An archive's directory is read on opening, so that one is never kept.
    if "://" not in store or ".zip" in store.lower():
        return Location(store, settings, **dict(flags))
    environment = frozenset(
        item for item in os.environ.items() if item[0].startswith(("AWS_", "AZURE_", "GOOGLE_"))
    )
    return _shared(store, settings, flags, environment)


@lru_cache(maxsize=64)
def _shared(
    url: str, settings: tuple[tuple[str, str], ...], flags: tuple[tuple[str, bool], ...], _environment: object
) -> Location:
    """Each of a worker's tasks unpickles its array anew, and must not connect anew."""
    return Location(url, settings, **dict(flags))
