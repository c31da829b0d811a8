"""The basin that a dam's mended days imply: one lake, and the channel below it.

These are statistics of how the dam was run, and not the figures of its water control manual. Each is rounded
to three digits or so, which is all that it is good for, and which no library's last digit can move.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from floodgate.basins import Basin
from floodgate.basins.provenance import Label
from floodgate.dams.catalog import ListedDam
from floodgate.dams.mending import by_year, yearly_largest
from floodgate.dams.slips import SERIES
from floodgate.records.record import Record
from floodgate.records.resops import CREDIT
from sim.errors import InputError, counted
from sim.io.tables.headers import AF_PER_CFS_DAY, name_key

GAUGE = "channel"
MARGIN = 0.1  # of the range that the lake was seen in, which it is assumed to have at each end
LEAST_CHANNEL_CFS = 50  # tasks are in whole cfs
WEIR_CORRELATION = 0.9

_DAM_ORIGINS = {
    "pools_af": "derived: flood_top is the highest storage recorded, and guide the rule curve's lowest; "
    "assumed: min and max lie a tenth of the recorded range beyond that range",
    "rule_curve_af": "derived: each month's median storage",
    "release_max_cfs": "derived: the largest release recorded; assumed: at least 1.5 times control_cfs",
    "operating": "derived: the least releases were kept on 19 days in 20, and the ramps on 999 in 1,000",
    "travel_hours": "assumed: the channel is just below the dam",
    "prices": "assumed: the defaults, but for that of end storage, which `build` fits to the record",
}
_CHANNEL_ORIGINS = {
    "control_cfs": "derived: the channel's capacity is the release held for three days in one year in four",
    "local_cfs": "derived, as no gauge is recorded: {share:.0%} of the lake's inflow, which fills the room "
    "that the dam left in the channel at a usual year's crest",
}
_NOTE = (
    "Inflows, levels and releases are the operator's, where its record has them. Pools, guide, limits and "
    "channel capacity are derived from how the dam was run. No gauge is recorded: the flow that joins below "
    "the dam is a share of the inflow, fitted to how the dam held back."
)


def derive(dam: ListedDam, days: pd.DataFrame) -> tuple[Basin, Record]:
    """The basin, and the record that goes with it. A dam that leaves an agent no choices is refused."""
    inflow, release, storage = (days[name] for name in SERIES)
    capacity = _rounded(float(yearly_largest(release.rolling(3).min()).quantile(0.75)))
    low, high = storage.min(), storage.max()
    _check_water(days, capacity)
    # Storages are rounded by the lake's range, since a deep lake may move little.
    unit = 10 ** max(0, math.floor(math.log10(max(high - low, 1))) - 2)
    guide = _by_month(storage, 0.5, lambda af: math.floor(af / unit) * unit)
    top, margin = math.ceil(high / unit) * unit, math.ceil(MARGIN * (high - low) / unit) * unit
    _check_control(days, top - min(guide.values()))
    share = _local_share(days, capacity, guide)

    least = _by_month(release, 0.05, lambda cfs: _rounded(min(cfs, capacity / 2)))
    change = release.diff()
    lake = name_key(dam.name)
    fields = {
        "id": lake,
        "name": dam.name,
        "flows_into": GAUGE,
        "pools_af": {
            "min": max(0, math.floor(low / unit) * unit - margin),
            "guide": min(guide.values()),
            "flood_top": top,
            "max": top + margin,
        },
        "rule_curve_af": guide,
        "release_max_cfs": math.ceil(max(release.max(), 1.5 * capacity)),
        "operating": {
            "release_min_cfs": least if any(least.values()) else None,
            "ramp_up_cfs_per_hour": _rounded(max(1, float(change.quantile(0.999))) / 24, 2),
            "ramp_down_cfs_per_hour": _rounded(max(1, -float(change.quantile(0.001))) / 24, 2),
        },
        "origins": _DAM_ORIGINS,
    }
    channel = {
        "id": GAUGE,
        "name": f"The channel below {dam.name}",
        "control_cfs": capacity,
        "origins": {field: text.format(share=share) for field, text in _CHANNEL_ORIGINS.items()},
    }
    basin = {
        "id": lake.replace("_", "-"),
        "name": str(dam),
        "dams": [fields],
        "gauges": [channel],
        # A shift of some hours only smears a flashy daily crest, which makes scenarios wetter than the truth.
        "forecast_errors": {"timing_hours": 0},
        "notes": {"derived": f"{_NOTE} The data is from {CREDIT}."},
    }
    columns = {f"{lake}_{name}": days[name].to_numpy() for name in SERIES}
    columns[f"{GAUGE}_local_cfs"] = (share * inflow.clip(lower=0)).round(4).round().to_numpy()
    return Basin.model_validate(basin), Record(
        file=f"the record of {dam.name}",
        step=timedelta(days=1),
        times=pd.DatetimeIndex(days.index).to_pydatetime().tolist(),
        lines=range(2, len(days) + 2),
        labels={"label": ["derived"] * len(days), "release_label": _labels(days.filled)},
        columns=columns,
        filled=days.filled.tolist(),
    )


def row_labels(days: pd.DataFrame) -> dict[str, str | Sequence[str]]:
    """The columns of a record's file that say what is real. The channel's flow never is."""
    return {
        "label": "derived",
        "inflow_label": _labels(days.derived),
        "release_label": _labels(days.filled),
        "filled": ["yes" if filled else "" for filled in days.filled],
    }


def _labels(derived: pd.Series) -> list[Label]:
    return ["derived" if each else "real" for each in derived]


def _check_water(days: pd.DataFrame, capacity: float) -> None:
    if not capacity >= LEAST_CHANNEL_CFS:
        raise InputError(
            f"it hardly releases water (in most years, under {LEAST_CHANNEL_CFS} cfs for three days), so "
            "the record does not show what its channel carries"
        )
    weekly = days.inflow_cfs.rolling(7).sum()
    if -weekly[weekly < 0].sum() > weekly[weekly > 0].sum() / 2:
        raise InputError(
            "its lake loses far more water than its releases account for: water leaves by another way, or a "
            "unit is wrong"
        )
    moved = days.storage_af.diff().abs().mean() / AF_PER_CFS_DAY
    if days.derived.sum() > days.inflow_cfs.count() / 2 and days.release_cfs.mean() > 15 * moved:
        raise InputError(
            "it has no sound inflows, and derived ones would only copy its releases, which dwarf the lake's "
            "rise and fall: it stores next to nothing, or a unit is wrong"
        )


def _check_control(days: pd.DataFrame, room_af: float) -> None:
    flood_af = yearly_largest(days.inflow_cfs).median() * AF_PER_CFS_DAY
    if room_af < flood_af:
        raise InputError(
            f"its record shows room for {room_af:,.0f} af, which a usual year's flood fills in "
            f"{counted(round(24 * room_af / flood_af), 'hour')}, so in daily steps it can only pass floods on"
        )
    # At the start of a day, levels lag the day's release. Its middle shows a weir best.
    high = days.assign(storage_af=days.storage_af.rolling(2).mean().shift(-1)).dropna()
    high = high[high.storage_af > high.storage_af.quantile(0.9)]
    if high.release_cfs.nunique() > 1 and (
        high.storage_af.corr(high.release_cfs, method="spearman") > WEIR_CORRELATION
    ):
        raise InputError("in floods its release follows its level, as over a weir, so nobody decides it")


def _local_share(days: pd.DataFrame, capacity: float, guide: dict[str, float]) -> float:
    """The flow that joins below the dam, as a share of the lake's inflow.

    Operators close the gates at a crest because the same storm fills the river below, and how far they close
    them shows how full it is. Without that flow, a steady release is about the best plan for most floods.
    """
    months = pd.DatetimeIndex(days.index).strftime("%m-15")
    # A lake under its guide is kept shut to fill it, which says nothing of the river.
    high = days[(days.storage_af.shift(-1) >= months.map(guide)) & (days.inflow_cfs > capacity / 2)].dropna()
    crests = high.loc[by_year(high.inflow_cfs).idxmax()]
    shares = ((capacity - crests.release_cfs) / crests.inflow_cfs).clip(0, 1)
    return round(round(float(shares.median()), 6), 2) if len(shares) else 0.0


def _by_month(days: pd.Series, quantile: float, rounded: Callable[[float], float]) -> dict[str, float]:
    months = days.groupby(pd.DatetimeIndex(days.index).month).quantile(quantile, "lower").dropna()
    return {f"{month:02}-15": rounded(value) for month, value in months.items()}


def _rounded(value: float, decimals: int = 0) -> float:
    """To three digits, and no more than these decimals."""
    return float(np.round(float(f"{round(value, 6):.3g}"), decimals))
