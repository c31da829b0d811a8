"""Putting right the stretches of a dam's record that were written in another unit."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from sim.errors import counted
from sim.io.tables.headers import AF_PER_CFS_DAY
from sim.schema import Array

FLOWS = ["inflow_cfs", "release_cfs"]
SERIES = [*FLOWS, "storage_af"]

# How many times too large a value is in a wrong unit. It can be as many times too small.
_CFS = 35.3147  # cfs in place of m³/s
_FLOW_SLIPS = (_CFS, _CFS * AF_PER_CFS_DAY, 1000)
_STORAGE_SLIPS = (10, 100, 810.713, 1000, 1233.48, 1e6)  # the odd two take acre-feet for metric units

_JUMP = 5  # a storage that changes so many times over in a day may have changed its unit
_MAX_STRETCHES = 20
_MAX_IMBALANCE = 0.15
_WEEK, _MIN_WEEKS = 7, 10


def in_right_units(days: pd.DataFrame, note: Callable[[str], None]) -> pd.DataFrame:
    """`days` has the `SERIES`. A slip that is not put right here fails the water balance later."""
    days = days.assign(storage_af=_rejoined(days, note))
    flows = [(each, each, 1.0) for each in _both_ways([_CFS])]
    flows += [scales for each in _both_ways(_FLOW_SLIPS) for scales in ((each, 1, 1), (1, each, 1))]
    # The balance cannot tell a small storage from two large flows, so their lists of slips share no value.
    slips = np.array([*flows, *((1, 1, each) for each in _both_ways(_STORAGE_SLIPS))])
    if years := [*_weeks_by_year(days).values()]:
        before = np.median([_misfit(weeks) for weeks in years])
        after = np.median([_misfit(weeks * slips[:, None]) for weeks in years], axis=0).round(6)
        if _is_slip(before, after.min()):
            days = _scaled(days, slice(None), slips[after.argmin()], note)
    for _ in range(_MAX_STRETCHES):
        if not (found := _slipped_stretch(days, np.array(flows))):
            break
        days = _without_edges(_scaled(days, *found, note), found[0])
    return days


def _without_edges(days: pd.DataFrame, stretch: slice) -> pd.DataFrame:
    """Its ends are known to a few days at best, and a record flow near one is likely part of it."""
    rows = np.arange(len(days))
    apart = np.minimum(np.abs(rows - stretch.start), np.abs(rows - stretch.stop))
    is_record = (days[FLOWS] > days[FLOWS][apart > 365].max()).any(axis=1)
    around = is_record.rolling(_WEEK, center=True, min_periods=1).max() > 0
    return days.where(~around & (apart > _WEEK // 2), axis=0)


def _scaled(days: pd.DataFrame, rows: slice, scales: Array, note: Callable[[str], None]) -> pd.DataFrame:
    for name, scale in zip(("inflows", "releases", "storages"), scales, strict=True):
        if scale != 1:
            span = _span(days.index[rows])
            note(
                f"{name} of {span} are in another unit, as the water balance shows: multiplied by {scale:.4g}"
            )
    days = days.copy()
    days.iloc[rows] *= scales
    return days


def _slipped_stretch(days: pd.DataFrame, slips: Array) -> tuple[slice, Array] | None:
    """The run of days that one of the slips does most to balance, if it does so clearly."""
    volumes = pd.DataFrame(_volumes(days)).rolling(5, center=True).sum().round(3).to_numpy()
    as_written, found = _misfit(volumes[:, None]), []
    for scales in slips:
        gained = np.append(0, np.nancumsum(as_written - _misfit(volumes[:, None] * scales)).round(6))
        stop = int((gained - np.minimum.accumulate(gained)).argmax())
        start = stop - int(gained[stop::-1].argmin())
        within = volumes[start:stop][~np.isnan(as_written[start:stop])]
        # A dry summer's evaporation can pass for a larger release, so more is asked before a flow is raised.
        is_long = len(within) >= (365 if scales.max() > 1 else 30)
        # Nor is a flow in another unit because the water would balance without it.
        sizes = np.abs(within * scales).sum(axis=0)
        if (
            is_long
            and sizes[scales != 1].min() > sizes.sum() / 10
            and _is_slip(_misfit(within), _misfit(within * scales))
        ):
            found.append((gained[stop] - gained[start], slice(start, stop), scales))
    return max(found, key=lambda each: each[0])[1:] if found else None


def _misfit(volumes: Array) -> Array:
    """From 0, where the flows explain the lake's rises, to 1. `volumes` is `(..., time, 3)`."""
    gain, rise = volumes[..., 0] - volumes[..., 1], volumes[..., 2]
    return np.asarray((np.abs(gain - rise).sum(-1) + 1) / ((np.abs(gain) + np.abs(rise)).sum(-1) + 1))


