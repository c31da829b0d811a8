"""What a user decides about a curation."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from floodgate.records.series import HOUR, Series
from sim.errors import InputError

FILL_HOURS = 12


@dataclass(frozen=True)
class CurationSettings:
    first: date | datetime | None = None
    last: date | datetime | None = None
    step_hours: int | None = None
    fill_hours: int | None = None
    keep_gaps: bool = False
    fit_travel: bool = False

    def __post_init__(self) -> None:
        for day in filter(None, (self.first, self.last)):
            if not 1000 <= day.year < 9000:
                raise InputError(f"--from and --to: {day} is outside the years 1000 to 8999")
        if self.begin and self.end and self.begin >= self.end:
            raise InputError(f"--from {self.first} is not before --to {self.last}")

    @property
    def begin(self) -> datetime | None:
        return _in_utc(self.first, timedelta())

    @property
    def end(self) -> datetime | None:
        return _in_utc(self.last, timedelta(days=1))

    def longest_gap(self, series: Series) -> float:
        """Return the longest gap in this series that may be filled, in seconds."""
        return max(FILL_HOURS * HOUR, series.interval) if self.fill_hours is None else self.fill_hours * HOUR


def _in_utc(when: date | datetime | None, into_day: timedelta) -> datetime | None:
    """Convert to UTC. A date without a time stands for its midnight plus `into_day`."""
    if isinstance(when, datetime):
        return when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC)
    return datetime.combine(when, time(), UTC) + into_day if when else None
