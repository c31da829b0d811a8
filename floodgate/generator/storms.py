"""Synthetic floods on any basin. All the numbers are assumed.

A basin file has no catchment areas, so a flood is measured against what was built for it: a lake's inflow
against its flood storage, and a gauge's uncontrolled flow against its control flow.
"""

from __future__ import annotations

from datetime import UTC, datetime
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.sites import BasinGauge
from floodgate.builder.tasks import Builder, Window
from floodgate.generator.seeds import Key
from sim.flood.network import AF_PER_CFS_HOUR
from sim.schema import Array

STEP_HOURS = 6
START = datetime(2001, 1, 15, tzinfo=UTC)  # of every task, so that a date says nothing of the storm
ONSET_DAYS = (-3.0, 10.0)  # from before the start to the very end, so that no hour is safe to release in
DAYS_TO_PEAK = (0.6, 1.3)
RECESSION_DAYS, RECESSION_SHARE = 4.0, 0.15
MAX_ROOM_USED = 0.9  # a flood takes no more than this share of the room under a lake's upper limit

_AF_PER_CFS_DAY = 24 * AF_PER_CFS_HOUR

Range = tuple[float, float]


class Severity(NamedTuple):
    crests: tuple[int, int]
    river: Range
    """The uncontrolled crest at the last gauge, as a share of its control flow."""
    volume: Range
    """Each lake's flood, as a share of its storage from the guide to the top of the flood pool."""
    full: Range
    """The share of that storage that is in use at the start."""
    errors: float = 1.0
    """Multiplies the basin's forecast errors."""


# A crest far over the control flow leaves no doubt when to shut. One near it is a harder call.
SEVERITIES = {
    "easy": Severity((1, 1), river=(1.3, 2.0), volume=(0.2, 0.5), full=(0.0, 0.55), errors=0.5),
    "medium": Severity((1, 3), river=(1.3, 2.0), volume=(0.3, 0.55), full=(0.15, 0.65)),
    "hard": Severity((2, 3), river=(0.8, 1.5), volume=(0.3, 0.6), full=(0.25, 0.7)),
}


