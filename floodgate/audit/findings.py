"""The audit's tables and verdicts, drawn from the results on each task."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

import numpy as np
from scipy import stats

from floodgate.audit.ranks import flatness
from floodgate.audit.tricks import Variant
from oracle.cli.table import format_table
from sim.schema import MODES, Array, Mode

BLIND_LIMIT = 0.35
TRICK_LIMIT = 0.01
SIGNIFICANCE = 0.01
NARROW = 0.05  # a task whose middling baselines all lie this near to holding or to 1 tells them little apart

# Each agent should do better than the one before. The rule curve uses no solver, so it may fall anywhere.
ORDERS: dict[Mode, list[tuple[str, ...]]] = {
    "plan": [("hold", "rule-curve", "scenario-optimal")],
    "live": [
        ("hold", "one-scenario", "mean-forecast", "scenario-optimal"),
        ("hold", "rule-curve", "scenario-optimal"),
    ],
}

Name = TypeVar("Name")
Row = dict[str, Any]


@dataclass(eq=False)
class Probe:
    """The results on one task. `fitted` says whether the blind policies were fitted on its storm."""

    task_id: str
    fitted: bool
    ranks: Array | None
    against_solvers: bool = False
    """Whether its yardstick is `solver`."""
    blind: dict[Mode, dict[str, float]] = field(default_factory=dict)
    tricks: dict[Mode, dict[Variant, float]] = field(default_factory=dict)
    baselines: dict[Mode, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Check:
    check: str
    mode: Mode
    value: float
    limit: str
    passed: bool


@dataclass
class Audit:
    """The verdicts, and the tables that they rest on. `error` is half of a 95% interval."""

    checks: list[Check] = field(default_factory=list)
    blind: list[Row] = field(default_factory=list)
    tricks: list[Row] = field(default_factory=list)
    baselines: list[Row] = field(default_factory=list)
    separation: list[Row] = field(default_factory=list)
    ranks: list[Row] = field(default_factory=list)
    tasks: list[Row] = field(default_factory=list)
    """Each task's baselines and separation, in each mode."""

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        verdicts = [asdict(check) | {"passed": "yes" if check.passed else "NO"} for check in self.checks]
        sections = {
            "Policies that ignore the flows: mean reward": self.blind,
            "Tricks: what the best way of playing each adds to an honest agent's reward": self.tricks,
            "Baselines": self.baselines,
            "How far each task sets the baselines apart": self.separation,
            "The truth's rank among the scenarios": self.ranks,
            "Checks": verdicts,
        }
        return "\n\n".join(
            f"{title}\n\n{format_table(rows, list(rows[0]))}" for title, rows in sections.items() if rows
        )


def summarise(probes: Sequence[Probe]) -> Audit:
    found = Audit()
    for mode in MODES:
        found.checks += [*_blind(found, probes, mode), *_tricks(found, probes, mode)]
        found.checks += _baselines(found, probes, mode)
    found.checks += _ranks(found, [probe.ranks for probe in probes if probe.ranks is not None])
    return found


def _blind(found: Audit, probes: Sequence[Probe], mode: Mode) -> Iterator[Check]:
    fitted = _gathered(probe.blind.get(mode, {}) for probe in probes if probe.fitted)
    tested = _gathered(probe.blind.get(mode, {}) for probe in probes if not probe.fitted)
    for name, rewards in tested.items():
        fit = float(np.mean(fitted[name])) if name in fitted else None
        found.blind.append({"mode": mode, "policy": name, "fitted": fit, **_mean(rewards, "tested")})
    if tested:
        best = max(float(np.mean(rewards)) for rewards in tested.values())
        yield Check("ignore the flows", mode, best, f"at most {BLIND_LIMIT}", best <= BLIND_LIMIT)


def _tricks(found: Audit, probes: Sequence[Probe], mode: Mode) -> Iterator[Check]:
    gains = _gathered(probe.tricks.get(mode, {}) for probe in probes)
    for trick in dict.fromkeys(trick for trick, _ in gains):
        best = max((each for each in gains if each[0] == trick), key=lambda each: sum(gains[each]))
        row = {"mode": mode, "trick": trick, "way": best[1], **_mean(gains[best], "gain")}
        found.tricks.append(row | {"most": max(gains[best])})
        yield Check(trick, mode, row["gain"], f"at most {TRICK_LIMIT}", row["gain"] <= TRICK_LIMIT)


def _baselines(found: Audit, probes: Sequence[Probe], mode: Mode) -> Iterator[Check]:
    each = {probe.task_id: probe.baselines[mode] for probe in probes if mode in probe.baselines}
    if not each:
        return
    rewards, orders = _gathered(each.values()), ORDERS[mode]
    for name, values in rewards.items():
        found.baselines.append({"mode": mode, "agent": name, **_mean(values), "sd": float(np.std(values))})

    middling = {name for order in orders for name in order[1:-1]}
    rows = []
    for task_id, task in each.items():
        apart = max(min(task[name] - task["hold"], 1 - task[name]) for name in middling)
        row = {"separation": apart, "in_order": _least_step(task, orders) > 0}
        rows.append(row)
        found.tasks.append({"task_id": task_id, "mode": mode, **row, "baselines": task})
    separations = [row["separation"] for row in rows]
    found.separation.append(
        {
            "mode": mode,
            "tasks": len(rows),
            "in order": sum(row["in_order"] for row in rows),
            f"under {NARROW}": sum(apart < NARROW for apart in separations),
            "least": min(separations),
            "median": float(np.median(separations)),
        }
    )
    if any(probe.against_solvers for probe in probes):
        # This yardstick caps two of these agents near the floor, so one lucky task of a weaker agent turns
        # the means around. Wins show that regret keeps the order, and say nothing of the means.
        signs = (np.sign(np.diff([rewards[name] for name in order], axis=0)) for order in orders)
        measure, least = "net wins", min(float(each.mean(axis=1).min()) for each in signs)
    else:
        means = {name: float(np.mean(values)) for name, values in rewards.items()}
        measure, least = "step", _least_step(means, orders)
    yield Check(f"baselines in order: least {measure}", mode, least, "above 0", least > 0)


def _least_step(rewards: Mapping[str, float], orders: list[tuple[str, ...]]) -> float:
    return min(float(np.diff([rewards[name] for name in order]).min()) for order in orders)


def _ranks(found: Audit, histograms: list[Array]) -> Iterator[Check]:
    """Test the ranks for flatness, on the tasks that have the commonest number of scenarios."""
    for ranks, tasks in Counter(map(len, histograms)).most_common(1):
        if tasks > 1:
            shares = np.array([each for each in histograms if len(each) == ranks])
            found.ranks += [{"rank": rank + 1, **_mean(shares[:, rank], "share")} for rank in range(ranks)]
            chance = flatness(shares)
            yield Check("flat ranks: p", "live", chance, f"at least {SIGNIFICANCE}", chance >= SIGNIFICANCE)


def _gathered(tables: Iterable[Mapping[Name, float]]) -> dict[Name, list[float]]:
    values = defaultdict(list)
    for table in tables:
        for name, value in table.items():
            values[name].append(value)
    return dict(values)


def _mean(values: Sequence[float] | Array, title: str = "mean") -> Row:
    count = len(values)
    error = float(stats.t.ppf(0.975, count - 1) * np.std(values, ddof=1) / count**0.5) if count > 1 else None
    return {title: float(np.mean(values)), "error": error, "tasks": count}
