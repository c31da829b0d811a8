"""A flood task in an operator's words, as briefly as a good decision allows."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from floodgate.episodes.outlook import Summary, summarise
from sim.flood.curves import Curve
from sim.flood.network import Network, Route
from sim.flood.observation import Observation
from sim.flood.rules import Violation, tolerance_cfs
from sim.flood.terms import DAM_CURVES, GAUGE_CURVES
from sim.schema import Mode

_GOAL = {
    "live": "Each turn, commit every dam's next {commit} releases; then the real flows come. A commit is "
    "judged by its mean cost over the forecast's equally likely scenarios, with the best releases after it.",
    "plan": "Commit every dam's {commit} releases at once. Storage must stay within its limits.",
}
_CURVES = {
    "storage_cost": ("storage", "storage each step"),
    "end_storage_cost": ("end", "storage at the end"),
    "release_cost": ("release", "each release"),
    "change_cost": ("change", "each change of release"),
    "flow_cost": ("flow", "flow each step"),
    "peak_cost": ("peak", "the peak flow"),
}
_LIMITS = {
    "release_min_cfs": "releases {amount} cfs less than its minimum of {limit}",
    "release_max_cfs": "releases {amount} cfs more than its maximum of {limit}",
    "ramp_up_cfs": "rises {amount} cfs more than the {limit} allowed in a step",
    "ramp_down_cfs": "falls {amount} cfs more than the {limit} allowed in a step",
    "storage_min_af": "ends {amount} af below its storage limit of {limit}",
    "storage_max_af": "ends {amount} af above its storage limit of {limit}",
}


def instructions(network: Network, facts: Mapping[str, Mapping[str, Any]], mode: Mode, commit: int) -> str:
    places = (*network.dams, *network.gauges)
    used = [curve for curve in _CURVES if any(getattr(place, curve, ()) for place in places)]
    shared = [c for c in DAM_CURVES if c in used and len({getattr(dam, c) for dam in network.dams}) == 1]
    lines = [
        f"Operate these dams through a flood at least cost, for {network.steps} steps of "
        f"{_number(network.step_hours)} h. {_GOAL[mode].format(commit=min(commit, network.steps))}",
        f"Flows are cfs and volumes af; 1 cfs for a step is {network.af_per_cfs:.6g} af; k is 1000. Nothing "
        "spills by itself. The last release is held until the gauges' series end.",
        'Costs add up: ">x:c" charges c for each unit above x, "<x:c" below. They apply to '
        f"{', '.join(_CURVES[curve][1] for curve in used)}.",
        '"to g in n (a b)": shares a, b of a release reach g after n, n+1 steps.',
    ]
    if shared:
        lines.append(f"Every dam's costs: {_costs(network.dams[0], shared)}")
    for dam in network.dams:
        about = [
            f"release {_number(dam.release_min_cfs)} to {_number(dam.release_max_cfs)}",
            f"ramp +{_number(dam.ramp_up_cfs)} -{_number(dam.ramp_down_cfs)} a step",
            f"storage {_number(dam.storage_min_af)} to {_number(dam.storage_max_af)}",
            *_pools(facts[dam.id].get("pools_af")),
            *(_route(route) for route in network.routes if route.source == dam.id and any(route.weights)),
        ]
        lines.append(f"Dam {dam.id}: {', '.join(about)}")
        if costs := _costs(dam, [curve for curve in DAM_CURVES if curve not in shared]):
            lines.append(f" costs: {costs}")
    for gauge in network.gauges:
        lines.append(
            f"Gauge {gauge.id}: {', '.join(_levels(facts[gauge.id].get('stages_cfs')))}".rstrip(": ")
        )
        if costs := _costs(gauge, list(GAUGE_CURVES)):
            lines.append(f" costs: {costs}")
    form = json.dumps({"releases_cfs": dict.fromkeys(network.dam_ids, [])}, ensure_ascii=False)  # noqa: RUF024
    lines.append(
        f"Answer in JSON, in cfs; one number holds for the whole commit: {form.replace('[]', '[...]')}"
    )
    return "\n".join(lines)


def situation(observation: Observation) -> str:
    network, state = observation.network, observation.state
    last_step = state.step + observation.commit_steps - 1
    outlook = summarise(observation)
    layout = (
        "a scenario to a line, straight between steps" if len(observation.scenarios) > 1 else "known exactly"
    )
    lines = [f"Commit steps {state.step}-{last_step}. Flows if nothing more were released, {layout}:"]
    for index, dam in enumerate(network.dam_ids):
        # Round more finely than the rules' tolerance, so that a full ramp from the release shown is legal.
        decimals = max(0, -int(np.floor(np.log10(max(tolerance_cfs(network)[index, 0], 1e-9)))))
        storage, release = (
            round(v.item(index), decimals) for v in (state.storage_af, state.last_release_cfs)
        )
        lines += _series(
            f"{dam} holds {_number(storage)}, releasing {_number(release)}. Inflow", outlook[dam]
        )
    for gauge, peak in zip(network.gauges, state.peak_cfs.tolist(), strict=True):
        if gauge.id in outlook:
            has_cost_already = any(peak > hinge.level for hinge in gauge.peak_cost)
            title = (
                f"{gauge.id} has peaked at {_number(float(f'{peak:.4g}'))}. Flow"
                if has_cost_already
                else f"{gauge.id} flow"
            )
            lines += _series(title, outlook[gauge.id])
    return "\n".join(lines)


def violation(network: Network, broken: Violation) -> str:
    limit = getattr(network.dams[network.place[broken["dam"]]], broken["limit"])
    what = _LIMITS[broken["limit"]].format(amount=f"{broken['amount']:.7g}", limit=f"{limit:.12g}")
    return f"at step {broken['step']}, {broken['dam']} {what}"


def _number(value: float) -> str:
    """Write whole thousands as `6k`, which takes fewer tokens. Adding 0.0 turns -0 into 0."""
    return f"{value / 1000:.12g}k" if abs(value) >= 1000 and value % 1000 == 0 else f"{value + 0.0:.12g}"


def _costs(place: object, curves: list[str]) -> str:
    def hinges(curve: Curve) -> str:
        return " ".join(f"{'<>'[hinge.side > 0]}{_number(hinge.level)}:{hinge.rate:.4g}" for hinge in curve)

    return "; ".join(f"{_CURVES[c][0]} {hinges(getattr(place, c))}" for c in curves if getattr(place, c))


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


def _pools(pools: Any) -> Iterator[str]:
    if isinstance(pools, dict):
        yield from _levels({"guide": pools.get("guide")})
        if all(isinstance(pools.get(end), int | float) for end in ("flood_bottom", "flood_top")):
            yield f"flood pool {_number(pools['flood_bottom'])} to {_number(pools['flood_top'])}"


def _series(title: str, summary: Summary) -> list[str]:
    """A heading that says which steps are given, and then a line for each scenario."""
    steps, unit = summary.steps, "" if summary.unit == 1 else f" ×{_number(summary.unit)}"
    if steps == list(range(steps[0], steps[-1] + 1)) and not summary.means:
        when = f"at steps {steps[0]}-{steps[-1]}"
    elif summary.means:
        when = "mean of steps " + " ".join(
            f"{a}-{b - 1}" if b - a > 1 else f"{a}" for a, b in pairwise(steps)
        )
    else:
        when = f"at steps {' '.join(map(str, steps))}"
    return [f"{title}{unit}, {when}:", *(" ".join(map(str, row)) for row in summary.values)]
