"""Views of several arrays, and reads of several views."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from . import _native, _targets
from ._targets import Target
from ._view import Readable, View


def concat(members: Iterable[Readable], axis: int | str = 0) -> View:
    """A view of arrays or views that lie one after another. Nothing is read.

    They may differ in store, format, chunks, codecs and type. If they differ in their packing or their
    missing value, each is decoded.

    Args:
        members: Their other axes must have the same lengths.
        axis: The number or name of the axis along which they lie.
    """
    views = _views(members)
    return _join(views, views[0]._axis(axis), False)


def stack(members: Iterable[Readable], axis: int = 0, *, name: str | None = None) -> View:
    """As `concat`, along a new axis.

    Args:
        members: They must have one shape.
        axis: Where the new axis is in the result.
        name: What it is called.
    """
    views = _views(members)
    axis = normalize_axis_index(axis, views[0].ndim + 1)
    joined = _join(views, axis, True)
    if name is None:
        return joined
    names = list(joined.dimension_names or [None] * joined.ndim)
    if name in names:
        raise ValueError(f"the members have an axis {name!r} already")
    names[axis] = name
    return joined.with_dimension_names(names)


def read_batch(views: Iterable[Readable], out: Target | Sequence[Target] | None = None) -> Any:
    """Reads all of each view or array, and returns a list of NumPy arrays.

    The requests to all arrays and stores go out together, and each chunk is fetched and decoded once.

    Args:
        views: Such as `[image.lazy[box], labels.lazy[box]]`.
        out: Memory for each as in `Array.read`, or one that stacks them along its first axis. It is returned.
    """
    natives = [view._view() for view in _checked(views)]
    if out is None:
        return _targets.read(natives)
    _targets.read_into(natives, out)
    return out


def _checked(given: Iterable[Readable]) -> list[Readable]:
    if isinstance(given, Readable | Mapping):
        raise TypeError(f"give a list of views or arrays, and not one {type(given).__name__}")
    members = list(given)
    for member in members:
        if isinstance(member, tuple | list | dict):
            raise TypeError(
                f"give one flat list of views or arrays, with no {type(member).__name__} inside it"
            )
        if not isinstance(member, Readable):
            raise TypeError(
                f"a {type(member).__name__} is no view or array of zarrkit's; `array[key]` reads, "
                "and `array.lazy[key]` makes a view"
            )
    return members


def _views(members: Iterable[Readable]) -> list[View]:
    if views := [member._as_view() for member in _checked(members)]:
        return views
    raise ValueError("there is nothing to join")


def _join(views: list[View], axis: int, is_new: bool) -> View:
    native = _native.View.join([view._native for view in views], axis, is_new)
    return View(native, (_join, (views, axis, is_new)))
