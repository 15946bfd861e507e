"""Chunk edges that follow the calendar."""

from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Calendar:
    """The edges of one axis in `chunks` or `shards`. `months` and `years` make one."""

    unit: Literal["months", "years"]
    year: int
    month: int
    day: int
    steps_per_day: int


def months(start: date | np.datetime64 | str, *, steps_per_day: int = 1) -> Calendar:
    """One edge for each calendar month, on an axis whose index 0 is the day `start`."""
    return _calendar("months", start, steps_per_day)


def years(start: date | np.datetime64 | str, *, steps_per_day: int = 1) -> Calendar:
    """One edge for each calendar year, on an axis whose index 0 is the day `start`."""
    return _calendar("years", start, steps_per_day)


def _calendar(
    unit: Literal["months", "years"], start: date | np.datetime64 | str, steps_per_day: int
) -> Calendar:
    if steps_per_day < 1:
        raise ValueError(f"steps_per_day is {steps_per_day}, and must be at least 1")
    first = datetime.fromisoformat(str(start))
    if first.time() != time.min:
        raise ValueError(f"the axis must start at midnight, not at {first}")
    return Calendar(unit, first.year, first.month, first.day, steps_per_day)
