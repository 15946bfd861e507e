from collections.abc import Buffer, Sequence
from os import PathLike
from typing import Any, TypedDict, final, type_check_only

from ._address import Access
from ._calendar import Calendar
from ._source import Source

# Packed little-endian bytes, a flat array of strings, or a list of elements whose length varies.
type _Elements = Buffer | list[Any]
# One index for each axis (an int, a slice, `...` or an int64 array), or an int64 array of points.
type _Selection = tuple[Any, ...] | Buffer
# A chunk's key and shape, its selection, whether that is all of it, and its start and strides.
type _Portion = tuple[str, tuple[int, ...], _Selection, bool, int, Sequence[int]]

type _Edges = int | list[int] | Calendar
# Edges for each axis, or by name. A name can also have "whole", "month" or "year".
type _Cut = list[_Edges] | list[tuple[str, _Edges | str]]
# The JSON of each codec for all variables, and of those for single ones.
type _Codecs = tuple[list[str] | None, list[tuple[str, list[str]]]]

__all__ = [
    "VERSION",
    "Array",
    "DeferredConsolidation",
    "Group",
    "Image",
    "Location",
    "Pipeline",
    "Stream",
    "UnfinishedError",
    "calendar_settings",
    "copy",
    "diff",
    "is_archive",
    "pyramid",
    "run_command",
    "set_cache_size",
    "update",
    "verify",
]

VERSION: str

class UnfinishedError(ValueError): ...

def update(
    source: Source,
    target: Location,
    dimension: str | None,
    layout: tuple[_Cut | None, _Cut | None],
    zarr_format: int,
    consolidate: bool,
) -> tuple[dict[str, int], list[str]]: ...
def copy(source: Location, destination: Location, changes: Changes) -> list[str]: ...
def is_archive(path: str) -> bool: ...
def diff(first: Location, second: Location, by_bytes: bool) -> list[tuple[str, str]]: ...
def pyramid(
    source: Location, destination: Location, settings: ImageSettings, memory: int, scratch: str | None
) -> list[str]: ...
def verify(location: Location) -> list[tuple[str, str, bool]]: ...
def calendar_settings(text: str) -> str: ...
def run_command(arguments: list[str]) -> int: ...
def set_cache_size(max_bytes: int) -> int: ...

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

@type_check_only
class Changes(TypedDict):
    layout: tuple[_Cut | None, _Cut | None]
    compressors: _Codecs
    filters: _Codecs
    variables: list[str] | None
    labels: list[tuple[str, Any]]
    indices: list[tuple[str, Any]]
    masks: list[tuple[str, list[bool]]]
    archive: str | None
    zarr_format: int | None
    memory: int
    scratch: str | None
    overwrite: bool
    resume: bool

@type_check_only
class Meaning(TypedDict):
    axes: str | None
    scale: list[float] | list[tuple[str, float]] | None
    translation: list[float] | list[tuple[str, float]] | None
    unit: str | None
    time_unit: str | None
    channels: list[str] | None
    colors: list[str] | None
    levels: int | None
    method: str | None
    is_labels: bool

@type_check_only
class ImageSettings(Meaning):
    zarr_format: int
    layout: tuple[_Cut | None, _Cut | None]
    compressors: list[str] | None
    overwrite: bool

@final
class Location:
    def __new__(cls, address: str, access: Access) -> Location: ...
    @staticmethod
    def reaches_two_servers(first: str, second: str, access: Access) -> bool: ...
    @staticmethod
    def folder(path: str | PathLike[str]) -> Location: ...
    @staticmethod
    def bridged(bridge: object, identity: int, max_requests: int, is_transaction: bool) -> Location: ...
    def at(
        self,
        path: str,
        *,
        write_empty_chunks: bool = False,
        read_missing_chunks: bool = True,
        single_writer: bool = False,
        exact_bytes: bool = True,
        threads: int = 0,
        inner_order: str = "morton",
        use_consolidated: bool | None = None,
        conflict_timeout: float | None = None,
    ) -> Location: ...

