"""What water left in a flood pool at a task's end costs, as the basin's own record shows.

A task ends some days after its crest. So the weeks that followed the record's largest floods are each run at
their best, from several storages of each lake. The mean cost of starting fuller is the price of ending so.
Only optimal costs are used, which unlike plans and duals do not depend on the solver's version.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.prices import DamPrices, PoolPrices
from floodgate.builder.floods import CREST_SHARE, crests
from floodgate.builder.history import cut_window
from floodgate.builder.tasks import HORIZON_HOURS, Builder, Window
from floodgate.builder.tiers import Tier
from floodgate.records.record import Record
from oracle.flood.fast.stage import stage_of
from oracle.highs import minimise
from sim.errors import InputError
from sim.flood.observation import Observation
from sim.flood.task import FloodTask
from sim.schema import Array

MIN_YEARS = 10
MIN_FLOODS, MAX_FLOODS, FLOODS_A_YEAR = 10, 30, 2
AFTERMATH_HOURS = 480
SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)  # of a flood pool: where each stretch with a price of its own begins
OTHER_LAKES = Tier("aftermath", flood_pool_full=0.5)  # how full the rest are while one lake is varied


def with_recorded_end_prices(basin: Basin, record: Record, note: Callable[[str], None]) -> Basin:
    """The basin with `end_flood_pool_per_af` stated for each dam that had none, if the record is long."""
    prices = [basin.prices.overridden(dam.prices) for dam in basin.dams]
    unpriced = [index for index, each in enumerate(prices) if each.end_flood_pool_per_af is None]
    years = len({time.year for time in record.times})
    if not unpriced or years < MIN_YEARS:
        return basin
    tasks = list(islice(_aftermaths(basin, record), min(MAX_FLOODS, FLOODS_A_YEAR * years)))
    if len(tasks) < MIN_FLOODS:
        return basin
    by_dam = zip(*(_marginal_costs(basin, task, unpriced) for task in tasks), strict=True)
    dams = list(basin.dams)
    for index, costs in zip(unpriced, by_dam, strict=True):
        fitted = _pool_prices(np.mean(costs, axis=0), prices[index].end_above_guide_per_af)
        own = (dams[index].prices or DamPrices()).model_copy(update={"end_flood_pool_per_af": fitted})
        dams[index] = dams[index].model_copy(update={"prices": own})
    note(f"the prices of end storage were fitted to the weeks after the record's {len(tasks)} largest floods")
    return basin.model_copy(update={"dams": dams})


def _aftermaths(basin: Basin, record: Record) -> Iterator[FloodTask]:
    """A task for the weeks after each flood, largest first. Steps of about a day keep its LP small."""
    rows_a_step = max(1, round(24 / record.step_hours))
    step_hours = rows_a_step * record.step_hours
    daily = Builder(basin, step_hours, max(1, round(AFTERMATH_HOURS / step_hours)), scenarios=0)
    recorded = Builder(basin, record.step_hours, daily.span * rows_a_step, scenarios=0)
    after_crest = round((1 - CREST_SHARE) * HORIZON_HOURS / record.step_hours)

    def means(flows: Array) -> Array:
        return np.asarray(flows[:, : daily.span * rows_a_step].reshape(len(flows), -1, rows_a_step).mean(-1))

    taken = np.zeros(len(record.times), bool)
    for crest in crests(basin, record):
        if taken[crest]:
            continue
        taken[max(0, crest - after_crest) : crest + after_crest + 1] = True
        with suppress(InputError):  # the record has a gap there
            row = record.rows_from(crest, after_crest + 1)[-1]
            cut = cut_window(recorded, record, row, OTHER_LAKES)
            past = cut.past_releases_cfs[:, -1:]
            yield daily.plan_task(
                "aftermath",
                Window(cut.start, means(cut.inflow_cfs), means(cut.local_cfs), cut.storage_af, past),
            )


def _marginal_costs(basin: Basin, task: FloodTask, dams: list[int]) -> list[Array]:
    """For each dam and stretch of its pool, what an acre-foot there at the start adds to the least cost."""
    network, state = task.network, task.initial_state
    # Under live mode's rules every start has a plan, and the outlets need no integers.
    observation = Observation("live", network, state, task.truth[None], 1)
    stage, basis, marginal = stage_of(observation), None, []
    for index in dams:
        dam, costs = basin.dams[index], []
        levels = [dam.flood_pool(share, [task.start]).item() for share in SHARES]
        if dam.pools["max"] > levels[-1]:  # the last stretch is the surcharge
            levels.append(dam.pools["max"])
        for level in levels:
            storage = np.where(np.arange(len(basin.dams)) == index, level, state.storage_af)
            bounds = stage.two_stage_bounds(replace(observation, state=replace(state, storage_af=storage)))
            optimum = minimise(stage.two_stage, bounds, basis)
            basis = optimum.basis
            costs.append(optimum.objective)
        # The price of a breach only deters. What overflows does no more harm than on the crests below.
        below = {place for place, _, _ in basin.travel(dam)}
        worst = sum(h.rate for g in network.gauges if g.id in below for h in g.flow_cost + g.peak_cost)
        marginal.append(np.minimum(np.diff(costs) / np.diff(levels), worst / network.af_per_cfs))
    return marginal


def _pool_prices(marginal: Array, above_guide: float) -> PoolPrices:
    """What each stretch adds to the price of any water above the guide, in hundredths."""
    totals = np.maximum.accumulate(np.maximum(marginal - above_guide, 0)).round(2)
    rises = np.diff(totals, prepend=0).round(2).tolist()
    return tuple((share, rise) for share, rise in zip(SHARES, rises, strict=False) if rise)
