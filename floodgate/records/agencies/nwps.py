"""Flood categories and ratings from the National Weather Service's water prediction service."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from floodgate.basins.sites import STAGES, BasinGauge
from floodgate.records.agencies.service import Service, UnknownId, in_our_units
from floodgate.records.curation.measured import screened
from sim.errors import located
from sim.schema import Array


class RevisedGauge(NamedTuple):
    """A gauge, and which of its figures now come from the NWS rather than from the basin file."""

    gauge: BasinGauge
    stages_are_nws: bool
    rating_is_nws: bool


def revise_gauge(service: Service, gauge: BasinGauge) -> RevisedGauge:
    """Give a gauge the NWS's flood categories and rating, keeping its own where those are unusable."""
    path = f"/gauges/{gauge.nws}"
    feet, cfs = service.reply({"path": path}, partial(_gauge, service, path), _categories)
    path += "/ratings"
    rating = service.reply({"path": path}, partial(_ratings, service, path), _rating).tolist()

    table = rating or gauge.rating_ft_cfs
    rated = {stage: ft for stage, ft in feet.items() if table and table[0][0] <= ft <= table[-1][0]}
    # The control flow defaults to the lowest stage, and should not move because that stage is new.
    kept = {"control_cfs": gauge.control_cfs or gauge.control, "rating_ft_cfs": table}
    choices = [{"stages_ft": rated, "stages_cfs": {}}, {"stages_ft": {}, "stages_cfs": cfs}]
    # Prefer the form, feet or cfs, in which more categories are given.
    for stages in sorted(choices, key=lambda each: -max(map(len, each.values()))):
        if any(stages.values()):
            with suppress(ValueError):  # categories out of order
                return RevisedGauge(gauge.model_copy(update=kept | stages), True, bool(rating))
    with suppress(ValueError):  # a rating that does not reach the basin's own stages
        return RevisedGauge(gauge.model_copy(update=kept), False, bool(rating))
    with located(f"NWPS: {gauge.nws}"):
        in_cfs = {"stages_ft": {}, "stages_cfs": gauge.stages}
        return RevisedGauge(gauge.model_copy(update=kept | in_cfs), False, True)


def _gauge(service: Service, path: str) -> Any:
    if (response := service.get(path)) is None:
        raise UnknownId(
            f"unknown gauge {path.rpartition('/')[2]!r}; the service has no catalogue to search by name"
        )
    return response.json()


def _ratings(service: Service, path: str) -> Any:
    response = service.get(path, limit=10_000, onlyTenths="true")
    return None if response is None else response.json()


def _categories(reply: dict[str, Any]) -> tuple[dict[str, float], dict[str, float]]:
    """Read the flood categories: those given as stages in feet, and those given as flows in cfs."""
    flood = reply["flood"] or {}
    levels = [(flood.get("categories") or {}).get(stage) or {} for stage in STAGES]
    with located(f"{reply['lid']}: flood categories"):
        feet, cfs = _columns(levels, flood)
    return (
        {stage: round(ft, 2) for stage, ft in zip(STAGES, feet.tolist(), strict=True) if not np.isnan(ft)},
        {stage: round(flow) for stage, flow in zip(STAGES, cfs.tolist(), strict=True) if flow > 0},
    )


def _columns(points: list[dict[str, Any]], units: dict[str, Any]) -> tuple[Array, Array]:
    stages, flows = (np.array([point.get(name) for point in points], float) for name in ("stage", "flow"))
    return (
        screened(in_our_units(stages, [units.get("stageUnits") or ""] * len(points), "level"), "stage_ft"),
        screened(in_our_units(flows, [units.get("flowUnits") or ""] * len(points), "flow"), "flow_cfs"),
    )


def _rating(reply: dict[str, Any] | None) -> Array:
    """Read a rating as rows of stage and flow, both rising. It is empty if the gauge has none."""
    with located("rating"):
        table = np.column_stack(_columns(reply["data"] or [], reply) if reply else ([], [])).round(2)
    table = table[~np.isnan(table).any(axis=1)]
    table = table[np.unique(table[:, 0], return_index=True)[1]]
    table = table[np.diff(np.maximum.accumulate(table[:, 1]), prepend=-np.inf) > 0]
    return table if len(table) > 1 else table[:0]
