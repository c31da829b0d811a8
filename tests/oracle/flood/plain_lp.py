"""The live value written straight from the manual: the whole horizon, one row a hinge, solved by SciPy.

It shares no code with the product, so it checks what the Pyomo model and its compiled form have in common.
"""

import numpy as np
from scipy.optimize import linprog


def plain_value(task, released, decision):
    """V for a task's fields, with `released` (dam, step) as data and the rest of the commit shared."""
    steps, commit_steps = task["steps"], task["live"]["commit_steps"]
    start, fixed, volume = decision * commit_steps, released.shape[1], task["step_hours"] * 3600 / 43560
    forecast = task["live"]["forecasts"][decision]
    scenarios = len(forecast["inflow_cfs"][task["dams"][0]["id"]])
    row_of = {dam["id"]: index for index, dam in enumerate(task["dams"])}

    # An expression is a vector: a constant, and then a coefficient for each release.
    size = 1 + scenarios * len(row_of) * steps
    one = np.eye(1, size)[0]
    hinges, limits = [], []  # (rate, [expressions whose largest is charged]); expressions that are ≤ 0

    def release(s, name, t):
        d, t = row_of[name], min(t, steps - 1)
        if t < fixed:
            past = task["dams"][d]["past_releases_cfs"]
            return one * (released[d, t] if t >= 0 else past[max(t, -len(past))])
        return np.eye(1, size, 1 + ((s if t >= start + commit_steps else 0) * len(row_of) + d) * steps + t)[0]

    def lags(name):
        return [
            (r["from"], *lag) for r in task["routes"] if r["to"] == name for lag in enumerate(r["weights"])
        ]

    def arriving(s, name, t):
        return sum((w * release(s, source, t - lag) for source, lag, w in lags(name)), 0 * one)

    def charge(curve, *values):
        for h in curve:
            over = [v - h["above"] * one if "above" in h else h["below"] * one - v for v in values]
            hinges.append((h["rate"] / scenarios, over))

    for s in range(scenarios):
        for dam in task["dams"]:
            name, storage = dam["id"], dam["storage_af"] * one
            for t, inflow in enumerate(dam["inflow_cfs"][:start] + forecast["inflow_cfs"][name][s]):
                now, before = release(s, name, t), release(s, name, t - 1)
                storage = storage + volume * (inflow * one + arriving(s, name, t) - now)
                charge(dam["storage_cost"], storage)
                charge(dam["release_cost"], now)
                charge(dam["change_cost"], now - before)
                if t == fixed:
                    before = one * np.clip(before[0], dam["release_min_cfs"], dam["release_max_cfs"])
                if t >= fixed:
                    limits += [now - dam["release_max_cfs"] * one, dam["release_min_cfs"] * one - now]
                    limits += [
                        now - before - dam["ramp_up_cfs"] * one,
                        before - now - dam["ramp_down_cfs"] * one,
                    ]
            late = [w * release(s, up, t) for up, lag, w in lags(name) for t in range(steps - lag, steps)]
            charge(dam["end_storage_cost"], storage + volume * sum(late))
        for gauge in task["gauges"]:
            local = gauge["local_cfs"][:start] + forecast["local_cfs"][gauge["id"]][s]
            flows = [flow * one + arriving(s, gauge["id"], t) for t, flow in enumerate(local)]
            for flow in flows:
                charge(gauge["flow_cost"], flow)
            charge(gauge["peak_cost"], *flows)

    excess = np.eye(len(hinges))
    rows = [np.append(e, -excess[i]) for i, (_, over) in enumerate(hinges) for e in over]
    rows = np.array(rows + [np.append(e, 0 * excess[0]) for e in limits])
    result = linprog([0] * (size - 1) + [rate for rate, _ in hinges], rows[:, 1:], -rows[:, 0])
    assert result.status == 0
    return result.fun