@final
class Array:
    def __new__(cls, location: Location) -> Array: ...
    @staticmethod
    def create(location: Location, description: Description) -> Array: ...
    @staticmethod
    def create_from(
        location: Location,
        description: Description,
        elements: _Elements,
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> Array: ...
    def warning(self) -> str | None: ...
    def shape(self) -> list[int]: ...
    def dimension_names(self) -> list[str | None] | None: ...
    def numpy_type(self) -> str: ...
    def fill_value(self) -> _Elements: ...
    def document(self) -> str: ...
    def attributes(self) -> str: ...
    def chunk_lengths(self) -> list[int | None]: ...
    def shard_lengths(self) -> list[int | None] | None: ...
    def object_sizes(self, axis: int) -> list[int]: ...
    def shape_of(self, key: _Selection) -> list[int]: ...
    def read(self, key: _Selection) -> tuple[_Elements, list[int]]: ...
    def read_batch(self, keys: Sequence[_Selection]) -> list[tuple[_Elements, list[int]]]: ...
    def read_into(
        self,
        keys: Sequence[_Selection],
        targets: Sequence[Buffer],
        layouts: Sequence[tuple[Sequence[int], Sequence[int]]],
    ) -> None: ...
    def write(
        self, key: _Selection, elements: _Elements, shape: Sequence[int], strides: Sequence[int]
    ) -> None: ...
    def append(
        self, axis: int, elements: _Elements, shape: Sequence[int], strides: Sequence[int]
    ) -> list[int]: ...
    def stream(self, frame_ndim: int | None, start: int | None, memory: int | None) -> Stream: ...
    def resize(self, shape: Sequence[int]) -> None: ...
    def attach(self, axis: int, calendar: Calendar) -> None: ...
    def forget_dimension(self, axis: int) -> None: ...
    def refresh(self) -> None: ...
    def update_attributes(self, added: str, removed: Sequence[str]) -> None: ...

@final
class DeferredConsolidation:
    def finish(self) -> None: ...

@final
class Group:
    def __new__(cls, location: Location) -> Group: ...
    @staticmethod
    def create(location: Location, zarr_format: int, attributes: str, overwrite: bool) -> Group: ...
    def zarr_format(self) -> int: ...
    def attributes(self) -> str: ...
    def node(self, path: str) -> Array | Group: ...
    def members(self, is_deep: bool) -> list[tuple[str, Array | Group | Exception]]: ...
    def delete(self, path: str) -> None: ...
    def consolidate(self) -> None: ...
    def defer_consolidation(self) -> DeferredConsolidation: ...
    def warning(self) -> str | None: ...
    def refresh(self) -> None: ...
    def update_attributes(self, added: str, removed: Sequence[str]) -> None: ...

@final
class Image:
    def __new__(cls, location: Location) -> Image: ...
    @staticmethod
    def create(
        location: Location, shape: Sequence[int], numpy_type: str, settings: ImageSettings
    ) -> Image: ...
    def axes(self) -> list[tuple[str, str | None, str | None]]: ...
    def levels(self) -> list[tuple[str, Array, list[float], list[float]]]: ...
    def channels(self) -> list[str | None]: ...
    def colors(self) -> list[str | None]: ...
    def stream(self, frame_ndim: int, start: int | None, memory: int | None) -> Stream: ...

@final
class Stream:
    def push(self, elements: _Elements, shape: Sequence[int], strides: Sequence[int]) -> None: ...
    def position(self) -> int: ...
    def flush(self) -> str | None: ...
    def finish(self) -> str | None: ...

@final
class Pipeline:
    def __new__(
        cls,
        location: Location,
        document: str,
        zarr_format: int,
        is_read_only: bool,
        max_chunk_size: int | None,
    ) -> Pipeline: ...
    def check_encoder(self) -> None: ...
    def read_into(self, given: Sequence[_Portion], target: Buffer) -> list[str]: ...
    def read_list(self, given: Sequence[_Portion], count: int) -> tuple[list[str], list[Any]]: ...
    def write(self, given: Sequence[_Portion], elements: _Elements) -> None: ...
