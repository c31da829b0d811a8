"""All that a record changes in a basin before tasks are built from the two."""

from __future__ import annotations

from collections.abc import Callable

from floodgate.basins import Basin, load_basin
from floodgate.basins.sites import BasinDam
from floodgate.builder.end_prices import with_recorded_end_prices
from floodgate.builder.limits import with_recorded_limits
from floodgate.builder.tasks import usual_steps
from floodgate.records.record import Record
from oracle.cli.batch import Workers
from sim.outputs import FileKind
from sim.units import UNITS

ORIGIN = "derived: fitted to the record by floodgate build"
FITTED_BASIN = FileKind(
    "a fitted basin", lambda path: any(ORIGIN in dam.origins.values() for dam in load_basin(path).dams)
)


def fitted_basin(
    basin: Basin,
    record: Record,
    steps: int | None = None,
    note: Callable[[str], None] = lambda _: None,
    jobs: Workers = 1,
) -> Basin:
    """The basin with the limits and end prices that the record shows. `note` hears of each change.

    It states all that was fitted, so it can be saved, and fitting it again changes nothing.
    """
    steps, units = steps or usual_steps(record.step_hours), UNITS[basin.units]
    fitted = with_recorded_limits(basin, record, steps, lambda text: note(units.restate(text)))
    fitted = with_recorded_end_prices(fitted, record, note, jobs)
    return fitted.with_places(map(_labelled, fitted.dams, basin.dams))


def _labelled(dam: BasinDam, given: BasinDam) -> BasinDam:
    changed = [
        name for name in BasinDam.model_fields if getattr(dam, name) not in (None, getattr(given, name))
    ]
    return dam.model_copy(update={"origins": dam.origins | dict.fromkeys(changed, ORIGIN)})
