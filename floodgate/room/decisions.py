"""One decision as its player sees it: the past, the forecast, and what a choice would do."""

from __future__ import annotations

from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from floodgate.agents.flood import hold
from floodgate.episodes import FloodEpisode, SupplyEpisode
from floodgate.plots import flood, supply
from floodgate.plots.river import river_panel
from floodgate.review import places
from floodgate.review.traces import read_releases, supply_trace
from floodgate.room.pages import Visit, charts, image
from sim.flood.task import FloodTask
from sim.schema import Array
from sim.supply.physics import simulate, total_cost
from sim.supply.weather import DEMAND, RAIN


def flood_view(episode: FloodEpisode, visit: Visit, choice: Array | None, repeats: int) -> dict[str, Any]:
    task, observation = episode.task, episode.observe()
    held = flood.outlook(observation, hold(observation))
    ahead = held if choice is None else flood.outlook(observation, choice)
    scene = flood.FloodScene.of_decision(task, read_releases(task, episode.submission()), ahead)
    crests = np.nanmax(ahead.trace.flow_cfs, axis=2)
    gauges = [
        {
            "name": gauge.name,
            "control": gauge.levels.get("control"),
            "mean": observation.scenarios.expected(crest),
            "most": crest.max(),
        }
        for gauge, crest in zip(places.gauges(task), crests.T, strict=True)
    ]
    time = places.time_of(task, episode.state.step)
    return charts(scene, visit) | {
        "when": f"{time.day} {time:%b %Y, %H:%M}",
        "hours": observation.commit_steps * task.step_hours,
        "scenarios": len(observation.scenarios),
        "dams": [lake.name for lake in places.lakes(task)],
        "gauges": gauges,
        "river": _river(task),
        "cost": ahead.cost,
        "lazy_cost": held.cost,
    }


@cached(LRUCache(64), key=lambda task: (task.network.digest, *places.names(task).values()), lock=Lock())
def _river(task: FloodTask) -> dict[str, Any]:
    return image(river_panel(task))


def supply_view(episode: SupplyEpisode, visit: Visit, choice: Array | None, days: int) -> dict[str, Any]:
    task, today, network = episode.task, episode.observe(), episode.config.network
    mean, storage = episode.expected_weather(days), np.array(today.storage)
    nothing = np.zeros((days, network.size, network.size))
    lazy = simulate(network, storage, nothing, mean)
    ahead = lazy if choice is None else simulate(network, storage, nothing + choice, mean)
    scene = supply.SupplyScene(task, [(flood.SO_FAR, supply_trace(task, episode.submission()))], ahead)
    columns = storage, network.capacity, mean[0, RAIN], mean[0, DEMAND], ahead.storage[-1]
    return charts(scene, visit) | {
        "when": "in a drought" if today.drought_active else "",
        "days": days,
        "river": None,
        "dams": [],
        "reservoirs": np.transpose(columns).tolist(),
        "config": episode.config,
        "cost": float(total_cost(network, ahead)),
        "lazy_cost": float(total_cost(network, lazy)),
    }
