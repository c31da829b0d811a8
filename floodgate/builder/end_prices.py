"""What water left in a flood pool at a task's end costs, as the basin's own record shows.

A task ends six days after its crest. So the weeks that followed then, after the record's largest floods, are
each run at their best, with foresight. For each quarter of the flood pool, and the water below and above it,
all lakes start that full, and then one starts fuller. The mean cost of that is the price of ending so.
Only optimal costs are used, which unlike plans and duals do not depend on the solver's version.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice, pairwise

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.prices import DamPrices
from floodgate.basins.sites import BasinDam
from floodgate.builder.floods import CREST_SHARE, crests
from floodgate.builder.history import cut_window
from floodgate.builder.tasks import HORIZON_HOURS, Builder, Window
from floodgate.builder.tiers import Tier
from floodgate.records.record import Record
from oracle.cli.batch import Progress, Workers, run_jobs
from oracle.flood.fast.stage import stage_of
from oracle.highs import Basis, Optimum, minimise
from sim.errors import InputError
from sim.flood.observation import Observation
from sim.flood.task import FloodTask
from sim.schema import Array, Meta

MIN_YEARS = 10
MIN_FLOODS, MAX_FLOODS, FLOODS_A_YEAR = 10, 30, 2
AFTERMATH_HOURS = 480
SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)  # of a flood pool: where each stretch whose cost is measured begins
PRICED_SHARES = np.arange(16) / 16  # at a few large steps in price, lakes would end on them, unevenly full
LEAST_PRICE = 0.001
DAMS_WORTH_WORKERS = 6  # with fewer, the LPs take less time than starting a worker


def with_recorded_end_prices(
    basin: Basin, record: Record, note: Callable[[str], None], jobs: Workers = 1
) -> Basin:
    """The basin with end prices stated for each dam that had none, if the record is long enough."""
    unpriced = [
        index for index, dam in enumerate(basin.dams) if not basin.prices.overridden(dam.prices).states_end
    ]
    years = len({time.year for time in record.times})
    if not unpriced or years < MIN_YEARS:
        return basin
    tasks = list(islice(_aftermaths(basin, record), min(MAX_FLOODS, FLOODS_A_YEAR * years)))
    if len(tasks) < MIN_FLOODS:
        return basin
    by_flood, workers = [], jobs if len(unpriced) >= DAMS_WORTH_WORKERS else 1
    with Progress("floods for the end prices", lambda: len(tasks)) as progress:
        for each in run_jobs(partial(_marginal_costs, basin, unpriced), tasks, workers):
            by_flood.append(each)
            progress.advance()
    dams = list(basin.dams)
    for index, costs in zip(unpriced, np.mean(by_flood, axis=0), strict=True):
        refills = dams[index].rule_curve and "end_refill_days" not in basin.prices.model_fields_set
        refill = {"end_refill_days": AFTERMATH_HOURS / 24} if refills else {}
        stated = (dams[index].prices or DamPrices()).model_dump(exclude_none=True)
        own = DamPrices.model_validate(_end_prices(costs) | refill | stated)
        dams[index] = dams[index].model_copy(update={"prices": own})
    note(f"the prices of end storage were fitted to the weeks after the record's {len(tasks)} largest floods")
    return basin.with_places(dams)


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
            cut = cut_window(recorded, record, row, Tier("empty", flood_pool_full=0))
            past = cut.past_releases_cfs[:, -1:]
            yield daily.plan_task(
                "aftermath",
                Window(cut.start, means(cut.inflow_cfs), means(cut.local_cfs), cut.storage_af, past),
            )


def _marginal_costs(basin: Basin, dams: list[int], task: FloodTask) -> Array:
    """`(dam, stretch of its pool)`: what an acre-foot there at the start adds to the least cost.

    Lakes fill together and share the channels below, so the others are as full as the one that is varied.
    """
    network = task.network
    # Under live mode's rules every start has a plan, and the outlets need no integers.
    observation = Observation("live", network, task.initial_state, task.truth[None], 1)
    stage = stage_of(observation)

    def solved(storage: Array, start: Basis | None) -> Optimum:
        state = replace(observation.state, storage_af=storage)
        return minimise(stage.two_stage, stage.two_stage_bounds(replace(observation, state=state)), start)

    levels = np.array([_stretch_ends(dam, task.start) for dam in basin.dams]).T
    marginal, basis = np.zeros((len(basin.dams), len(levels) - 1)), None
    for stretch, (low, high) in enumerate(pairwise(levels)):
        # The middle half of a stretch stands for the whole of it.
        storage, more = low + (high - low) / 4, (high - low) / 2
        if varied := [dam for dam in dams if more[dam] > 0]:
            base = solved(storage, basis)
            basis = base.basis
            for dam in varied:
                fuller = solved(storage + more * (np.arange(len(more)) == dam), basis)
                marginal[dam, stretch] = (fuller.objective - base.objective) / more[dam]
    # The price of a breach only deters. What overflows does no more harm than on the crests below.
    rates = {gauge.id: sum(h.rate for h in gauge.flow_cost + gauge.peak_cost) for gauge in network.gauges}
    worst = [[sum(rates.get(place, 0) for place, _, _ in basin.travel(dam))] for dam in basin.dams]
    return np.asarray(np.minimum(marginal, np.divide(worst, network.af_per_cfs))[dams])


def _stretch_ends(dam: BasinDam, time: datetime) -> list[float]:
    """From the guide to the flood pool, through that, and through the surcharge. A stretch may be empty."""
    shares = [dam.flood_pool(share, [time]).item() for share in SHARES]
    return [dam.pools_at(time)["guide"], *shares, dam.pools["max"]]


def _end_prices(marginal: Array) -> Meta:
    """Prices in thousandths that never fall as the lake rises, so that the cost is convex."""
    under, *in_pool, over = np.maximum.accumulate(np.maximum(marginal, 0))
    totals = np.maximum.accumulate([under, *_graded(np.array(in_pool)), over]).round(3)
    above_guide, *rises = np.diff(totals, prepend=0).round(3).tolist()
    shares = [*PRICED_SHARES.tolist(), 1.0]
    in_flood_pool = [(share, rise) for share, rise in zip(shares, rises, strict=True) if rise]
    return {"end_above_guide_per_af": above_guide, "end_flood_pool_per_af": in_flood_pool}


def _graded(prices: Array) -> Array:
    """A price for each of `PRICED_SHARES`, growing steadily from one stretch's middle to the next."""
    logs = np.log(np.maximum(prices, LEAST_PRICE))
    logs = np.pad(logs, 1, "reflect", reflect_type="odd")  # the growth goes on to the pool's ends
    middles = (np.arange(len(logs)) - 0.5) / len(prices)
    return np.asarray(np.exp(np.interp(PRICED_SHARES + PRICED_SHARES[1] / 2, middles, logs)))
