"""A flood's outlook, limits and prices, in words."""

from __future__ import annotations

import numpy as np

from floodgate.episodes import FloodEpisode
from floodgate.plots.flood import Outlook
from floodgate.review import places
from floodgate.room.views import Table
from sim.flood.curves import Curve
from sim.flood.observation import Observation
from sim.flood.rules import Violation, breaches
from sim.flood.task import FloodTask
from sim.flood.terms import COST_TERMS, DAM_CURVES, GAUGE_CURVES
from sim.schema import Flags
from sim.units import Units, figure, units_of

_PLAN_FAULTS = {
    "storage_min_af": "By this step the lake is {} below its lower limit. Release less.",
    "storage_max_af": "By this step the lake is {} above its upper limit. Release more.",
    "outlets": "This is {} more than the outlets can pass at the lake's level by then.",
}
_CROSSINGS = {
    "storage_max_af": "rise above its upper limit",
    "flood_top": "rise above the top of its flood pool",
    "storage_min_af": "fall below its lower limit",
    "outlets": "release more than its outlets can pass",
}


def plan_fault(task: FloodTask, broken: Violation) -> str:
    unit = units_of(task.meta).of_limit(broken["limit"])
    return _PLAN_FAULTS[broken["limit"]].format(f"{figure((broken['amount'] or 0) / unit.size)} {unit.label}")


def basis(task: FloodTask, observation: Observation) -> str:
    if observation.mode == "plan":
        return "This is the whole plan, on the flows that will come."
    count, end = len(observation.scenarios), observation.network.steps
    until = f"until {places.time_label(task, end)}" if end < task.steps else "of the whole flood"
    over = f", on average over {count} scenarios" * (count > 1)
    return f"The grade goes by this cost {until}{over}, with the best releases after this decision."


def warnings(task: FloodTask, ahead: Outlook) -> list[str]:
    """A sentence for each limit that a lake would cross in any scenario."""
    observation, lakes = ahead.observation, places.lakes(task)
    crossed = {limit: amounts > 0 for limit, amounts in breaches(observation.network, ahead.outcome).items()}
    tops = np.array([[lake.levels.get("flood_top", np.inf)] for lake in lakes])
    overfull = crossed["storage_max_af"].any(axis=(0, 2), keepdims=True)
    crossed["flood_top"] = (ahead.outcome.storage_af > tops * (1 + 1e-6)) & ~overfull
    if "outlets" in crossed:  # the releases that are imagined after a commit need not fit the real outlets
        crossed["outlets"] = crossed["outlets"][..., : observation.commit_steps]
    sentences = []
    for limit, what in _CROSSINGS.items():
        for d in np.flatnonzero(crossed[limit].any(axis=(0, 2))) if limit in crossed else ():
            when = crossed[limit][:, d]
            step = int(when.any(axis=0).argmax())
            time = places.time_label(task, observation.state.step + step + 1)
            if when[:, step].all():
                sentences.append(f"{lakes[d].name} would {what} by {time}.")
            else:
                chance = _chance(observation, when.max(axis=1))
                sentences.append(f"{lakes[d].name} could {what} as soon as {time} (chance: {chance}).")
    return sentences


def crests(task: FloodTask, ahead: Outlook) -> Table:
    observation, unit, rows = ahead.observation, units_of(task.meta).flow, []
    for gauge, crest in zip(places.gauges(task), np.nanmax(ahead.flow_cfs, axis=2).T, strict=True):
        control = gauge.levels.get("control", np.nan)
        # The best releases often hold a gauge at its control flow, give or take the solver's rounding.
        above = "–" if np.isnan(control) else _chance(observation, crest > control * (1 + 1e-6))
        mean = float(observation.scenarios.expected(crest))
        rows.append([gauge.name, figure(mean / unit.size), figure(control / unit.size), above])
    return Table([f"Flow, {unit.label}", "Crest ahead", "Control", "Chance above"], rows)


def _chance(observation: Observation, happens: Flags) -> str:
    chance = observation.scenarios.shares @ happens
    return "under 1%" if 0 < chance < 0.01 else f"{chance:.0%}"


def rules(episode: FloodEpisode) -> dict[str, list[str]]:
    """By the name of each dam and gauge: its limits, and then its prices as far as the look-ahead."""
    task, network = episode.task, episode.observe().network
    units, names = units_of(task.meta), places.names(task)
    told = {
        "Prices": ["Each is paid on the amount beyond its level. Where levels overlap, the prices add up."]
    }
    for dam in task.dams:
        low, high = (figure(each / units.volume.size) for each in (dam.storage_min_af, dam.storage_max_af))
        told.setdefault(names[dam.id], []).append(
            f"The lake's limits are {low} and {high} {units.volume.label}."
        )
    for these, curves in (network.dams, DAM_CURVES), (network.gauges, GAUGE_CURVES):
        for place in these:  # a dam and a gauge may share a name
            prices = [_prices(name, getattr(place, name), units) for name in curves if getattr(place, name)]
            told.setdefault(names[place.id], []).extend(prices)
    return told


def _prices(name: str, curve: Curve, units: Units) -> str:
    term, prices = COST_TERMS[name], []
    unit = units.like(term.unit)
    for hinge in curve:
        low, high = (figure(end(hinge.level) / unit.size) for end in (np.min, np.max))
        level = low if low == high else f"a level that moves between {low} and {high}"
        prices.append(f"{figure(hinge.rate * unit.size)} {hinge.side_name} {level}")
    each = unit.label if term.once else f"{unit.label} a step"
    return f"{term.words.capitalize()}, in points per {each}: {'; '.join(prices)}."
