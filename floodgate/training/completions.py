"""The oracle's answer, written as a model should write it: its reasons, and then round numbers."""

from __future__ import annotations

import json
from collections.abc import Callable

import numpy as np

from floodgate.episodes.outlook import power_of_ten
from floodgate.training.reasons import Optima, reasons
from sim.flood.observation import Observation
from sim.flood.rules import make_legal
from sim.schema import Array

LEAST_REWARD = 0.98
_MAX_DIGITS = 7


def best_reply(observation: Observation, reward: Callable[[Array], float]) -> str:
    optima = Optima(observation)
    releases = _roundest(observation, optima.commit, reward)
    answer: dict[str, float | list[float]] = {}
    for dam, series in observation.network.by_dam(releases).items():
        numbers = [int(each) if each.is_integer() else each for each in series]
        answer[dam] = numbers if len(set(numbers)) > 1 else numbers[0]
    return f"{reasons(observation, optima)}\n{json.dumps({'releases_cfs': answer}, ensure_ascii=False)}"


def _roundest(observation: Observation, best: Array, reward: Callable[[Array], float]) -> Array:
    """The best commit with the fewest digits that still earn `LEAST_REWARD`."""
    network, last = observation.network, observation.state.last_release_cfs
    leading = np.array([[power_of_ten(dam.release_max_cfs)] for dam in network.dams])
    for unit in (leading / 10**digits for digits in range(1, _MAX_DIGITS)):
        # Rounding again clears the binary noise that a unit such as 0.1 leaves.
        candidate: Array = make_legal(network, last, np.round(best / unit) * unit).round(9) + 0.0
        if reward(candidate) >= LEAST_REWARD:
            return candidate
    return make_legal(network, last, best) + 0.0
