"""An agent's releases for a flood task."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce
from operator import iconcat
from typing import Any

import numpy as np

from sim.errors import InputError, unknown
from sim.flood.network import Network
from sim.schema import Array
from sim.submission import Submission, as_number


class FloodSubmission(Submission):
    releases_cfs: dict[str, Any]
    lazy_regret: Any = None

    def releases(self, network: Network) -> Array:
        """The releases by dam and step. What is absent or no number is NaN, which only costs reward."""
        if (plain := self._plain_releases(network)) is not None:
            return plain
        releases = np.full((len(network.dams), network.steps), np.nan)
        for dam, series in self.releases_cfs.items():
            row = network.place.get(dam, len(releases))
            if row >= len(releases):
                raise InputError(f"releases_cfs: {unknown('dam', dam, network.dam_ids)}")
            if isinstance(series, np.ndarray):
                series = series.tolist()
            if series is None:
                continue
            if not isinstance(series, list | tuple):
                raise InputError(f"releases_cfs.{dam}: should be a list, with one release for each step")
            if len(series) > network.steps:
                raise InputError(f"releases_cfs.{dam}: has {len(series)} values for {network.steps} steps")
            releases[row, : len(series)] = [_release(value) for value in series]
        return releases

    def _plain_releases(self, network: Network) -> Array | None:
        """Read the usual case, a plain number for every dam and step, in bulk. None for any other."""
        rows: list[Any] = [self.releases_cfs.get(dam) for dam in network.dam_ids]
        if len(rows) != len(self.releases_cfs) or any(
            type(r) is not list or len(r) != network.steps for r in rows
        ):
            return None
        values: list[Any] = reduce(iconcat, rows, [])
        with suppress(OverflowError):
            if set(map(type, values)) <= {float, int}:
                return np.fromiter(values, np.float64, len(values)).reshape(len(rows), -1)
        return None


def _release(value: Any) -> float:
    number = as_number(value)
    return np.nan if number is None else number
