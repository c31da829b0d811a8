"""Small flood tasks for tests: random ones, and one that can be solved by hand."""

import numpy as np
import pytest

from sim.flood.rules import make_legal
from sim.tasks import validate_task

ONE_AF_PER_CFS = 12.1  # the step, in hours, over which 1 cfs fills 1 acre-foot


def one_dam(**changes):
    """A dam straight above a gauge, as a task's fields.

    The gauge is over its bank (100 cfs) in step 1 whatever the dam does, and each cfs more costs 10.
    Water above 500 af at the end costs 1 an af. Holding 50 cfs costs 10·70 + 200 = 900. The optimum
    releases 80, 0, 80, 80, which leaves 160 af: 10·20 + 160 = 360.
    """
    dam = {
        "id": "dam",
        "storage_af": 500,
        "storage_min_af": 100,
        "storage_max_af": 1000,
        "release_min_cfs": 0,
        "release_max_cfs": 2000,
        "ramp_up_cfs": 2000,
        "ramp_down_cfs": 2000,
        "past_releases_cfs": [50],
        "inflow_cfs": [100, 100, 100, 100],
        "storage_cost": [{"below": 100, "rate": 50}, {"above": 1000, "rate": 50}],
        "end_storage_cost": [{"above": 500, "rate": 1}],
    } | changes
    local = [20, 120, 20, 20]
    forecasts = [
        {"inflow_cfs": {"dam": [dam["inflow_cfs"][t:]] * 2}, "local_cfs": {"town": [local[t:]] * 2}}
        for t in (0, 2)
    ]
    return {
        "format": 1,
        "kind": "flood",
        "id": "one-dam",
        "start": "2025-02-13T00:00:00-06:00",
        "step_hours": ONE_AF_PER_CFS,
        "steps": 4,
        "dams": [dam],
        "gauges": [{"id": "town", "local_cfs": local, "flow_cost": [{"above": 100, "rate": 10}]}],
        "routes": [{"from": "dam", "to": "town", "weights": [1]}],
        "live": {"commit_steps": 2, "forecasts": forecasts},
    }


def misforecast():
    """`one_dam`, ranked by the outcome, with a first forecast that misses the flood in step 1."""
    fields = one_dam() | {"id": "misforecast", "meta": {"ranked_by": "outcome"}}
    fields["live"]["forecasts"][0]["local_cfs"]["town"] = [[20] * 4] * 2
    return validate_task(fields)


def random_fields(seed, dams=None, steps=None, scenarios=3, flow=5000.0, rate_orders=0):
    """1–12 dams, some in series, 0–3 gauges of unequal length, and often an uneven last commit."""
    rng = np.random.default_rng(seed)
    dams, steps = dams or int(rng.integers(1, 13)), steps or int(rng.integers(3, 11))
    hours, commit_steps = float(rng.choice([1, 6, 24])), int(rng.integers(2, 5))

    def weights():
        shares = rng.random(rng.integers(1, 4))
        return [0.0] * int(rng.integers(0, 4)) + (shares / shares.sum() * rng.uniform(0.8, 1)).tolist()

    def hinge(side, level, rate):
        return {
            side: level,
            "rate": rate * rng.uniform(0.5, 2) * 10 ** (rate_orders * rng.uniform(-0.5, 0.5)),
        }

    def flood(length, size):
        crest = np.exp(-(((np.arange(length) - rng.uniform(0, steps)) / 2) ** 2))
        return (size * (0.2 + 2 * crest + rng.normal(0, 0.15, length))).tolist()

    def dam(name):
        size = flow * rng.uniform(0.3, 3)
        room = 60 * flow * steps * hours / 12.1  # so that holding is legal
        start, use = 1.5 * room, size * steps * hours / 12.1
        return {
            "id": name,
            "storage_af": start,
            "storage_min_af": start - room,
            "storage_max_af": start + room,
            "release_min_cfs": 0.05 * size,
            "release_max_cfs": 2 * size,
            "ramp_up_cfs": size * rng.uniform(0.2, 1),
            "ramp_down_cfs": size * rng.uniform(0.2, 1),
            "past_releases_cfs": (size * rng.uniform(0.1, 0.3, rng.integers(1, 6))).tolist(),
            "inflow_cfs": flood(steps, size),
            "storage_cost": [
                {"below": start - room, "rate": 50},
                hinge("below", start - 0.2 * use, 0.02),
                hinge("above", start + 0.3 * use, 0.05),
                {"above": start + room, "rate": 50},
            ],
            "end_storage_cost": [hinge("above", start - use, 20 / hours), hinge("above", start, 5 / hours)],
            "release_cost": [hinge("above", size, 0.1), hinge("below", 0.2 * size, 0.1)][: rng.integers(3)],
            "change_cost": [hinge("above", 0.1 * size, 0.03), hinge("below", 0, 0.02)][: rng.integers(3)],
        }

    def gauge(name):
        bank = flow * rng.uniform(1, 2) * dams / 2
        return {
            "id": name,
            "local_cfs": flood(steps + int(rng.integers(5, 9)), bank / 2),
            "flow_cost": [
                hinge("above", bank, 0.5),
                hinge("above", 1.3 * bank, 1),
                hinge("below", bank / 3, 0.1),
            ][: rng.integers(4)],
            "peak_cost": [hinge("above", 0.8 * bank, 1), hinge("above", 1.2 * bank, 2)][: rng.integers(3)],
        }

    fields = {
        "format": 1,
        "kind": "flood",
        "id": f"random-{seed}",
        "start": "2025-01-01T00:00:00Z",
        "step_hours": hours,
        "steps": steps,
        "dams": [dam(f"dam{index}") for index in range(dams)],
        "gauges": [gauge(f"gauge{index}") for index in range(rng.integers(0, 4))],
        "routes": [],
    }
    for index in range(dams):
        below = [f"dam{rng.integers(index)}"] if index and rng.random() < 0.5 else []
        below += [each["id"] for each in fields["gauges"] if rng.random() < 0.6]
        fields["routes"] += [{"from": f"dam{index}", "to": to, "weights": weights()} for to in below]

    def forecast(places, name, start):
        truth = {place["id"]: np.array(place[name][start:]) for place in fields[places]}
        return {key: (v * rng.lognormal(0, 0.3, (scenarios, len(v)))).tolist() for key, v in truth.items()}

    forecasts = [
        {"inflow_cfs": forecast("dams", "inflow_cfs", t), "local_cfs": forecast("gauges", "local_cfs", t)}
        for t in range(0, steps, commit_steps)
    ]
    return fields | {"live": {"commit_steps": commit_steps, "forecasts": forecasts}}


