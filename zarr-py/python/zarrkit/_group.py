"""An open group."""

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

from . import _elements, _native
from ._address import Address, StoreLike
from ._array import Array
from ._attributes import Attributes, warn_of
from ._create import create_array


def open_group(
    store: StoreLike,
    mode: Literal["r", "r+"] = "r",
    *,
    path: str | None = None,
    use_consolidated: bool | None = None,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> "Group":
    """Opens the v2 or v3 group at a path, a URL or a store, or at `path` below it. "r+" allows writing.

    A NetCDF, HDF5 or Kerchunk file opens too, for reading.

    Members come from consolidated metadata if `use_consolidated` says so. By default that is so
    for all but local folders, unless the group is opened for writing.
    """
    if mode not in ("r", "r+"):
        raise ValueError(f'mode is {mode!r}, not "r" or "r+"; create_group makes a new group')
    address = Address.of(store, path, storage_options, config)
    if mode == "r+":
        address, use_consolidated = address.writable(), bool(use_consolidated)
    return _reopen(replace(address, use_consolidated=use_consolidated), mode == "r")


def create_group(
    store: StoreLike,
    *,
    path: str | None = None,
    attributes: Mapping[str, Any] | None = None,
    zarr_format: Literal[2, 3] | None = None,
    overwrite: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> "Group":
    """Creates an empty group at a path, a URL or a store, or at `path` below it with its parents.

    `zarr_format` is by default that of the group above, or else 3.
    """
    address = replace(Address.of(store, path, storage_options, config).writable(), use_consolidated=False)
    text = _elements.to_json(dict(attributes or {}))
    location = address.location()
    zarr_format = location.default_format() if zarr_format is None else zarr_format
    native = _native.Group.create(location, zarr_format, text, overwrite)
    warn_of(native)
    return Group(native, address, False)


def _reopen(address: Address, read_only: bool) -> "Group":
    return Group(address.open(_native.Group), address, read_only)


class Group(Mapping[str, "Array | Group"]):
    """A Zarr group, which maps names and paths to its members. `open_group` and `create_group` make one."""

    __module__ = "zarrkit"
    # A mapping would compare its members.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, native: _native.Group, address: Address, read_only: bool) -> None:
        self._native = native
        self._address = address
        self._read_only = read_only

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._address, self._read_only)

    def __repr__(self) -> str:
        return f"<zarrkit.Group zarr_format={self.zarr_format}>"

    def __getitem__(self, path: str) -> "Array | Group":
        try:
            return self._wrap(path, self._native.node(path))
        except FileNotFoundError:
            raise self._unknown(path) from None

    def __contains__(self, path: object) -> bool:
        try:
            return isinstance(path, str) and self._native.node(path) is not None
        except FileNotFoundError:
            return False

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._native.members(False))

    def __len__(self) -> int:
        return len(self._native.members(False))

    def __delitem__(self, path: str) -> None:
        try:
            self._writable().delete(path)
        except FileNotFoundError:
            raise self._unknown(path) from None

    @property
    def zarr_format(self) -> Literal[2, 3]:
        return 2 if self._native.zarr_format() == 2 else 3

    @property
    def attrs(self) -> MutableMapping[str, Any]:
        """The attributes. Each change is stored at once, and keeps other writers' changes."""
        return Attributes(self._native, self._writable)

    def create_array(self, name: str, **arguments: Any) -> Array:
        """Creates a member in the group's format. The arguments are those of `zarrkit.create_array`."""
        return create_array(self._address.store, name=self._path_for(name), **self._defaults() | arguments)

    def create_group(self, name: str, **arguments: Any) -> "Group":
        """Creates a member in the group's format. The arguments are those of `zarrkit.create_group`."""
        return create_group(self._address.store, path=self._path_for(name), **self._defaults() | arguments)

    def consolidate(self) -> None:
        """Stores copies of the metadata of all nodes below, so that one request lists them."""
        self._writable().consolidate()

    @contextmanager
    def defer_consolidation(self) -> Iterator[None]:
        """Within this `with` block, changes below the group reach consolidated metadata once, at the end.

        Otherwise each change rewrites it, which takes long in a large hierarchy.
        """
        deferred = self._writable().defer_consolidation()
        try:
            yield
        finally:
            deferred.finish()

    def refresh(self) -> None:
        """Reads the metadata again, to see what others have changed."""
        self._native.refresh()

    def _members(self, *, is_deep: bool = False) -> dict[str, "Array | Group | Exception"]:
        """By their paths. One that does not open has its error in its place."""
        return {
            path: node if isinstance(node, Exception) else self._wrap(path, node)
            for path, node in self._native.members(is_deep)
        }

    def _wrap(self, path: str, node: _native.Array | _native.Group) -> "Array | Group":
        if isinstance(node, _native.Array):
            return Array(node, self._address.join(path), self._read_only)
        return Group(node, self._address.join(path), self._read_only)

    def _unknown(self, path: str) -> KeyError:
        # A web server cannot list.
        with suppress(OSError):
            return KeyError(f"there is no member {path!r}; the group has {', '.join(self) or 'none'}")
        return KeyError(path)

    def _path_for(self, name: str) -> str:
        self._writable()
        if not name.strip("/"):
            raise ValueError("a member needs a name")
        return self._address.join(name).path

    def _defaults(self) -> dict[str, Any]:
        address = self._address
        return {
            "zarr_format": self.zarr_format,
            "storage_options": address.storage_options,
            "config": address.config,
        }

    def _writable(self) -> _native.Group:
        if self._read_only:
            raise ValueError('the group is read-only; open it with mode="r+"')
        return self._native
