"""A basin's past forecasts with what followed them, and an agent that learns their faults."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from floodgate.agents.flood import scenario_optimal
from sim.errors import InputError
from sim.flood.observation import Agent, Observation
from sim.flood.physics import Flows
from sim.io.files import PathLike, shipped_tasks, writing
from sim.schema import LARGEST, Array
from sim.tasks import Task

ARCHIVES = "archives"  # the folder beside a set's task file


@dataclass(frozen=True, eq=False)
class Archive:
    """Its file is NumPy's `.npz`, with these four arrays. Lead 0 is a forecast's first step."""

    places: tuple[str, ...]
    """The ids of the dams, whose flows are inflows, and then of the gauges, whose flows are local."""
    step_hours: float
    forecast_cfs: Array
    """`(issue, scenario, place, lead)`"""
    observed_cfs: Array
    """`(issue, place, lead)`"""

    def write(self, path: PathLike) -> None:
        with writing(path) as file:
            np.savez_compressed(
                file,
                places=self.places,
                step_hours=self.step_hours,
                forecast_cfs=self.forecast_cfs.astype(np.int32),
                observed_cfs=self.observed_cfs.astype(np.int32),
            )


def archive_file(task: Task) -> Path | None:
    """The shipped archive that the task's `meta.archive` names, if any.

    A `meta` may hold anything, so it only chooses among the shipped files, and is never taken as a path.
    """
    if not isinstance(name := (task.meta or {}).get("archive"), str):
        return None
    return next((file for file in shipped_tasks().glob(f"*/{ARCHIVES}/*.npz") if file.stem == name), None)


def load_archive(source: Task | PathLike) -> Archive:
    """Read the archive of a task's basin, or an archive's file."""
    path = archive_file(source) if isinstance(source, Task) else source
    if path is None:
        raise InputError("meta.archive: the task names no shipped archive")
    try:
        with np.load(path) as arrays:
            forecast, observed = arrays["forecast_cfs"].astype(float), arrays["observed_cfs"].astype(float)
            archive = Archive(
                tuple(arrays["places"].tolist()), float(arrays["step_hours"]), forecast, observed
            )
    except (OSError, EOFError, ValueError, TypeError, KeyError, RuntimeError, BadZipFile, ZlibError) as fault:
        raise InputError(f"{path}: cannot be read as an archive: {fault}") from None
    fits = forecast.ndim == 4 and forecast.size and forecast.shape[2] == len(archive.places)
    if not fits or observed.shape != forecast[:, 0].shape:
        raise InputError(f"{path}: forecast_cfs, observed_cfs and places do not fit one another")
    if not all((np.abs(flows) <= LARGEST).all() for flows in (forecast, observed)):
        raise InputError(f"{path}: a flow is not a number, or is beyond {LARGEST:,} cfs")
    return archive


class ArchiveAgent:
    """Corrects each forecast by what the archive shows, and then commits the optimum over its scenarios.

    At each place and lead, it regresses the observed ln(flow) on the ensemble's mean and spread. Scenarios
    move to that centre, and are stretched until they are as wide as the regression's errors were.
    """

    def __init__(self, archive: Archive) -> None:
        self._places = archive.places
        self._most = archive.observed_cfs.max(axis=(0, 2))[:, None]  # no correction goes past what was seen
        logs, observed = _log(archive.forecast_cfs), _log(archive.observed_cfs)
        predictors = np.moveaxis(_predictors(logs.swapaxes(0, 1)), 0, -2)  # (place, lead, issue, predictor)
        observed = np.moveaxis(observed, 0, -1)[..., None]
        weights = np.linalg.pinv(predictors) @ observed
        errors = np.square(observed - predictors @ weights).mean(axis=(-2, -1))
        self._weights = weights[..., 0]
        self._stretch = np.sqrt(errors / np.maximum(logs.var(axis=1).mean(axis=0), 1e-12))

    def corrected(self, flows: Array) -> Array:
        """Correct `(scenario, place, lead)` of flows. Leads past the archive's are treated as its last."""
        logs, leads = _log(flows), np.minimum(np.arange(flows.shape[-1]), self._stretch.shape[-1] - 1)
        centre = (_predictors(logs) * self._weights[:, leads]).sum(axis=-1)
        with np.errstate(over="ignore"):  # the cap takes care of it
            stretched = np.exp(centre + self._stretch[:, leads] * (logs - logs.mean(axis=0)))
        return np.asarray(np.minimum(stretched, np.maximum(self._most, flows)))

    def __call__(self, observation: Observation) -> Array:
        if tuple(observation.network.place) != self._places:
            raise InputError("the archive is of another basin than the task")
        if observation.mode == "plan":  # the true flows need no correction
            return scenario_optimal(observation)
        inflow, local = observation.scenarios.inflow_cfs, observation.scenarios.local_cfs
        _, dams, steps = inflow.shape
        padded = np.pad(inflow, [(0, 0), (0, 0), (0, local.shape[-1] - steps)])
        flows = self.corrected(np.concatenate([padded, local], axis=1))
        scenarios = Flows(flows[:, :dams, :steps], flows[:, dams:], observation.scenarios.probabilities)
        return scenario_optimal(replace(observation, scenarios=scenarios))


def archive_agents(task: Task) -> dict[str, Agent]:
    """The agent of the task's archive, by its name, if it has one. It learns when it is first asked."""
    path = archive_file(task)
    return {"archive-optimal": lambda observation: _learned(path)(observation)} if path else {}


@lru_cache(maxsize=8)
def _learned(path: Path) -> ArchiveAgent:
    return ArchiveAgent(load_archive(path))


def _log(flows: Array) -> Array:
    return np.log(np.maximum(flows, 1.0))


def _predictors(logs: Array) -> Array:
    """Of ensembles whose scenarios are on the first axis, with the predictors on the last."""
    return np.stack([np.ones(logs.shape[1:]), logs.mean(axis=0), logs.std(axis=0)], axis=-1)
