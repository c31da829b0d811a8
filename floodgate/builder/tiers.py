"""Harder versions of a recorded flood."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Tier:
    name: str
    flood_scale: float = 1.0
    """Multiplies every inflow and local flow."""
    flood_pool_full: float | None = None
    """The share of each flood pool that is full at the start, in place of the recorded storage."""


TIERS = {
    tier.name: tier
    for tier in (
        Tier("base"),
        Tier("storm", flood_scale=1.5),
        Tier("half-full", flood_pool_full=0.5),
    )
}
