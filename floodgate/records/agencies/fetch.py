"""A basin's real record: every series that its file names, curated into a folder."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import looked_up
from floodgate.records.agencies import nwps
from floodgate.records.agencies.collector import Collector
from floodgate.records.agencies.omissions import Omission, gap_omissions
from floodgate.records.agencies.service import Service
from floodgate.records.curation.curate import curate
from floodgate.records.curation.report import FORECASTS, Section, write_folder
from floodgate.records.curation.settings import CurationSettings
from floodgate.records.series import moment, when
from sim.errors import InputError
from sim.io.tables.csv_files import write_csv
from sim.schema import Array

NOTE = "The flows are derived from the agencies' record of releases, lake levels and gauges."


def check_sources(basin: Basin) -> None:
    """Refuse a basin that does not say where each place's series are kept."""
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
) -> list[str]:
    """Fetch, curate and write the record, and return lines to print. `done` is called after each place."""
    travel = timedelta(hours=max(h + spread for dam in basin.dams for _, h, spread in basin.travel(dam)))
    collector = Collector(services, settings, travel)
    revised: list[nwps.RevisedGauge] = []
    forecasts: dict[str, Array] = {}
    for dam in basin.dams:
        collector.add_dam(dam)
        done()
    for gauge in basin.gauges:
        revised.append(collector.revised_gauge(gauge))
        collector.add_gauge(revised[-1].gauge)
        if gauge.nws:
            forecasts[gauge.id] = _with_rated_flows(collector.forecasts(gauge), revised[-1])
        done()
    collector.check()

    real = basin.model_copy(
        update={
            # Task ids begin with the basin's, so this keeps them apart from those of any other record.
            "id": f"{basin.id.removesuffix('-real')[:95]}-real",
            "gauges": [each.gauge for each in revised],
            "notes": {"derived": NOTE} | basin.notes,
        }
    )
    curated = curate(real, collector.measured, settings)
    _write_forecasts(out / FORECASTS, forecasts)
    omissions = [*collector.omissions, *gap_omissions(curated.water)]
    for gauge_id, rows in forecasts.items():
        what = f"{gauge_id}'s forecasts"
        if not len(rows) and all(each.what != what for each in omissions):
            remedy = "Check the gauge's nws id; without forecasts, its scenarios are drawn"
            omissions.append(Omission(what, "IEM's archive has none for these days", remedy))
    addresses = [{"service": name, "address": service.root} for name, service in services.items()]
    sections: list[Section] = [
        ("Left out", "What could not be had, and how to get it.", [each._asdict() for each in omissions]),
        ("Sources passed over", "Another source stands in for each of these.", collector.passed_over),
        _nws_section(revised, forecasts),
        ("Services", "Their replies are kept in `raw/`.", addresses),
    ]
    summary = write_folder(out, curated, sections, basin=True)
    return [
        summary,
        *(f"passed over: {each['series']}: {each['why']}" for each in collector.passed_over),
        *(f"left out: {each}" for each in omissions),
    ]


def _with_rated_flows(rows: Array, revised: nwps.RevisedGauge) -> Array:
    """Give forecasts a flow: by the NWS's rating, else as issued, else by the basin's own rating."""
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


def _nws_section(revised: list[nwps.RevisedGauge], forecasts: Mapping[str, Array]) -> Section:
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
