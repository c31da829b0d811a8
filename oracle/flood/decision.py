"""The best commit for an observation, and what any other commit loses against it."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from oracle.errors import InfeasibleError
from oracle.flood.fast.spillways import minimise_exactly
from oracle.flood.fast.stage import Stage, expected_cost, stage_of
from oracle.flood.fast.warm import WARM_STARTS, Situation, Solved
from oracle.flood.fast.working import first_vertex, solve
from oracle.highs import Basis, Optimum, basis_of, minimise
from sim.flood.observation import Observation
from sim.flood.rules import holding, make_legal
from sim.schema import Array


class BestCommit(NamedTuple):
    value: float
    """The expected cost of the whole horizon."""
    commit: Array


class Valuation(NamedTuple):
    value: float
    """The expected cost of the whole horizon, given the commit and the best releases after it."""
    least: float
    """The same for the best commit."""

    @property
    def regret(self) -> float:
        return max(0.0, self.value - self.least)


def best_decision(observation: Observation, *, exact: bool = False) -> BestCommit:
    """With `exact`, even a live observation's later releases answer to the real outlet tables."""
    stage = stage_of(observation, exact=exact)
    optimum = two_stage_optimum(stage, observation)
    commit = stage.read(optimum.values, "release")[0, :, : observation.commit_steps]
    # The solver's rounding may leave it just outside a limit.
    commit = make_legal(observation.network, observation.state.last_release_cfs, commit)
    return BestCommit(expected_cost(stage, observation, optimum.objective), commit + 0.0)


def best_after(observation: Observation, commit: Array) -> tuple[float, Array]:
    """The expected cost given a live commit, and the best releases from it on, `(scenario, dam, step)`."""
    stage = stage_of(observation)
    given = solve_in_turn(stage, observation, commit)
    releases = stage.read(stage.join([each.values for each in given]), "release")
    return expected_cost(stage, observation, stage.total(given)), releases + 0.0


def two_stage_optimum(stage: Stage, observation: Observation) -> Optimum:
    """Solve over every commit. It starts from no earlier solve, so ties always fall the same way."""
    start = None
    if len(observation.scenarios) > 1 and not stage.layout.structure.kinks:
        held = holding(observation.network, observation.state, observation.commit_steps)
        with suppress(InfeasibleError):  # holding is only a start, and need not be legal
            start = _stacked(stage, solve_in_turn(stage, observation, held))
    return minimise_exactly(stage, observation, stage.two_stage_bounds(observation), start)


def value_commit(observation: Observation, commit: Array, *, warm: bool = True) -> Valuation:
    """Value a commit beside the best one. Without `warm`, even the last digit is free of earlier solves."""
    stage = stage_of(observation)
    if observation.mode == "plan":
        optimum = minimise_exactly(stage, observation, stage.two_stage_bounds(observation, commit))
        totals = [optimum.objective, two_stage_optimum(stage, observation).objective]
    elif warm:
        totals = _from_earlier_solves(stage, observation, commit)
    else:
        given = solve_in_turn(stage, observation, commit)
        best = minimise(stage.two_stage, stage.two_stage_bounds(observation), _stacked(stage, given))
        totals = [stage.total(given), best.objective]
    return Valuation(*(expected_cost(stage, observation, total) for total in totals))


def _from_earlier_solves(stage: Stage, observation: Observation, commit: Array) -> list[float]:
    """The objectives for the commit and for the best one, each from the nearest solve that is remembered."""
    situation = Situation.of(observation, commit)
    bounds = stage.two_stage_bounds(observation)
    if known := WARM_STARTS.nearest(situation):
        before, after, working = known
        if (after.situation.state, after.situation.commit) == (situation.state, situation.commit):
            return [after.given.objective, after.best.objective]  # a replay agrees to the last digit
        given, working, _ = solve(stage, stage.committed(bounds, observation, commit), after.given, working)
        best, same = before.best, before.situation.state == situation.state  # as at every first decision
    else:
        given, working = first_vertex(stage, bounds, solve_in_turn(stage, observation, commit))
        best, same = given, False
    if not same:
        best, working, _ = solve(stage, bounds, best, working)
    WARM_STARTS.keep(Solved(situation, best, given), working)
    return [given.objective, best.objective]


def _stacked(stage: Stage, given: list[Optimum]) -> Basis:
    """Given a commit, the scenarios are small separate LPs, whose bases are a good start for the whole."""
    return basis_of(stage.stack(given), *stage.two_stage.matrix.shape)


def solve_in_turn(stage: Stage, observation: Observation, commit: Array) -> list[Optimum]:
    """Solve the wettest scenario from cold, and then whichever is most like one that is solved, from that."""
    bounds, scenarios = stage.scenario_bounds(observation, commit), observation.scenarios
    flows = np.hstack([each.reshape(len(bounds), -1) for each in (scenarios.inflow_cfs, scenarios.local_cfs)])
    solved: dict[int, Optimum] = {}
    apart, alike = np.full(len(bounds), np.inf), np.zeros(len(bounds), int)
    while waiting := [index for index in range(len(bounds)) if index not in solved]:
        index = min(waiting, key=apart.item) if solved else int(flows.sum(axis=1).argmax())
        start = solved[alike[index]].basis if solved else None
        solved[index] = minimise(stage.scenario, bounds[index], start, list_basic=True, warm=True)
        from_this = np.abs(flows - flows[index]).sum(axis=1)
        apart, alike = np.minimum(apart, from_this), np.where(from_this < apart, index, alike)
    return [solved[index] for index in range(len(bounds))]
