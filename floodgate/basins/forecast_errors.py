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
    """The size of drawn forecasts' errors. The first four defaults are fitted to real ensembles."""

    first_log_sd: LogSpread = 0.28
    """The standard deviation of the error in ln(flow) that builds up in the first half day."""
    daily_log_sd: LogSpread = 0.21
    """The standard deviation of the error that each further day of lead adds. Variances add up."""
    correlation_days: Days = 1.6
    """Revisions for times this far apart have a correlation of about 0.7."""
    timing_hours: Annotated[Amount, Field(le=240)] = 8.4
    """The standard deviation of a flood's timing, at a lead where that of ln(flow) is 1."""
    place_correlation: Annotated[Amount, Field(le=1)] = 0.7
    """The correlation between the errors in the runoff of any two places."""
    skill_days: Annotated[Days, Field(le=60)] = 14
    """The lead beyond which errors grow no more."""

    def variance(self, lead_days: Array) -> Array:
        """The variance of the error in ln(flow) at each lead."""
        first = -np.expm1(-((lead_days / _FIRST_DAYS) ** 2))
        return self.first_log_sd**2 * first + self.daily_log_sd**2 * np.minimum(lead_days, self.skill_days)
