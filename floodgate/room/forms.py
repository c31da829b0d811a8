"""A decision as fields to fill in, with what is wrong with each."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from floodgate.episodes import FloodEpisode, SupplyEpisode
from floodgate.episodes.replies import read_number
from floodgate.review import places
from sim.errors import InputError
from sim.flood.rules import (
    Violation,
    commit_violations,
    legal_range,
    ramp_origin,
    tolerance_cfs,
)
from sim.io.tables.headers import unit_size
from sim.schema import Array
from sim.units import Measure, units_of

MAX_FIELDS = 5_000

_TYPED_UNIT = re.compile(r"(?:cfs|m[3³]/?s)$", re.IGNORECASE)
_LIMIT_MESSAGES = {
    "release_min_cfs": "The least that this dam may release is {limit} {unit}.",
    "release_max_cfs": "The most that this dam may release is {limit} {unit}.",
    "ramp_up_cfs": "A release may rise by {limit} {unit} a step, so this one may be {high} at most.",
    "ramp_down_cfs": "A release may fall by {limit} {unit} a step, so this one must be at least {low}.",
    "storage_min_af": "By this step the lake falls below its limit of {limit} {unit}. Release less.",
    "storage_max_af": "By this step the lake rises above its limit of {limit} {unit}. Release more.",
    "outlets": "This is {amount} {unit} more than the outlets can pass at the lake's level by then.",
}


@dataclass
class Field:
    name: str
    label: str
    text: str
    """The text as it was typed."""
    short: str = ""
    """A shorter label, which fits above the box."""
    fault: str = ""

    def read(self, blank: float, flow_unit: Measure | None = None) -> float:
        """Return the number typed, or `blank` if the field is empty or cannot be read.

        A flow is returned in cfs. A unit that is typed after it goes before `flow_unit`.
        """
        text, size = self.text.strip(), flow_unit.size if flow_unit else 1.0
        if flow_unit and (typed := _TYPED_UNIT.search(text, 1)):
            text, size = text[: typed.start()], unit_size(typed[0], "flow")
        try:
            return read_number(text, "This") * size if text else blank
        except InputError as fault:
            self.fault = f"{fault}."
            return blank


class ReleaseForm:
    """A field for each dam and step. An empty one repeats the release before it.

    The fields are in the task's units, and `values` in cfs.
    """

    repeats = 1

    def __init__(self, episode: FloodEpisode, typed: Mapping[str, str]) -> None:
        task, network, state = episode.task, episode.network, episode.state
        steps = episode.observe().commit_steps
        _check_size(len(task.dams) * steps)
        times = [places.time_of(task, state.step + step) for step in range(steps)]
        dated = steps * task.step_hours > 24
        short_labels = [
            f"{time.day} {time:%b}" if dated and (time.hour, time.minute) == (0, 0) else f"{time:%H:%M}"
            for time in times
        ]
        labels = [f"{time.day} {time:%b, %H:%M}" for time in times]
        last = ramp_origin(network, state.last_release_cfs)
        self._units = units_of(task.meta)
        size = self._units.flow.size
        low, high = legal_range(network, last)
        self.dams: list[dict[str, Any]] = []
        self.values = np.empty((len(task.dams), steps))
        for d, lake in enumerate(places.lakes(task)):
            # Rounded to within the dam's tolerance, a legal release is still legal.
            tolerance = tolerance_cfs(network)[d, 0]
            decimals = math.ceil(-math.log10(max(tolerance / size, 1e-9)))
            least, most = (exact(round(each[d, 0] / size, decimals)) for each in (low, high))
            held = round(float(last[d, 0]) / size, decimals if tolerance == 1 else 9)
            fields, release = [], held * size
            for step in range(steps):
                text = typed.get(name := f"r{d}-{step}", "" if step else exact(held))
                fields.append(Field(name, labels[step], text, short_labels[step]))
                release = self.values[d, step] = fields[-1].read(release, self._units.flow)
            self.dams.append({"name": lake.name, "fields": fields, "low": least, "high": most})
        self.fields = [field for dam in self.dams for field in dam["fields"]]
        self.answer: Any = network.by_dam(self.values)
        self._episode = episode
        unreadable_dams = {
            d for d, dam in enumerate(self.dams) if any(field.fault for field in dam["fields"])
        }
        self._mark_faults(
            commit_violations(network, state.step, state.last_release_cfs, self.values), unreadable_dams
        )
        self.can_preview = not any(field.fault for field in self.fields)
        if self.can_preview and episode.mode == "plan":
            self._mark_faults(episode.plan_breaches(self.values), set())

    def _mark_faults(self, violations: list[Violation], marked_dams: set[int]) -> None:
        """Put each dam's first violation beside its field. Its later ones follow from the first."""
        network, state = self._episode.network, self._episode.state
        before = np.hstack([state.last_release_cfs, self.values])
        for broken in violations:
            d, step, limit = network.place[broken["dam"]], broken["step"] - state.step, broken["limit"]
            if d not in marked_dams:
                marked_dams.add(d)
                unit = self._units.of_limit(limit)
                low, high = (each[d, 0] for each in legal_range(network, before[:, step : step + 1]))
                stated = network.limits[limit][d, 0] if limit in network.limits else 0.0
                figures = {"limit": stated, "low": low, "high": high, "amount": broken["amount"] or 0.0}
                self.dams[d]["fields"][step].fault = _LIMIT_MESSAGES[limit].format(
                    unit=unit.label, **{name: exact(value / unit.size) for name, value in figures.items()}
                )


class TransferForm:
    """A field for each pair of reservoirs, and one for the number of days. An empty one moves nothing."""

    def __init__(self, episode: SupplyEpisode, typed: Mapping[str, str]) -> None:
        size, self.limit = episode.config.n_reservoirs, episode.config.max_transfer_per_pair
        _check_size(size * size)
        self.values: Array = np.zeros((size, size))
        self.rows: list[list[Field | None]] = [[None] * size for _ in range(size)]
        for i, j in np.argwhere(1 - np.eye(size)):
            field = self.rows[i][j] = Field(f"t{i}-{j}", f"From {i} to {j}", typed.get(f"t{i}-{j}", ""))
            self.values[i, j] = field.read(0.0)
            if not 0 <= self.values[i, j] <= self.limit:
                field.fault = f"A transfer may be from 0 to {exact(self.limit)} a day."
        self.days = Field("days", "Days", typed.get("days", "1"))
        days = self.days.read(1.0)
        if days < 1 or not days.is_integer():
            self.days.fault = "This should be a whole number, from 1."
        self.repeats = max(1, min(int(days), episode.decisions - episode.decision))
        self.fields = [field for row in self.rows for field in row if field] + [self.days]
        self.answer: Any = [[each or 0 for each in row] for row in self.values.tolist()]
        self.can_preview = not any(field.fault for field in self.fields)


def exact(value: float) -> str:
    """Format a number with enough digits to be typed back. Adding 0.0 turns -0 into 0."""
    return f"{value + 0.0:,.10g}"


def _check_size(fields: int) -> None:
    if fields > MAX_FIELDS:
        raise InputError(f"a decision of this task has {fields:,} numbers, too many to type: upload a plan")
