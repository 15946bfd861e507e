"""The cache of decoded chunks."""

import numpy as np

from . import _native


def set_cache_size(max_bytes: int) -> int:
    """Sets how much memory this process may keep decoded chunks in, and returns the old size.

    The direct API and the pipeline share that, except for arrays whose `config` has a `cache_size`.

    Args:
        max_bytes: 0 turns the cache off. It begins as `ZARRKIT_CACHE_SIZE` from the environment, or else
            256 MiB.
    """
    if not isinstance(max_bytes, int | np.integer) or not 0 <= max_bytes < 2**63:
        raise ValueError(f"the size of the cache must be a number of bytes from 0 up, and is {max_bytes!r}")
    return _native.set_cache_size(max_bytes)