class Storms:
    """Draws floods of one severity on one basin. Places are its dams, and then its gauges."""

    def __init__(self, basin: Basin, severity: Severity) -> None:
        errors = basin.forecast_errors
        sizes = {name: getattr(errors, name) * severity.errors for name in ("first_log_sd", "daily_log_sd")}
        basin = basin.model_copy(update={"forecast_errors": errors.model_copy(update=sizes)})
        self.builder = builder = Builder(basin, STEP_HOURS)
        self._severity = severity
        basin, network = builder.basin, builder.network
        places, self._dams = list(basin.places.values()), len(basin.dams)
        self._days = (np.arange(builder.span) + 0.5) * network.step_hours / 24
        pools = [dam.pools_at(START) for dam in basin.dams]
        self._guide, top = np.array([[levels["guide"], levels["flood_top"]] for levels in pools]).T
        self._pool = top - self._guide

        # Each catchment's runoff passes its own place; a gauge's goes on, as far as the next dam.
        reaches = [(index, index, 0.0) for index in range(len(places))]
        for gauge in basin.gauges:
            for name, hours, _ in basin.travel(gauge):
                reaches.append((network.place[gauge.id], network.place[name], hours / 24))
                if not isinstance(basin.places[name], BasinGauge):
                    break
        self._from, self._to, self._lag = map(np.array, zip(*reaches, strict=True))
        upstream = np.array([max((hours for _, hours, _ in basin.travel(p)), default=0) for p in places])
        self._position = upstream / max(upstream.max(), 1.0)
        self._crest = self._own_crests()

    def _own_crests(self) -> Array:
        """Each gauge's own part of a flood that just reaches the control flow of the reach's last gauge."""
        basin, place = self.builder.basin, self.builder.network.place
        gauges = {gauge.id: gauge for gauge in basin.gauges}
        above = np.bincount(self._to[self._from >= self._dams], minlength=len(place))
        total = {}
        for name, gauge in gauges.items():
            *_, last = name, *takewhile(gauges.__contains__, (each for each, _, _ in basin.travel(gauge)))
            total[name] = gauge.control * (1 + above[place[name]] / above[place[last]]) / 2
        brought = [sum(total[g.id] for g in basin.gauges if g.flows_into == name) for name in gauges]
        crests = np.array(list(total.values()))
        return np.maximum(crests - 0.8 * np.array(brought), 0.2 * crests)

    def draw(self, key: Key) -> Window:
        storage, past = self._lakes(key.rng("lakes"))
        flows = self._flows(key.rng("storm"))
        inflow = self._bounded(flows[: self._dams, : self.builder.network.steps], storage)
        return Window(START, inflow, flows[self._dams :], storage, past[:, None])

    def _lakes(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Starting storages and releases. They are drawn apart from the storm, and say nothing of it."""
        network = self.builder.network
        full = rng.uniform(*self._severity.full) + rng.uniform(-0.15, 0.15, self._dams)
        floor, least, most = (
            network.limits[name][:, 0] for name in ("storage_min_af", "release_min_cfs", "release_max_cfs")
        )
        storage = np.maximum(self._guide + full * self._pool, (floor + self._guide) / 2)
        # Gates are low, as they are when a flood is expected. Held high, shutting them would be all it took.
        spare = (storage - floor) / network.af_per_cfs / network.steps
        past = np.minimum(0.08 * rng.random() ** 2 * rng.random(self._dams) * most, spare / 2)
        for name in network.upstream_first:
            dam = network.place[name]
            from_above = sum(past[network.place[route.source]] for route in network.routes_to[name])
            past[dam] = np.clip(past[dam] + from_above, least[dam], most[dam])
        return storage, past

    def _flows(self, rng: np.random.Generator) -> Array:
        """`(place, step)`: base flow, and a hydrograph for each spell of rain."""
        places = len(self._position)
        spells = int(rng.integers(*self._severity.crests, endpoint=True))

        def each_spell(low: float, high: float) -> Array:
            return rng.uniform(low, high, (spells, 1))

        def scatter(log_sd: float) -> Array:
            return rng.lognormal(0, log_sd, (spells, places))

        # Each spell is heaviest somewhere along the river, and moves up or down it.
        rain = (0.75 + 0.5 * np.exp(-(((self._position - each_spell(0, 1)) / 0.4) ** 2))) * scatter(0.2)
        rain[1:] *= each_spell(0.6, 1)[1:]
        onset = each_spell(*ONSET_DAYS) + each_spell(-1, 1) * (self._position - 0.5)
        to_peak = each_spell(*DAYS_TO_PEAK) * scatter(0.15)

        days_of_crest = (
            1.5 * to_peak + RECESSION_SHARE * RECESSION_DAYS
        )  # a hydrograph's volume over its peak
        volume = rng.uniform(*self._severity.volume) / spells * self._pool / _AF_PER_CFS_DAY
        river = np.tile(rng.uniform(*self._severity.river) * self._crest, (spells, 1))
        peak = rain * np.hstack([volume / days_of_crest[:, : self._dams], river])
        usual = np.append(0.005 * self._pool / _AF_PER_CFS_DAY, 0.1 * self._crest)
        base = usual * rng.uniform(0.5, 1.5) * rng.lognormal(0, 0.15, places)

        since = np.maximum(0, self._days - self._lag[:, None] - onset[:, self._from, None])
        rise = since / to_peak[:, self._from, None]
        shape = (rise * np.exp(1 - rise)) ** 3 - RECESSION_SHARE * np.expm1(-(rise**2)) * np.exp(
            -since / RECESSION_DAYS
        )
        flows = np.zeros((places, len(self._days)))
        np.add.at(flows, self._to, base[self._from, None] + (peak[:, self._from, None] * shape).sum(axis=0))
        return flows

    def _bounded(self, inflow: Array, storage: Array) -> Array:
        """Ease off a flood that the lake could not hold. With many lakes, one nearly always would be."""
        network = self.builder.network
        room = MAX_ROOM_USED * (network.limits["storage_max_af"][:, 0] - storage) / network.af_per_cfs
        load = np.maximum(inflow.sum(axis=1) / np.maximum(room, 1e-9), 1e-9)
        return inflow / ((1 + load**4) ** 0.25)[:, None]
