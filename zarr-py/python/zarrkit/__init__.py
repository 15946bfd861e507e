"""Fast Zarr arrays with safe concurrent writes.

Use them through `open_array`, `open_group` and xarray's `engine="zarrkit"`, or put
zarr-python on the same engine:

    zarr.config.set({"codec_pipeline.path": "zarrkit.CodecPipeline"})
"""

from typing import TYPE_CHECKING

from . import _fallback, _native
from ._array import Array, open_array
from ._cache import set_cache_size
from ._calendar import Calendar, months, years
from ._create import create_array
from ._fallback import FallbackWarning
from ._group import Group, create_group, open_group
from ._image import Axis, Image, Level, create_image, open_image, pyramid
from ._joins import concat, read_batch, stack
from ._prefetch import prefetch
from ._progress import progress
from ._stats import Stats, stats
from ._stream import Stream
from ._tools import Difference, Finding, copy, diff, verify
from ._update import append_dataset, update_dataset
from ._view import View

__version__ = _native.VERSION

if TYPE_CHECKING:
    from ._pipeline import CodecPipeline
else:

    def __getattr__(name: str) -> object:
        # Importing zarr-python takes longer than all the rest.
        if name == "CodecPipeline":
            return _fallback.pipeline_class()
        raise AttributeError(f"module 'zarrkit' has no attribute {name!r}")


__all__ = [
    "Array",
    "Axis",
    "Calendar",
    "CodecPipeline",
    "Difference",
    "FallbackWarning",
    "Finding",
    "Group",
    "Image",
    "Level",
    "Stats",
    "Stream",
    "View",
    "append_dataset",
    "concat",
    "copy",
    "create_array",
    "create_group",
    "create_image",
    "diff",
    "months",
    "open_array",
    "open_group",
    "open_image",
    "prefetch",
    "progress",
    "pyramid",
    "read_batch",
    "set_cache_size",
    "stack",
    "stats",
    "update_dataset",
    "verify",
    "years",
]
