"""The water balance: inflows from the lakes' storage, and local flows from the gauges."""

from __future__ import annotations

import numpy as np

from floodgate.basins import Basin
from floodgate.basins.lookups import Pairs
from floodgate.basins.network import build_network
from floodgate.basins.sites import BasinDam, BasinGauge
from floodgate.records.columns import QUANTITIES, Key
from floodgate.records.curation.measured import Measurements
from floodgate.records.curation.settings import CurationSettings
from floodgate.records.series import HOUR, Series, Stepped
from sim.flood.physics import arriving
from sim.schema import Array


class Water:
    """A basin's series on the steps between `edges`. Levels are at each edge, and so have one value more."""

    def __init__(
        self, basin: Basin, measured: Measurements, edges: Array, settings: CurationSettings
    ) -> None:
        self.basin, self.measured, self.edges, self._settings = basin, measured, edges, settings
        self.steps, step = len(edges) - 1, edges[1] - edges[0]
        self.network = build_network(basin, float(step / HOUR), 1)
        self.columns = {key: self._on_steps(key[1], each.series, edges) for key, each in measured.items()}
        """The measured series, and those that are derived from them."""
        self.totals: dict[str, Array] = {}
        """The whole flow into each place, with the releases from above. NaN where it is unknown."""
        self.balance_inflow: dict[str, Array] = {}
        """Each lake's own inflow as its storage and release imply it, to check a measured one against."""

        lead_in = edges[0] + step * np.arange(-self.network.memory, 1)
        releases = np.array([self._with_lead_in(dam, lead_in) for dam in self.network.dam_ids])
        self._arriving = dict(zip(self.network.place, arriving(self.network, releases), strict=True))
        for dam in basin.dams:
            self._derive_inflow(dam)
        for gauge in basin.gauges:
            self._derive_local_flow(gauge)

    def values(self, place: str, quantity: str) -> Array:
        """Return a series on the steps. It is all NaN if it was neither measured nor derived."""
        absent = np.full(self.steps + (QUANTITIES[quantity].kind != "flow"), np.nan)
        return self.columns[place, quantity].values if (place, quantity) in self.columns else absent

    def _on_steps(self, quantity: str, series: Series, edges: Array) -> Stepped:
        longest = self._settings.longest_gap(series)
        if QUANTITIES[quantity].kind != "flow":
            return series.at(edges, longest)
        # Gates stay where they were set. A straight line would also carry a later release back in time.
        return series.mean_over(edges, longest, hold=quantity == "release_cfs")

    def _with_lead_in(self, dam: str, lead_in: Array) -> Array:
        """Prefix the dam's releases with those still on their way. If unknown, they equal the first."""
        releases, before = self.values(dam, "release_cfs"), np.full(len(lead_in) - 1, np.nan)
        if measured := self.measured.get((dam, "release_cfs")):
            before = self._on_steps("release_cfs", measured.series, lead_in).values
        return np.concatenate([np.where(np.isnan(before), releases[0], before), releases])

    def _derive_from_level(self, level: Key, table: Pairs | None, quantity: str) -> None:
        """Complete a place's storage or flow from its level."""
        if table and level in self.measured:
            series = self.measured[level].series.through(table)
            self._fill_from((level[0], quantity), self._on_steps(quantity, series, self.edges))

    def _fill_from(self, key: Key, other: Stepped) -> None:
        """Fill a column's gaps from a derived series, which is better than interpolating across them."""
        own = self.columns.get(key, other)
        better = np.isnan(own.values) | (own.filled & ~other.filled & ~np.isnan(other.values))
        values, filled = (
            np.where(better, other.values, own.values),
            np.where(better, other.filled, own.filled),
        )
        self.columns[key] = Stepped(values, filled)

    def _derive_inflow(self, dam: BasinDam) -> None:
        self._derive_from_level((dam.id, "elevation_ft"), dam.elevation_ft_af, "storage_af")
        key, from_above = (dam.id, "inflow_cfs"), self._arriving[dam.id]
        gain = np.diff(self.values(dam.id, "storage_af")) / self.network.af_per_cfs
        evaporation = np.nan_to_num(self.values(dam.id, "evaporation_cfs"))
        total = gain + self.values(dam.id, "release_cfs") + evaporation
        self.totals[dam.id], self.balance_inflow[dam.id] = total, total - from_above
        if key in self.measured and self.measured[key].regulated:
            given = self.columns[key]
            self.totals[dam.id] = np.where(np.isnan(given.values), total, given.values)
            self.columns[key] = Stepped(given.values - from_above, given.filled)
        filled = np.zeros(self.steps, bool)
        if storage := self.columns.get((dam.id, "storage_af")):
            filled = storage.filled[:-1] | storage.filled[1:]
        self._fill_from(key, Stepped(total - from_above, filled))

    def _derive_local_flow(self, gauge: BasinGauge) -> None:
        self._derive_from_level((gauge.id, "stage_ft"), gauge.rating_ft_cfs, "flow_cfs")
        self.totals[gauge.id] = self.values(gauge.id, "flow_cfs")
        flow = self.columns.get((gauge.id, "flow_cfs"))
        filled = flow.filled if flow else np.zeros(self.steps, bool)
        self._fill_from(
            (gauge.id, "local_cfs"), Stepped(self.totals[gauge.id] - self._arriving[gauge.id], filled)
        )
