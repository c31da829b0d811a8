"""All that a record changes in a basin before tasks are built from the two."""

from __future__ import annotations

from collections.abc import Callable

from floodgate.basins import Basin
from floodgate.builder.end_prices import with_recorded_end_prices
from floodgate.builder.limits import with_recorded_limits
from floodgate.builder.tasks import usual_steps
from floodgate.records.record import Record


def fitted_basin(basin: Basin, record: Record, steps: int | None, note: Callable[[str], None]) -> Basin:
    """The basin with the limits and end prices that the record shows. `note` hears of each change.

    It states all that was fitted, so it can be saved, and fitting it again changes nothing.
    """
    basin = with_recorded_limits(basin, record, steps or usual_steps(record.step_hours), note)
    return with_recorded_end_prices(basin, record, note)
