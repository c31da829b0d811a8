"""What a board says, and its Markdown, which also reads well on a terminal. Names and errors stay text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten
from typing import Any, NamedTuple

from floodgate.runs.comparison import MIN_STORMS, Board, Estimate, Section, Standing
from oracle.cli.table import format_table, plain_text
from sim.errors import counted
from sim.runs import Provenance, Settings

_MAX_FAILURES_SHOWN = 3
_SAMPLING_SETTINGS = ("reasoning_effort", "temperature", "max_tokens")


class Table(NamedTuple):
    rows: list[dict[str, Any]]
    estimates: list[Estimate]
    """The figure that each row is about, for a page to draw. A table of storms has none."""


def format_board(board: Board) -> str:
    title = f"# FloodGate board: {plain_text(board.task_set)}, {board.mode} mode"
    texts = (filled_table(each.rows) if isinstance(each, Table) else each for each in blocks(board))
    return "\n\n".join([title, *texts]) + "\n"


def blocks(board: Board) -> Iterator[str | Table]:
    """All that stands under a board's title, in a file and on a page alike. Text is Markdown."""
    whole, *parts = board.sections
    yield f"{_task_count(whole, board.kind)}. Digest: {plain_text(board.digest)}."
    yield "\n".join(_about_the_tasks(board))
    yield from _section(board, whole, "##")
    for part in parts:
        yield from (f"## Only {_task_count(part, board.kind)}", "Some runs played just these.")
        yield from _section(board, part, "###")
    players = [
        f"- Run {plain_text(name)}: {player}"
        for name, settings in board.settings.items()
        if (player := describe_player(settings)) != f"agent {name}."
    ]
    yield from ["## Players", "\n".join(players)] if players else []
    if len({settings.prompt_version for settings in board.settings.values()}) > 1:
        yield "These runs were made under different prompt versions, but agents read no prompt."


def _about_the_tasks(board: Board) -> Iterator[str]:
    yield from (_provenance_line("Data", *each) for each in board.provenance)
    yield from (_provenance_line("Forecasts", *each) for each in board.forecast_provenance)
    yield from (f"- Credit: {plain_text(line)}" for line in board.credit)
    for name, tasks in board.yardsticks.items():
        yield f"- Yardstick of {counted(tasks, 'task')}: **{plain_text(name)}**."
    if board.inflated:
        yield (
            f"- The yardstick is **inflated** on {counted(len(board.inflated), 'task')}, such as "
            f"{plain_text(board.inflated[0])}: holding does so badly there that a constant release can "
            "score well. `floodgate check` lists them."
        )
    if board.ranked_by == "outcome":
        yield "- Ranked by the **outcome**, which the figures by tier, by storm and in pairs also give."
    if any(settings.sandbox for settings in board.settings.values()):
        why = " Code can bring regret to 0, so the outcome is their score." * (board.ranked_by == "outcome")
        yield f"- Runs marked **code** could run Python.{why}"
    if any(settings.unisolated for settings in board.settings.values()):
        yield "- Runs marked **not isolated** could have read the true flows, so their scores prove nothing."


def _provenance_line(subject: str, provenance: Provenance, tasks: int) -> str:
    label, note = plain_text(provenance.label.strip()), plain_text(provenance.note)
    return f"- {subject} of {counted(tasks, 'task')}: **{label}**. {note}".rstrip()


def player_label(name: str, settings: Settings) -> str:
    """Name a run. The operator's name always carries its label, and a run with code says so."""
    marks = ["code"] * bool(settings.sandbox) + ["not isolated"] * settings.unisolated
    labels = ", ".join(dict.fromkeys([*(each.label for each in settings.agent_provenance), *marks]))
    return f"{name} ({labels})" if labels else name


