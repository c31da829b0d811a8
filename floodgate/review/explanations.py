"""Explanations in words and tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from oracle.cli.table import format_number, format_table, plain_text
from scoring.explanation import Decision, Explanation, TaskExplanation
from sim.flood.terms import COST_TERMS
from sim.units import US, Units

_MAX_NAMED = 3


def when(decision: Decision) -> str:
    unit = _WORDING[decision["kind"]].unit
    first, last = decision["first"], decision["last"]
    return f"{unit} {first}" if first == last else f"{unit}s {first}–{last}"


def describe_decision(
    decision: Decision, names: Mapping[str, str] | None = None, units: Units = US
) -> list[str]:
    """What one decision lost, who caused and who paid it, and the oracle's choice, as plain sentences."""
    wording = _WORDING[decision["kind"]]
    regret, called = decision["regret"], dict(names or {})
    if regret < 1e-6:
        return [f"The decision for {when(decision)} was as good as the oracle's."]
    sentences = [f"The decision for {when(decision)} lost {format_number(regret)}."]
    paid = {
        f"{called.get(place, place)} for {wording.paid_for[cost]}": amount
        for place, costs in decision["paid"].items()
        for cost, amount in costs.items()
    }
    for heading, sign in ("Paid by", 1), ("Saved by", -1):
        if largest := _largest({who: sign * amount for who, amount in paid.items()}, regret):
            sentences.append(
                f"{heading} {', '.join(f'{who} ({format_number(paid[who] * sign)})' for who in largest)}."
            )
    return sentences + wording.choices(decision, called, units)


def _releases_compared(decision: Decision, called: Mapping[str, str], units: Units) -> list[str]:
    sentences = []
    for dam in _largest(decision["by_dam"], decision["regret"]):
        made, oracle = (
            _series(np.divide(decision[whose][dam], units.flow.size).tolist()) for whose in ("made", "oracle")
        )
        sentences.append(
            f"{called.get(dam, dam)} lost {format_number(decision['by_dam'][dam])}: it released {made} "
            f"{units.flow.label}, and the oracle would have released {oracle}."
        )
    return sentences


def _transfers_compared(decision: Decision, called: Mapping[str, str], units: Units) -> list[str]:
    return [f"It moved {_moves(decision['made'])}; the oracle would have moved {_moves(decision['oracle'])}."]


class _Wording(NamedTuple):
    """How the decisions of one kind of task are put into words."""

    unit: str
    paid_for: Mapping[str, str]
    choices: Callable[[Decision, Mapping[str, str], Units], list[str]]


_WORDING = {
    "flood": _Wording("step", {name: term.words for name, term in COST_TERMS.items()}, _releases_compared),
    "supply": _Wording(
        "day",
        {"transfer_cost": "pumping", "shortage_cost": "shortage", "overflow_cost": "overflow"},
        _transfers_compared,
    ),
}


def describe(explanation: Explanation, units: Units = US) -> str:
    """Each decision's regret by dam, and the worst one in words, as Markdown."""
    rho = "" if explanation.rho is None else f", ρ {explanation.rho:.3f}"
    parts = [
        f"## {plain_text(explanation.task_id)}, {explanation.mode}: reward {explanation.reward:.3f}{rho}"
    ]
    if explanation.violations:
        fault: dict[str, Any] = dict(explanation.violations[0])
        if fault.get("amount") is not None:
            fault["limit"], fault["amount"] = units.excess(fault["limit"], fault["amount"])
        first = ", ".join(f"{name} {value}" for name, value in fault.items() if value is not None)
        parts.append(plain_text(f"Violations: {len(explanation.violations)}. The first: {first}."))
    if worst := explanation.worst:
        rows = [
            {"decision": when(each), "regret": each["regret"]}
            | {f"by {d}": v for d, v in each["by_dam"].items()}
            for each in explanation.decisions
        ]
        sentences = describe_decision(worst, units=units)
        parts += [format_table(rows, list(rows[0])), "\n".join(map(plain_text, sentences))]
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


def _series(releases: list[float]) -> str:
    return " / ".join(f"{value:,.0f}" if max(releases) >= 100 else f"{value:.3g}" for value in releases)


def _moves(days: list[list[list[float]]]) -> str:
    total = np.sum(days, axis=0)
    moves = {f"{total[i, j]:.3g} from {i} to {j}": total[i, j] for i, j in np.argwhere(total > 1e-9)}
    named = _largest(moves, total.max())
    return ", ".join(named) + (" and more" if len(named) < len(moves) else "") if named else "nothing"
