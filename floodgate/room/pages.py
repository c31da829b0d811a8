"""What every page is made of. No page leaves anything on the server: its form carries its state."""

from __future__ import annotations

import base64
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from floodgate.plots.panels import Panel, svg
from floodgate.plots.scenes import Scene, scene_class
from floodgate.review import places
from floodgate.room import glossary
from floodgate.server.catalog import Catalog
from sim.errors import InputError
from sim.schema import MODES, Mode
from sim.tasks import Task
from sim.units import figure, points, units_of

PANELS_PER_PAGE = 12
"""A larger basin is shown a part at a time, so that its pages come as quickly as a small one's."""


@dataclass(frozen=True)
class Visit:
    """One request for a page."""

    catalog: Catalog
    """The tasks that this visitor may see."""
    run_folders: list[Path]
    fields: Mapping[str, str]
    file: tuple[str, bytes] | None
    """The name and contents of an upload."""
    has_token: bool = False

    def get(self, name: str) -> str:
        return self.fields.get(name, "")

    def count(self, name: str, least: int, most: int, default: int | None = None) -> int:
        """Read a field that holds a position, such as a page's number, and clamp it to its range."""
        try:
            return max(least, min(most, int(self.get(name))))
        except ValueError:
            return least if default is None else default

    def task(self) -> Task:
        return self.catalog.load(self.get("task"))

    def mode(self) -> Mode | None:
        if self.get("mode") not in ("", *MODES):
            raise InputError("mode: should be 'plan' or 'live'")
        return next((mode for mode in MODES if mode == self.get("mode")), None)


class Page(NamedTuple):
    template: str
    values: dict[str, Any]
    status: int = 200
    prepare: Callable[[], object] | None = None
    """Work that would speed a later page, to do while this one is read. It may be skipped."""

    def html(self) -> str:
        return _templates.get_template(f"{self.template}.html").render(self.values)


def task_choices(catalog: Catalog, kind: str | None = None) -> dict[str, list[str]]:
    """The task ids of each split, for a menu."""
    listed = {
        split: [str(task["task_id"]) for task in catalog.listing(split) if kind in (None, task["kind"])]
        for split in catalog.splits
    }
    return {split: ids for split, ids in listed.items() if ids}


def about(task: Task) -> dict[str, Any]:
    """What the heading of a task's page says."""
    zone = scene_class(task).time_zone(task)
    told = {"provenance": places.provenance(task), "zone": zone, "flow_unit": units_of(task.meta).flow}
    return {"title": task.id, "kind": task.kind, **told}


def charts(scene: Scene, visit: Visit) -> dict[str, Any]:
    """Draw the part of a scene's panels that the visitor asked for."""
    groups = scene.groups()
    per_group = PANELS_PER_PAGE // len(groups)
    parts = math.ceil(max(map(len, groups.values())) / per_group)
    part = visit.count("part", 1, parts)
    shown = {heading: panels[(part - 1) * per_group :][:per_group] for heading, panels in groups.items()}
    images = {
        key: [image(p._replace(width=scene.panel_inches, height=1.9)) for p in panels]
        for key, panels in shown.items()
    }
    return {"charts": images, "legend": scene.legend, "part": part, "parts": parts}


def image(panel: Panel) -> dict[str, Any]:
    return {
        "source": data_url("image/svg+xml", svg(panel)),
        "text": f"{panel.title}: {panel.unit}",
        "width": round(panel.width * 96),
        "height": round(panel.height * 96),
    }


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _score(value: float | None) -> str:
    return "–" if value is None or math.isnan(value) else f"{value:.3f}"


_templates = Environment(
    loader=PackageLoader("floodgate.room"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"number": figure, "points": points, "score": _score}
_templates.globals |= {"term": glossary.term, "meanings": glossary.meanings, "glossary": glossary}
