"""The limits that releases must keep."""

from __future__ import annotations

import sys
from typing import TypedDict

import numpy as np

from sim.flood.network import Network
from sim.flood.physics import Outcome, State, hold
from sim.schema import Array, Flags

_ROUNDING = 1 + 1e-9  # a value exactly at the tolerance is legal, however it was computed


class Violation(TypedDict):
    dam: str
    step: int
    limit: str
    """The name of the limit's field, or `missing`."""
    amount: float | None
    """The excess over the exact limit."""


def tolerance_cfs(network: Network) -> Array:
    """`(dam, 1)`: the slack on release and ramp limits, so that an optimum may be rounded."""
    return np.minimum(1.0, 1e-3 * network.limits["release_max_cfs"])


def tolerance_af(network: Network) -> float:
    """The slack on storage limits: every dam's tolerance, over the whole horizon."""
    return float(tolerance_cfs(network).sum()) * network.steps * network.af_per_cfs


def loosened(network: Network) -> Network:
    """The network with its storage limits and outlets eased by a few tolerances, which an LP lacks."""
    slack_af, dams = 3 * tolerance_af(network), []
    for dam, slack_cfs in zip(network.dams, 3 * tolerance_cfs(network)[:, 0], strict=True):
        limits = {
            "storage_min_af": dam.storage_min_af - slack_af,
            "storage_max_af": dam.storage_max_af + slack_af,
        }
        outlets = dam.outlets and dam.outlets.unchecked_copy(
            storage_af_cfs=tuple((storage, flow + slack_cfs) for storage, flow in dam.outlets.storage_af_cfs)
        )
        dams.append(dam.unchecked_copy(outlets=outlets, **limits))
    return network.unchecked_copy(dams=tuple(dams))


def ramp_origin(network: Network, last: Array) -> Array:
    """Where a commit's first ramp starts. The last release may lie just outside the limits."""
    return np.clip(last, network.limits["release_min_cfs"], network.limits["release_max_cfs"])


def holding(network: Network, state: State, steps: int) -> Array:
    """`(dam, step)`: the releases of leaving every gate as it is."""
    return hold(ramp_origin(network, state.last_release_cfs), steps)


def legal_range(network: Network, last: Array) -> tuple[Array, Array]:
    """The least and the most that may follow the release `last`, each `(..., dam, 1)`."""
    limits, origin = network.limits, ramp_origin(network, last)
    return (
        np.maximum(limits["release_min_cfs"], origin - limits["ramp_down_cfs"]),
        np.minimum(limits["release_max_cfs"], origin + limits["ramp_up_cfs"]),
    )


def make_legal(network: Network, last: Array, wanted: Array) -> Array:
    """Follow `wanted`, shaped `(..., dam, step)`, as closely as the release and ramp limits allow."""
    releases = []
    for step in range(wanted.shape[-1]):
        last = np.clip(wanted[..., step : step + 1], *legal_range(network, last))
        releases.append(last)
    return np.concatenate(releases, axis=-1)


def release_excess(network: Network, last: Array, releases: Array) -> dict[str, Array]:
    """By how much each release breaks each release and ramp limit; 0 within the tolerance."""
    limits = network.limits
    change = np.diff(releases, prepend=np.broadcast_to(ramp_origin(network, last), releases[..., :1].shape))
    excess = {
        "release_min_cfs": limits["release_min_cfs"] - releases,
        "release_max_cfs": releases - limits["release_max_cfs"],
        "ramp_up_cfs": change - limits["ramp_up_cfs"],
        "ramp_down_cfs": -change - limits["ramp_down_cfs"],
    }
    return _beyond(excess, tolerance_cfs(network))


def storage_excess(network: Network, storage: Array) -> dict[str, Array]:
    """By how much each storage breaks each storage limit; 0 within the tolerance."""
    excess = {
        "storage_min_af": network.limits["storage_min_af"] - storage,
        "storage_max_af": storage - network.limits["storage_max_af"],
    }
    return _beyond(excess, tolerance_af(network))


def breaches(network: Network, outcome: Outcome) -> dict[str, Array]:
    """The same for the storage limits and the outlets, which are rules in a plan and prices in live mode."""
    excess = storage_excess(network, outcome.storage_af)
    if any(dam.outlets for dam in network.dams):
        excess |= _beyond({"outlets": outcome.excess_cfs}, tolerance_cfs(network))
    return excess


def _beyond(excess: dict[str, Array], tolerance: Array | float) -> dict[str, Array]:
    return {name: np.where(amount > tolerance * _ROUNDING, amount, 0.0) for name, amount in excess.items()}


def missing(releases: Array) -> Flags:
    """A dam's steps from its first value that is not a finite number on."""
    return np.logical_or.accumulate(~np.isfinite(releases), axis=-1)


def list_violations(network: Network, excess: dict[str, Array], first_step: int = 0) -> list[Violation]:
    """One plan's excesses, each `(dam, step)`, as a list in order of time."""
    limits = list(excess)
    amounts = np.minimum(list(excess.values()), sys.float_info.max).T  # an absurd release can overflow
    broken = np.nonzero(amounts)
    return [
        Violation(
            dam=network.dam_ids[dam],
            step=first_step + step,
            limit=limits[limit],
            amount=None if limits[limit] == "missing" else amount,
        )
        for step, dam, limit, amount in zip(*(a.tolist() for a in (*broken, amounts[broken])), strict=True)
    ]


def commit_violations(network: Network, step: int, last: Array, commit: Array) -> list[Violation]:
    """What is wrong with a live commit made at `step`; nothing if it is legal."""
    absent = missing(commit)
    with np.errstate(over="ignore"):
        excess = release_excess(network, last, np.where(absent, np.nan, commit))
    return list_violations(network, excess | {"missing": absent.astype(float)}, step)
