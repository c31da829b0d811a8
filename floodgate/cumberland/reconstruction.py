"""January to June 2025 on the Cumberland, reconstructed from rain, drainage areas and a simple operator.

Rain runs off through unit hydrographs. For each flood and catchment, the share that runs off is fitted so
that a published or assumed crest or volume is met.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from floodgate.basins.basin import Basin
from floodgate.basins.lookups import look_up
from floodgate.basins.routing import arrival_weights
from floodgate.basins.sites import BasinDam
from floodgate.cumberland import figures
from floodgate.cumberland.figures import (
    ANCHORS,
    CATCHMENTS,
    FLOODS,
    STEP_HOURS,
    Anchor,
    Catchment,
    Flood,
)
from sim.flood.network import AF_PER_CFS_HOUR
from sim.schema import Array

SEED = 2025

STEP = timedelta(hours=STEP_HOURS)
STEPS = (figures.END - figures.FIRST) // STEP
TIMES = [figures.FIRST + step * STEP for step in range(STEPS)]
_DAY = 24 // STEP_HOURS
_AF_PER_CFS = STEP_HOURS * AF_PER_CFS_HOUR
_AF_PER_INCH_MI2 = 640 / 12

Columns = dict[str, Array]
RunoffShares = dict[tuple[str, str], float]  # by flood and catchment


def reconstruct(basin: Basin, seed: int = SEED) -> tuple[Columns, RunoffShares]:
    """The record's columns, and the fitted shares of the rain that run off."""
    weather = _Weather(np.random.default_rng(seed))
    shares = {(flood.name, catchment): 0.5 for flood in FLOODS for catchment in CATCHMENTS}
    for anchor in ANCHORS:
        if anchor.fits:
            low, high = 0.0, figures.MAX_RUNOFF
            for _ in range(10):
                share = (low + high) / 2
                shares |= {(anchor.flood.name, catchment): share for catchment in anchor.fits}
                if measure(_run(basin, weather.runoff(shares)), anchor) < anchor.value:
                    low = share
                else:
                    high = share
    return _run(basin, weather.runoff(shares)), shares


def measure(columns: Columns, anchor: Anchor) -> float:
    """What a record says of an anchor's figure."""
    series, start, end = columns[anchor.column], _step(anchor.start), _step(anchor.end)
    if anchor.measure == "at":
        return float(series[start])
    if anchor.measure == "volume":
        return float(series[start:end].sum() * _AF_PER_CFS)
    return float(np.nan_to_num(series[start:end]).max())


def comparison(columns: Columns, shares: RunoffShares) -> str:
    """The table in data/SOURCE.md, which sets published figures against reconstructed ones."""
    rows = [
        "| Series | Figure | Published or assumed | Standing | Reconstructed | Runoff share fitted to it |"
    ]
    rows.append("|---" * 6 + "|")
    for anchor in ANCHORS:
        first, last = anchor.start, anchor.end - STEP
        figure = {
            "at": f"{first.day} {first:%b %H:%M}",
            "highest": f"highest, {first.day}–{last.day} {last:%b}",
            "volume": f"af, {first.day}–{last.day} {last:%b}",
        }[anchor.measure]
        found = measure(columns, anchor)
        found = round(found, 1 if anchor.column.endswith("_ft") else -2)
        share = f"{shares[anchor.flood.name, anchor.fits[0]]:.2f}" if anchor.fits else "none"
        rows.append(
            f"| `{anchor.column}` | {figure} | {anchor.value:,g} | {anchor.label} | {found:,g} | {share} |"
        )
    return "\n".join(rows)


class _Weather:
    """Each catchment's flow from ordinary weather, and from each flood's rain if all of it ran off."""

    def __init__(self, rng: np.random.Generator) -> None:
        scatter = rng.lognormal(0, figures.RAIN_SCATTER, (len(CATCHMENTS), STEPS))
        showers = rng.exponential(figures.SHOWER_INCHES, STEPS) * _seasonal(figures.SHOWER_RUNOFF)
        showers *= rng.random(STEPS) < 1 / (figures.SHOWER_EVERY_DAYS * _DAY)
        for flood in FLOODS:
            showers[_step(flood.start) - figures.DRY_DAYS_BEFORE_FLOOD * _DAY : _step(flood.end)] = 0
        self.ordinary, self.floods = {}, {}
        for index, (name, catchment) in enumerate(CATCHMENTS.items()):
            base = catchment.area_mi2 * _seasonal(figures.BASE_CFS_PER_MI2)
            self.ordinary[name] = base + _runoff(catchment, showers * scatter[index])
            for flood in FLOODS:
                self.floods[flood.name, name] = _runoff(catchment, _rain(flood, index, scatter[index]))

    def runoff(self, shares: RunoffShares) -> Columns:
        return {
            name: (flow + sum(shares[f.name, name] * self.floods[f.name, name] for f in FLOODS)).round()
            for name, flow in self.ordinary.items()
        }


