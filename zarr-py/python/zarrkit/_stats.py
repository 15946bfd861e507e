"""Counts, extremes, means and deviations, as the command gives them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import _elements, _native
from ._labels import picks
from ._tools import Place, run_on
from ._view import Readable

type _Over = int | str | Iterable[int | str] | None


class Stats(NamedTuple):
    """What `stats` finds. Each number is a NumPy array if axes are left, and NaN where no value is."""

    count: Any  # type: ignore[assignment]
    missing: Any
    minimum: Any
    maximum: Any
    mean: Any
    deviation: Any
    dimension_names: tuple[str | None, ...]


def stats(
    source: Place,
    *,
    sel: Mapping[str, Any] | None = None,
    isel: Mapping[str, Any] | None = None,
    over: _Over = None,
    raw: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """Finds the count, extremes, mean and standard deviation of decoded values, in one parallel pass.

    It returns `Stats`, or for a group a dict of them by variable. Missing values are counted and left out.

    Args:
        source: An array, a view such as `array.lazy[:100]`, or a group; or its path, URL or store.
        sel: Selects by label, as in xarray.
        isel: Selects by position along named dimensions.
        over: The names or numbers of the axes to reduce, by default all. The others stay in the result.
        raw: Takes the numbers as they are stored. Only NaN is then missing.
        storage_options: For a URL, as in `open_array`.
    """
    axes = [over] if isinstance(over, int | str) else over
    if axes is not None and isinstance(source, Readable) and not (sel or isel):
        axes = [axis if isinstance(axis, str) else source._axis(axis) for axis in axes]
    names = None if axes is None else [str(axis) for axis in axes]
    found = {}
    chosen = picks(sel or {}, isel or {})
    results = run_on(source, storage_options, None, lambda at: _native.stats(at, chosen, names, raw))
    for name, left, columns in results:
        count, missing, minimum, maximum, mean, deviation = (
            _elements.to_array(elements, shape, _elements.dtype_from_json(numpy_type))[()]
            for numpy_type, (elements, shape) in columns
        )
        found[name] = Stats(count, missing, minimum, maximum, mean, deviation, tuple(left))
    return found.get(None, found)
