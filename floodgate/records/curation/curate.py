"""The curation itself: choosing the steps, refusing long gaps, and writing the record."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.provenance import least_real
from floodgate.records.columns import QUANTITIES, Key, keys_of
from floodgate.records.curation.measured import Measurements
from floodgate.records.curation.settings import CurationSettings
from floodgate.records.curation.travel import Fit, fit_travel, with_travel
from floodgate.records.curation.water import Water
from floodgate.records.record import write_record
from floodgate.records.series import HOUR, moment, spans, when
from sim.errors import InputError
from sim.io.files import PathLike
from sim.io.tables.table import MAX_CELLS
from sim.schema import Array, Flags

STEP_HOURS = 6
MAX_STEPS = 1_000_000  # 114 hourly years
_GAPS_SHOWN = 8

_DERIVATION_HINTS = {
    "inflow_cfs": "or give the release, and storage or elevations within elevation_ft_af",
    "local_cfs": "or give the releases above, and flow or stages within rating_ft_cfs",
}


@dataclass(frozen=True, eq=False)
class Curated:
    water: Water
    fits: list[Fit]


def curate(basin: Basin, measured: Measurements, settings: CurationSettings) -> Curated:
    """Put the measurements onto even steps, and derive the inflows and local flows."""
    if not any(len(each.series) for each in measured.values()):
        raise InputError("no series has any value")
    intervals = {key: each.series.interval for key, each in measured.items() if len(each.series)}
    flows = [interval for key, interval in intervals.items() if QUANTITIES[key[1]].kind == "flow"]
    step = HOUR * (settings.step_hours or min(24, max([STEP_HOURS, *(math.ceil(i / HOUR) for i in flows)])))
    fits = []
    if settings.fit_travel:
        finest = max([HOUR, *(interval for key, interval in intervals.items() if key[1] == "release_cfs")])
        fits = fit_travel(Water(basin, measured, _edges(measured, settings, finest), settings))
        basin = with_travel(basin, fits)

    water = Water(basin, measured, _edges(measured, settings, step), settings)
    whole = np.flatnonzero(~np.any(list(missing(water).values()), axis=0))
    if len(whole) > 1:
        # Unless the days were asked for, the record runs for as long as every series does.
        first, last = 0 if settings.begin else whole[0], water.steps - 1 if settings.end else whole[-1]
        if (first, last) != (0, water.steps - 1):
            water = Water(basin, measured, water.edges[first : last + 2], settings)
    if not settings.keep_gaps:
        _refuse_gaps(water)
    return Curated(water, fits)


def _edges(measured: Measurements, settings: CurationSettings, step: float) -> Array:
    """Return the times at which steps begin and end.

    They count from midnight in UTC, unless a flow is already a mean over steps of this length. Then its own
    steps are kept, as moving them would smooth it.
    """
    series = [each.series for each in measured.values() if len(each.series)]
    phase = next((each.begins[0] % step for each in series if each.holds_means and each.interval == step), 0)
    begin = settings.begin.timestamp() if settings.begin else min(each.begins[0] for each in series)
    end = settings.end.timestamp() if settings.end else max(each.ends[-1] for each in series)
    first, last = math.ceil((begin - phase) / step), math.floor((end - phase) / step)
    period = f"from {when(begin)} to {when(end)}"
    if last - first < 2:
        raise InputError(f"there are fewer than two steps of {step / HOUR:g} h {period}")
    if last - first > MAX_STEPS:
        raise InputError(f"the record {period} would be past the limit of {MAX_STEPS:,} steps")
    if (last - first) * (len(measured) + 4) * 2 > MAX_CELLS:
        raise InputError(f"the record {period} would be past the limit of {MAX_CELLS:,} cells")
    edges: Array = phase + step * np.arange(first, last + 1)
    return edges


def missing(water: Water) -> dict[Key, Flags]:
    """Flag the empty steps of each column that a task needs. Derived columns come after their sources."""
    keys = [key for key in water.columns if key[1] in ("release_cfs", "storage_af")]
    keys += [key for key in water.columns if key[1] in _DERIVATION_HINTS]
    return {key: np.isnan(water.values(*key)[: water.steps]) for key in keys}


def _refuse_gaps(water: Water) -> None:
    gaps = []
    for key, empty in missing(water).items():
        if empty.all():
            gaps.append(
                f"{'_'.join(key)} has no value at all"
                + (f" ({_DERIVATION_HINTS[key[1]]})" if key[1] in _DERIVATION_HINTS else "")
            )
        else:
            gaps += [
                f"{'_'.join(key)} from {when(water.edges[a])} to {when(water.edges[b])}"
                for a, b in spans(empty)
            ]
    if gaps:
        more = f"; and {len(gaps) - _GAPS_SHOWN} more" if len(gaps) > _GAPS_SHOWN else ""
        raise InputError(
            f"gaps too long to fill: {'; '.join(gaps[:_GAPS_SHOWN])}{more}. Choose other days with --from "
            "and --to, or leave the gaps empty with --keep-gaps, which refuses only the tasks that need them"
        )


def write_curated(path: PathLike, water: Water) -> None:
    keys = [key for key in keys_of(water.basin) if key in water.columns]
    filled: list[list[Key]] = [[] for _ in range(water.steps)]
    for key in keys:
        for row in np.flatnonzero(water.columns[key].filled[: water.steps]):
            filled[row].append(key)
    labels = {key: each.label for key, each in water.measured.items()}
    as_given = all(key in water.measured for key in keys if key[1] in _DERIVATION_HINTS)
    flows = least_real([*labels.values(), "real" if as_given else "derived"])
    releases = least_real([label for key, label in labels.items() if key[1] == "release_cfs"] or [flows])
    texts: dict[str, Sequence[str]] = {
        "label": [least_real([flows, "derived"]) if row else flows for row in filled],
        "release_label": [
            least_real([releases, "derived"]) if any(key[1] == "release_cfs" for key in row) else releases
            for row in filled
        ],
        "filled": [" ".join(map("_".join, row)) for row in filled],
    }
    columns = {"_".join(key): water.values(*key)[: water.steps].round(2) for key in keys}
    write_record(path, [*map(moment, water.edges[:-1])], texts, columns)