def describe_player(settings: Settings) -> str:
    facts = [f"agent {settings.agent}"]
    if settings.model:
        given = {_words(name): getattr(settings, name) for name in _SAMPLING_SETTINGS} | settings.model_args
        facts = [
            f"model {settings.model}",
            "with tools" if settings.tools else "without tools",
            *[f"Python in the sandbox {settings.sandbox}"] * bool(settings.sandbox),
            *(f"{name} {value}" for name, value in given.items() if value is not None),
            f"prompt version {settings.prompt_version}",
        ]
    if settings.prices:
        prices = ", ".join(f"{_words(name)} {price:g}" for name, price in settings.prices)
        facts.append(f"USD a million tokens as given ({prices})")
    facts += [f"{settings.repeats} repeats"] * (settings.repeats > 1)
    return plain_text(" ".join([f"{', '.join(facts)}.", *(each.note for each in settings.agent_provenance)]))


def _words(field: str) -> str:
    return field.replace("_", " ")


def _task_count(section: Section, kind: str) -> str:
    storms = f" of {counted(section.storms, 'storm')}" if kind == "flood" else ""
    return counted(section.tasks, f"{kind} task") + storms


def _section(board: Board, section: Section, heading: str) -> Iterator[str | Table]:
    labels = {name: player_label(name, settings) for name, settings in board.settings.items()}
    standings, ranked = section.standings, board.ranked
    yield Table([standing_row(labels[each.run], each) for each in standings], list(map(ranked, standings)))
    if gaps := [line for each in standings for line in _incomplete_notes(each)]:
        yield "\n".join(gaps)
    if by_storm := [each for each in standings if ranked(each).by_storm]:
        yield f"{heading} By storm"
        yield f"Below {MIN_STORMS} storms, each storm's mean stands in place of a 95% interval."
        yield Table([{"run": labels[each.run]} | _by_storm(ranked(each)) for each in by_storm], [])
    if section.differences:
        yield f"{heading} Paired differences"
        rows = [
            {"run": labels[each.run], "minus": labels[each.minus], "tasks": ranked(each).tasks}
            | _mean(ranked(each))
            | _by_storm(ranked(each))
            for each in section.differences
        ]
        yield Table(rows, list(map(ranked, section.differences)))


def standing_row(label: str, standing: Standing) -> dict[str, Any]:
    return (
        {"run": label}
        | _mean(standing.reward)
        | {"median ρ": standing.median_rho}
        | _mean(standing.outcome, "outcome", "its 95% interval")
        | {f"tier {tier}": mean for tier, mean in standing.by_tier.items()}
        | {
            "score": standing.score,
            "completed": f"{standing.completed}/{standing.total}",
            "ended by refusals": standing.refused or None,
            "tokens": standing.tokens or None,
            "of them output": standing.usage.output or None,
            "cache read": standing.usage.cache_read or None,
            "cache write": standing.usage.cache_write or None,
            "cost, USD": standing.usage.cost_usd,
        }
    )


def _mean(estimate: Estimate, title: str = "mean", interval_title: str = "95% interval") -> dict[str, Any]:
    interval = estimate.interval and "{:z.3f} to {:z.3f}".format(*estimate.interval)
    return {title: estimate.mean, interval_title: interval}


def _by_storm(estimate: Estimate) -> dict[str, Any]:
    # The space keeps a storm's name from taking the place of another column.
    return {f"{storm} ": mean for storm, mean in estimate.by_storm.items()}


def _incomplete_notes(standing: Standing) -> Iterator[str]:
    if standing.completed == standing.total:
        return
    failed = sum(standing.failures.values())
    yield (
        f"- Run {plain_text(standing.run)} is **incomplete**: {failed} failed, and "
        f"{standing.total - standing.completed - failed} not played out. Its means leave them out. "
        f"It is ranked as if they scored 0, which gives {standing.floor:.3f}."
    )
    for reason, count in sorted(standing.failures.items(), key=lambda item: -item[1])[:_MAX_FAILURES_SHOWN]:
        yield f"  - {count} failed with {plain_text(shorten(reason[:1000], 300, placeholder='…'))}"


def filled_columns(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """The columns that are not empty."""
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    return [name for name in names if any(row.get(name) is not None for row in rows)]


def filled_table(rows: Sequence[Mapping[str, Any]]) -> str:
    return format_table(rows, filled_columns(rows))
