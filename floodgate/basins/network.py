"""Turn a basin into a task's network: its limits, cost curves and routes for a given length of step."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TypeAlias

import numpy as np

from floodgate.basins.basin import Basin
from floodgate.basins.outlets import task_outlets
from floodgate.basins.prices import FlowPrices, PoolPrices
from floodgate.basins.routing import routes_from
from floodgate.basins.seasons import level_at
from floodgate.basins.sites import BasinDam, BasinGauge
from sim.errors import InputError, located
from sim.flood import physics
from sim.flood.curves import Hinge
from sim.flood.network import AF_PER_CFS_HOUR, DamTerms, GaugeTerms, Network
from sim.flood.outlets import Outlets
from sim.schema import LARGEST, Array

# A level, or one for each step, and the rate beyond it. A level of None is a limit that the basin lacks.
Priced: TypeAlias = "tuple[float | Array | None, float]"


def build_network(basin: Basin, step_hours: float, steps: int, start: datetime | None = None) -> Network:
    """From a `start`, seasonal levels move with the steps. Without one, they are the flood season's."""
    with located(f"basin {basin.id!r} makes no task in steps of {step_hours:g} h"):
        return _network(basin, step_hours, steps, start if basin.has_seasons else None)


def _network(basin: Basin, step_hours: float, steps: int, start: datetime | None) -> Network:
    routes = tuple(route for dam in basin.dams for route in routes_from(basin, dam, step_hours))
    gauge_steps = [steps + max((r.lag for r in routes if r.to == g.id), default=0) for g in basin.gauges]
    times = [start + timedelta(hours=step_hours * n) for n in range(max(gauge_steps) + 1)] if start else []
    gauges = {
        gauge.id: _gauge_terms(basin, gauge, step_hours, times[:length])
        for gauge, length in zip(basin.gauges, gauge_steps, strict=True)
    }
    return Network(
        step_hours=step_hours,
        steps=steps,
        dams=tuple(_dam_terms(basin, dam, gauges, step_hours, steps, times) for dam in basin.dams),
        gauges=tuple(gauges.values()),
        gauge_steps=tuple(gauge_steps),
        routes=routes,
    )


def arriving(network: Network, releases: Mapping[str, Array], place: str, steps: int) -> Array:
    """Route recorded releases, given by dam, to one place, exactly as a task would.

    Each dam is taken to have made its first release since long before. A dam that is not given counts as
    unknown, which matters only if its water reaches the place.
    """
    network = network.unchecked_copy(routes=network.routes_to[place])  # the others would only take time
    known = np.array([releases.get(dam, np.full(steps, np.nan))[:steps] for dam in network.dam_ids])
    history = np.pad(known, [(0, 0), (network.memory, 0)], mode="edge")
    routed: Array = physics.arriving(network, history)[network.place[place]]
    return routed


def _gauge_terms(basin: Basin, gauge: BasinGauge, step_hours: float, times: Sequence[datetime]) -> GaugeTerms:
    prices, days = basin.prices.overridden(gauge.prices), step_hours / 24
    control = level_at(gauge.control_cfs or gauge.control, times)

    def stages(price: FlowPrices, scale: float) -> list[Priced]:
        return [
            (flow, getattr(price, name) * gauge.damage_weight * scale) for name, flow in gauge.stages.items()
        ]

    return GaugeTerms(
        id=gauge.id,
        flow_cost=_curve(
            below=[(_seasonal(gauge.min_flow_cfs, times), prices.below_min_flow_per_cfs_day * days)],
            above=[(control, prices.flow_per_cfs_day.control * days), *stages(prices.flow_per_cfs_day, days)],
        ),
        # A crest is charged once, so it answers to one control flow: the highest that the task has.
        peak_cost=_curve(
            above=[(control.max(), prices.peak_per_cfs.control), *stages(prices.peak_per_cfs, 1)]
        ),
    )


