"""Can forecasts let Folsom Lake store more water, at no more risk? `python examples/folsom_table.py`

Each player runs the eleven winters that have forecasts, in live mode: first under today's guide, and then
under a higher one. The wettest winter is also run with its flows and forecasts doubled.
"""

from __future__ import annotations

from collections.abc import Iterator
from statistics import mean
from typing import NamedTuple

import click
import numpy as np

from floodgate import FloodTask, play
from floodgate.agents.ensembles import ensemble_operations
from floodgate.agents.flood import scenario_optimal
from floodgate.agents.rule_curve import rule_curve
from floodgate.builder.tiers import Tier
from floodgate.records.downloads import fetch_files
from floodgate.records.folsom import DAM, DOWNLOADS, FolsomForecasts, folsom_basin, folsom_record
from floodgate.sets.named import say
from floodgate.sets.recipes.folsom_forecasts import WINTERS, folsom_tasks
from oracle.cli.batch import exit_on_fault
from oracle.cli.table import format_table
from sim.flood.physics import simulate

AGENTS = {
    "rule-curve": rule_curve,
    "ensemble-operations": ensemble_operations,
    "scenario-optimal": scenario_optimal,
}
HIGHER_GUIDE_AF = 767_000  # the threshold with which the forecasts' source tries forecast-informed operation
WETTEST_YEAR = 2017


class Played(NamedTuple):
    end_af: float
    fullest_af: float
    largest_cfs: float
    cost: float


def played(task: FloodTask, player: str) -> Played:
    if player == "operator":
        releases = np.array([(task.meta or {})["operator"]["releases_cfs"][DAM]])
    else:
        releases = play(task, "live", AGENTS[player])
    outcome = simulate(task.network, task.initial_state, task.truth, releases)
    return Played(outcome.storage_af[0, -1], outcome.storage_af.max(), releases.max(), float(outcome.cost))


def rows() -> Iterator[dict[str, str]]:
    files, basin = fetch_files(DOWNLOADS, say), folsom_basin()
    record, forecasts, [dam] = folsom_record(files), FolsomForecasts(files), basin.dams
    for guide, players in (dam.pools["guide"], ("operator", *AGENTS)), (HIGHER_GUIDE_AF, AGENTS):
        guided = dam.model_copy(update={"pools_af": dam.pools_af.model_copy(update={"guide": guide})})
        sources = basin.model_copy(update={"dams": [guided]}), record, forecasts
        winters = [next(folsom_tasks(*sources, [a], b - a, [Tier("winter")])) for a, b in WINTERS]
        [(first, end)] = (winter for winter in WINTERS if winter[1].year == WETTEST_YEAR)
        [doubled] = folsom_tasks(*sources, [first], end - first, [Tier("double", flood_scale=2)])
        for player in players:
            results = [played(task, player) for task in winters]
            row = {
                "guide, af": f"{guide:,.0f}",
                "player": player,
                "mean end of February, af": f"{round(mean(each.end_af for each in results), -3):,.0f}",
                "largest release, cfs": f"{round(max(each.largest_cfs for each in results), -2):,.0f}",
                "mean cost": f"{round(mean(each.cost for each in results), -2):,.0f}",
            }
            if player != "operator":
                result = played(doubled, player)
                row["doubled: largest release, cfs"] = f"{round(result.largest_cfs, -2):,.0f}"
                row["doubled: fullest, af"] = f"{round(result.fullest_af, -3):,.0f}"
            yield row


@click.command(help=__doc__)
@exit_on_fault()
def main() -> None:
    table = list(rows())
    click.echo(format_table(table, list(table[-1])))


if __name__ == "__main__":
    main()
