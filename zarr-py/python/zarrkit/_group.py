"""An open group."""

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast

from . import _elements, _native
from ._address import Address, StoreLike
from ._array import Array
from ._attributes import Attributes, warn_of
from ._create import ArrayArguments, create_array
from ._display import Described


class GroupArguments(TypedDict, total=False):
    attributes: Mapping[str, Any] | None
    zarr_format: Literal[2, 3] | None
    overwrite: bool
    storage_options: Mapping[str, Any] | None
    config: Mapping[str, Any] | None


def open_group(
    store: StoreLike,
    mode: Literal["r", "r+"] = "r",
    *,
    path: str | None = None,
    use_consolidated: bool | None = None,
    storage_options: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
) -> "Group":
    """Opens a Zarr v2 or v3 group, or for reading NetCDF, HDF5 or Kerchunk files.

    Args:
        store: A path, a URL, a zarr-python store, or a pattern or a list of NetCDF files.
        mode: "r+" allows writing.
        path: Where the group is below `store`.
        use_consolidated: Whether members come from consolidated metadata. By default they do for all but
            local folders, unless the group is opened for writing.
        storage_options, config: As in `open_array`.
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
    """Creates an empty group.

    Args:
        store: A path, a URL or a zarr-python store.
        path: Where the group goes below `store`. Missing groups above it are created.
        attributes: Anything that JSON can hold.
        zarr_format: By default that of the group above, or else 3.
        overwrite: Removes a Zarr node that is in the way.
        storage_options, config: As in `open_array`.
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


class Group(Described, Mapping[str, "Member"]):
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

    def __getitem__(self, path: str) -> "Member":
        try:
            return cast("Member", self._wrap(path, self._native.node(path)))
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

    def create_array(self, name: str, **arguments: Unpack[ArrayArguments]) -> Array:
        """Creates an array in the group's format.

        Args:
            name: Its name or path below the group.
            arguments: Those of `zarrkit.create_array`.
        """
        return create_array(self._address.store, name=self._path_for(name), **self._with_defaults(arguments))

    def create_group(self, name: str, **arguments: Unpack[GroupArguments]) -> "Group":
        """Creates a group in this one's format.

        Args:
            name: Its name or path below the group.
            arguments: Those of `zarrkit.create_group`.
        """
        return create_group(self._address.store, path=self._path_for(name), **self._with_defaults(arguments))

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

    def _facts(self) -> dict[str, object]:
        members = None
        # A web server cannot list, and a handle must show itself even if its group is gone.
        with suppress(OSError, ValueError):
            members = list(self)
        return {"place": self._native.place(), "zarr_format": self.zarr_format, "members": members}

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

    def _with_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        address = self._address
        return {
            "zarr_format": self.zarr_format,
            "storage_options": address.storage_options,
            "config": address.config,
            **arguments,
        }

    def _writable(self) -> _native.Group:
        if self._read_only:
            raise ValueError('the group is read-only; open it with mode="r+"')
        return self._native


if TYPE_CHECKING:

    class Member(Array, Group):  # type: ignore[misc]
        """An array or a group. Only the store knows which, so a type checker allows what either can do."""
