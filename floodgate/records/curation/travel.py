"""Travel times from a record: the delay at which a dam's gate changes show downstream.

Rain makes all of a basin's flows rise together, whatever the travel time, so it is the sharp changes that
are compared: a gate's move has them, and a flood wave has not.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.sites import BasinDam, Site
from floodgate.records.curation.water import Water
from sim.schema import Array

MAX_HOURS = 120  # the longest travel time that is tried for one reach
# About a hundred delays are tried, and none of them reaches this many standard errors by chance.
MIN_STANDARD_ERRORS = 6.0
MIN_CORRELATION = 0.25  # in a long record, rain alone makes a weaker one significant
_ROUNDS = 3  # reaches that meet at one place are fitted in turn, this many times


class Fit(NamedTuple):
    place: str
    given_hours: float
    hours: float | None
    """The fitted time, or None if the record does not show one."""
    correlation: float


def fit_travel(water: Water) -> list[Fit]:
    """Fit the travel time of each reach that ends where the flow was measured, upstream first."""
    basin, step = water.basin, water.network.step_hours
    hours = {place.id: place.travel_hours for place in basin.places.values()}
    moves = {dam.id: _changes(water.values(dam.id, "release_cfs")) for dam in basin.dams}
    fits: dict[str, Fit] = {}

    def leaving(place: Site) -> list[tuple[str, float]]:
        """The dams whose releases leave a place, with the hours that they took to get there."""
        if isinstance(place, BasinDam):
            return [(place.id, 0)]
        return [(dam, so_far + hours[p.id]) for p in _feeders(basin, place) for dam, so_far in leaving(p)]

    def signal(place: Site, delay: float) -> Array:
        """The gate changes that leave a place, as they would be seen `delay` hours later."""
        waves = [_delayed(moves[dam], round((so_far + delay) / step)) for dam, so_far in leaving(place)]
        return sum(waves, np.zeros(water.steps))

    for target in sorted(basin.places.values(), key=lambda place: -len(list(basin.travel(place)))):
        seen, feeders = _changes(water.totals[target.id]), _feeders(basin, target)
        for place in feeders * _ROUNDS:
            others = sum(signal(other, hours[other.id]) for other in feeders if other is not place)
            rest, own = np.where(seen != 0, seen - others, 0), signal(place, 0)
            scores = np.array([_delayed(own, lag) @ rest for lag in range(round(MAX_HOURS / step) + 1)])
            scores /= np.linalg.norm(own) * np.linalg.norm(rest) or 1
            threshold = max(MIN_CORRELATION, MIN_STANDARD_ERRORS / np.sqrt(np.count_nonzero(seen) or 1))
            best, shown = float(scores.argmax() * step), scores.max() >= threshold
            # A fit in whole steps cannot better a given time that lies within half a step of it.
            found = place.travel_hours if abs(best - place.travel_hours) <= step / 2 else best
            hours[place.id] = found if shown else place.travel_hours
            fits[place.id] = Fit(place.id, place.travel_hours, found if shown else None, float(scores.max()))
    return list(fits.values())


def with_travel(basin: Basin, fits: list[Fit]) -> Basin:
    hours = {fit.place: fit.hours for fit in fits if fit.hours is not None}

    def refitted(place: Site) -> Site:
        travel = hours.get(place.id, place.travel_hours)
        return place.model_copy(
            update={"travel_hours": travel, "spread_hours": min(place.spread_hours, travel)}
        )

    return basin.with_places(map(refitted, basin.places.values()))


def _feeders(basin: Basin, place: Site) -> list[Site]:
    return [each for each in basin.places.values() if each.flows_into == place.id]


def _changes(flow: Array) -> Array:
    """Return the change from each step to the next, or 0 where it is unknown."""
    return np.nan_to_num(np.diff(flow, prepend=np.nan))


def _delayed(series: Array, steps: int) -> Array:
    return np.concatenate([np.zeros(steps), series])[: len(series)]
