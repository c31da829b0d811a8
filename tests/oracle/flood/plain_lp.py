"""The values written straight from the manual: the whole horizon, one row a hinge, solved by SciPy.

It shares no code with the product, so it checks what the Pyomo model and its compiled form have in common.
"""

from collections import Counter
from itertools import combinations, pairwise

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp


class Sum(Counter):
    """A linear expression: a coefficient for each variable's name, and the constant under 1."""

    def __add__(self, other):
        total = Sum(self)
        total.update(other if isinstance(other, Sum) else {1: other})
        return total

    def __mul__(self, factor):
        return Sum({name: factor * value for name, value in self.items()})

    def __sub__(self, other):
        return self + other * -1

    def __rsub__(self, other):
        return self * -1 + other

    __radd__, __iadd__, __rmul__ = __add__, __add__, __mul__


class Problem:
    def __init__(self):
        self.cost, self.at_most_zero, self.ranges = Sum(), [], {}

    def variable(self, name=None, low=-np.inf, high=np.inf, integer=False):
        name = name or ("extra", len(self.ranges))
        self.ranges[name] = low, high, integer
        return Sum({name: 1})

    def charge(self, rate, *amounts):
        """For the largest of the amounts, if it is above 0."""
        over = self.variable(low=0)
        self.cost += rate * over
        self.at_most_zero += [amount - over for amount in amounts]

    def solve(self):
        low, high, integer = zip(*self.ranges.values(), strict=True)
        cost, *rows = ([each[name] for name in self.ranges] for each in (self.cost, *self.at_most_zero))
        rules = LinearConstraint(rows, ub=[-each[1] for each in self.at_most_zero])
        options = {"mip_rel_gap": 1e-10, "presolve": False}  # SciPy 1.14 presolves some optima away
        result = milp(cost, constraints=rules, bounds=Bounds(low, high), integrality=integer, options=options)
        assert result.status in (0, 2)
        return result.fun  # None if there is no solution


def through(low, high):
    return lambda storage: low[1] + (high[1] - low[1]) / (high[0] - low[0]) * (storage - low[0])


def piece_at(points, storage):
    return next((through(a, b) for a, b in pairwise(points) if storage < b[0]), lambda _: points[-1][1])


def hull(points):
    lines = (through(*pair) for pair in combinations(points, 2))
    return [f for f in lines if all(f(s) >= q * (1 - 1e-12) for s, q in points)] + [lambda _: points[-1][1]]


def exact_capacity(problem, points, storage, reach):
    """Storage is a mix of the two ends of one chosen piece."""
    below, above = points[0][0] - reach, points[-1][0] + reach
    points = [(below, through(*points[:2])(below)), *points, (above, points[-1][1])]
    chosen, level, capacity = Sum(), Sum(), Sum()
    for (s0, q0), (s1, q1) in pairwise(points):
        on, along = problem.variable(low=0, high=1, integer=True), problem.variable(low=0)
        problem.at_most_zero.append(along - on)
        chosen, level = chosen + on, level + s0 * on + (s1 - s0) * along
        capacity += q0 * on + (q1 - q0) * along
    problem.at_most_zero += [chosen - 1, 1 - chosen, level - storage, storage - level]
    return capacity


def plain_value(task, released, decision):
    """V for a task's fields, with `released` (dam, step) as data and the rest of the commit shared."""
    live = task["live"]
    start = decision * live["commit_steps"]
    steps = min(task["steps"], start + live.get("lookahead_steps", task["steps"]))
    return _least(task, released, live["forecasts"][decision], start, live["commit_steps"], steps, "live")


def plain_optimum(task, rules):
    """The least cost on the true flows, under the `rules` of "plan" or of "hindsight"."""
    truth = {
        "inflow_cfs": {dam["id"]: [dam["inflow_cfs"]] for dam in task["dams"]},
        "local_cfs": {gauge["id"]: [gauge["local_cfs"]] for gauge in task["gauges"]},
    }
    return _least(task, np.zeros((len(task["dams"]), 0)), truth, 0, task["steps"], task["steps"], rules)


