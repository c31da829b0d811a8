"""An agent that knows only its briefing: it rebuilds the problem from the text, and solves it."""

from __future__ import annotations

import json
import re
from typing import Any

import numpy as np

from floodgate.agents import FLOOD_AGENTS
from sim.flood.live import stack_scenarios
from sim.flood.network import Network
from sim.flood.observation import Observation
from sim.flood.physics import State


def answer(briefing: str) -> str:
    observation = read_briefing(briefing)
    return json.dumps(
        {"releases_cfs": observation.network.by_dam(FLOOD_AGENTS["scenario-optimal"](observation))}
    )


def read_briefing(briefing: str) -> Observation:
    instructions, situation = briefing.split("\n\n")
    steps, hours = re.search(r"for (\d+) steps of (\S+) h", instructions).groups()
    first, last = map(int, re.match(r"Commit steps (\d+)-(\d+)", situation).groups())
    titles, series = _series(situation)
    if cut := re.search(r"judged to step (\d+)", situation):
        steps = int(cut[1]) + 1
    dams, gauges, routes = _places(instructions)
    gauges = [gauge for gauge in gauges if gauge["id"] in series]
    ends = {gauge["id"]: first + len(series[gauge["id"]][0]) for gauge in gauges}
    moving = {name: _points(points) for name, points in re.findall(r"(?m)^(L\d+): (.+)", instructions)}
    for place in dams + gauges:
        place |= _curves(place.pop("costs"), moving, ends.get(place["id"], int(steps)))
        if "outlets" in place:
            place["outlets"]["rate"] = place.pop("outlet_cost")[0]["rate"]
    network = Network(
        step_hours=_number(hours),
        steps=int(steps),
        dams=dams,
        gauges=gauges,
        gauge_steps=list(ends.values()),
        routes=[route for route in routes if route["to"] in series],
    )
    now = [re.search(r"holds (\S+), releasing (\S+)\. ", titles[dam]).groups() for dam in network.dam_ids]
    storage, releasing = np.vectorize(_number)(now).T
    peaks = (re.search(r"peaked at (\S+)\. ", titles[gauge]) for gauge in network.gauge_ids)
    past = np.repeat(releasing[:, None], network.memory, axis=1)
    state = State(first, storage, past, np.array([_number(peak[1]) if peak else -np.inf for peak in peaks]))

    # The text's flows include the water already released, which the state above would bring a second time.
    for route in network.routes:
        for lag, weight in enumerate(route.weights):
            series[route.to][:, :lag] -= weight * releasing[network.place[route.source]]
    stated = re.search(r"Probabilities by line: (.+?)\. ", situation)
    flows = stack_scenarios(
        *([series[place] for place in ids] for ids in (network.dam_ids, network.gauge_ids)),
        stated and [float(each) for each in stated[1].split()],
    )
    mode = "plan" if "known exactly" in situation else "live"
    return Observation(mode, network, state, flows, last - first + 1)


def _number(text: str) -> float:
    return float(text[:-1]) * 1000 if text.endswith("k") else float(text)


def _points(text: str) -> list[list[float]]:
    return [[*map(_number, point.split("="))] for point in text.split()]


def _curves(costs: list[str], moving: dict[str, Any], steps: int) -> dict[str, Any]:
    def level(text: str) -> Any:
        if text not in moving:
            return _number(text)
        return np.interp(range(steps), *np.transpose(moving[text])).tolist()

    return {
        f"{name}_cost": [
            {"above" if side == ">" else "below": level(text), "rate": float(rate)}
            for side, text, rate in re.findall(r"([<>])(\S+):(\S+)", hinges)
        ]
        for name, hinges in (curve.split(" ", 1) for curve in costs)
    }


def _places(instructions: str) -> tuple[list[dict[str, Any]], ...]:
    dams, gauges, routes, shared, place = [], [], [], [], {}
    for line in instructions.splitlines():
        if line.startswith("Every dam's costs: "):
            shared = line.split(": ", 1)[1].split("; ")
        elif line.startswith(" costs: "):
            place["costs"] += line.split(": ", 1)[1].split("; ")
        elif gauge := re.match(r"Gauge ([^:]+)", line):
            gauges.append(place := {"id": gauge[1], "costs": []})
        elif dam := re.match(
            r"Dam (.+): release (\S+) to (\S+), ramp \+(\S+) -(\S+) a step, storage (\S+) to ([^,]+)", line
        ):
            names = "release_min_cfs release_max_cfs ramp_up_cfs ramp_down_cfs storage_min_af storage_max_af"
            limits = dict(zip(names.split(), map(_number, dam.groups()[1:]), strict=True))
            dams.append(place := {"id": dam[1], **limits, "costs": [*shared]})
            if outlets := re.search(r", outlets ([^,]+)", line):
                place["outlets"] = {"storage_af_cfs": _points(outlets[1])}
            for to, lag, shares in re.findall(r", to (\S+) in (\d+)(?: \((.+?)\))?", line):
                weights = np.array([0.0] * int(lag) + (shares or "1").split(), float)
                routes.append(
                    {"from": dam[1], "to": to, "weights": (weights / max(1, weights.sum())).tolist()}
                )
    return dams, gauges, routes


def _series(situation: str) -> tuple[dict[str, str], dict[str, Any]]:
    titles, series = {}, {}
    for title, rows in re.findall(r"(?m)^(.+):\n((?:[-\d ]+(?:\n|$))+)", situation):
        place, spans = (
            title.split()[0],
            [[*map(int, s.split("-"))] for s in title.split("steps ")[-1].split("(")[0].split()],
        )
        unit = re.search(r"×(\S+),", title)
        values = np.array([row.split() for row in rows.splitlines()], float) * (
            _number(unit[1]) if unit else 1
        )
        if "mean of" in title:
            values = np.repeat(values, [span[-1] - span[0] + 1 for span in spans], axis=1)
        else:
            given = [step for span in spans for step in range(span[0], span[-1] + 1)]
            values = np.array([np.interp(range(given[0], given[-1] + 1), given, row) for row in values])
        titles[place], series[place] = title, values
    return titles, series
