"""Why the best commit is best, in a few sentences. Each figure is a difference between two optima."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from floodgate.agents.flood import hold
from floodgate.episodes.outlook import power_of_ten
from oracle.errors import InfeasibleError
from oracle.flood.decision import two_stage_optimum
from oracle.flood.fast.spillways import minimise_exactly
from oracle.flood.fast.stage import expected_cost, stage_of
from oracle.threshold import is_negligible
from sim.flood.observation import Observation
from sim.schema import Array

_MAX_GAUGES_NAMED = 3


class Optima:
    """An observation's best commit, and what a change would add to its least expected cost.

    A dual would be quicker. But an optimum often sits on a kink, where a dual may be either side's slope.
    """

    def __init__(self, observation: Observation) -> None:
        self._stage = stage_of(observation)
        self._best = two_stage_optimum(self._stage, observation)
        self._least = expected_cost(self._stage, observation, self._best.objective)
        self.commit = self._stage.read(self._best.values, "release")[0, :, : observation.commit_steps]

    def rise(self, changed: Observation, commit: Array | None = None) -> float:
        """Infinite if a plan could then not keep the limits."""
        stage = stage_of(changed)
        start = self._best.basis if stage is self._stage else None
        try:
            optimum = minimise_exactly(stage, changed, stage.two_stage_bounds(changed, commit), start)
        except InfeasibleError:
            return np.inf
        rise = expected_cost(stage, changed, optimum.objective) - self._least
        return 0.0 if is_negligible(abs(rise), self._least) else rise


def reasons(observation: Observation, optima: Optima) -> str:
    # A little water: about a hundredth of what the largest dam can release.
    cfs = power_of_ten(observation.network.limits["release_max_cfs"].max() / 30)
    af = power_of_ten(10 * cfs * observation.network.af_per_cfs)
    held = f"Holding the gates would {_effect(optima.rise(observation, hold(observation)))}."
    return " ".join([*_gauges(observation, optima, cfs), _lakes(observation, optima, af), held])


def _gauges(observation: Observation, optima: Optima, cfs: float) -> list[str]:
    """A gauge binds if more flow would cost something while this commit's water passes it."""
    network, scenarios, now = observation.network, observation.scenarios, observation.state.step
    binding = []
    for index, gauge in enumerate(network.gauge_ids):
        lags = [lag for route in network.routes_to[gauge] for lag, share in enumerate(route.weights) if share]
        end = min(max(lags, default=0) + observation.commit_steps, network.gauge_steps[index] - now)
        if not lags or min(lags) >= end:
            continue
        local = scenarios.local_cfs.copy()
        local[:, index, min(lags) : end] += cfs
        if (rise := optima.rise(replace(observation, scenarios=replace(scenarios, local_cfs=local)))) > 0:
            more = f"{_figure(cfs)} cfs more at steps {now + min(lags)}-{now + end - 1}"
            binding.append((rise, f"{gauge} binds: {more} would {_effect(rise)}."))
    named = sorted(binding, key=lambda each: -each[0])[:_MAX_GAUGES_NAMED]
    return [sentence for _, sentence in named] or ["No gauge binds while this water passes."]


def _lakes(observation: Observation, optima: Optima, af: float) -> str:
    state, dams = observation.state, observation.network.dam_ids
    fuller = (replace(state, storage_af=state.storage_af + extra) for extra in af * np.eye(len(dams)))
    effects = (_effect(optima.rise(replace(observation, state=each))) for each in fuller)
    clauses = (f"in {dam} would {effect}" for dam, effect in zip(dams, effects, strict=True))
    return f"{_figure(af)} af more {'; '.join(clauses)}."


def _effect(rise: float) -> str:
    if np.isinf(rise):
        return "break a limit"
    return f"{'save' if rise < 0 else 'cost'} {_figure(abs(rise)) if rise else 'nothing'}"


def _figure(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")
