from collections.abc import Buffer, Sequence
from os import PathLike
from typing import Any, TypedDict, final, type_check_only

from ._calendar import Calendar

# Packed little-endian bytes, or a list of the elements if their length varies.
type _Elements = Buffer | list[Any]
# One index for each axis (an int, a slice, `...` or an int64 array), or an int64 array of points.
type _Selection = tuple[Any, ...] | Buffer
# A chunk's key and shape, its selection, whether that is all of it, and its start and strides.
type _Piece = tuple[str, tuple[int, ...], _Selection, bool, int, Sequence[int]]

__all__ = ["Array", "Location", "Pipeline"]

@type_check_only
class Description(TypedDict):
    shape: list[int]
    numpy_type: str
    chunks: list[int | list[int] | Calendar] | None
    shards: list[int | list[int] | Calendar] | None
    filters: list[str]
    serializer: str | None
    compressors: list[str] | None
    fill_element: bytes | None
    has_null_fill: bool
    fortran_order: bool
    zarr_format: int
    attributes: str
    key_encoding: tuple[str, str] | None
    dimension_names: list[str | None] | None
    overwrite: bool

@final
class Location:
    def __new__(
        cls,
        address: str,
        settings: Sequence[tuple[str, str]],
        *,
        anonymous: bool = False,
        durable: bool = False,
        forbidden_is_missing: bool = False,
    ) -> Location: ...
    @staticmethod
    def folder(path: str | PathLike[str]) -> Location: ...
    @staticmethod
    def bridged(bridge: object, max_requests: int) -> Location: ...
    def at(
        self,
        path: str,
        *,
        write_empty_chunks: bool = False,
        read_missing_chunks: bool = True,
        single_writer: bool = False,
        threads: int = 0,
        inner_order: str = "morton",
    ) -> Location: ...

@final
class Array:
    def __new__(cls, location: Location) -> Array: ...
    @staticmethod
    def create(location: Location, description: Description) -> Array: ...
    def shape(self) -> list[int]: ...
    def numpy_type(self) -> str: ...
    def fill_value(self) -> _Elements: ...
    def document(self) -> str: ...
    def attributes(self) -> str: ...
    def object_sizes(self, axis: int) -> list[int]: ...
    def shape_of(self, key: _Selection) -> list[int]: ...
    def read(self, key: _Selection) -> tuple[_Elements, list[int]]: ...
    def read_batch(self, keys: Sequence[_Selection]) -> list[tuple[_Elements, list[int]]]: ...
    def write(
        self, key: _Selection, elements: _Elements, shape: Sequence[int], strides: Sequence[int]
    ) -> None: ...
    def append(
        self, axis: int, elements: _Elements, shape: Sequence[int], strides: Sequence[int]
    ) -> list[int]: ...
    def resize(self, shape: Sequence[int]) -> None: ...
    def attach(self, axis: int, calendar: Calendar) -> None: ...
    def refresh(self) -> None: ...
    def update_attributes(self, added: str, removed: Sequence[str]) -> None: ...

@final
class Pipeline:
    def __new__(cls, location: Location, document: str, zarr_format: int) -> Pipeline: ...
    def read_into(self, given: Sequence[_Piece], target: Buffer) -> list[str]: ...
    def read_list(self, given: Sequence[_Piece], count: int) -> tuple[list[str], list[Any]]: ...
    def write(self, given: Sequence[_Piece], elements: _Elements) -> None: ...