ADDITIONS = ("levels", "outlets", "spillways", "probabilities", "lookahead", "yardstick")


def with_additions(fields, additions=ADDITIONS, seed=0):
    """Random fields, changed in place to use these parts of format 2."""
    rng, steps, live = np.random.default_rng(seed), fields["steps"], fields["live"]
    task = validate_task(fields)
    if "levels" in additions:  # far enough that the levels of a curve cross
        for place in fields["dams"] + fields["gauges"]:
            for name in "storage_cost", "end_storage_cost", "release_cost", "change_cost", "flow_cost":
                curve = place.get(name, [])
                levels = [hinge.get("above", hinge.get("below")) for hinge in curve if hinge["rate"] != 50]
                for hinge in (each for each in curve if each["rate"] != 50):
                    shifts = rng.uniform(-1, 1, len(place.get("local_cfs", range(steps))))
                    side = "above" if "above" in hinge else "below"
                    hinge[side] = (hinge[side] + shifts * (np.ptp(levels) or 0.2 * levels[0])).tolist()
    for dam in fields["dams"] if {"outlets", "spillways"} & set(additions) else ():
        size, start = dam["release_max_cfs"] / 2, dam["storage_af"]
        use = size * steps * fields["step_hours"] / 12.1
        table = [(-0.6, 0.35), (-0.1, 0.9), (0.3, 1.1), (0.8, 1.2)]
        if "spillways" in additions:
            table = [(-0.6, 0.35), (rng.uniform(-0.1, 0.1), 0.5), (0.15, 1.2), (0.3, 1.3), (0.35, 1.9)]
        dam["storage_min_af"] = dam["storage_cost"][0]["below"] = start - 0.6 * use
        points = [[start + storage * use, flow * size] for storage, flow in table]
        dam["outlets"] = {"storage_af_cfs": points, "rate": float(rng.choice([0.5, 40]))}
    if "probabilities" in additions:
        for forecast in live["forecasts"]:
            forecast["probabilities"] = rng.dirichlet([1] * len(forecast["inflow_cfs"]["dam0"])).tolist()
    if "lookahead" in additions:
        live["lookahead_steps"] = live["commit_steps"] + int(rng.integers(0, 3))
        for index, forecast in enumerate(live["forecasts"]):
            fewer = max(0, steps - index * live["commit_steps"] - live["lookahead_steps"])
            for scenarios in (*forecast["inflow_cfs"].values(), *forecast["local_cfs"].values()):
                scenarios[:] = [series[: len(series) - fewer] for series in scenarios]
    if "yardstick" in additions:
        plans = map(task.network.by_dam, random_plans(task, seed, 2))
        fields["lazy_releases_cfs"] = dict(zip(("plan", "live"), plans, strict=True))
    return fields | {"format": 2}


def random_task(seed, **options):
    return validate_task(random_fields(seed, **options))


def random_plans(task, seed, count, around=None, noise=1.0):
    """`count` plans within the release and ramp limits, `(plan, dam, step)`."""
    most = task.network.limits["release_max_cfs"]
    wanted = np.random.default_rng(seed).uniform(-noise, noise, (count, len(most), task.steps)) * most
    last = task.initial_state.last_release_cfs
    return make_legal(task.network, last, wanted + (most / 2 if around is None else around))


def submission(task, releases, mode="plan"):
    return {
        "task_id": task.id,
        "mode": mode,
        "releases_cfs": task.network.by_dam(np.asarray(releases, float)),
    }


def assert_same_answers(made, shipped):
    for answer in "optimum", "lazy", "lazy_regret":
        assert getattr(made.reference, answer) == pytest.approx(getattr(shipped.reference, answer))
    for mode, stored in shipped.meta["baselines"].items():
        again = {agent: made.meta["baselines"][mode][agent] for agent in stored}
        assert again == pytest.approx(stored, abs=0.02)  # optima need not be unique
