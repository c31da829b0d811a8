"""What every page is made of. No page leaves anything on the server: its form carries its state."""

from __future__ import annotations

import base64
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from floodgate.plots.charts import Tint
from floodgate.plots.flood import COMMIT
from floodgate.plots.panels import Panel, svg
from floodgate.plots.scenes import Scene, scene_class
from floodgate.review import places
from floodgate.room import glossary
from floodgate.room.charts import chart_data
from floodgate.room.forms import exact
from floodgate.runs.selection import read_provenance
from floodgate.server.catalog import Catalog
from sim.errors import InputError
from sim.schema import MODES, Mode
from sim.tasks import Task
from sim.units import figure, points, units_of

Steps = tuple[int, int]
"""The first, and the one after the last."""

MAX_PICTURES = 48
"""Without script, charts are drawn on the server, which is slow. So no more of them are."""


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
    is_posted: bool = False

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
    headers: Mapping[str, str] = MappingProxyType({})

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
    meta, labels = task.meta or {}, {"Data": places.provenance(task)}
    if "forecast_provenance" in meta:
        labels["Forecasts"] = read_provenance(meta["forecast_provenance"])
    credit = meta.get("credit")
    return {
        "title": task.id,
        "heading": meta["basin"] if isinstance(meta.get("basin"), str) else task.id,
        "kind": task.kind,
        "labels": labels,
        "credit": credit if isinstance(credit, list) else [],
        "zone": scene_class(task).time_zone(task),
        "flow_unit": units_of(task.meta).flow,
    }


def charts(
    scene: Scene, visit: Visit, window: Steps | None = None, shaded: Steps | None = None
) -> dict[str, Any]:
    """A scene's charts by heading: as data for the script or, if the visitor asked, as pictures too."""
    drawn: dict[str, list[dict[str, Any]]] = {}
    pictures, number = bool(visit.get("pictures")), 0
    for heading, group in scene.charts().items():
        for whole in group:
            chart = whole.between(*window) if window else whole
            chart = replace(chart, spans=[*chart.spans, Tint(*shaded, COMMIT.colour)]) if shaded else chart
            number += 1
            is_pictured = pictures and number <= MAX_PICTURES
            picture = image(chart.panel()._replace(title="", unit="")) if is_pictured else None
            told = {"id": f"chart-{number}", "title": chart.title, "caption": chart.caption}
            drawn.setdefault(heading, []).append(told | {"data": chart_data(chart), "picture": picture})
    return {"charts": drawn, "legend": scene.legend + [COMMIT] * bool(shaded), "pictures": pictures}


def macros(template: str, values: dict[str, Any]) -> Any:
    """A template's macros, to render a part of a page."""
    return _templates.get_template(template).make_module(values)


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
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_templates.filters |= {"exact": exact, "number": figure, "points": points, "score": _score}
_templates.globals |= {"term": glossary.term, "meanings": glossary.meanings, "glossary": glossary}
