"""What a curation took in, filled and derived, as Markdown, and the folder that holds it all."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floodgate.basins import write_basin
from floodgate.basins.basin import basin_text
from floodgate.records.columns import keys_of
from floodgate.records.curation.curate import Curated, missing, write_curated
from floodgate.records.curation.water import Water
from floodgate.records.series import HOUR, spans, when
from oracle.cli.table import format_table, plain_text
from sim.io.files import write_text
from sim.outputs import FileKind, Output, header_and_first_row, opening
from sim.schema import Array
from sim.units import UNITS

Rows = Sequence[Mapping[str, Any]]
Section = tuple[str, str, Rows]
"""A heading, what its table means, and the table."""

BASIN, RECORD, REPORT, FORECASTS = "basin.json", "record.csv.gz", "report.md", "forecasts.csv.gz"


def folder_outputs(out: Path, *, basin: bool, forecasts: bool = False) -> list[Output]:
    """The files that `curate` or `fetch` writes, each with how it is told from a user's own of that name."""
    kinds = {RECORD: _is_curated_record, REPORT: _is_report}
    if basin:
        kinds[BASIN] = lambda path: _basin_line(path.read_bytes()) in _report_beside(path)
    if forecasts:
        kinds[FORECASTS] = _is_fetched_forecasts
    return [
        (out / name, FileKind(f"a {name} as `curate` or `fetch` left it", matches))
        for name, matches in kinds.items()
    ]


def _is_curated_record(path: Path) -> bool:
    return header_and_first_row(path)[0][:4] == ["time", "label", "release_label", "filled"]


def _is_fetched_forecasts(path: Path) -> bool:
    """Users may write these columns too, so the report beside them must be one that `fetch` wrote."""
    columns = ["gauge", "issue_time", "valid_time", "stage_ft", "flow_cfs"]
    return header_and_first_row(path)[0] == columns and "\n## Services\n" in _report_beside(path)


def _is_report(path: Path) -> bool:
    return bool(re.match(rb"# The record of .*\n\nIt has [\d,]+ steps of ", opening(path)))


def _report_beside(path: Path) -> str:
    report = path.with_name(REPORT)
    return report.read_text("utf-8") if report.is_file() else ""


def _basin_line(content: bytes) -> str:
    """Nothing in a basin says who wrote it, so the report does. Once edited, the basin is the user's."""
    return f"`{BASIN}` was written with this report. Its SHA-256 is {hashlib.sha256(content).hexdigest()}."


def write_folder(out: Path, curated: Curated, more: Sequence[Section] = (), *, basin: bool) -> str:
    """Write the record, its report and perhaps the basin that goes with them. Returns a summary."""
    water = curated.water
    period = (
        f"{water.steps:,} steps of {water.network.step_hours:g} h from {when(water.edges[0])} to "
        f"{when(water.edges[-1])}"
    )
    gaps = _gaps(water)
    notes = _notes(water)
    sections = [_series(water), notes, gaps, _lakes(water), _gauges(water), _travel(curated), *more]
    text = [f"# The record of {plain_text(water.basin.name or water.basin.id)}", f"It has {period}."]
    for heading, meaning, rows in sections:
        text += [f"## {heading}", meaning, format_table(rows, list(rows[0])) if rows else "None."]
    write_curated(out / RECORD, water)
    if basin:
        write_basin(out / BASIN, water.basin)
        text.insert(2, _basin_line(basin_text(water.basin).encode()))
    write_text(out / REPORT, "\n\n".join(text) + "\n")
    *_, gap_rows = gaps
    filled = sum(gap["treatment"] == "filled" for gap in gap_rows)
    counts = f"gaps filled: {filled}, left empty: {len(gap_rows) - filled}"
    counts += f"; notes on values that were not taken as written: {len(notes[2])}" if notes[2] else ""
    return f"{out / RECORD}: {period}; {counts}. See {out / REPORT}"


