"""Turn a basin into a task's network: its limits, cost curves and routes for a given length of step."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from floodgate.basins.basin import Basin
from floodgate.basins.prices import FlowPrices, Prices
from floodgate.basins.sites import BasinDam, BasinGauge
from sim.errors import InputError, located
from sim.flood import physics
from sim.flood.curves import Hinge
from sim.flood.network import AF_PER_CFS_HOUR, MAX_LAGS, DamTerms, GaugeTerms, Network, Route
from sim.schema import LARGEST, Array


def build_network(basin: Basin, step_hours: float, steps: int) -> Network:
    with located(f"basin {basin.id!r} makes no task in steps of {step_hours:g} h"):
        return _network(basin, step_hours, steps)


def _network(basin: Basin, step_hours: float, steps: int) -> Network:
    routes = tuple(route for dam in basin.dams for route in _routes(basin, dam, step_hours))
    gauges = {gauge.id: _gauge_terms(gauge, basin.prices, step_hours) for gauge in basin.gauges}
    return Network(
        step_hours=step_hours,
        steps=steps,
        dams=tuple(_dam_terms(basin, dam, gauges, step_hours) for dam in basin.dams),
        gauges=tuple(gauges.values()),
        gauge_steps=tuple(steps + max((r.lag for r in routes if r.to == id_), default=0) for id_ in gauges),
        routes=routes,
    )


def _routes(basin: Basin, dam: BasinDam, step_hours: float) -> Iterator[Route]:
    """Yield a route from the dam to each place below it, stopping at the next dam."""
    for place, hours, spread in basin.travel(dam):
        if hours + spread > (MAX_LAGS - 1) * step_hours:
            raise InputError(f"travel_hours: {dam.id} to {place} takes more than {MAX_LAGS - 1} steps")
        weights = arrival_weights(hours / step_hours, spread / step_hours)
        yield Route.model_validate({"from": dam.id, "to": place, "weights": weights})
        if isinstance(basin.places[place], BasinDam):
            return


def arrival_weights(lag: float, spread: float = 0.0) -> tuple[float, ...]:
    """The share of a step's release that arrives in each step, if delays are even over lag ± spread."""
    delays = lag + spread * (np.arange(200) - 99.5) / 100
    steps = np.arange(math.ceil(lag + spread) + 1)
    arrived = np.clip(steps[:, None] + 1 - delays, 0, 1).mean(axis=1)
    # Rounding the running total loses no water, and drops the slivers that would only enlarge the LP.
    weights = np.diff(arrived.round(2), prepend=0).round(2)
    return tuple(np.trim_zeros(weights, "b").tolist())


def arriving(network: Network, releases: Mapping[str, Array], place: str, steps: int) -> Array:
    """Route recorded releases, given by dam, to one place, exactly as a task would.

    Each dam is taken to have made its first release since long before. A dam that is not given counts as
    unknown, which matters only if its water reaches the place.
    """
    known = np.array([releases.get(dam, np.full(steps, np.nan))[:steps] for dam in network.dam_ids])
    history = np.pad(known, [(0, 0), (network.memory, 0)], mode="edge")
    routed: Array = physics.arriving(network, history)[network.place[place]]
    return routed


def _gauge_terms(gauge: BasinGauge, prices: Prices, step_hours: float) -> GaugeTerms:
    def priced(price: FlowPrices, scale: float) -> Iterator[tuple[float, float]]:
        yield gauge.control, price.control * scale
        for stage, flow in gauge.stages.items():
            yield flow, getattr(price, stage) * gauge.damage_weight * scale

    return GaugeTerms(
        id=gauge.id,
        flow_cost=_curve(above=priced(prices.flow_per_cfs_day, step_hours / 24)),
        peak_cost=_curve(above=priced(prices.peak_per_cfs, 1)),
    )


def _dam_terms(basin: Basin, dam: BasinDam, gauges: dict[str, GaugeTerms], step_hours: float) -> DamTerms:
    prices, pools, days = basin.prices, dam.pools, step_hours / 24
    breach = _breach_price(basin, dam, gauges, step_hours)

    def in_flood_pool(shares: Iterable[tuple[float, float]], scale: float) -> list[tuple[float, float]]:
        levels = [(round(dam.flood_pool(share), 3), price * scale) for share, price in shares]
        return [(level, price) for level, price in levels if level < pools["max"]]

    def ramp(per_hour: float | None) -> float:
        whole_range = dam.largest_release - dam.release_min_cfs
        return whole_range if per_hour is None else min(whole_range, per_hour * step_hours)

    return DamTerms(
        id=dam.id,
        storage_min_af=pools["min"],
        storage_max_af=pools["max"],
        release_min_cfs=dam.release_min_cfs,
        release_max_cfs=dam.largest_release,
        ramp_up_cfs=ramp(dam.ramp_up_cfs_per_hour),
        ramp_down_cfs=ramp(dam.ramp_down_cfs_per_hour),
        storage_cost=_curve(
            below=[(pools["min"], breach), (pools["guide"], prices.below_guide_per_af_day * days)],
            above=[*in_flood_pool(prices.flood_pool_per_af_day, days), (pools["max"], breach)],
        ),
        end_storage_cost=_curve(
            above=[
                (pools["guide"], prices.end_above_guide_per_af),
                *in_flood_pool(prices.end_flood_pool_per_af, 1),
            ]
        ),
        change_cost=_curve(below=[(0, prices.change_per_cfs)], above=[(0, prices.change_per_cfs)]),
    )


def _breach_price(basin: Basin, dam: BasinDam, gauges: dict[str, GaugeTerms], step_hours: float) -> float:
    """Price an acre-foot outside the storage limits, for one step, above anything that it could save.

    At best that water comes off the crest of every gauge below, at their steepest prices, spares the gates
    a move each way, and stays out of a full lake. A dam pays a little more than the dam below it.
    """
    prices, below = basin.prices, [place for place, _, _ in basin.travel(dam)]
    gauges_below = [gauges[place] for place in below if place in gauges]
    per_cfs = sum(h.rate for gauge in gauges_below for h in gauge.flow_cost + gauge.peak_cost)
    lakes = 1 + len(below) - len(gauges_below)
    per_af = (per_cfs + 4 * lakes * prices.change_per_cfs) / (step_hours * AF_PER_CFS_HOUR)
    stored = sum(price for _, price in prices.flood_pool_per_af_day) + prices.below_guide_per_af_day
    at_end = sum(price for _, price in prices.end_flood_pool_per_af) + prices.end_above_guide_per_af
    return math.floor(per_af + stored * step_hours / 24 + at_end) + lakes


def _curve(
    *, below: Iterable[tuple[float, float]] = (), above: Iterable[tuple[float, float]] = ()
) -> tuple[Hinge, ...]:
    """Build a cost curve from (level, rate) pairs, adding up the rates at one level and dropping zeros."""
    rates: dict[tuple[float, str], float] = defaultdict(float)
    for side, pairs in ("below", below), ("above", above):
        for level, rate in pairs:
            rates[level, side] += rate
    if (steepest := max(rates.values(), default=0)) > LARGEST:
        raise InputError(f"prices: they give a rate of {steepest:g}, and the limit is {LARGEST:g}")
    return tuple(
        Hinge.model_validate({side: level, "rate": float(f"{rate:.12g}")})
        for (level, side), rate in sorted(rates.items(), key=lambda item: item[0][0])
        if rate
    )
