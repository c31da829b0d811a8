"""A flood task in an operator's words, as briefly as a good decision allows."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from floodgate.episodes.flood_view import Facts
from floodgate.episodes.outlook import (
    HOLD_COARSENESS,
    SIMULATED_ERROR,
    Summary,
    first_steps_above,
    level_corners,
    power_of_ten,
    summarise,
)
from floodgate.episodes.scoring_terms import is_ranked_by_outcome, yardstick_name, yardstick_words
from sim.flood.curves import Hinge
from sim.flood.network import Network, Route
from sim.flood.observation import Observation
from sim.flood.rules import Violation, tolerance_cfs
from sim.flood.task import FloodTask
from sim.flood.terms import COST_TERMS, DAM_CURVES, GAUGE_CURVES, DamTerms
from sim.schema import Mode

_LIMITS = {
    "release_min_cfs": "releases {amount} cfs less than its minimum of {limit}",
    "release_max_cfs": "releases {amount} cfs more than its maximum of {limit}",
    "ramp_up_cfs": "rises {amount} cfs more than the {limit} allowed in a step",
    "ramp_down_cfs": "falls {amount} cfs more than the {limit} allowed in a step",
    "storage_min_af": "ends {amount} af below its storage limit of {limit}",
    "storage_max_af": "ends {amount} af above its storage limit of {limit}",
    "outlets": "releases {amount} cfs more than its outlets pass at that storage",
}


def instructions(task: FloodTask, facts: Facts, mode: Mode) -> str:
    network = task.network
    used = [name for name in COST_TERMS if any(c for _, _, each, c in network.each_curve() if each == name)]
    shared = [c for c in DAM_CURVES if c in used and len({getattr(dam, c) for dam in network.dams}) == 1]
    costs = _CostWriter(is_end_fixed=mode == "plan" or task.horizon(0) == task.steps)
    lines = [_goal(task, mode), *_conventions(network, used, mode)]
    if shared:
        lines.append(f"Every dam's costs: {costs.of(network.dams[0], shared)}")
    for dam in network.dams:
        about = [
            f"release {_number(dam.release_min_cfs)} to {_number(dam.release_max_cfs)}",
            f"ramp +{_number(dam.ramp_up_cfs)} -{_number(dam.ramp_down_cfs)} a step",
            f"storage {_number(dam.storage_min_af)} to {_number(dam.storage_max_af)}",
            *_flood_pool(facts[dam.id].get("pools_af")),
            *([f"outlets {_points(dam.outlets.storage_af_cfs)}"] if dam.outlets else []),
            *(_route(route) for route in network.routes if route.source == dam.id and any(route.weights)),
        ]
        lines.append(f"Dam {dam.id}: {', '.join(about)}")
        if own := costs.of(dam, [curve for curve in DAM_CURVES if curve not in shared]):
            lines.append(f" costs: {own}")
    for gauge in network.gauges:
        lines.append(
            f"Gauge {gauge.id}: {', '.join(_levels(facts[gauge.id].get('stages_cfs')))}".rstrip(": ")
        )
        if own := costs.of(gauge, GAUGE_CURVES):
            lines.append(f" costs: {own}")
    if costs.moving:
        lines.append("Levels that move, as step=level, straight between:")
        lines += [f"{name}: {points}" for points, name in costs.moving.items()]
    form = json.dumps({"releases_cfs": dict.fromkeys(network.dam_ids, [])}, ensure_ascii=False)  # noqa: RUF024
    lines.append(
        "An illegal or unreadable answer is refused; three in a row end the episode. "
        f"Answer in JSON, in cfs; one number holds for the whole commit: {form.replace('[]', '[...]')}"
    )
    return "\n".join(lines)


def _goal(task: FloodTask, mode: Mode) -> str:
    commit = min(task.commit_steps(mode), task.steps)
    sentences = [
        f"Operate these dams through a flood at least cost, for {task.steps} steps of "
        f"{_number(task.step_hours)} h."
    ]
    if mode == "plan":
        sentences.append(
            f"Commit every dam's {commit} releases at once. Storage must stay within its limits."
        )
    else:
        ahead = task.horizon(0)
        cut = f" and the task ended {ahead} steps after the commit starts" if ahead < task.steps else ""
        sentences += [
            f"Each turn, commit every dam's next {commit} releases; then the real flows come.",
            "A commit is judged by its expected cost over the forecast's scenarios, with the best releases "
            f"after it for each, chosen as if that scenario were then known{cut}.",
        ]
    sentences.append(f"Cost above the best is scored against that of {yardstick_words(task, mode)}.")
    if is_ranked_by_outcome(task, mode):
        sentences.append(
            "But you are ranked by the outcome: the whole task's cost on the real flows, which forecasts "
            "may misjudge."
        )
    return " ".join(sentences)


def _conventions(network: Network, used: list[str], mode: Mode) -> Iterator[str]:
    """How to read the rest. What the task does not use is left out."""
    yield (
        f"Flows are cfs and volumes af; 1 cfs for a step is {network.af_per_cfs:.6g} af; k is 1000. Nothing "
        "spills by itself. Storage is charged at a step's end. After the last step only gauges are charged, "
        "with the last release held until their series end."
    )
    sentences = ['Costs add up: ">x:c" charges c for each unit above x, "<x:c" below.']
    for once, when in (False, "each step"), (True, "once"):
        if words := [COST_TERMS[name].words for name in used if COST_TERMS[name].once == once]:
            sentences.append(f"Charged {when}: {', '.join(words)}.")
    if "peak_cost" in used and mode == "live":
        sentences.append(
            "A peak is the highest flow of all, past ones included, which are shown once charged."
        )
    if "end_storage_cost" in used and any(r.lag and r.to in network.dam_ids for r in network.routes):
        sentences.append("End storage includes water on its way to the lake.")
    yield " ".join(sentences)
    yield '"to g in n (a b)": shares a, b of a release reach g after n, n+1 steps.'
    if any(dam.outlets for dam in network.dams):
        yield (
            '"outlets s=q": they pass q if a step starts at storage s, straight between and flat above; '
            f"more is {'illegal' if mode == 'plan' else 'the outlet cost'}."
        )
    yield (
        "Tables of gauge flow and lake inflow include what dams above have already released, as it arrives, "
        "but nothing released from this commit on. They are rounded to their unit, and otherwise exact."
    )
    if mode == "live":
        yield (
            "Line n of every table is the same scenario; they are equally likely unless stated. Between the "
            'steps given, a flow runs straight, to within the "±".'
        )


class _CostWriter:
    """Writes curves. A level that moves gets a name, so that it is spelt out only once."""

    def __init__(self, is_end_fixed: bool) -> None:
        self._is_end_fixed = is_end_fixed
        self.moving: dict[str, str] = {}
        """Each name, by the text of its level."""

    def of(self, place: object, names: Iterable[str]) -> str:
        return "; ".join(
            " ".join([name.removesuffix("_cost"), *(self._hinge(name, hinge) for hinge in curve)])
            for name in names
            if (curve := getattr(place, name))
        )

    def _hinge(self, name: str, hinge: Hinge) -> str:
        levels = np.atleast_1d(hinge.level)
        if np.ptp(levels) == 0 or (COST_TERMS[name].once and self._is_end_fixed):
            level = _number(levels[-1])
        else:
            level = self.moving.setdefault(_points(level_corners(levels)), f"L{len(self.moving) + 1}")
        return f"{'<>'[hinge.side > 0]}{level}:{hinge.rate:.4g}"


def situation(observation: Observation, facts: Facts, task: FloodTask) -> str:
    network, state = observation.network, observation.state
    last_step = state.step + observation.commit_steps - 1
    outlook = summarise(observation, HOLD_COARSENESS if yardstick_name(task, "live") == "hold" else 1)
    cut = f", judged to step {network.steps - 1}" if network.steps < task.steps else ""
    lines = [f"Commit steps {state.step}-{last_step}{cut}."]
    if (probabilities := observation.scenarios.probabilities) is not None:
        lines[0] += f" Probabilities by line: {' '.join(f'{each:.2g}' for each in probabilities)}."
    if observation.mode == "plan":
        lines[0] += " The flows are known exactly."
    full = [_full_af(dam, facts[dam.id].get("pools_af")) for dam in network.dams]
    filling = first_steps_above(observation, np.array(full))
    for index, dam in enumerate(network.dam_ids):
        # Round more finely than the rules' tolerance, so that a full ramp from the release shown is legal.
        decimals = max(0, -int(np.floor(np.log10(max(tolerance_cfs(network)[index, 0], 1e-9)))))
        storage, release = (
            round(v.item(index), decimals) for v in (state.storage_af, state.last_release_cfs)
        )
        title = f"{dam} holds {_number(storage)}, releasing {_number(release)}."
        if storage <= full[index] and (steps := filling[index]):
            when = f"step{'s' * (min(steps) < max(steps))} {_span(min(steps), max(steps))}"
            title += f" With all releases unchanged it passes {_number(full[index])} at {when}"
            title += f" in {len(steps)} of the lines." if len(observation.scenarios) > 1 else "."
        lines += _series(f"{title} Inflow", outlook[dam])
    for gauge, peak in zip(network.gauges, state.peak_cfs.tolist(), strict=True):
        if gauge.id in outlook:
            has_cost_already = any(peak > hinge.level_at(0) for hinge in gauge.peak_cost)
            title = (
                f"{gauge.id} has peaked at {_number(float(f'{peak:.4g}'))}. Flow"
                if has_cost_already
                else f"{gauge.id} flow"
            )
            lines += _series(title, outlook[gauge.id])
    return "\n".join(lines)


def hydrograph(flows: list[float], first_step: int) -> str:
    return _points(
        (first_step + step, flow) for step, flow in level_corners(np.array(flows), SIMULATED_ERROR)
    )


def violation(network: Network, broken: Violation) -> str:
    dam, name = network.place[broken["dam"]], broken["limit"]
    limit = f"{network.limits[name][dam, 0]:.12g}" if name in network.limits else ""
    what = _LIMITS[name].format(amount=f"{broken['amount']:.7g}", limit=limit)
    return f"at step {broken['step']}, {broken['dam']} {what}"


def _number(value: float) -> str:
    """Write whole thousands as `6k`, which takes fewer tokens. Adding 0.0 turns -0 into 0."""
    return f"{value / 1000:.12g}k" if abs(value) >= 1000 and value % 1000 == 0 else f"{value + 0.0:.12g}"


def _points(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{_number(x)}={_number(y)}" for x, y in points)


def _route(route: Route) -> str:
    first = next(step for step, share in enumerate(route.weights) if share)
    arriving = tuple(route.weights[first : route.lag + 1])
    spread = "" if arriving == (1,) else f" ({' '.join(f'{share:.4g}' for share in arriving)})"
    return f"to {route.to} in {first}{spread}"


def _levels(levels: Any) -> Iterator[str]:
    """List the named levels in a `meta`, skipping whatever is not a number."""
    for name, level in levels.items() if isinstance(levels, dict) else ():
        if isinstance(level, int | float):
            yield f"{name} {_number(level)}"


def _full_af(dam: DamTerms, pools: Any) -> float:
    """The top of the flood pool, or else the storage limit."""
    top = pools.get("flood_top") if isinstance(pools, dict) else None
    if isinstance(top, int | float) and dam.storage_min_af < top < dam.storage_max_af:
        return top
    return dam.storage_max_af


def _flood_pool(pools: Any) -> Iterator[str]:
    ends: list[Any] = (
        [pools.get("flood_bottom"), pools.get("flood_top")] if isinstance(pools, dict) else [None]
    )
    if all(isinstance(end, int | float) for end in ends):
        yield f"flood pool {' to '.join(map(_number, ends))}"


def _series(title: str, summary: Summary) -> list[str]:
    """A heading that says which steps are given, and then a line for each scenario."""
    steps, unit = summary.steps, "" if summary.unit == 1 else f" ×{_number(summary.unit)}"
    if summary.means:
        when = "mean of steps " + " ".join(_span(first, after - 1) for first, after in pairwise(steps))
    else:
        unbroken = sum(step == steps[0] + place for place, step in enumerate(steps))
        when = " ".join(["at steps", _span(steps[0], steps[unbroken - 1]), *map(str, steps[unbroken:])])
        if unbroken < len(steps):
            rounding = max(summary.unit, power_of_ten(summary.error))
            when += f" (±{_number(math.ceil(summary.error / rounding) * rounding)} cfs between)"
    return [f"{title}{unit}, {when}:", *(" ".join(map(str, row)) for row in summary.values)]


def _span(first: int, last: int) -> str:
    return f"{first}-{last}" if last > first else f"{first}"
