"""A basin's real record: every series that its file names, curated into a folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import looked_up
from floodgate.basins.sites import BasinGauge
from floodgate.records.agencies import corps, iem, nwps, usgs
from floodgate.records.agencies.service import Service, Unknown
from floodgate.records.curation.curate import curate, when
from floodgate.records.curation.measured import Measurements
from floodgate.records.curation.report import FORECASTS, Section, write_folder
from floodgate.records.curation.settings import CurationSettings
from floodgate.records.series import moment
from sim.errors import InputError
from sim.io.tables.csv_files import write_csv
from sim.schema import Array

MARGIN = timedelta(days=2)  # for the values at each end, and for a forecast issued before the first day
NOTE = "The flows are derived from the agencies' record of releases, lake levels and gauges."

_DAM_SERIES = {
    "release": "release_cfs",
    "elevation": "elevation_ft",
    "storage": "storage_af",
    "inflow": "inflow_cfs",
}
_GAUGE_SERIES = {"flow": "flow_cfs", "stage": "stage_ft"}


def check_sources(basin: Basin) -> None:
    for index, dam in enumerate(basin.dams):
        if not dam.cwms:
            raise InputError(f"dams[{index}].cwms: missing: name the Corps' series of {dam.id}")
    for index, gauge in enumerate(basin.gauges):
        if not (gauge.usgs or gauge.nws or (gauge.cwms and (gauge.cwms.flow or gauge.cwms.stage))):
            raise InputError(
                f"gauges[{index}]: needs usgs, cwms or nws, to say where {gauge.id}'s flow is kept"
            )


def fetch(
    basin: Basin,
    services: Mapping[str, Service],
    settings: CurationSettings,
    out: Path,
    done: Callable[[], None],
) -> str:
    """Fetch, curate and write. `done` is called after each dam or gauge. Returns a summary."""
    assert settings.begin and settings.end
    travel = timedelta(hours=max(h + spread for dam in basin.dams for _, h, spread in basin.travel(dam)))
    period = settings.begin - travel - MARGIN, settings.end + MARGIN
    measured: Measurements = {}
    revised: list[nwps.Revised] = []
    forecasts: dict[str, Array] = {}
    unknown: list[str] = []

    @contextmanager
    def going_on(field: str) -> Iterator[None]:
        """Unknown ids are all reported at once."""
        try:
            yield
        except Unknown as fault:
            unknown.append(f"{field}: {fault}")

    for place in basin.dams + basin.gauges:
        for field, quantity in (_GAUGE_SERIES if isinstance(place, BasinGauge) else _DAM_SERIES).items():
            if place.cwms and (name := getattr(place.cwms, field)):
                with going_on(f"{place.id}: cwms.{field}"):
                    series = corps.fetch_series(services["CWMS"], place.cwms.office, name, quantity, *period)
                    measured[place.id, quantity] = series
        if isinstance(place, BasinGauge):
            with going_on(f"{place.id}: usgs"):
                if place.usgs:
                    measured[place.id, "flow_cfs"] = usgs.fetch_flow(
                        services["USGS"], place.usgs, place.usgs_series, *period
                    )
            with going_on(f"{place.id}: nws"):
                revised.append(
                    nwps.revise_gauge(services["NWPS"], place)
                    if place.nws
                    else nwps.Revised(place, False, False)
                )
                if place.nws:
                    measured |= _observed(services["IEM"], place, *period)
                    issued = iem.fetch_forecasts(
                        services["IEM"], place.nws, settings.begin - MARGIN, settings.end
                    )
                    forecasts[place.id] = _rated(issued, revised[-1])
        done()
    if unknown:
        raise InputError("; ".join(unknown))

    real = basin.model_copy(
        update={
            # Task ids begin with it, so those of the real record are never those of another.
            "id": f"{basin.id.removesuffix('-real')[:95]}-real",
            "gauges": [each.gauge for each in revised],
            "notes": {"derived": NOTE} | basin.notes,
        }
    )
    curated = curate(real, measured, settings)
    _write_forecasts(out / FORECASTS, forecasts)
    addresses = [{"service": name, "address": service.root} for name, service in services.items()]
    more = [_nws_section(revised, forecasts), ("Services", "Their replies are kept in `raw/`.", addresses)]
    return write_folder(out, curated, more, basin=True)


def _observed(service: Service, gauge: BasinGauge, begin: datetime, end: datetime) -> Measurements:
    """The archive's observations stand in only for a gauge that names no other."""
    if not gauge.nws or gauge.usgs or (gauge.cwms and (gauge.cwms.flow or gauge.cwms.stage)):
        return {}
    return {
        (gauge.id, name): each for name, each in iem.fetch_observed(service, gauge.nws, begin, end).items()
    }


def _rated(rows: Array, revised: nwps.Revised) -> Array:
    """With flows through the rating. One that the forecast itself gives is better than the basin's own."""
    stages, issued = rows[:, 2], rows[:, 3]
    rated = looked_up(table, stages) if (table := revised.gauge.rating_ft_cfs) else issued
    first, second = (rated, issued) if revised.rating_is_nws else (issued, rated)
    return np.column_stack([rows[:, :3], np.where(np.isnan(first), second, first)])


def _write_forecasts(path: Path, forecasts: Mapping[str, Array]) -> None:
    rows = [
        [gauge, *(moment(time).isoformat(timespec="minutes") for time in row[:2]), *row[2:].round(2)]
        for gauge, table in forecasts.items()
        for row in table
    ]
    write_csv(path, [["gauge", "issue_time", "valid_time", "stage_ft", "flow_cfs"], *rows])


def _nws_section(revised: list[nwps.Revised], forecasts: Mapping[str, Array]) -> Section:
    rows = []
    for gauge, stages_are_nws, rating_is_nws in revised:
        stages = ", ".join(gauge.stages) or "none"
        table = forecasts.get(gauge.id, np.empty((0, 4)))
        issues = np.unique(table[:, 0])
        rows.append(
            {
                "gauge": gauge.id,
                "flood stages": f"{'NWPS' if stages_are_nws else 'as given'}: {stages}",
                "rating": "NWPS" if rating_is_nws else "as given" if gauge.rating_ft_cfs else "none",
                "forecasts": len(issues),
                "issued": f"{when(issues[0])} to {when(issues[-1])}" if len(issues) else None,
                "values without a flow": int(np.isnan(table[:, 3]).sum()),
            }
        )
    return (
        "Flood stages, ratings and forecasts",
        "NWPS gives today's stages and ratings, not a past flood's.",
        rows,
    )
