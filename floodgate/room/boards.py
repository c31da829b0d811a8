"""A board on a page. Its words, rows and columns are those of `board.md`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from floodgate.room import glossary
from floodgate.runs import Run, compare
from floodgate.runs.board import Table, blocks, filled_columns, player_label
from floodgate.runs.comparison import by_name
from oracle.cli.table import format_number

# With these rules alone, no text can become a link, an image or HTML.
_markdown = MarkdownIt("zero").enable(["heading", "list", "emphasis", "backticks", "escape"])
_NAMED_TERM = re.compile(
    r"(?<=<li>)Yardstick|Digest(?=: )|(?<=<strong>)(hold|blind|solver|given|outcome)(?=</strong>)"
)

_TERMS = {
    "mean": "reward",
    "95% interval": "interval",
    "median ρ": "ρ",
    "outcome": "outcome",
    "its 95% interval": "interval",
    "score": "score",
    "completed": "completed",
    "ended by refusals": "refusal",
    "cost, USD": "tokens",
} | dict.fromkeys(("tokens", "of them output", "cache read", "cache write"), "tokens")
"""The term in the glossary that explains a column."""


def board_view(runs: Sequence[Run], names: Mapping[Path, str], against: str) -> dict[str, Any]:
    """The board of runs that are alike. `names` has the name by which the room knows each run's folder."""
    named = by_name(runs)
    board = compare(runs, against if against in named else None)
    players = {
        player_label(name, run.index.settings): {
            "name": names[run.folder],
            "settings": run.index.settings,
            "is_going": run.is_going,
        }
        for name, run in named.items()
    }
    shown = [
        _table(each, board.ranked_by) if isinstance(each, Table) else _html(each) for each in blocks(board)
    ]
    terms = [term for each in shown if isinstance(each, dict) for term in each["columns"].values() if term]
    terms += ["yardstick", *["storm"] * (board.kind == "flood")]
    terms += [each.agent for each in board.settings.values() if each.agent in glossary.BASELINES]
    return {
        "title": f"{board.task_set}, {board.mode} mode",
        "blocks": shown,
        "players": players,
        "runs": [each.run for section in board.sections for each in section.standings],
        "against": against,
        "terms": dict.fromkeys(terms),
    }


def _html(markdown: str) -> Markup:
    """On a page, a board's headings lie one level deeper than in a file."""
    html = _markdown.render(re.sub("^#", "##", markdown))
    return Markup(_NAMED_TERM.sub(lambda word: glossary.term(word[0].lower(), word[0]), html))


def _table(table: Table, ranked_by: str) -> dict[str, Any]:
    columns = {title: _term_of(title) for title in filled_columns(table.rows)}
    if is_paired := "minus" in columns:
        columns |= dict.fromkeys(columns.keys() & {"mean"}, "paired difference")
    ends = [end for each in table.estimates for end in (each.mean or 0, *(each.interval or ()))]
    low, high = (min(0, *ends), max(0.01, *ends)) if is_paired else (0, 1)

    def across(value: float) -> float:
        return round(5 + 110 * min(1, max(0, (value - low) / (high - low))), 1)

    bars = [
        each.mean is not None
        and {"zero": across(0), "mean": across(each.mean), "interval": list(map(across, each.interval or ()))}
        for each in table.estimates
    ]
    rows = [{title: _cell(row.get(title)) for title in columns} for row in table.rows]
    drawn = ranked_by if ranked_by in columns else "mean"
    return {"columns": columns, "rows": rows, "bars": bars, "drawn": drawn, "is_paired": is_paired}


def _term_of(title: str) -> str | None:
    """A storm's title ends in a space."""
    return "tier" if title.startswith("tier ") and not title.endswith(" ") else _TERMS.get(title)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return format_number(value)
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
