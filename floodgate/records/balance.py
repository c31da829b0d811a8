"""Whether a lake's levels are those of each step's start or its end, as the water balance shows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import looked_up
from floodgate.basins.network import arriving, build_network
from floodgate.basins.sites import BasinDam
from floodgate.records.columns import Key
from sim.errors import InputError
from sim.schema import Array, Flags

MIN_STEPS = 3  # that tell the two apart
BALANCE_NOTE = "the water balance shows that its levels are those of each step's {}, and they were read so"


def gains_af(basin: Basin, columns: Mapping[Key, Array], step_hours: float) -> dict[str, Array]:
    """What the flows add to each lake in each step. NaN where one of them is unknown."""
    unknown = np.full(len(next(iter(columns.values()))), np.nan)
    try:
        network = build_network(basin, step_hours, 1)
    except InputError:  # whoever builds a task in these steps is told why
        return {dam.id: unknown for dam in basin.dams}
    releases = {dam: columns.get((dam, "release_cfs"), unknown) for dam in network.dam_ids}

    def gain(dam: str) -> Array:
        inflow = columns.get((dam, "inflow_cfs"), unknown) + arriving(network, releases, dam, len(unknown))
        lost = releases[dam] + np.nan_to_num(columns.get((dam, "evaporation_cfs"), unknown))
        return np.asarray((inflow - lost) * network.af_per_cfs)

    return {dam: gain(dam) for dam in network.dam_ids}


def levels_end_steps(dam: BasinDam, columns: Mapping[Key, Array], gain: Array, follows: Flags) -> bool | None:
    """None if the balance does not show it. `follows` says which rows are one step after the one before."""
    storage = columns.get((dam.id, "storage_af"), np.full(len(gain), np.nan))
    if dam.elevation_ft_af and (feet := columns.get((dam.id, "elevation_ft"))) is not None:
        storage = np.where(np.isnan(storage), looked_up(dam.elevation_ft_af, feet), storage)
    share = end_shares(storage, gain, follows)
    for end in False, True:
        if len(share) and np.mean(np.abs(share - end) < 0.5) > 0.6:
            return end
    return None


def end_shares(storage: Array, gain: Array, follows: Flags) -> Array:
    """How far through its step a level was read, from 0 to 1, by each of the steps that show it best."""
    # From one row to the next, storage changes by the first row's gain or, if it ends its step, the second's.
    excess, apart = np.diff(storage) - gain[:-1], np.diff(gain)
    telling = follows[1:] & ~np.isnan(excess) & (np.abs(apart) > 0)
    if telling.sum() < MIN_STEPS:
        return np.empty(0)
    # Where the two gains differ most, evaporation and a gauge's errors matter least.
    clearest = np.argsort(-np.abs(apart[telling]), kind="stable")[: max(MIN_STEPS, telling.sum() // 10)]
    steps = np.flatnonzero(telling)[clearest]
    return np.asarray(excess[steps] / apart[steps])
