"""What each dam and gauge may do, and the one table of what they pay for."""

from __future__ import annotations

from typing import NamedTuple, Self

from pydantic import field_validator, model_validator

from sim.flood.curves import Curve, Hinge
from sim.flood.outlets import Outlets
from sim.schema import Amount, Name, Number, Schema


class CostTerm(NamedTuple):
    quantity: str
    """What it is charged on, by the name that the simulator and the LP both use."""
    words: str
    """The same for people."""
    unit: str
    at_gauges: bool = False
    once: bool = False
    """Whether it is charged at the last step only."""


# By the attribute of `DamTerms` or `GaugeTerms` that holds the curve.
COST_TERMS = {
    "storage_cost": CostTerm("storage", "storage", "af"),
    "end_storage_cost": CostTerm("end_storage", "end storage", "af", once=True),
    "release_cost": CostTerm("release", "release", "cfs"),
    "change_cost": CostTerm("change", "change of release", "cfs"),
    "outlet_cost": CostTerm("excess", "release beyond the outlets", "cfs"),
    "flow_cost": CostTerm("flow", "flow", "cfs", at_gauges=True),
    "peak_cost": CostTerm("peak", "peak flow", "cfs", at_gauges=True, once=True),
}
DAM_CURVES = tuple(name for name, term in COST_TERMS.items() if not term.at_gauges)
GAUGE_CURVES = tuple(name for name, term in COST_TERMS.items() if term.at_gauges)

DAM_LIMITS = (
    "storage_min_af",
    "storage_max_af",
    "release_min_cfs",
    "release_max_cfs",
    "ramp_up_cfs",
    "ramp_down_cfs",
)


class PlaceTerms(Schema):
    id: Name

    @property
    def moving_curves(self) -> dict[str, Curve]:
        """The curves in which a level moves, by their fields' names."""
        curves = {name: curve for name, curve in vars(self).items() if name in COST_TERMS}
        return {name: curve for name, curve in curves.items() if any(hinge.moves for hinge in curve)}

    def without_last(self, steps: int) -> Self:
        """The terms of a horizon that is shorter by `steps`."""
        if not (moving := self.moving_curves):
            return self
        shorter = {name: tuple(h.without_last(steps) for h in curve) for name, curve in moving.items()}
        return self.unchecked_copy(**shorter)


class DamTerms(PlaceTerms):
    """What a dam may do, and what it pays."""

    storage_min_af: Number
    storage_max_af: Number
    release_min_cfs: Amount
    release_max_cfs: Amount
    ramp_up_cfs: Amount
    ramp_down_cfs: Amount
    storage_cost: Curve = ()
    end_storage_cost: Curve = ()
    release_cost: Curve = ()
    change_cost: Curve = ()
    outlets: Outlets | None = None

    @model_validator(mode="after")
    def _limits_agree(self) -> Self:
        for low, high in ("storage_min_af", "storage_max_af"), ("release_min_cfs", "release_max_cfs"):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} ({getattr(self, low):g}) is above {high} ({getattr(self, high):g})")
        if self.outlets:
            storage, flow = self.outlets.storage_af_cfs[0]
            if storage > self.storage_min_af or flow < self.release_min_cfs:
                raise ValueError(
                    f"outlets.storage_af_cfs[0]: should lie at or under storage_min_af "
                    f"({self.storage_min_af:g}) and pass at least release_min_cfs ({self.release_min_cfs:g})"
                )
        return self

    @property
    def outlet_cost(self) -> Curve:
        """The outlets' rate, as a curve like the others."""
        return (Hinge(above=0, rate=self.outlets.rate),) if self.outlets else ()


class GaugeTerms(PlaceTerms):
    """What high water costs at a gauge."""

    flow_cost: Curve = ()
    peak_cost: Curve = ()

    @field_validator("peak_cost")
    @classmethod
    def _only_rises(cls, curve: Curve) -> Curve:
        if any(hinge.side < 0 for hinge in curve):
            raise ValueError("takes 'above' hinges only")
        if any(hinge.moves for hinge in curve):
            raise ValueError("is charged once, so each level is one number")
        return curve
