"""Explanations in words and tables."""

from __future__ import annotations

import math
from collections import UserString, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from floodgate.review import places
from floodgate.review.reviews import Review
from oracle.cli.table import format_table, plain_text
from scoring.explanation import Decision, TaskExplanation
from sim.errors import counted
from sim.flood.task import FloodTask
from sim.flood.terms import COST_TERMS
from sim.kinds import for_kind
from sim.supply.task import SupplyTask
from sim.tasks import Task
from sim.units import US, Units, figure, points, units_of

MAX_DAM_COLUMNS = 8
"""With more dams, only the worst decision's regret is shared among them: the table could not be read."""

_MAX_NAMED = 3
_MAX_RELEASES_LISTED = 8
_LIMITS = {
    "release_min_cfs": "the release is {} under its lower limit",
    "release_max_cfs": "the release is {} over its upper limit",
    "ramp_up_cfs": "the release rises by {} more than it may in a step",
    "ramp_down_cfs": "the release falls by {} more than it may in a step",
    "storage_min_af": "the lake is {} under its lower limit",
    "storage_max_af": "the lake is {} over its upper limit",
    "outlets": "the release is {} more than the outlets can pass",
}

Faults = Sequence[Mapping[str, Any]]


def when(task: Task, first: int, end: int) -> str:
    """The steps or days from `first`, counted from 0, to before `end`."""
    return _wording(task).when(task, first, end)


def describe_faults(task: Task, faults: Faults) -> list[str]:
    """A grade's violations or breaches, as sentences."""
    return _wording(task).faults(task, faults) if faults else []


def describe_worst(review: Review) -> list[str]:
    """The decision that lost most, or that none lost anything. Nothing if none was legal."""
    if worst := review.worst:
        return describe_decision(review, worst)
    if not review.spans:
        return []
    if review.grade.violations:
        return ["Until then, every decision was as good as the oracle's."]
    return ["Nothing was lost: the oracle could have done no better."]


def describe_decision(review: Review, decision: Decision) -> list[str]:
    """What one decision lost, who caused and who paid it, and the oracle's choice, as plain sentences."""
    task, regret, wording = review.task, decision["regret"], _wording(review.task)
    made = f"The {wording.made} {when(task, *review.steps_of(decision))}"
    if not review.is_loss(regret):
        return [f"{made} were as good as the oracle's."]
    lost = f"{made} lost {points(regret)}."
    return [lost, *describe_payers(task, decision), *wording.choices(task, decision)]


def describe_payers(task: Task, decision: Decision) -> list[str]:
    """Where a decision's loss fell, and what it saved elsewhere."""
    wording, sentences = _wording(task), []
    called = wording.names(task)
    paid = {
        f"{called.get(place, place)} for {wording.paid_for[cost]}": amount
        for place, costs in decision["paid"].items()
        for cost, amount in costs.items()
    }
    for heading, amounts in ("Paid by", paid), ("Saved by", {who: -each for who, each in paid.items()}):
        if largest := _largest(amounts, decision["regret"]):
            sentences.append(f"{heading} {', '.join(f'{who} ({points(amounts[who])})' for who in largest)}.")
    return sentences


def _steps(task: FloodTask, first: int, end: int) -> str:
    steps = f"step {first}" if end - first == 1 else f"steps {first}–{end - 1}"
    return f"{places.time_label(task, first)} ({steps})"


def _days(task: SupplyTask, first: int, end: int) -> str:
    return f"day {end}" if end - first == 1 else f"days {first + 1}–{end}"


def _flood_faults(task: FloodTask, faults: Faults) -> list[str]:
    """A dam that breaks one limit again and again gets one sentence, as do releases that all stop at once."""
    names, alike = places.names(task), defaultdict(list)
    for fault in faults:
        alike[fault["dam"], fault["limit"]].append(fault)
    stops = [listed[0]["step"] for (_, limit), listed in alike.items() if limit == "missing"]
    if len(stops) == len(alike) == len(task.dams) and len(set(stops)) == 1:
        return [f"There are no releases from {_steps(task, stops[0], stops[0] + 1)} on."]
    sentences = []
    for (dam, limit), (first, *later) in alike.items():
        time = _steps(task, first["step"], first["step"] + 1)
        if limit == "missing":
            sentences.append(f"{names[dam]} has no releases from {time} on.")
        else:
            unit = units_of(task.meta).of_limit(limit)
            what = _LIMITS[limit].format(f"{figure(first['amount'] / unit.size)} {unit.label}")
            again = f" It is past that limit at {counted(len(later), 'later step')} too."
            sentences.append(f"{names[dam]}, {time}: {what}.{again * bool(later)}")
    return sentences


def _supply_faults(task: SupplyTask, faults: Faults) -> list[str]:
    return [f"There are no transfers from day {faults[0]['day']} on."]


def _releases_compared(task: FloodTask, decision: Decision) -> list[str]:
    names, unit, sentences = places.names(task), units_of(task.meta).flow, []
    for dam in _largest(decision["by_dam"], decision["regret"]):
        made, oracle = (_series(np.divide(decision[whose][dam], unit.size)) for whose in ("made", "oracle"))
        sentences.append(
            f"{names[dam]} lost {points(decision['by_dam'][dam])}: it released {made} {unit.label}, "
            f"and the oracle would have released {oracle}."
        )
    return sentences


