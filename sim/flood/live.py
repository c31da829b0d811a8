"""What a flood task needs for live mode: its decisions and their forecasts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from sim.errors import counted, unknown
from sim.flood.network import MAX_STEPS, Network
from sim.flood.physics import Flows
from sim.schema import LARGEST, Count, Many, Number, Schema, Series, read_only

MAX_SCENARIOS = 1_000

Scenarios = Annotated[dict[str, Many[Series]], Field(fail_fast=True)]


class Forecast(Schema):
    """The scenarios for one decision: the s-th series of every place make scenario s."""

    inflow_cfs: Scenarios
    local_cfs: Scenarios = Field(default_factory=dict)
    probabilities: Many[Annotated[Number, Field(gt=0)]] | None = None
    """By default the scenarios are equally likely."""

    @field_validator("probabilities")
    @classmethod
    def _sum_to_one(cls, probabilities: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if probabilities is not None and abs(sum(probabilities) - 1) > 1e-6 + 1e-12:
            raise ValueError(f"sum to {sum(probabilities):.10g}, not 1")
        return probabilities


class Live(Schema):
    commit_steps: Annotated[Count, Field(le=LARGEST)]
    lookahead_steps: Annotated[Count, Field(le=LARGEST)] | None = None
    """Each decision is valued as if the task ended this many steps after its start."""
    forecasts: Many[Forecast] = Field(max_length=MAX_STEPS)

    def horizon(self, network: Network, step: int) -> int:
        """After how many steps the task ends for the decision at `step`."""
        return min(network.steps, step + self.lookahead_steps) if self.lookahead_steps else network.steps

    def check(self, network: Network) -> None:
        """Refuse forecasts that do not fit the network."""
        if self.lookahead_steps and self.lookahead_steps < self.commit_steps:
            raise ValueError(
                f"live.lookahead_steps: is {self.lookahead_steps}, and should be at least commit_steps "
                f"({self.commit_steps})"
            )
        starts = range(0, network.steps, self.commit_steps)
        if len(self.forecasts) != len(starts):
            raise ValueError(f"live.forecasts: has {len(self.forecasts)} for {len(starts)} decisions")
        for index, (start, forecast) in enumerate(zip(starts, self.forecasts, strict=True)):
            field = f"live.forecasts[{index}]"
            scenarios = len(next(iter(forecast.inflow_cfs.values()), ()))
            steps = self.horizon(network, start) - start
            inflows = dict.fromkeys(network.dam_ids, steps)
            tails = (each - network.steps for each in network.gauge_steps)
            locals_ = {gauge: steps + tail for gauge, tail in zip(network.gauge_ids, tails, strict=True)}
            _check_scenarios(f"{field}.inflow_cfs", forecast.inflow_cfs, inflows, scenarios)
            _check_scenarios(f"{field}.local_cfs", forecast.local_cfs, locals_, scenarios)
            if forecast.probabilities and len(forecast.probabilities) != scenarios:
                raise ValueError(
                    f"{field}.probabilities: has {len(forecast.probabilities)} for {scenarios} scenarios"
                )


def stack_scenarios(
    inflows: Sequence[Sequence[Series]],
    locals_: Sequence[Sequence[Series]],
    probabilities: Sequence[float] | None = None,
) -> Flows:
    """Series given as `[place][scenario][step]`, as arrays with the scenarios on the first axis."""
    inflow = read_only(np.swapaxes(np.array(inflows), 0, 1))
    steps = max((len(series[0]) for series in locals_), default=inflow.shape[-1])
    local = np.zeros((len(inflow), len(locals_), steps))
    for gauge, series in enumerate(locals_):
        local[:, gauge, : len(series[0])] = series
    shares = None if probabilities is None else read_only(np.divide(probabilities, sum(probabilities)))
    return Flows(inflow, read_only(local), shares)


def check_ids(field: str, given: Mapping[str, object], ids: Sequence[str]) -> None:
    for name in sorted(given.keys() - set(ids)):
        raise ValueError(f"{field}: {unknown('id', name, ids)}")
    for name in ids:
        if name not in given:
            raise ValueError(f"{field}.{name}: missing")


def _check_scenarios(
    field: str, given: Mapping[str, tuple[Series, ...]], steps: dict[str, int], scenarios: int
) -> None:
    check_ids(field, given, list(steps))
    for name, length in steps.items():
        has = f"{field}.{name}: has {counted(len(given[name]), 'scenario')}"
        if not 1 <= len(given[name]) <= MAX_SCENARIOS:
            raise ValueError(f"{has}, not 1 to {MAX_SCENARIOS}")
        if len(given[name]) != scenarios:
            raise ValueError(f"{has}, others have {scenarios}")
        for index, series in enumerate(given[name]):
            if len(series) != length:
                raise ValueError(
                    f"{field}.{name}[{index}]: has {counted(len(series), 'value')}, and needs {length}"
                )
