"""Fast Zarr arrays with safe concurrent writes.

Use them through `open_array` and `create_array`, or put zarr-python on the same engine:

    zarr.config.set({"codec_pipeline.path": "zarrkit.CodecPipeline"})
"""

from typing import TYPE_CHECKING

from ._array import Array, open_array
from ._cache import set_cache_size
from ._calendar import Calendar, months, years
from ._create import create_array
from ._progress import progress

if TYPE_CHECKING:
    from ._pipeline import CodecPipeline, FallbackWarning
else:

    def __getattr__(name: str) -> object:
        # Importing zarr-python takes longer than all the rest.
        if name in ("CodecPipeline", "FallbackWarning"):
            from . import _pipeline

            return getattr(_pipeline, name)
        raise AttributeError(f"module 'zarrkit' has no attribute {name!r}")


__all__ = [
    "Array",
    "Calendar",
    "CodecPipeline",
    "FallbackWarning",
    "create_array",
    "months",
    "open_array",
    "progress",
    "set_cache_size",
    "years",
]
