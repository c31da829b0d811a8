"""Figures that the manual gives without a command. Each function yields the lines of one passage."""

import json
import re
from pkgutil import resolve_name
from statistics import mean

import floodgate
from scoring.reward import reward_of
from tests.manual import ROOT


def mean_rewards(tasks, agents):
    return " ".join(f"{mean(t.meta['baselines']['live'][agent] for t in tasks):.3f}" for agent in agents)


def live_baselines():
    agents = "hold", "one-scenario", "rule-curve", "mean-forecast", "scenario-optimal"
    yield " ".join(agents)
    for name in "flood-v1-test", "flood-v1-sample":
        tasks = floodgate.load_tasks(name)
        yield f"{name} {len(tasks)} {mean_rewards(tasks, agents)}"


def v2_baselines():
    agents = (
        "hold",
        "rule-curve",
        "mean-forecast",
        "quantile-forecast",
        "wettest-forecast",
        "scenario-optimal",
    )
    tasks = floodgate.load_tasks("flood-v2-test")
    yield " ".join(agents)
    yield f"flood-v2-test {len(tasks)} {mean_rewards(tasks, agents)}"


def supply_baselines():
    agents = "no-transfers", "random", "greedy", "rolling-lp"
    yield " ".join(agents)
    tasks = floodgate.load_tasks("supply-v1")
    for name in "task1_easy", "task2_medium", "task3_hard":
        yield f"{name} {mean_rewards([task for task in tasks if task.id.startswith(name)], agents)}"


def rewards():
    rhos = 0, 0.05, 0.25, 0.5, 1, 2
    yield " ".join(map(str, rhos))
    yield " ".join(f"{reward_of(rho):.3f}" for rho in rhos)


def one_dam():
    task = re.search(r"(?s)```json(.*?)```", (ROOT / "docs/reference/formats.md").read_text())[1]
    best = floodgate.solve(json.loads(task))
    yield " ".join(f"{figure:.0f}" for figure in (best.lazy, *best.releases_cfs["dam"], best.optimum))


def constants(*rows):
    """Each row names some constants. Sizes in bytes are given in MiB."""
    for row in rows:
        values = {name: resolve_name(name) for name in row.split()}
        yield " ".join(
            f"{v >> 20 if name.endswith(('BYTES', 'SIZE')) else v:,.0f}" for name, v in values.items()
        )


def limits():
    network, task, lp = "sim.flood.network", "sim.flood.task", "oracle.supply.limits"
    documents, episodes = "sim.io.documents", "floodgate.episodes"
    return constants(
        f"{network}.MAX_DAMS {network}.MAX_GAUGES {task}.MAX_ROUTES",
        f"{network}.MAX_STEPS {task}.MAX_GAUGE_STEPS",
        f"{network}.MAX_LAGS sim.flood.curves.MAX_HINGES sim.flood.outlets.MAX_OUTLET_POINTS "
        "sim.flood.live.MAX_SCENARIOS",
        f"{network}.MAX_TERMS",
        "sim.supply.config.MAX_RESERVOIRS sim.supply.task.MAX_DAYS sim.supply.task.MAX_TRANSFERS",
        f"{lp}.MAX_LP_BALANCES {lp}.MAX_LP_TRANSFERS",
        f"{lp}.MAX_MILP_BALANCES {lp}.MAX_MILP_TRANSFERS",
        f"sim.tasks.MAX_TASKS {documents}.MAX_BLANK_LINES",
        f"{documents}.MAX_BYTES {documents}.MAX_VALUES {documents}.MAX_CONTAINERS",
        "floodgate.builder.live.MAX_FORECAST_VALUES floodgate.builder.live.MAX_REVISION_VALUES",
        "floodgate.basins.lookups.MAX_ROWS floodgate.records.curation.curate:MAX_STEPS",
        f"{episodes}.replies.MAX_CHARACTERS {episodes}.near_json.MAX_VALUES {episodes}.near_json.MAX_DEPTH",
    )


def server_limits():
    server, room = "floodgate.server", "floodgate.room"
    return constants(
        f"{server}.limits.MAX_MESSAGE_SIZE",
        f"{server}.limits.MAX_VALUES {server}.limits.MAX_FIELDS {server}.limits.MAX_NAME_LENGTH",
        f"{server}.app.MAX_SESSIONS {server}.app.IDLE_SECONDS",
        f"{server}.generated.MAX_LISTED",
        f"{room}.forms.MAX_FIELDS {room}.serving.MAX_WAITING",
        f"{room}.upload.MAX_BYTES {room}.upload.MAX_LISTED {room}.upload.MAX_RUN_EPISODES",
    )
