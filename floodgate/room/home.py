"""The first page, and the lists of all the tasks. They load no task, so they are quick with any number."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from floodgate.room import first_flood
from floodgate.room.pages import Page, Visit
from sim.named_sets import named_sets

MAX_LISTED = 1_000


class Featured(NamedTuple):
    task_id: str
    title: str
    size: str
    label: str
    """That of its flows or weather."""
    story: str


FEATURED = (
    Featured(
        "folsom-forecasts-2017-02-04-base",
        "Folsom Lake, February 2017",
        "1 dam, 14 decisions",
        "real",
        "Pacific storms pour into the lake above Sacramento. You get the forecasts that were issued.",
    ),
    Featured(
        "cumberland-record-2010-04-28-base",
        "Nashville, May 2010",
        "4 dams, 14 decisions",
        "derived",
        "Two days of rain flood the city, much of it falling below the dams. What can they still save?",
    ),
    Featured(
        "willamette-record-1996-02-04-base",
        "The Willamette, February 1996",
        "11 dams, 10 decisions",
        "derived",
        "Warm rain melts deep snow in Oregon. Share the river among all the dams above Salem.",
    ),
    Featured(
        "folsom-forecasts-2016-11-19-winter",
        "A whole winter at Folsom",
        "1 dam, 102 decisions",
        "real",
        "Storm follows storm in 2016–17, and you see only two weeks ahead. Skip through the calm days.",
    ),
    Featured(
        "cumberland-2025-02-13-base",
        "The Cumberland, February 2025",
        "4 dams, 10 decisions",
        "reconstructed",
        "Hold back while the crest passes Nashville, then draw the lakes down without a second flood.",
    ),
    Featured(
        "v2-cascade-0",
        "A cascade",
        "13 dams, 8 decisions",
        "assumed",
        "A made-up river whose dams feed one another. Models are ranked on such tasks, and it is hard.",
    ),
    Featured(
        "task1_easy-0",
        "A wet month",
        "2 reservoirs, 30 days",
        "assumed",
        "No flood, but a water supply: pump from one reservoir to the other, so that neither overflows.",
    ),
    Featured(
        "task3_hard-0",
        "A year with a drought",
        "5 reservoirs, 365 days",
        "assumed",
        "The pumps are slow, so water must be on its way long before the wet season and the drought.",
    ),
)

_SETS = {
    "folsom-forecasts": "Winters and floods at Folsom Lake, on the real forecasts. Some are scaled up.",
    "cumberland-record": "The largest floods of 1974–2019 at the four dams above Nashville.",
    "willamette-record": "The largest floods of 1970–2008 at the 11 dams above Salem, Oregon.",
    "us-dams": "Recorded floods at dams across the United States, one dam to a task.",
    "flood-v1-sample": "Two reconstructed floods of 2025 on the Cumberland, from several starting days.",
    "flood-v2-test": "The benchmark: made-up storms on the Cumberland, and on cascades of 8 to 16 dams.",
    "flood-v2-raw": "Made-up storms on four rivers, with forecasts that are too narrow and too low.",
    "flood-v1-test": "The earlier benchmark: made-up storms on the Cumberland.",
    "supply-v1": "Three made-up water supplies, from easy to hard, each in several weathers.",
}
_TIERS = {
    "base": "as it came",
    "half-full": "with the flood pools half full",
    "storm": "with 1.5 times the flows",
    "double": "with twice the flows",
    "triple": "with three times the flows",
    "winter": "a whole winter",
}
_DATED = re.compile(r"(.*?)-?(\d{4}-\d\d-\d\d)-(.+)")
_NUMBERED = re.compile(r"(.+)-(\d+)")


def home(visit: Visit) -> Page:
    splits = visit.catalog.splits
    unbuilt = {name: each for name, each in named_sets().items() if name in splits and not each.path.exists()}
    values = {
        "title": "Run the reservoirs",
        "section": "play",
        "first_flood": first_flood.ID,
        "featured": [each for each in FEATURED if each.task_id in visit.catalog],
        "unbuilt": {task_id for each in unbuilt.values() for task_id in each.task_ids},
        "sets": {name: (splits[name], _SETS.get(name)) for name in [*_SETS, *splits] if name in splits},
    }
    return Page("home", values)


def tasks(visit: Visit) -> Page:
    """One set's tasks, in rows of those that differ only by their date or number."""
    name = visit.get("set")
    ids = [str(each["task_id"]) for each in visit.catalog.listing(name)]
    rows: dict[str, dict[str, str]] = {}
    for task_id in ids[:MAX_LISTED]:
        row, label = _placed(task_id.removeprefix(f"{name}-"))
        rows.setdefault(row[:1].upper() + row[1:], {})[task_id] = label
    values = {
        "title": name,
        "section": "play",
        "summary": _SETS.get(name, ""),
        "rows": dict(sorted(rows.items())),
    }
    return Page("tasks", values | {"unlisted": len(ids[MAX_LISTED:])})


def _placed(task_id: str) -> tuple[str, str]:
    """The row in which a task is listed, and its label there."""
    with suppress(ValueError):  # the digits may be no date
        if found := _DATED.fullmatch(task_id):
            day, parts = (
                date.fromisoformat(found[2]),
                (_spaced(found[1]).title(), _TIERS.get(found[3], found[3])),
            )
            return ", ".join(filter(None, parts)), f"{day.day} {day:%b %Y}"
    if found := _NUMBERED.fullmatch(task_id):
        return _spaced(found[1]), found[2]
    return "", task_id


def _spaced(name: str) -> str:
    return re.sub(r"[-_]", " ", name)
