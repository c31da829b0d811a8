"""A flood task, played decision by decision."""

from __future__ import annotations

import math
import pickle
from datetime import timedelta
from typing import Any

import numpy as np

from floodgate.episodes import briefing
from floodgate.episodes.answers import Dams, read_releases
from floodgate.episodes.base import Episode
from floodgate.episodes.flood_view import decision_fields, place_facts, state_fields
from floodgate.episodes.tools import arguments_schema
from scoring.flood import grade_live, lazy_regret, plan_answers
from scoring.reward import Grade
from sim.errors import InputError
from sim.flood.observation import Observation, advance_on_true_flows, observe
from sim.flood.physics import Outcome, simulate
from sim.flood.rules import Violation, commit_violations, list_violations, storage_excess
from sim.flood.task import FloodTask
from sim.flood.terms import DAM_CURVES, GAUGE_CURVES
from sim.schema import LARGEST, Array, Mode

_MAX_VIOLATIONS_SHOWN = 6


class FloodEpisode(Episode):
    answer_field = "releases_cfs"
    _simulate_help = (
        "Try releases in cfs, from now to as far ahead as you like (the last is held), on the flows you were "
        "given. Returns broken rules, costs, storage and gauge flows."
    )
    task: FloodTask

    def __init__(self, task: FloodTask, mode: Mode, simulations: int) -> None:
        self._commit_steps = task.commit_steps(mode)
        super().__init__(task, mode, math.ceil(task.steps / self._commit_steps), simulations)
        try:
            lazy_regret(task) if mode == "live" else plan_answers(task)
        except InputError:
            # The oracle's own reason is withheld, because it would reveal the true flows.
            raise InputError(
                f"{task.id!r} cannot be played in {mode} mode; `floodgate solve` says why"
            ) from None
        self.network, self.state, self._facts = task.network, task.initial_state, place_facts(task)
        self._dams = Dams.of(task)
        self._commits: list[tuple[Observation, Array]] = []
        self._regrets: list[float] = []

    def observe(self) -> Observation:
        """The decision at hand, as arrays."""
        self._check_not_over()
        return observe(self.task, self.mode, self.state)

    def regrets(self) -> list[float]:
        """The regret of each accepted commit so far: a training signal, which no observation holds."""
        from oracle.flood.decision import value_commit

        self._regrets += [value_commit(*each).regret for each in self._commits[len(self._regrets) :]]
        return list(self._regrets)

    def tool_schema(self) -> dict[str, Any]:
        return arguments_schema(self.answer_field, self.network.dam_ids)

    def instructions(self) -> str:
        return briefing.instructions(self.network, self._facts, self.mode, self._commit_steps)

    def _situation(self) -> str:
        return briefing.situation(self.observe())

    def _observation(self) -> dict[str, Any]:
        time = self.task.start + timedelta(hours=self.state.step * self.task.step_hours)
        # A copy, as the agent may change it. On rating tables, `deepcopy` is five times slower.
        fields = {"time": time.isoformat(), "places": pickle.loads(pickle.dumps(self._facts))}
        return (
            fields
            | state_fields(self.network, self.state)
            | ({} if self.done else decision_fields(self.observe()))
        )

    def _commit(self, answer: Any) -> None:
        observation = self.observe()
        commit = read_releases(answer, self._dams, observation.commit_steps)
        violations = commit_violations(self.network, self.state.step, self.state.last_release_cfs, commit)
        if not violations and self.mode == "plan":
            violations = self._storage_violations(self.try_releases(commit))
        if violations:
            raise InputError("; ".join(self._explain(violations)))
        self._commits.append((observation, commit))
        self.state = advance_on_true_flows(self.task, self.state, commit)

    def try_releases(self, releases: Array) -> Outcome:
        """Run releases for all the remaining steps through each scenario that the agent was given."""
        scenarios = self.observe().scenarios
        return simulate(self.network, self.state, scenarios, np.array([releases] * len(scenarios)))

    def _simulate(self, answer: Any) -> dict[str, Any]:
        network, state = self.network, self.state
        releases = read_releases(answer, self._dams, network.steps - state.step, may_stop_early=True)
        if np.abs(releases).max() > LARGEST:
            raise InputError(f"a release is beyond {LARGEST:,} cfs")
        outcome, costed = self.try_releases(releases), network.costed[:, state.step :]
        violations = commit_violations(network, state.step, state.last_release_cfs, releases)
        violations += self._storage_violations(outcome) if self.mode == "plan" else []

        def costs(index: int, curves: tuple[str, ...]) -> dict[str, Any]:
            means = {curve: outcome.costs[curve][:, index].sum(axis=-1).mean() for curve in curves}
            return {curve: _rounded(mean) for curve, mean in means.items() if mean}

        dams = {
            dam: {
                "lowest_af": _rounded(outcome.storage_af[:, d].min()),
                "highest_af": _rounded(outcome.storage_af[:, d].max()),
                "mean_end_af": _rounded(outcome.storage_af[:, d, -1].mean()),
                **costs(d, DAM_CURVES),
            }
            for d, dam in enumerate(network.dam_ids)
        }
        gauges = {
            gauge: {
                "mean_flow_cfs": _rounded(outcome.flow_cfs[:, g, costed[g]].mean(axis=0)),
                "scenario_peaks_cfs": _rounded(outcome.flow_cfs[:, g, costed[g]].max(axis=1)),
                **costs(g, GAUGE_CURVES),
            }
            for g, gauge in enumerate(network.gauge_ids)
        }
        return {
            "broken_rules": self._explain(violations),
            "mean_cost": _rounded(outcome.cost.mean()),
            "scenario_costs": _rounded(outcome.cost),
            "dams": dams,
            "gauges": gauges,
        }

    def _storage_violations(self, outcome: Outcome) -> list[Violation]:
        return list_violations(self.network, storage_excess(self.network, outcome.storage_af[0]))

    def _explain(self, violations: list[Violation]) -> list[str]:
        """Describe the first step at which each dam breaks each limit, and count the rest."""
        first: dict[tuple[str, str], Violation] = {}
        for violation in violations:
            first.setdefault((violation["dam"], violation["limit"]), violation)
        shown = [
            briefing.violation(self.network, each) for each in list(first.values())[:_MAX_VIOLATIONS_SHOWN]
        ]
        return shown + [f"and {len(violations) - len(shown)} more"] * (len(violations) > len(shown))

    def _releases(self) -> Array:
        return np.hstack([np.empty((len(self.network.dams), 0)), *(commit for _, commit in self._commits)])

    def _made(self) -> dict[str, list[float]]:
        return self.network.by_dam(self._releases())

    def _grade(self) -> Grade:
        if self.mode == "plan":
            return super()._grade()
        padding = (0, 0), (0, self.task.steps - self.state.step)
        return grade_live(
            self.task, np.pad(self._releases(), padding, constant_values=np.nan), None, self.regrets()
        )


def _rounded(values: Any) -> Any:
    """Round to whole numbers, which take the fewest tokens, but keep three digits of small values."""
    if np.ndim(values):
        return [_rounded(value) for value in values.tolist()]
    return round(float(values)) if abs(values) >= 100 else float(f"{values:.3g}")
