"""How wrong the forecasts of a basin are."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import Field

from sim.schema import Amount, Array, Schema

_FIRST_DAYS = 1 / 3  # a forecast starts from the flow just observed, and drifts off it in about this time

Days = Annotated[Amount, Field(gt=0)]
LogSpread = Annotated[Amount, Field(gt=0, le=3)]


class ForecastErrors(Schema):
    """How wrong a forecast is. The first four defaults are fitted to real ensembles (docs/forecasts.md)."""

    first_log_sd: LogSpread = 0.29
    """The standard deviation of the error in ln(flow) that builds up in the first half day."""
    daily_log_sd: LogSpread = 0.22
    """The same for what each day of lead adds. Variances add up."""
    correlation_days: Days = 1.5
    """Revisions for times this far apart are correlated 0.74."""
    timing_hours: Annotated[Amount, Field(le=240)] = 10
    """The standard deviation of the timing, for each unit of that of ln(flow)."""
    place_correlation: Annotated[Amount, Field(le=1)] = 0.7
    skill_days: Annotated[Days, Field(le=60)] = 14
    """The lead beyond which errors grow no more."""

    def variance(self, lead_days: Array) -> Array:
        first = -np.expm1(-((lead_days / _FIRST_DAYS) ** 2))
        return self.first_log_sd**2 * first + self.daily_log_sd**2 * np.minimum(lead_days, self.skill_days)
