"""Playing a supply task: the boxes of a day, what they would lead to, and what a planner would have done."""

from __future__ import annotations

from collections.abc import Mapping
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from floodgate.agents.supply import LOOKAHEAD_DAYS, rolling_lp
from floodgate.episodes import SupplyEpisode
from floodgate.plots.flood import SO_FAR
from floodgate.plots.supply import SupplyScene
from floodgate.review.traces import supply_trace
from floodgate.room.forms import Field, Form, Group, check_size, exact, lasting_field
from floodgate.room.views import Effect, Lesson, Table, View
from sim.schema import Array
from sim.supply.physics import SupplyNetwork, WaterBalance, simulate, total_cost
from sim.supply.weather import DEMAND, RAIN
from sim.units import figure, points


def form(episode: SupplyEpisode, typed: Mapping[str, str]) -> Form:
    """A box for each pair of reservoirs. An empty one moves nothing."""
    network, limit = episode.config.network, episode.config.max_transfer_per_pair
    check_size(network.size**2)
    [weather], storage = episode.expected_weather(1), episode.observe().storage
    groups, choice = [], np.zeros((network.size, network.size))
    for i in range(network.size):
        fields = []
        for j in (j for j in range(network.size) if j != i):
            name = f"t{i}-{j}"
            fields.append(Field(name, f"From {i} to {j}", f"to {j}", typed.get(name, ""), 0, limit, 0))
            fields[-1].read(limit)
            choice[i, j] = fields[-1].value
        holds = f"holds {figure(storage[i])} of {figure(network.capacity[i])}"
        expects = f"expects rain of {figure(weather[RAIN, i])} and demand of {figure(weather[DEMAND, i])}"
        groups.append(Group(f"Reservoir {i}", f"{holds}; {expects}", fields, 0, limit))
    prompt = f"Set how much to move each day, up to {exact(limit)} for each pair. An empty box moves nothing."
    days = lasting_field("days", typed, episode.decisions - episode.decision)
    return Form(prompt, groups, choice, days)


def view(episode: SupplyEpisode, choice: Array | None, days: int, settled: Array | None) -> View:
    """The choice for its days, and then the best transfers for a while, all in mean weather.

    A sketch solves nothing new: it follows the choice with the transfers that were best after `settled`.
    """
    task, today, network = episode.task, episode.observe(), episode.config.network
    weather, storage = episode.expected_weather(days + LOOKAHEAD_DAYS), np.array(today.storage)
    nothing = np.zeros((days, network.size, network.size))

    def followed(transfers: Array, basis: Array) -> WaterBalance:
        later = _best_after(network, storage, weather, nothing + basis)
        return simulate(network, storage, np.concatenate([nothing + transfers, later]), weather)

    choice = nothing if choice is None else choice
    ahead, effect = followed(choice, choice if settled is None else settled), None
    if settled is None:
        ends = zip(storage, ahead.storage[days - 1], network.capacity, strict=True)
        effect = Effect(
            float(total_cost(network, ahead)),
            f"This is the cost from today to day {today.day + len(weather) - 1} in mean weather, if every "
            "later transfer is the best one. The real weather will differ, so keep a margin.",
            float(total_cost(network, followed(nothing, nothing))),
            "moving nothing",
            _warnings(network, ahead, today.day),
            Table(
                ["Reservoir", "Now", f"After day {today.day + days - 1}", "Capacity"],
                [[str(index), *map(figure, row)] for index, row in enumerate(ends)],
            ),
        )
    scene = SupplyScene(task, [(SO_FAR, supply_trace(task, episode.submission()))], ahead, days)
    window = episode.decision - LOOKAHEAD_DAYS, episode.decision + len(weather)
    return View(scene, "in a drought" * today.drought_active, effect, window)


@cached(
    LRUCache(32),
    key=lambda network, *arrays: (network.key, *(each.tobytes() for each in arrays)),
    lock=Lock(),
)
def _best_after(network: SupplyNetwork, storage: Array, weather: Array, transfers: Array) -> Array:
    from oracle.supply.plans import best_plan

    if len(transfers) == len(weather):
        return transfers[:0]
    left = simulate(network, storage, transfers, weather).storage[-1]
    return best_plan(network, left, weather[len(transfers) :]).transfers


def _warnings(network: SupplyNetwork, ahead: WaterBalance, today: int) -> list[str]:
    sentences = []
    for what, lost in ("overflow", ahead.overflow), ("run short", ahead.shortage):
        noticed = lost > 1e-6 * network.capacity  # the best transfers fill to the brim, give or take rounding
        for index in np.flatnonzero(noticed.any(axis=0)):
            day, total = today + noticed[:, index].argmax(), figure(lost[:, index].sum())
            sentences.append(f"Reservoir {index} would {what} on day {day}, and by {total} in all.")
    return sentences


def lesson(before: SupplyEpisode, after: SupplyEpisode) -> Lesson:
    """The oracle of a supply task knows the weather, so until the end a planner stands in for it."""
    made = np.array(after.submission()["transfers"][before.decision])
    planned = np.array(rolling_lp(before.observe(), before.config).transfers)
    pairs = np.argwhere(np.maximum(made, planned) > 1e-6 * before.config.max_transfer_per_pair)
    rows = [[f"From {i} to {j}", figure(made[i, j]), figure(planned[i, j])] for i, j in pairs]
    sentences = [
        f"The planner looks {LOOKAHEAD_DAYS} days ahead, knows what you knew, and keeps a margin. The oracle "
        "knows the weather, so its transfers are shown only at the end.",
        *[f"Like you, the planner would have moved nothing on day {before.decision + 1}."] * (not rows),
    ]
    return Lesson(sentences, Table([f"Day {before.decision + 1}", "You", "The planner"], rows))


def rules(episode: SupplyEpisode) -> dict[str, list[str]]:
    config, network = episode.config, episode.config.network
    told = {
        "Each day": [
            "Transfers are cut to what the sender holds and the receiver has room for. Then rain falls, "
            "demand is served, and what passes a capacity overflows."
        ]
    }
    if config.drought_start_day:
        told["The drought"] = [
            f"On days {config.drought_start_day} to {config.drought_end_day}, rain is "
            f"{config.drought_rain_scale:.0%} of the usual, and demand {config.drought_demand_scale:.0%}."
        ]
    for i, prices in enumerate(network.transfer_price):
        moves = [f"{points(price)} to {j}" for j, price in enumerate(prices) if j != i]
        told[f"Reservoir {i}"] = [
            f"A unit short costs {points(network.shortage_price[i])}.",
            f"A unit that overflows costs {points(network.overflow_price[i])}.",
            *[f"Moving a unit costs {', '.join(moves)}."] * bool(moves),
        ]
    return told
