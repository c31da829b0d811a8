"""`ReservoirEnv`: a supply episode with typed observations, actions and rewards."""

from __future__ import annotations

from typing import Any, Self

from pydantic import BaseModel, ValidationError

from scoring.grading import grade
from scoring.supply import SupplyGrade
from sim.errors import InputError, describe
from sim.supply.config import ReservoirConfig
from sim.supply.episode import SupplySimulation
from sim.supply.observation import Action, Agent, Observation
from sim.supply.task import Grader, SupplyTask
from sim.supply.weather import DEMAND, RAIN
from sim.tasks import Task, load_task


class Reward(BaseModel):
    """A day's costs. `total` is minus their sum."""

    total: float
    transfer_cost: float
    shortage_cost: float
    overflow_cost: float
    step_info: dict[str, Any]
    """The step's `info`."""


class ReservoirEnv:
    """Reservoirs under the weather of `config.seed`, which is the same after every `reset`."""

    def __init__(
        self, config: ReservoirConfig, horizon: int, task_id: str = "supply", grader: Grader | None = None
    ) -> None:
        try:
            task = SupplyTask(
                format=1 if getattr(config, "start_day_of_year", None) is None else 2,
                kind="supply",
                id=task_id,
                horizon=horizon,
                config=config,
                grader=grader,
            )
        except ValidationError as error:
            raise InputError(describe(error)) from None
        self._episode = SupplySimulation(task)

    @classmethod
    def from_task(cls, task: str | Task) -> Self:
        """The environment of a task, or of the shipped one with that id."""
        env = cls.__new__(cls)
        env._episode = SupplySimulation(supply_task(task))
        return env

    @property
    def task(self) -> SupplyTask:
        """What is being played. It holds the future, so keep it from agents."""
        return self._episode.task

    @property
    def config(self) -> ReservoirConfig:
        """The config without its seed, so it may be handed to an agent."""
        return self._episode.config

    @property
    def horizon(self) -> int:
        return self.task.horizon

    @property
    def task_id(self) -> str:
        return self.task.id

    def reset(self) -> Observation:
        self._episode.reset()
        return self._episode.observe()

    def step(self, action: Action) -> tuple[Observation, Reward, bool, dict[str, Any]]:
        """Play a day. A wrong shape, NaN or a step after the end raises `InputError`, and changes nothing."""
        episode = self._episode
        cost = episode.step(getattr(action, "transfers", action))
        observation = episode.observe()
        info = {
            "day": observation.episode_step,
            "transfers": episode.last.transfers.tolist(),
            "rain": observation.recent_rain,
            "demand": episode.demand.tolist(),
            "overflow": observation.overflow_last_step,
            "shortage": observation.shortage_last_step,
        }
        reward = Reward(
            total=0.0 - cost.total,
            transfer_cost=cost.transfer,
            shortage_cost=cost.shortage,
            overflow_cost=cost.overflow,
            step_info=info,
        )
        return observation, reward, episode.done, info

    def state(self) -> dict[str, Any]:
        """Where the episode stands. It holds nothing of the future."""
        episode = self._episode
        return {
            "task_id": self.task_id,
            "horizon": self.horizon,
            **episode.observe().model_dump(),
            "done": episode.done,
            "cumulative_reward": 0.0 - episode.cost,
        }

    def run_episode(self, agent: Agent) -> dict[str, Any]:
        """Play a whole episode, and return what happened, with series as `[day][reservoir]`."""
        episode = self._episode
        episode.reset()
        episode.play(agent)
        days, weather = episode.outcome(), self.task.weather
        series = days._asdict() | {"rain": weather[:, RAIN], "demand": weather[:, DEMAND]}
        return {
            "task_id": self.task_id,
            "steps": episode.days,
            "capacity": list(self.config.capacities),
            "cumulative_reward": 0.0 - episode.cost,
            **{name: values.tolist() for name, values in series.items()},
            "drought_active": self.task.climate.drought.tolist(),
        }

    def submission(self) -> dict[str, Any]:
        """The days so far, as a submission to `task`."""
        return self._episode.submission()

    def grade(self) -> SupplyGrade:
        """Grade the days so far against this weather's own hindsight bound."""
        return grade(self.task, self.submission())


def supply_task(task: str | Task) -> SupplyTask:
    """The task itself, or the shipped one with that id."""
    found = load_task(task) if isinstance(task, str) else task
    if not isinstance(found, SupplyTask):
        raise InputError(f"task: should be a supply task or a shipped one's id, not {task!r:.200}")
    return found