def _rain(flood: Flood, catchment: int, scatter: Array) -> Array:
    inches = np.zeros(STEPS)
    for rain in flood.rains:
        steps = slice(_step(rain.start), _step(rain.start) + rain.hours // STEP_HOURS)
        inches[steps] += rain.inches[catchment] * scatter[steps] / scatter[steps].sum()
    return inches


def _runoff(catchment: Catchment, inches: Array) -> Array:
    """Turn rain into cfs by a gamma unit hydrograph. A share then drains through a linear store."""
    hours = np.arange(STEPS) * STEP_HOURS
    to_peak = (hours + 1) / catchment.hours_to_peak
    quick, slow = to_peak**3 * np.exp(-3 * to_peak), np.exp(-hours / (24 * figures.SLOW_DAYS))
    quick, slow = quick / quick.sum(), slow / slow.sum()
    unit = (1 - catchment.slow_share) * quick + catchment.slow_share * _through(slow, quick)
    return _through(unit, inches) * catchment.area_mi2 * _AF_PER_INCH_MI2 / _AF_PER_CFS


def _run(basin: Basin, runoff: Columns) -> Columns:
    columns: Columns = {}
    leaving = dict(runoff)
    for dam in basin.dams:
        leaving[dam.id], storage = _operate(dam, runoff[dam.id])
        feet, volumes = np.array(dam.elevation_ft_af).T
        columns |= {
            f"{dam.id}_inflow_cfs": runoff[dam.id],
            f"{dam.id}_release_cfs": leaving[dam.id],
            f"{dam.id}_storage_af": storage.round(),
            f"{dam.id}_elevation_ft": np.interp(storage, volumes, feet).round(2),
        }

    local = {gauge.id: runoff[gauge.id] for gauge in basin.gauges}
    released = {gauge.id: np.zeros(STEPS) for gauge in basin.gauges}
    for source in basin.places.values():
        is_dam = isinstance(source, BasinDam)
        arrivals = released if is_dam else local
        for gauge_id, hours, release_spread in basin.travel(source):
            spread = release_spread if is_dam else hours * figures.LOCAL_SPREAD
            weights = arrival_weights(hours / STEP_HOURS, spread / STEP_HOURS)
            arrivals[gauge_id] = arrivals[gauge_id] + _routed(weights, leaving[source.id])
    for gauge in basin.gauges:
        flow = (local[gauge.id].round() + released[gauge.id]).round()
        feet, flows = np.array(gauge.rating_ft_cfs).T
        columns |= {
            f"{gauge.id}_local_cfs": local[gauge.id].round(),
            f"{gauge.id}_flow_cfs": flow,
            f"{gauge.id}_stage_ft": np.interp(flow, flows, feet, left=np.nan, right=np.nan).round(2),
        }
    return columns


def _operate(dam: BasinDam, inflow: Array) -> tuple[Array, Array]:
    """Releases, and storage as each step starts: follow the target level, but shut the gates in a flood."""
    assert dam.elevation_ft_af and dam.ramp_up_cfs_per_hour and dam.ramp_down_cfs_per_hour
    table, operation = dam.elevation_ft_af, figures.OPERATIONS[dam.id]
    target = _seasonal([(time, look_up(table, feet)) for time, feet in operation.target_ft])
    levels, most = np.array([(look_up(table, feet), cfs) for feet, cfs in operation.most_cfs]).T
    shut = {step for flood in FLOODS for step in range(*map(_step, flood.gates_shut[dam.id]))}
    kept = {step for f in FLOODS for step in range(_step(f.start), _step(f.gates_shut[dam.id][0]))}
    past_day = _routed([0] + [1 / _DAY] * _DAY, inflow)

    releases, storage = [inflow[0]], [target[0]]
    for step in range(STEPS):
        excess = (storage[-1] - target[step]) / _AF_PER_CFS / (figures.DRAWDOWN_DAYS * _DAY)
        usual = min(past_day[step] + excess, np.interp(storage[-1], levels, most))
        wanted = 0 if step in shut else releases[-1] if step in kept else usual
        lowest = max(dam.release_min_cfs, releases[-1] - dam.ramp_down_cfs_per_hour * STEP_HOURS)
        releases.append(round(min(max(wanted, lowest), releases[-1] + dam.ramp_up_cfs_per_hour * STEP_HOURS)))
        storage.append(storage[-1] + (inflow[step] - releases[-1]) * _AF_PER_CFS)
    return np.array(releases[1:], dtype=float), np.array(storage[:-1])


def _routed(weights: Sequence[float], flow: Array) -> Array:
    """Route a flow downstream, as if its first value had always run."""
    return flow[0] + _through(np.array(weights), flow - flow[0])


def _through(weights: Array, series: Array) -> Array:
    return np.convolve(series, weights)[:STEPS]


def _seasonal(points: Sequence[tuple[datetime, float]]) -> Array:
    return np.interp(np.arange(STEPS), [_step(time) for time, _ in points], [value for _, value in points])


def _step(time: datetime) -> int:
    return (time - figures.FIRST) // STEP
