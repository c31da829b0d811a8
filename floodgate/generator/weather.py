"""Rain on a basin, the flows that it gives, and forecasts that are ensembles of rain through the same model.

Each step's weather is a sum of random parts, which become known one after another as the step draws near. A
scenario keeps the parts that are known, and draws the others afresh. So the truth is one more scenario,
storms are missed and alarms prove false, and no forecast is made by looking at the truth.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from floodgate.basins import Basin
from floodgate.builder.runoff import Reaches
from floodgate.generator.climate import Climate, catchments_of
from floodgate.generator.seeds import Key
from sim.schema import Array

STEP_HOURS = 12
STEPS_A_DAY = 24 // STEP_HOURS
WARM_UP_STEPS = 30 * STEPS_A_DAY  # the weather before a task, which wets the soil and fills the streams
SPELL_DAYS = 1.0  # the standard deviation of a wet spell's bell in time
DAYS_BETWEEN_SPELLS = 6.0
_USUAL_RUNOFF = 0.1  # what the ground is giving when the warm-up begins


class Faults(NamedTuple):
    """How forecasts go wrong, as real ones do. The defaults are honest."""

    spread: float = 1.0
    """The share of its due spread that an ensemble's weather has."""
    heavy_rain: float = 1.0
    """The share of the moisture beyond `HEAVY_ABOVE` that it foresees."""

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> Faults:
        """Folsom's ensembles have about half their due spread a day ahead. The ranges are assumed."""
        return cls(spread=rng.uniform(0.3, 0.5), heavy_rain=rng.uniform(0.25, 0.45))


HEAVY_ABOVE = 1.0
HONEST = Faults()


class Storm(NamedTuple):
    flows: Array
    """`(place, step)`"""
    forecasts: list[Array]
    """For each decision, `(scenario, place, step)` from its own step on."""


class Weather:
    """The weather of one basin. Places are its dams, and then its gauges."""

    def __init__(self, basin: Basin, climate: Climate) -> None:
        self.climate, self.places = climate, len(basin.places)
        self._reaches = Reaches(basin, STEP_HOURS)
        self._size, self._quick_days, self._slow_share, self._ceiling = np.array(
            [
                (each.size_cfs, each.quick_days, each.slow_share, each.ceiling_cfs)
                for each in catchments_of(basin, climate)
            ]
        ).T
        correlation = climate.near_correlation * np.exp(-_hours_apart(basin) / climate.reach_hours)
        np.fill_diagonal(correlation, 1)
        self._mixing = np.linalg.cholesky(correlation).T

    def moisture(self, noise: Array) -> Array:
        """Give `(step, ..., place)` of independent standard normals the weather's links in time and space."""
        kept = _kept(self.climate.storm_days)
        return _store(noise @ self._mixing, self.climate.storm_days) * np.sqrt((1 + kept) / (1 - kept))

    def flows(self, moisture: Array) -> Array:
        """Turn `(step, ..., place)` of moisture into `(..., place, step)` of flow, less the warm-up."""
        climate = self.climate
        rain = np.maximum(moisture - climate.dry_below, 0) ** climate.rain_power
        soil = _store(rain, climate.soil_days, _USUAL_RUNOFF)
        runoff = rain * soil / (soil + climate.soil_rain)
        quick = _store(_store(runoff, self._quick_days), self._quick_days)
        slow = _store(runoff, climate.slow_days, _USUAL_RUNOFF)
        flow = self._size * (quick + self._slow_share * (slow - quick))
        flow /= np.sqrt(np.sqrt(1 + np.square(np.square(flow / self._ceiling))))
        return self._reaches.flows(np.moveaxis(flow, 0, -1))[..., WARM_UP_STEPS:]

    def storm(
        self,
        key: Key,
        decisions: range,
        steps: int,
        scenarios: int,
        error: float = 1.0,
        faults: Faults = HONEST,
        *,
        spells: bool = True,
    ) -> Storm:
        """Draw so many steps of flows, and their forecasts. `error` scales the forecasts' errors."""
        leads = (np.arange(-WARM_UP_STEPS, steps) - np.array(decisions)[:, None]) / STEPS_A_DAY
        skill = self.climate.known_share * np.exp(-np.maximum(leads, 0) / self.climate.skill_days)
        shares = np.where(leads < 0, 1.0, skill ** (error**2))[..., None]  # of the variance, that are known
        gains, shape = np.diff(shares, axis=0, prepend=0, append=1), (leads.shape[1], self.places)
        parts = np.sqrt(gains) * key.rng("weather").standard_normal((len(gains), *shape))
        known = self.moisture(parts.cumsum(axis=0).swapaxes(0, 1))  # by each decision, and then in the end
        if spells:
            known += self._wet_spells(key.rng("spells"), decisions.stop, known[:, 0])[:, None, None]

        guesses = key.rng("scenarios").standard_normal((len(decisions), scenarios, *shape))
        unknown = self.moisture(np.moveaxis(np.sqrt(1 - shares[:, None]) * guesses, 2, 0))
        foreseen = known[:, :-1, None] + faults.spread * unknown
        missed = (1 - faults.heavy_rain) * (leads.T >= 0)[..., None, None]
        forecasts = self.flows(foreseen - missed * np.maximum(foreseen - HEAVY_ABOVE, 0))
        return Storm(
            self.flows(known[:, -1]),
            [forecast[..., step:] for step, forecast in zip(decisions, forecasts, strict=True)],
        )

    def _wet_spells(self, rng: np.random.Generator, horizon: int, outlook: Array) -> Array:
        """What to add to each step's moisture so that the first forecast, whose centre is given, has a flood.

        It depends on nothing that this forecast does not know, since floods that were picked by their outcome
        would lie above their forecasts. A spell may come at any time, so that no hour is safe to release in.
        """
        days, length = (np.arange(len(outlook)) - WARM_UP_STEPS) / STEPS_A_DAY, horizon / STEPS_A_DAY
        added = np.zeros(len(days))
        for middle in rng.uniform(0, length - 1, max(1, int(length / DAYS_BETWEEN_SPELLS + rng.random()))):
            bell = np.exp(-(((days - middle) / SPELL_DAYS) ** 2) / 2)
            already = bell @ (outlook.mean(axis=1) + added) / (bell @ bell)
            added += bell * max(0.0, self.climate.spell_moisture - already)
        return added


def _kept(days: float | Array) -> Array:
    return np.asarray(np.exp(-1 / (STEPS_A_DAY * days)))


def _store(inflow: Array, days: float | Array, before: float = 0.0) -> Array:
    """What leaves a linear store that holds its water for `days`. Steps are on the first axis."""
    kept = _kept(days)
    outflow = (1 - kept) * inflow
    outflow[0] += kept * before
    for step in range(1, len(outflow)):
        outflow[step] += kept * outflow[step - 1]
    return outflow


def _hours_apart(basin: Basin) -> Array:
    """The travel time between each two places, down to where their rivers meet, or to their ends."""
    paths = [
        {place.id: 0.0} | {name: hours for name, hours, _ in basin.travel(place)}
        for place in basin.places.values()
    ]

    def apart(one: dict[str, float], other: dict[str, float]) -> float:
        to_ends = max(one.values()) + max(other.values())
        return min((one[name] + other[name] for name in one.keys() & other.keys()), default=to_ends)

    return np.array([[apart(one, other) for other in paths] for one in paths])
