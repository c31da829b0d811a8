"""What a task says of itself for people: names, pools, stages, ratings and the labels of its data.

A `meta` may hold anything, so what is absent or malformed is ignored. Without a control flow, a gauge shows
the lowest flow that has a cost, unless its levels move.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from floodgate.basins.sites import STAGES
from floodgate.episodes.flood_view import place_facts
from floodgate.runs.selection import read_provenance
from sim.flood.task import FloodTask
from sim.flood.terms import GAUGE_CURVES
from sim.runs import Provenance
from sim.schema import LARGEST, Array
from sim.tasks import Task


@dataclass(frozen=True, eq=False)
class Place:
    """A dam's lake, in acre-feet, or a gauge, in cfs."""

    id: str
    name: str
    levels: dict[str, float]
    """A lake's pools and limits, or a gauge's flood stages and `control` flow."""
    rating: Array | None
    """Rows of feet and amount, both rising."""

    def feet(self, amounts: Array) -> Array:
        """Elevations or stages. NaN off the ends of the table, which is never extended."""
        if self.rating is None:
            return np.full(np.shape(amounts), np.nan)
        return np.interp(amounts, self.rating[:, 1], self.rating[:, 0], left=np.nan, right=np.nan)


def lakes(task: FloodTask) -> list[Place]:
    facts, places = place_facts(task), []
    for dam in task.dams:
        pools = _levels(facts[dam.id].get("pools_af"), ("guide", "flood_bottom", "flood_top"))
        if "storage_cost" in dam.moving_curves:  # one number for the guide would contradict the costs
            pools.pop("guide", None)
        levels = pools | {"min": dam.storage_min_af, "max": dam.storage_max_af}
        places.append(_place(dam.id, facts[dam.id], levels, "elevation_ft_af"))
    return _told_apart(places)


def gauges(task: FloodTask) -> list[Place]:
    facts, places = place_facts(task), []
    for gauge in task.gauges:
        stated = facts[gauge.id]
        rising = [h for name in GAUGE_CURVES for h in getattr(gauge, name) if h.side > 0 and h.rate]
        priced = [] if any(hinge.moves for hinge in rising) else [hinge.level_at(0) for hinge in rising]
        control = {"control": stated.get("control_cfs", min(priced, default=None))}
        levels = _levels(stated.get("stages_cfs"), STAGES) | _levels(control, ("control",))
        places.append(_place(gauge.id, stated, levels, "rating_ft_cfs"))
    return _told_apart(places)


def names(task: FloodTask) -> dict[str, str]:
    """The name of each dam and gauge, by its id."""
    return {p.id: p.name for p in (*lakes(task), *gauges(task))}


def provenance(task: Task) -> Provenance:
    """Where the task's flows or weather come from."""
    return read_provenance((task.meta or {}).get("provenance"))


def operator(task: FloodTask) -> tuple[str, dict[str, Any]] | None:
    """The releases that come with a task, as a submission, and a name for them that says what they are."""
    stated = (task.meta or {}).get("operator")
    if not isinstance(stated, dict):
        return None
    releases = stated.get("releases_cfs")
    if not isinstance(releases, dict) or not all(
        _is_series(releases.get(dam), task.steps) for dam in task.network.dam_ids
    ):
        return None
    who = {"record": "operator", "rule-curve": "rule curve"}.get(str(stated.get("source")), "stored releases")
    releases = {dam: releases[dam] for dam in task.network.dam_ids}
    return f"{who} ({read_provenance(stated).label})", {"releases_cfs": releases}


def time_label(task: FloodTask, step: int, *, year: bool = False) -> str:
    """When a step begins, in the task's own offset."""
    return written(task.start + timedelta(hours=step * task.step_hours), year=year)


def written(time: datetime, *, year: bool = False) -> str:
    return f"{time.day} {time:%b}{f' {time.year}' * year}, {time:%H:%M}"


def _told_apart(places: list[Place]) -> list[Place]:
    """Places that share a name have their ids after it."""
    counts = Counter(place.name for place in places)
    return [replace(p, name=f"{p.name} ({p.id})") if counts[p.name] > 1 else p for p in places]


def _place(place: str, facts: Mapping[str, Any], levels: dict[str, float], table: str) -> Place:
    rows, rating = facts.get(table), None
    if isinstance(rows, list | tuple) and len(rows) > 1 and all(_is_series(row, 2) for row in rows):
        rating = np.array(rows, float) if (np.diff(rows, axis=0) > 0).all() else None
    return Place(place, str(facts.get("name") or place), levels, rating)


def _levels(stated: Any, known: tuple[str, ...]) -> dict[str, float]:
    levels = stated if isinstance(stated, dict) else {}
    return {name: float(levels[name]) for name in known if is_number(levels.get(name))}


def _is_series(values: Any, length: int) -> bool:
    return isinstance(values, list | tuple) and len(values) == length and all(map(is_number, values))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= LARGEST