def _is_slip(before: float | Array, after: float | Array) -> bool:
    return bool(before > 0.6 and after < 0.25)


def _rejoined(days: pd.DataFrame, note: Callable[[str], None]) -> pd.Series:
    """Cut the storages where they jump, and scale each piece that lies far from the longest one."""
    known = days.storage_af.dropna()
    values = known.to_numpy(copy=True)
    moved = days[FLOWS].abs().max(axis=1).rolling(_WEEK, center=True, min_periods=1).max() * AF_PER_CFS_DAY
    low, high = np.minimum(values[1:], values[:-1]), np.maximum(values[1:], values[:-1])
    # A dry dam's storage leaps too, but not by more than its flows, nor between two steady spells.
    unexplained = high - low > _JUMP * moved[known.index].fillna(0).to_numpy()[1:]
    steady = np.pad(high < 2 * low, 1)
    jumps = (high > _JUMP * low) & (unexplained | ((high > 100 * low) & steady[:-2] & steady[2:]))
    pieces = np.split(np.arange(len(values)), np.flatnonzero(jumps) + 1)
    longest = max(range(len(pieces)), key=lambda at: np.count_nonzero(values[pieces[at]]))
    sound = values[pieces[longest]]
    # The least storage is no guide, since a lake's first filling begins from nothing.
    lowest, highest = np.quantile(sound, 0.1) / _JUMP, 2 * sound.max()
    scales, slipped = np.array(_both_ways(_STORAGE_SLIPS)), np.zeros(len(values), bool)
    # Going outwards from the longest piece, each is joined to the nearest storage that is known to be sound.
    for outwards, side in (pieces[longest + 1 :], 1), (pieces[:longest][::-1], -1):
        neighbour = sound[::side][-1]
        for piece in (each[::side] for each in outwards):
            usual = np.median(values[piece])
            if not lowest <= usual <= highest:
                miss = np.abs(np.log(np.maximum(values[piece[0]] * scales, 1e-9) / max(neighbour, 1e-9)))
                values[piece] *= scales[miss.argmin()] if miss.min() < np.log(1.5) else np.nan
                slipped[piece] = True
            neighbour = neighbour if np.isnan(values[piece[-1]]) else values[piece[-1]]
    for what, rows in ("put right", ~np.isnan(values)), ("left out", np.isnan(values)):
        if len(dates := known.index[slipped & rows]):
            note(f"{what}, as out of scale with the rest: {counted(len(dates), 'storage')} of {_span(dates)}")
    return pd.Series(values, known.index)


def unbalanced_years(days: pd.DataFrame) -> tuple[list[int], list[int]]:
    """The years whose wettest weeks do not balance, and those of them whose flows dwarf the lake's rises.

    Levels should be those of each day's end.
    """
    misses, sizes, dwarfed = {}, {}, set()
    for year, weeks in _weeks_by_year(days).items():
        wettest = weeks[np.argsort(-np.abs(weeks).sum(axis=1).round(), kind="stable")[:_MIN_WEEKS]]
        misses[year], sizes[year] = np.abs(wettest @ [1, -1, -1]).sum(), np.abs(wettest).sum()
        if np.abs(wettest @ [1, -1, 0]).sum() > _JUMP * np.abs(wettest[:, 2]).sum():
            dwarfed.add(year)
    # In a dry year, evaporation is most of the balance, so a miss is set against a usual year's water too.
    usual = np.median([*sizes.values()] or [0])
    years = [year for year, miss in misses.items() if miss > _MAX_IMBALANCE * max(sizes[year], usual)]
    if len(years) > 0.75 * len(misses):  # then the other years are only too dry to show it
        years = [*misses]
    return years, [year for year in years if year in dwarfed]


def _volumes(days: pd.DataFrame) -> Array:
    """`(day, 3)`: the inflow, the release and the lake's rise, in acre-feet."""
    return np.column_stack([days[FLOWS] * AF_PER_CFS_DAY, days.storage_af.diff()])


def _weeks_by_year(days: pd.DataFrame) -> dict[int, Array]:
    """The same by the week, over which a level's hour matters little. Years with few weeks are left out."""
    volumes, years, weeks = _volumes(days), pd.DatetimeIndex(days.index).year, {}
    for year in years.unique().tolist():
        known = volumes[(years == year) & ~np.isnan(volumes).any(axis=1)]
        if (count := len(known) // _WEEK) >= _MIN_WEEKS:
            weeks[year] = known[: count * _WEEK].reshape(count, _WEEK, 3).sum(axis=1)
    return weeks


def _both_ways(slips: Iterable[float]) -> list[float]:
    return [scale for slip in slips for scale in (slip, 1 / slip)]


def _span(dates: pd.Index) -> str:
    return "–".join(dict.fromkeys([str(dates[0].year), str(dates[-1].year)]))
