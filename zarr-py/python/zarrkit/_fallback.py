"""What stands in for our pipeline when it cannot work."""

import pkgutil
import warnings
from functools import cache
from typing import Any


class FallbackWarning(UserWarning):
    """An array is handled by zarr-python's own code, and so without our safe concurrent writes."""

    __module__ = "zarrkit"


@cache
def pipeline_class() -> type:
    """Ours, unless this release of zarr-python lacks a private name that it needs."""
    try:
        from ._pipeline import CodecPipeline
    except ImportError as lack:
        return _stand_in(lack)
    return CodecPipeline


def _stand_in(lack: ImportError) -> type:
    """zarr-python loads every pipeline that is installed, so this warns only when it is used."""
    import zarr

    theirs = pkgutil.resolve_name(zarr.config.defaults[0]["codec_pipeline"]["path"])
    message = f"zarrkit leaves all arrays to the pipeline of zarr-python {zarr.__version__}: {lack}"

    def new(cls: type, *_: Any, **__: Any) -> Any:
        warnings.warn(message, FallbackWarning, stacklevel=1)
        return object.__new__(cls)

    return type("CodecPipeline", (theirs,), {"__module__": "zarrkit", "__new__": new})
