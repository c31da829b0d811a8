"""A flood task, played decision by decision."""

from __future__ import annotations

import math
import pickle
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

import numpy as np

from floodgate.episodes import briefing
from floodgate.episodes.answers import Dams, read_releases
from floodgate.episodes.base import Episode
from floodgate.episodes.flood_view import decision_fields, place_facts, state_fields
from floodgate.episodes.scoring_terms import is_ranked_by_outcome, yardstick_name
from floodgate.episodes.tools import arguments_schema
from scoring.flood import grade_live, lazy_regret, plan_answers
from scoring.reward import Grade
from sim.errors import InputError
from sim.flood.observation import Observation, advance_on_true_flows, observe
from sim.flood.physics import Outcome, hold, simulate
from sim.flood.rules import Violation, breaches, commit_violations, list_violations
from sim.flood.task import FloodTask
from sim.flood.terms import DAM_CURVES, GAUGE_CURVES
from sim.schema import LARGEST, Array, Mode

_MAX_VIOLATIONS_SHOWN = 6


class FloodEpisode(Episode):
    answer_field = "releases_cfs"
    _simulate_help = (
        "Try releases in cfs on the flows you were given: your commit and then, in the same lists, a plan "
        "for the later steps. A list that stops early holds its last release. Returns broken rules, costs, "
        "storage, and gauge flows as step=flow, straight between to within about 3% of their range."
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

    @classmethod
    def start(cls, task: FloodTask, mode: Mode | None, simulations: int) -> Self:
        return cls(task, mode or ("live" if task.live else "plan"), simulations)

    @property
    def is_slow_to_grade(self) -> bool:
        return self.mode == "live" or super().is_slow_to_grade

    def recorded_commit(self, submission: Mapping[str, Any]) -> Any:
        steps = slice(self.state.step, self.state.step + self._commit_steps)
        return {dam: series[steps] for dam, series in submission[self.answer_field].items()}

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
        return briefing.instructions(self.task, self._facts, self.mode)

    def _situation(self) -> str:
        return briefing.situation(self.observe(), self._facts, self.task)

    def _observation(self) -> dict[str, Any]:
        time = self.task.start + timedelta(hours=self.state.step * self.task.step_hours)
        fields = {
            "time": time.isoformat(),
            "task_steps": self.task.steps,
            "yardstick": yardstick_name(self.task, self.mode),
            "ranked_by": "outcome" if is_ranked_by_outcome(self.task, self.mode) else "reward",
            # A copy, as the agent may change it. On rating tables, `deepcopy` is five times slower.
            "places": pickle.loads(pickle.dumps(self._facts)),
        }
        if self.done:
            return fields | state_fields(self.network, self.state)
        observation = self.observe()
        return fields | state_fields(observation.network, self.state) | decision_fields(observation)

    def _commit(self, answer: Any) -> int:
        observation = self.observe()
        commit = read_releases(answer, self._dams, observation.commit_steps)
        violations = commit_violations(self.network, self.state.step, self.state.last_release_cfs, commit)
        if not violations and self.mode == "plan":
            violations = self.plan_breaches(commit)
        if violations:
            raise InputError("; ".join(self._explain(violations)))
        self._commits.append((observation, commit))
        self.state = advance_on_true_flows(self.task, self.state, commit)
        return 1

    def _try_releases(self, releases: Array) -> Outcome:
        """Run releases, to the end of the look-ahead, through each scenario that the agent was given."""
        seen = self.observe()
        return simulate(seen.network, self.state, seen.scenarios, np.array([releases] * len(seen.scenarios)))

    def plan_breaches(self, releases: Array) -> list[Violation]:
        """The storage limits and outlets that a whole plan exceeds. They are rules in plan mode only."""
        excess = breaches(self.network, self._try_releases(releases))
        return list_violations(self.network, {limit: amounts[0] for limit, amounts in excess.items()})

    def _simulate(self, answer: Any) -> dict[str, Any]:
        observation, state = self.observe(), self.state
        network, expected = observation.network, observation.scenarios.expected
        given = read_releases(answer, self._dams, self.task.steps - state.step, may_stop_early=True)
        lengths = (~np.isnan(given)).sum(axis=1).tolist()
        steps = network.steps - state.step
        releases = np.array([hold(row[:length], steps) for row, length in zip(given, lengths, strict=True)])
        if np.abs(releases).max() > LARGEST:
            raise InputError(f"a release is beyond {LARGEST:,} cfs")
        outcome, costed = self._try_releases(releases), network.costed[:, state.step :]
        violations = commit_violations(network, state.step, state.last_release_cfs, releases)
        violations += self.plan_breaches(releases) if self.mode == "plan" else []

        def costs(index: int, curves: tuple[str, ...]) -> dict[str, Any]:
            means = {curve: expected(outcome.costs[curve][:, index].sum(axis=-1)) for curve in curves}
            return {curve: _rounded(mean) for curve, mean in means.items() if mean}

        dams = {
            dam: {
                "lowest_af": _rounded(outcome.storage_af[:, d].min()),
                "highest_af": _rounded(outcome.storage_af[:, d].max()),
                "mean_end_af": _rounded(expected(outcome.storage_af[:, d, -1])),
                **costs(d, DAM_CURVES),
            }
            for d, dam in enumerate(network.dam_ids)
        }
        gauges = {
            gauge: {
                "mean_flow_cfs": _rounded(expected(outcome.flow_cfs[:, g, costed[g]])),
                "scenario_peaks_cfs": _rounded(outcome.flow_cfs[:, g, costed[g]].max(axis=1)),
                **costs(g, GAUGE_CURVES),
            }
            for g, gauge in enumerate(network.gauge_ids)
        }
        return {
            "assumed": self._assumptions(lengths, network.steps),
            "broken_rules": self._explain(violations),
            "mean_cost": _rounded(expected(outcome.cost)),
            "scenario_costs": _rounded(outcome.cost),
            "dams": dams,
            "gauges": gauges,
        }

    def _shortened(self, outcome: dict[str, Any]) -> dict[str, Any]:
        gauges = {
            gauge: fields | {"mean_flow_cfs": briefing.hydrograph(fields["mean_flow_cfs"], self.state.step)}
            for gauge, fields in outcome["gauges"].items()
        }
        return super()._shortened(outcome | {"gauges": gauges})

    def _assumptions(self, lengths: list[int], end: int) -> list[str]:
        """What a simulation that ran to step `end` added to lists of these lengths, or cut from them."""
        now, assumed = self.state.step, []
        held: dict[int, list[str]] = {}
        for dam, length in zip(self.network.dam_ids, lengths, strict=True):
            if now + length < end:
                held.setdefault(now + length, []).append(dam)
        for first, dams in held.items():
            who = "every dam" if len(dams) == len(lengths) else ", ".join(dams)
            assumed.append(f"{who}: the last release is held for steps {first}-{end - 1}")
        if held and now + self._commit_steps < end:
            assumed.append(
                "a grade assumes the best releases after the commit, so plan those to compare commits"
            )
        if end < self.task.steps:
            assumed.append(f"the task ends with the look-ahead, after step {end - 1}")
        return assumed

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