def _series(water: Water) -> Section:
    rows = []
    for key in keys_of(water.basin):
        if each := water.measured.get(key):
            rows.append(
                {
                    "series": "_".join(key),
                    "source": each.source,
                    "label": each.label,
                    "every": f"{each.series.interval / HOUR:g} h",
                    "values": len(each.series),
                    "dropped": each.dropped,
                }
            )
    derived = {
        "inflow_cfs": "the storage balance",
        "storage_af": "elevation, through the basin's table",
        "flow_cfs": "stage, through the rating",
        "local_cfs": "the gauge less the routed releases",
    }
    for key in keys_of(water.basin):
        if key in water.columns and key not in water.measured:
            source = "nothing" if np.isnan(water.values(*key)).all() else derived[key[1]]
            rows.append({"series": "_".join(key), "source": source, "label": "derived"})
    return "Series", "Dropped values were empty, flagged, impossible, or given twice with two values.", rows


def _notes(water: Water) -> Section:
    rows = [{"note": note} for each in water.measured.values() for note in each.notes]
    return "Notes", "Values that were not taken as they are written.", rows


def _gaps(water: Water) -> Section:
    found = [(key, "left empty", steps) for key, steps in missing(water).items()]
    found += [(key, "filled", column.filled[: water.steps]) for key, column in water.columns.items()]
    rows = [
        {"series": "_".join(key), "from": when(water.edges[a]), "to": when(water.edges[b]), "treatment": how}
        for key, how, steps in found
        for a, b in spans(steps)
    ]
    return "Gaps", "The steps that each gap touches. The record's column `filled` flags the same.", rows


def _volume(water: Water, flows_cfs: Array) -> float:
    """In the basin's unit, to about an acre-foot."""
    size = UNITS[water.basin.units].volume.size
    volume = float(np.nansum(flows_cfs)) * water.network.af_per_cfs / size
    return round(volume) if size == 1 else round(volume, 3)


def _lakes(water: Water) -> Section:
    rows, unit = [], UNITS[water.basin.units].volume.label
    for dam in water.basin.dams:
        inflow = water.values(dam.id, "inflow_cfs")
        error = inflow - water.balance_inflow[dam.id]
        compared = np.abs(inflow[~np.isnan(error)]).sum()
        if compared and (dam.id, "inflow_cfs") not in water.measured:
            balance = "none, as the inflow is derived from it"
        elif not compared:
            balance = "unknown"
        else:
            balance = f"{_volume(water, error):+,} {unit} ({np.nansum(error) / compared:+.2%})"
        volume, negative = _volume(water, inflow), int((inflow < 0).sum())
        rows.append(
            {"lake": dam.id, f"inflow, {unit}": volume, "negative steps": negative, "balance error": balance}
        )
    return "Lakes", "The balance error is what flowed in, less what was released and what was stored.", rows


def _gauges(water: Water) -> Section:
    rows, unit = [], UNITS[water.basin.units].volume.label
    for gauge in water.basin.gauges:
        local = water.values(gauge.id, "local_cfs")
        rows.append(
            {
                "gauge": gauge.id,
                f"local flow, {unit}": _volume(water, local),
                "negative steps": int((local < 0).sum()),
                f"balance error, {unit}": _volume(water, local[local < 0]),
            }
        )
    meaning = (
        "Local flow takes up every error of a gauge and its routing. The balance error is the released water "
        "that the gauge did not see when it was due: if it is large, check the travel times."
    )
    return "Gauges", meaning, rows


def _travel(curated: Curated) -> Section:
    rows = [
        {
            "from": fit.place,
            "given, h": f"{fit.given_hours:g}",
            "fitted, h": "not shown by the record" if fit.hours is None else f"{fit.hours:g}",
            "correlation": fit.correlation,
        }
        for fit in curated.fits
    ]
    return "Fitted travel times", "With `--fit-travel`, these replace the given ones in `basin.json`.", rows
