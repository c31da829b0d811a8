"""The guided first flood: one made-up dam above one town, and a tip for each of its six days."""

from __future__ import annotations

from functools import cache

from floodgate.episodes import Episode
from oracle.solution import with_reference
from sim.tasks import Task, validate_task

ID = "first-flood"

_INFLOW_CFS = [2_000, 3_000, 11_000, 14_000, 5_000, 3_000]
_LOCAL_CFS = [1_000, 2_000, 7_000, 9_000, 4_000, 2_000]
_SCENARIOS = -2, -1, 0, 1, 2
_ERROR_A_DAY = 0.04
_CONTROL_CFS, _GUIDE_AF, _FLOOD_TOP_AF, _MAX_AF = 10_000, 60_000, 90_000, 100_000

_TIPS = (
    "A storm is forecast for the third and fourth days. The pale blue fans are its scenarios. The lake lacks "
    "the room to hold it, so make room now: drag the slider to the right, and watch the expected cost fall. "
    "Stop before Millbrook passes its red control line. Then press Commit.",
    "A day has passed. Flows are in cubic feet a second (cfs) and storage in acre-feet (af): point at a plot "
    "to read it. Before you decide, ask what the oracle would have done last time. What you lost against it "
    "is your regret, which alone decides your reward. Then go on making room.",
    "The rain has come. The grey area at Millbrook is water that no dam controls, and your release adds to "
    "it. Cut the release, and let the lake fill the room that you made.",
    "This is the crest. The town and the lake cannot both be safe in every scenario, so find the release at "
    "which the expected cost is least.",
    "The river is falling. Water that stays above the lake's guide costs points, as it leaves less room for "
    "the next storm. Release as much as Millbrook can take.",
    "This is the last day. After it you get your reward, beside those of the built-in players.",
)


@cache
def task() -> Task:
    def forecast(flows: list[int], today: int) -> list[list[int]]:
        ahead = list(enumerate(flows[today:], 1))
        return [
            [round(flow * (1 + _ERROR_A_DAY * lead) ** each) for lead, flow in ahead] for each in _SCENARIOS
        ]

    dam = {
        "id": "dam",
        "storage_af": 70_000,
        "storage_min_af": 20_000,
        "storage_max_af": _MAX_AF,
        "release_min_cfs": 500,
        "release_max_cfs": 15_000,
        "ramp_up_cfs": 15_000,
        "ramp_down_cfs": 15_000,
        "past_releases_cfs": [2_000],
        "inflow_cfs": _INFLOW_CFS,
        "storage_cost": [
            {"below": 20_000, "rate": 5},
            {"above": _FLOOD_TOP_AF, "rate": 0.3},
            {"above": _MAX_AF, "rate": 0.8},
        ],
        "end_storage_cost": [{"above": _GUIDE_AF, "rate": 0.1}],
        "meta": {"name": "Pine Dam", "pools_af": {"guide": _GUIDE_AF, "flood_top": _FLOOD_TOP_AF}},
    }
    town = {
        "id": "town",
        "local_cfs": _LOCAL_CFS,
        "flow_cost": [{"above": _CONTROL_CFS, "rate": 1}, {"above": 14_000, "rate": 2}],
        "meta": {
            "name": "Millbrook",
            "control_cfs": _CONTROL_CFS,
            "stages_cfs": {"minor": _CONTROL_CFS, "major": 14_000},
        },
    }
    forecasts = [
        {"inflow_cfs": {"dam": forecast(_INFLOW_CFS, day)}, "local_cfs": {"town": forecast(_LOCAL_CFS, day)}}
        for day in range(len(_TIPS))
    ]
    fields = {
        "format": 1,
        "kind": "flood",
        "id": ID,
        "start": "2001-03-01T00:00:00Z",
        "step_hours": 24,
        "steps": len(_TIPS),
        "dams": [dam],
        "gauges": [town],
        "routes": [{"from": "dam", "to": "town", "weights": [1]}],
        "live": {"commit_steps": 1, "forecasts": forecasts},
        "meta": {
            "basin": "Your first flood",
            "provenance": {"label": "assumed", "note": "The dam, the town and the storm are made up."},
        },
    }
    return with_reference(validate_task(fields))


def tip(episode: Episode) -> str | None:
    is_guided = episode.task.id == ID and episode.mode == "live" and episode.task is task()
    return _TIPS[episode.decision] if is_guided else None
