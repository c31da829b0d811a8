"""Operators who read no forecast. Each has a short name, from which its releases can be made again.

Named sets pin these names and the digests that follow from them, so what a name does must never change.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from floodgate.agents.levels import flood_pool_top, guide_storage, operating_limits, over_steps
from floodgate.agents.safeguards import Safeguards, mend, nearest_legal
from sim.errors import InputError
from sim.flood.network import Network
from sim.flood.observation import observe
from sim.flood.physics import arriving
from sim.flood.rules import ramp_origin, tolerance_cfs
from sim.flood.task import FloodTask
from sim.schema import Array

TWO_SETTINGS = ("shut-then-open", "open-then-shut")
RULES = ("hold", "constant", *TWO_SETTINGS, "pass-inflow", "follow-guide")
GUARDS = ("", "pool", "limits")
DRAWDOWN_HOURS = 72  # `follow-guide` brings a lake back to its guide over this long

_NAME = re.compile(
    rf"({'|'.join(RULES)})(?: ([01](?:\.[0-9]{{1,6}})?))?"
    rf"(?: at ([0-9]{{1,6}}))?(?: within (pool|limits))?( mended)?( restrained)?"
)


class BlindOperator(NamedTuple):
    """One rule for every dam, named as in `shut-then-open 0.35 at 12 within pool`."""

    rule: str
    share: float = 0.0
    """The open setting, as a share of each dam's largest release. It caps a rule that follows the inflow."""
    switch: int = 0
    """The step at which a rule of two settings changes over."""
    guard: str = ""
    """Overrides the rule in time to stay within the outlets, and the flood `pool` or the storage `limits`.

    Only this override knows of the inflow to come, and no part of the operator knows of the gauges.
    """
    mended: bool = False
    """Whether the plan is then nudged until it is legal."""
    restrained: bool = False
    """Whether the share is of the operating limit, and operating limits are kept until the guard steps in."""

    def __str__(self) -> str:
        share = f" {self.share:.6f}".rstrip("0").rstrip(".") * (self.rule != "hold")
        switch = f" at {self.switch}" * (self.rule in TWO_SETTINGS)
        manner = " mended" * self.mended + " restrained" * self.restrained
        return f"{self.rule}{share}{switch}{self.guard and f' within {self.guard}'}{manner}"

    @classmethod
    def named(cls, name: str) -> BlindOperator:
        if match := _NAME.fullmatch(name):
            rule, share, switch, guard, *manner = match.groups("")
            if (
                str(operator := cls(rule, float(share or 0), int(switch or 0), guard, *map(bool, manner)))
                == name
            ):
                return operator
        raise InputError(f"{name!r} names no operator; one is 'shut-then-open 0.35 at 12 within pool'")


def blind_releases(task: FloodTask, operators: Sequence[BlindOperator], past: Array | None = None) -> Array:
    """`(operator, dam, step)`: what each releases. It keeps the release and ramp limits, and is rounded.

    With `past`, shaped `(dam, step)`, each takes over from someone who has made those first releases.
    """
    network, state = task.network, task.initial_state
    history = np.zeros((len(operators), len(task.dams), network.memory + task.steps))
    history[..., : network.memory] = state.past_releases_cfs
    releases = history[..., network.memory :]
    for dam in network.upstream_first:
        index = network.place[dam]
        inflow = np.tile(task.truth.inflow_cfs[index], (len(operators), 1))
        if network.routes_to[dam]:
            inflow += arriving(network, history)[:, index]
        releases[:, index] = _operate(task, index, operators, inflow, [] if past is None else past[index])
    for index, operator in enumerate(operators):
        if operator.mended:
            releases[index] = mend(observe(task, "plan", state), releases[index])
    return rounded(network, releases)


def rounded(network: Network, releases: Array) -> Array:
    """In whole cfs, so that a digest does not hang on a library's last digits.

    A dam whose tolerance is under 1 cfs gets the decimals that it needs to stay legal.
    """
    scale = 10.0 ** np.ceil(-np.log10(np.maximum(tolerance_cfs(network), 1e-12)) - 1e-9)
    # Round figures often lie exactly halfway, so the point at which they go up is a little off it.
    whole: Array = np.floor(releases * scale + 0.500_001) / scale
    return whole


def _operate(
    task: FloodTask,
    index: int,
    operators: Sequence[BlindOperator],
    inflow: Array,
    past: Sequence[float] | Array,
) -> Array:
    """One dam's releases under each operator, `(operator, step)`. Volumes here are in cfs-steps."""
    network, state, steps = task.network, task.initial_state, range(task.steps)
    dam, first = network.dams[index], ramp_origin(network, state.last_release_cfs)[index, 0]
    rule, share, switch, guard, _, restrained = (np.array(column) for column in zip(*operators, strict=True))

    late = np.array(steps) >= switch[:, None]
    shut = np.where(late, (rule == "open-then-shut")[:, None], (rule == "shut-then-open")[:, None])
    limits = operating_limits(dam, steps, network.af_per_cfs)
    largest = np.where(restrained[:, None], np.minimum(limits.most, dam.release_max_cfs), dam.release_max_cfs)
    setting = np.where((rule == "hold")[:, None], first, share[:, None] * largest * ~shut)
    follows_guide = rule == "follow-guide"
    follows_inflow = follows_guide | (rule == "pass-inflow")
    yesterday = _mean_of_last(max(1, round(24 / network.step_hours)), inflow, first)
    drawdown = follows_guide / max(1, round(DRAWDOWN_HOURS / network.step_hours))
    guide = over_steps(guide_storage, dam, steps) / network.af_per_cfs

    top_af = over_steps(flood_pool_top, dam, steps)
    ceiling = np.where((guard == "pool")[:, None], top_af, dam.storage_max_af) / network.af_per_cfs
    safeguards, guarded = Safeguards(network, dam, inflow, top_af.min()), guard != ""

    storage = np.full(len(operators), state.storage_af[index] / network.af_per_cfs)
    last, releases = np.full(len(operators), first), np.zeros(inflow.shape)
    for step in steps:
        following = np.minimum(setting[:, step], yesterday[:, step] + drawdown * (storage - guide[step]))
        wanted = np.where(follows_inflow, following, setting[:, step])
        if restrained.any():
            usual = np.clip(limits.within_ramps(last, wanted), limits.least[step], limits.most[step])
            wanted = np.where(restrained, usual, wanted)
        if step < len(past):
            wanted = np.full(len(operators), past[step])
        elif guarded.any():
            wanted = np.where(guarded, safeguards.override(step, storage, wanted, ceiling[:, step]), wanted)
        releases[:, step] = last = nearest_legal(dam, last, wanted)
        storage += inflow[:, step] - last
    return releases


def _mean_of_last(steps: int, inflow: Array, before: float) -> Array:
    """At each step, the mean inflow of the `steps` before it. Before the task, it is taken as `before`."""
    total = np.cumsum(np.hstack([np.full((len(inflow), steps + 1), before), inflow]), axis=1)
    mean: Array = (total[:, steps:-1] - total[:, : -steps - 1]) / steps
    return mean
