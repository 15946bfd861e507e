"""Chunk edges that follow the calendar."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, Protocol

import numpy as np

from . import _native


class _CfDate(Protocol):
    """A date from cftime."""

    @property
    def calendar(self) -> str: ...


type _Start = date | np.datetime64 | _CfDate | str


@dataclass(frozen=True)
class Calendar:
    """The edges of one axis in `chunks` or `shards`. `months` and `years` make one."""

    unit: Literal["months", "years"]
    year: int
    month: int
    day: int
    steps_per_day: int
    calendar: str = "proleptic_gregorian"

    @property
    def _text(self) -> str:
        """As the engine and the command read it."""
        return f"{self.unit}:{self.year:+05}-{self.month}-{self.day}x{self.steps_per_day}@{self.calendar}"


def months(start: _Start, *, steps_per_day: int = 1) -> Calendar:
    """One edge for each calendar month, for an axis of `chunks` or `shards`.

    Args:
        start: The day at index 0. The calendar is the proleptic Gregorian one, unless this is a cftime date
            or names one of CF's calendars, as in "1850-01-01@noleap".
        steps_per_day: Such as 24 for hourly data.
    """
    return _calendar("months", start, steps_per_day)


def years(start: _Start, *, steps_per_day: int = 1) -> Calendar:
    """One edge for each calendar year, for an axis of `chunks` or `shards`.

    Args:
        start, steps_per_day: As in `months`.
    """
    return _calendar("years", start, steps_per_day)


def _calendar(unit: Literal["months", "years"], start: _Start, steps_per_day: int) -> Calendar:
    if steps_per_day < 1:
        raise ValueError(f"steps_per_day is {steps_per_day}, and must be at least 1")
    first, _, named = str(start).partition("@")
    calendar = named or getattr(start, "calendar", "") or Calendar.calendar
    if first.startswith("-") and not getattr(start, "has_year_zero", True):
        raise ValueError(f"the axis cannot start at {first} in a calendar that has no year 0")
    # Python has more ways to write a date than the engine, but lacks days such as 30 February.
    with suppress(ValueError):
        first = str(datetime.fromisoformat(first).replace(tzinfo=None))
    settings = json.loads(_native.calendar_settings(f"{unit}:{first}x{steps_per_day}@{calendar}"))
    year, month, day = map(int, settings["start"].rsplit("-", 2))
    return Calendar(unit, year, month, day, steps_per_day, settings["calendar"])