def _least(task, released, forecast, start, commit_steps, steps, rules):
    fixed, volume, problem = released.shape[1], task["step_hours"] * 3600 / 43560, Problem()
    count = len(forecast["inflow_cfs"][task["dams"][0]["id"]])
    shares = forecast.get("probabilities", [1 / count] * count)
    row_of = {dam["id"]: index for index, dam in enumerate(task["dams"])}

    def release(s, name, t):
        d, t = row_of[name], min(t, steps - 1)
        if t < fixed:
            past = task["dams"][d]["past_releases_cfs"]
            return Sum({1: released[d, t] if t >= 0 else past[max(t, -len(past))]})
        return problem.variable((s if t >= start + commit_steps else 0, d, t))

    def lags(name):
        return [
            (r["from"], *lag) for r in task["routes"] if r["to"] == name for lag in enumerate(r["weights"])
        ]

    def arriving(s, name, t):
        return sum((w * release(s, source, t - lag) for source, lag, w in lags(name)), Sum())

    def charge(s, curve, t, *values):
        for hinge in curve:
            level = hinge.get("above", hinge.get("below"))
            level = level[t] if isinstance(level, list) else level
            over = [v - level if "above" in hinge else level - v for v in values]
            problem.charge(hinge["rate"] * shares[s], *over)

    def outlets(s, dam, t, now, storages):
        points, storage = dam["outlets"]["storage_af_cfs"], storages[t]
        if rules != "live":
            reach = 10 * steps * volume * sum(each["release_max_cfs"] for each in task["dams"])
            capacities = [exact_capacity(problem, points, storage, reach)]
        elif t < start:
            capacities = [piece_at(points, storage[1])(storage)]
        else:
            at_hand = [piece_at(points, storages[start][1])] if t < start + commit_steps else []
            capacities = [line(storage) for line in hull(points) + at_hand]
        problem.charge(dam["outlets"]["rate"] * shares[s], *(now - each for each in capacities))
        if rules == "plan":
            problem.at_most_zero.append(now - capacities[0])

    for s in range(count):
        for dam in task["dams"]:
            name, storages = dam["id"], [Sum({1: dam["storage_af"]})]
            for t, inflow in enumerate(dam["inflow_cfs"][:start] + forecast["inflow_cfs"][name][s]):
                now, before = release(s, name, t), release(s, name, t - 1)
                storages.append(storage := storages[-1] + volume * (inflow + arriving(s, name, t) - now))
                charge(s, dam["storage_cost"], t, storage)
                charge(s, dam["release_cost"], t, now)
                charge(s, dam["change_cost"], t, now - before)
                if "outlets" in dam:
                    outlets(s, dam, t, now, storages)
                if rules == "plan":
                    problem.at_most_zero += [storage - dam["storage_max_af"], dam["storage_min_af"] - storage]
                if t == fixed:
                    before = np.clip(before[1], dam["release_min_cfs"], dam["release_max_cfs"]).item()
                if t >= fixed:
                    problem.at_most_zero += [
                        now - dam["release_max_cfs"],
                        dam["release_min_cfs"] - now,
                        now - before - dam["ramp_up_cfs"],
                        before - now - dam["ramp_down_cfs"],
                    ]
            late = [w * release(s, up, t) for up, lag, w in lags(name) for t in range(steps - lag, steps)]
            charge(s, dam["end_storage_cost"], steps - 1, storage + volume * sum(late))
        for gauge in task["gauges"]:
            local = gauge["local_cfs"][:start] + forecast["local_cfs"][gauge["id"]][s]
            flows = [flow + arriving(s, gauge["id"], t) for t, flow in enumerate(local)]
            for t, flow in enumerate(flows):
                charge(s, gauge["flow_cost"], t, flow)
            charge(s, gauge["peak_cost"], 0, *flows)
    return problem.solve()