def _dam_terms(
    basin: Basin,
    dam: BasinDam,
    gauges: dict[str, GaugeTerms],
    step_hours: float,
    steps: int,
    times: Sequence[datetime],
) -> DamTerms:
    prices, pools, days = basin.prices.overridden(dam.prices), dam.pools, step_hours / 24
    starts, ends = times[:steps], times[1 : steps + 1]  # storage is charged at the end of each step
    guide, _ = dam.guides(ends)
    operating, breach = dam.operating, _breach_price(basin, dam, gauges, step_hours)

    # Water that a rising guide will soon need is not worth letting go at the end.
    refilled = [end + timedelta(days=prices.end_refill_days) for end in ends]

    def in_flood_pool(pool: PoolPrices, scale: float, later: Sequence[datetime] = ends) -> list[Priced]:
        shares = np.reshape([share for share, _ in pool], (-1, 1))
        levels = np.maximum(dam.flood_pool(shares, ends), dam.flood_pool(shares, later)).round(3)
        priced = zip(levels, pool, strict=True)
        return [(level, price * scale) for level, (_, price) in priced if level.min() < pools["max"]]

    def ramp(per_hour: float | None) -> float:
        whole_range = dam.largest_release - dam.release_min_cfs
        return whole_range if per_hour is None else min(whole_range, per_hour * step_hours)

    def change(side: int, operating_ramp: float | None) -> list[Priced]:
        steep = side * ramp(operating_ramp) if ramp(operating_ramp) < ramp(None) else None
        return [(0, prices.change_per_cfs), (steep, prices.operating_ramp_per_cfs)]

    release_rate = prices.operating_release_per_cfs_day * days
    storage_rate = prices.operating_storage_per_af_day * days
    # At best, a cfs beyond the outlets keeps its volume from breaching a limit in every later step.
    outlet_rate = math.ceil(breach * step_hours * AF_PER_CFS_HOUR * (steps + 1))
    return DamTerms(
        id=dam.id,
        storage_min_af=pools["min"],
        storage_max_af=pools["max"],
        release_min_cfs=dam.release_min_cfs,
        release_max_cfs=dam.largest_release,
        ramp_up_cfs=ramp(dam.ramp_up_cfs_per_hour),
        ramp_down_cfs=ramp(dam.ramp_down_cfs_per_hour),
        storage_cost=_curve(
            below=[
                (pools["min"], breach),
                (operating.storage_min_af, storage_rate),
                (guide, prices.below_guide_per_af_day * days),
            ],
            above=[
                *in_flood_pool(prices.flood_pool_per_af_day, days),
                (operating.storage_max_af, storage_rate),
                (pools["max"], breach),
            ],
        ),
        end_storage_cost=_curve(
            below=[(guide, prices.end_below_guide_per_af)],
            above=[
                (np.maximum(guide, dam.guides(refilled)[0]), prices.end_above_guide),
                *in_flood_pool(prices.end_flood_pool, 1, refilled),
            ],
        ),
        release_cost=_curve(
            below=[(_seasonal(operating.release_min_cfs, starts), release_rate)],
            above=[(_seasonal(operating.release_max_cfs, starts), release_rate)],
        ),
        change_cost=_curve(
            below=change(-1, operating.ramp_down_cfs_per_hour),
            above=change(1, operating.ramp_up_cfs_per_hour),
        ),
        outlets=Outlets(storage_af_cfs=table, rate=outlet_rate) if (table := task_outlets(dam)) else None,
    )


def _seasonal(flow: float | dict[str, float] | None, times: Sequence[datetime]) -> Array | None:
    return None if flow is None else level_at(flow, times)


def _breach_price(basin: Basin, dam: BasinDam, gauges: dict[str, GaugeTerms], step_hours: float) -> float:
    """Price an acre-foot outside the storage limits, for one step, above anything that it could save.

    At best that water comes off the crest of every gauge below, at their steepest prices, spares each dam
    on its way a move of the gates each way and its operating limits, and stays out of a full lake. A dam
    pays a little more than the dam below it.
    """
    below, days = [basin.places[place] for place, _, _ in basin.travel(dam)], step_hours / 24
    gauges_below = [gauges[place.id] for place in below if place.id in gauges]
    lakes = [dam, *(place for place in below if isinstance(place, BasinDam))]
    per_cfs = sum(hinge.rate for gauge in gauges_below for hinge in gauge.flow_cost + gauge.peak_cost)
    in_a_lake = 0.0
    for lake in lakes:
        prices, limits = basin.prices.overridden(lake.prices), lake.operating.model_dump(exclude_none=True)
        kinds = {name.split("_")[0] for name in limits}
        per_cfs += 4 * (prices.change_per_cfs + prices.operating_ramp_per_cfs * ("ramp" in kinds))
        per_cfs += prices.operating_release_per_cfs_day * days * ("release" in kinds)
        stored = sum(price for _, price in prices.flood_pool_per_af_day) + prices.below_guide_per_af_day
        stored += prices.operating_storage_per_af_day * ("storage" in kinds)
        at_end = sum(price for _, price in prices.end_flood_pool) + prices.end_above_guide
        in_a_lake = max(in_a_lake, stored * days + at_end + prices.end_below_guide_per_af)
    return math.floor(per_cfs / (step_hours * AF_PER_CFS_HOUR) + in_a_lake) + len(lakes)


def _curve(*, below: Iterable[Priced] = (), above: Iterable[Priced] = ()) -> tuple[Hinge, ...]:
    """Build a cost curve, adding up the rates at one level and dropping zeros."""
    rates: dict[tuple[tuple[float, ...], str], float] = defaultdict(float)
    for side, pairs in ("below", below), ("above", above):
        for level, rate in pairs:
            if level is not None:
                rates[tuple(np.ravel(level)[: None if np.ptp(level) else 1].tolist()), side] += rate
    if (steepest := max(rates.values(), default=0)) > LARGEST:
        raise InputError(f"prices: they give a rate of {steepest:g}, and the limit is {LARGEST:g}")
    return tuple(
        Hinge.model_validate({side: levels if len(levels) > 1 else levels[0], "rate": float(f"{rate:.12g}")})
        for (levels, side), rate in sorted(rates.items(), key=lambda item: item[0][0])
        if rate
    )
