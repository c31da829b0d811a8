"""Collect a basin's series from the services, choosing one source for each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cache, partial

import numpy as np

from floodgate.basins.sites import BasinDam, BasinGauge
from floodgate.records.agencies import corps, iem, nwps, usgs
from floodgate.records.agencies.omissions import Omission, level_table
from floodgate.records.agencies.service import Interrupted, Service, ServiceFault, UnknownId
from floodgate.records.columns import Key
from floodgate.records.curation.measured import Measured, Measurements
from floodgate.records.curation.settings import CurationSettings
from floodgate.records.series import HOUR, Series
from sim.errors import InputError
from sim.schema import Array

# Fetch this much more at each end, to interpolate there and to find a forecast issued before the first day.
MARGIN = timedelta(days=2)

_CWMS_FIELDS = {
    "release_cfs": "release",
    "elevation_ft": "elevation",
    "storage_af": "storage",
    "inflow_cfs": "inflow",
    "flow_cfs": "flow",
    "stage_ft": "stage",
}
_RUN_AGAIN = "What was fetched is kept: run the same command again to go on"
_CORRECT_ID = "Correct the id in the --basin file, or name another source"
_NOTHING = Measured(Series.readings(np.empty(0), np.empty(0)), "nothing", "real", 0)

Source = tuple[str, Callable[[], Measured]]
"""The field of the basin file that names a source, and the function that fetches it."""


class Collector:
    """Fetches each place's series, and notes what it could not get.

    Of a series' alternatives, the first without a long gap is taken, or else the one with the most values in
    the period. They are never spliced: two sensors may differ in datum, and a jump in a lake's level would
    be read as inflow.
    """

    def __init__(
        self, services: Mapping[str, Service], settings: CurationSettings, travel: timedelta
    ) -> None:
        """`travel` is the basin's longest travel time. Releases made that long before still matter."""
        assert settings.begin and settings.end
        self.measured: Measurements = {}
        self.omissions: list[Omission] = []
        self.passed_over: list[dict[str, str]] = []
        """Sources that failed or had gaps, where another source stands in."""
        self._services, self._settings = services, settings
        self._period = settings.begin - travel - MARGIN, settings.end + MARGIN
        self._issue_period = settings.begin - MARGIN, settings.end
        self._hours = np.arange(settings.begin.timestamp(), settings.end.timestamp() + 1, HOUR)
        self._coverage: dict[Key, float] = {}
        self._faults: dict[Key, list[Omission]] = defaultdict(list)

    def add_dam(self, dam: BasinDam) -> None:
        for quantity in "release_cfs", "elevation_ft", "storage_af", "inflow_cfs":
            self._choose(dam, quantity, self._cwms_sources(dam, quantity))
        self._account_for(dam, "release_cfs")
        self._account_for(dam, "storage_af", "elevation_ft")
        self._account_for(dam, "inflow_cfs")

    def add_gauge(self, gauge: BasinGauge) -> None:
        """Get a gauge's flow, or a stage to derive it from: from USGS, then CWMS, then IEM's archive."""
        sources: list[tuple[str, list[Source]]] = []
        if gauge.usgs:
            flow = partial(usgs.fetch_flow, self._services["USGS"], gauge.usgs, gauge.usgs_series)
            sources.append(("flow_cfs", [("usgs", partial(flow, *self._period))]))
        sources += [(quantity, self._cwms_sources(gauge, quantity)) for quantity in ("flow_cfs", "stage_ft")]
        if gauge.nws:
            observed = cache(partial(iem.fetch_observed, self._services["IEM"], gauge.nws, *self._period))
            sources.append(("stage_ft", [("nws", lambda: observed()["stage_ft"])]))
            sources.append(("flow_cfs", [("nws", lambda: observed()["flow_cfs"])]))
        for quantity, alternatives in sources:
            if not self._is_whole(gauge, "flow_cfs", "stage_ft"):
                self._choose(gauge, quantity, alternatives)
        self._account_for(gauge, "flow_cfs", "stage_ft")

    def revised_gauge(self, gauge: BasinGauge) -> nwps.RevisedGauge:
        """Return the gauge with the NWS's flood stages and rating, or as it is if they cannot be had."""
        if gauge.nws:
            try:
                return nwps.revise_gauge(self._services["NWPS"], gauge)
            except ServiceFault as fault:
                self.omissions.append(
                    self._omission(f"{gauge.id}'s NWS flood stages and rating", "nws", fault)
                )
        return nwps.RevisedGauge(gauge, stages_are_nws=False, rating_is_nws=False)

    def forecasts(self, gauge: BasinGauge) -> Array:
        """Return the gauge's archived forecasts, or no rows if they cannot be had."""
        assert gauge.nws
        try:
            return iem.fetch_forecasts(self._services["IEM"], gauge.nws, *self._issue_period)
        except ServiceFault as fault:
            self.omissions.append(self._omission(f"{gauge.id}'s forecasts", "nws", fault))
            return np.empty((0, 4))

    def check(self) -> None:
        """Refuse all the omissions at once, unless gaps are allowed and something was fetched."""
        has_values = any(len(each.series) for each in self.measured.values())
        if self.omissions and not (self._settings.keep_gaps and has_values):
            go_on = "; or go on without them, with --keep-gaps" if has_values else ""
            raise InputError("; ".join(map(str, self.omissions)) + go_on)

    def _cwms_sources(self, place: BasinDam | BasinGauge, quantity: str) -> list[Source]:
        if not place.cwms:
            return []
        field = _CWMS_FIELDS[quantity]
        fetch = partial(corps.fetch_series, self._services["CWMS"], place.cwms.office)
        names = getattr(place.cwms, field) or ()
        return [(f"cwms.{field}", partial(fetch, name, quantity, *self._period)) for name in names]

    def _choose(self, place: BasinDam | BasinGauge, quantity: str, sources: list[Source]) -> None:
        """Try the sources in turn until one covers the period, and keep the best so far."""
        key = place.id, quantity
        for field, fetch in sources:
            if self._is_whole(place, quantity):
                return
            try:
                found = fetch()
            except ServiceFault as fault:
                self._faults[key].append(self._omission("_".join(key), field, fault))
                # An empty column makes a task refuse this series. An absent one would get a default.
                self.measured.setdefault(key, _NOTHING)
                continue
            coverage, best = (
                self._share_covered(place, quantity, found.series),
                self.measured.get(key, _NOTHING),
            )
            if not len(best.series) or coverage > self._coverage[key]:
                self.measured[key], self._coverage[key] = found, coverage
            if best is not _NOTHING:
                worse = best if self.measured[key] is found else found
                self.passed_over.append({"series": "_".join(key), "why": f"{worse.source}: has gaps"})

    def _share_covered(self, place: BasinDam | BasinGauge, quantity: str, series: Series) -> float:
        """Return the share of the period that a series covers, once its short gaps are filled."""
        if quantity in ("stage_ft", "elevation_ft"):
            # A level is of use only where the place's table turns it into a flow or a storage.
            if not (table := level_table(place)):
                return 0
            series = series.through(table)
        return float(np.isfinite(series.at(self._hours, self._settings.longest_gap(series)).values).mean())

    def _is_whole(self, place: BasinDam | BasinGauge, *quantities: str) -> bool:
        return any(self._coverage.get((place.id, quantity)) == 1 for quantity in quantities)

    def _account_for(self, place: BasinDam | BasinGauge, *quantities: str) -> None:
        """Report the failed sources of quantities that can stand in for each other."""
        keys = [(place.id, quantity) for quantity in quantities]
        faults = [fault for key in keys for fault in self._faults[key]]
        is_whole = self._is_whole(place, *quantities)
        has_values = any(len(self.measured.get(key, _NOTHING).series) for key in keys)
        for fault in dict.fromkeys(faults):
            # An alternative that does not exist is no loss, but one that failed might have closed a gap.
            if is_whole or (has_values and fault.remedy == _CORRECT_ID):
                self.passed_over.append({"series": fault.what, "why": fault.why})
            else:
                self.omissions.append(fault)

    def _omission(self, what: str, field: str, fault: ServiceFault) -> Omission:
        """Describe a service's fault. Without --keep-gaps, any fault but an unknown id stops the fetch."""
        if isinstance(fault, UnknownId):
            return Omission(what, f"{field}: {fault}", _CORRECT_ID)
        if self._settings.keep_gaps:
            return Omission(what, f"{field}: {fault}", _RUN_AGAIN)
        advice = f". {_RUN_AGAIN}" if isinstance(fault, Interrupted) else ""
        raise InputError(f"{fault}{advice}; or go on without {what}, with --keep-gaps")