def _transfers_compared(task: SupplyTask, decision: Decision) -> list[str]:
    """The amounts are a day's, so that they can be played. Each reservoir that paid much is in one."""
    made, oracle = (np.mean(decision[whose], axis=0) for whose in ("made", "oracle"))
    gap = np.abs(oracle - made)
    pairs = sorted(map(tuple, np.argwhere(gap > 1e-9).tolist()), key=lambda pair: -gap[pair])
    if not pairs:
        return ["The oracle, which knows the weather, would have moved as much, but on other days."]
    paid = {place.split()[-1]: max(costs.values()) for place, costs in decision["paid"].items()}
    named: list[tuple[int, ...]] = []
    for reservoir in map(int, _largest(paid, decision["regret"])):
        named += [pair for pair in pairs if reservoir in pair and pair not in named][:1]
    named = list(dict.fromkeys([*named, *pairs]))[:_MAX_NAMED]
    moves = [f"{_playable(oracle[i, j])} from {i} to {j}, not {_playable(made[i, j])}" for i, j in named]
    day = "That day" if len(decision["made"]) == 1 else "On an average day"
    rest = " It differs on other pairs too." * (len(pairs) > len(named))
    return [f"{day} the oracle, which knows the weather, would have moved {'; '.join(moves)}.{rest}"]


class _Wording(NamedTuple):
    """How the decisions of one kind of task are put into words."""

    made: str
    when: Callable[[Any, int, int], str]
    names: Callable[[Any], Mapping[str, str]]
    paid_for: Mapping[str, str]
    choices: Callable[[Any, Decision], list[str]]
    faults: Callable[[Any, Faults], list[str]]


_WORDING = {
    "flood": _Wording(
        "releases from",
        _steps,
        places.names,
        {name: term.words for name, term in COST_TERMS.items()},
        _releases_compared,
        _flood_faults,
    ),
    "supply": _Wording(
        "transfers of",
        _days,
        lambda task: {},
        {"transfer_cost": "pumping", "shortage_cost": "shortage", "overflow_cost": "overflow"},
        _transfers_compared,
        _supply_faults,
    ),
}


def _wording(task: Task) -> _Wording:
    return for_kind(_WORDING, task, "an explanation")


def describe(review: Review, ending: Sequence[str] = ()) -> str:
    """Each decision's regret by dam, and the worst one in words, as Markdown. `ending` is a run's note."""
    task = review.task
    if has_columns := isinstance(task, FloodTask) and len(task.dams) <= MAX_DAM_COLUMNS:
        review.explain_all()
    graded = review.grade
    rho = "" if graded.rho is None else f", ρ {graded.rho:.3f}"
    parts = [f"## {plain_text(task.id)}, {graded.mode}: reward {graded.reward:.3f}{rho}"]
    if faults := describe_faults(task, graded.violations):
        more = [f"And {len(faults) - _MAX_NAMED} more."] * (len(faults) > _MAX_NAMED)
        parts.append("\n".join(map(plain_text, [*ending, *faults[:_MAX_NAMED], *more])))
    if review.worst:
        rows = []
        for first, end, regret in review.spans:
            by_dam = review.explained(first)["by_dam"] if has_columns else {}
            lost = {"regret, points": regret} | {f"by {dam}": share for dam, share in by_dam.items()}
            # A table sets a `str` to the left, as text.
            cells = {title: UserString(figure(each * review.is_loss(each))) for title, each in lost.items()}
            rows.append({"decision": when(task, first, end), **cells})
        parts.append(format_table(rows, list(rows[0])))
    if sentences := describe_worst(review):
        parts.append("\n".join(map(plain_text, sentences)))
    return "\n\n".join(parts)


def describe_task(explanation: TaskExplanation, units: Units = US) -> str:
    """The highest shadow prices, and the values of perfect information and of hedging, as Markdown."""
    parts = [f"## {plain_text(explanation.task_id)}"]
    for place, unit, prices in (
        ("lake", units.volume, explanation.storage_price),
        ("gauge", units.flow, explanation.channel_price),
    ):
        rows = [
            {place: name, f"worth of 1 {unit.label} of room at step 0": series[0] * unit.size}
            | {"at most": max(series) * unit.size, "at step": int(np.argmax(np.round(series, 9)))}
            for name, series in prices.items()
        ]
        parts += [format_table(rows, list(rows[0]))] if rows else []
    values = explanation.value_of_perfect_information, explanation.value_of_stochastic_solution
    if values[0]:
        titles = "decision", "value of perfect information", "value of the stochastic solution"
        lines = [*zip(map(str, range(len(values[0]))), *values, strict=True), ("all", *map(sum, values))]
        parts.append(format_table([dict(zip(titles, line, strict=True)) for line in lines], titles))
    return "\n\n".join(parts)


def _largest(amounts: Mapping[str, float], whole: float) -> list[str]:
    """The names of the few largest amounts that are more than 2% of the whole."""
    notable = [name for name, amount in amounts.items() if amount > 0.02 * whole]
    return sorted(notable, key=amounts.__getitem__, reverse=True)[:_MAX_NAMED]


def _series(releases: Any) -> str:
    if len(releases) > _MAX_RELEASES_LISTED:
        return f"on average {figure(releases.mean())}"
    return " / ".join(map(figure, releases))


def _playable(transfer: float) -> str:
    """Rounded down, so that a transfer at its limit is not shown above it."""
    digit = 10.0 ** min(0, math.floor(math.log10(max(transfer, 1e-9))) - 2)
    return figure(math.floor(transfer / digit + 1e-6) * digit)
