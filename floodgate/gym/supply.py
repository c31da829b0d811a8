"""`FloodGate/Supply-v0`"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, get_args

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from floodgate.generator import GeneratedTasks
from floodgate.gym.supply_spaces import SupplySpaces
from floodgate.gym.tasks import Tasks, listed_tasks
from floodgate.supply.env import supply_task
from oracle.supply.limits import check_solvable
from scoring.reward import reward_of
from scoring.supply import episode_score, rho_of, supply_answers
from sim.errors import InputError
from sim.supply.episode import SupplySimulation
from sim.supply.task import SupplyTask
from sim.tasks import Task

DEFAULT_TASK = "task1_easy-0"

Weather = Literal["task", "fresh"]


def supply_tasks(given: Tasks) -> Sequence[Task]:
    """The tasks that `given` stands for, if they can share an environment's spaces."""
    if isinstance(given, GeneratedTasks):
        return given.of_one_shape("supply")
    tasks = listed_tasks(given, SupplyTask, "FloodGate/Supply-v0")
    for task in tasks:
        if task.network.size != tasks[0].network.size:
            raise InputError(
                f"task: {tasks[0].id!r} has {tasks[0].network.size} reservoirs and {task.id!r} has "
                f"{task.network.size}; all need the same number, so give a list of those of one size"
            )
    return tasks


class Setting:
    """The arguments that the single and the vector environment share."""

    def __init__(
        self, task: str | Task, weather: Weather, grade: bool | None, count: int | None = None
    ) -> None:
        if weather not in get_args(Weather):
            raise InputError(f"weather: should be 'task' or 'fresh', not {weather!r}")
        self.task, self.fresh = supply_task(task), weather == "fresh"
        if self.fresh and not all(self.task.climate.tabled):
            raise InputError(f"weather: 'fresh' is drawn from monthly tables, which {self.task.id!r} lacks")
        self.spaces = SupplySpaces(self.task, count)
        # Each fresh weather has its own bound, whose LP takes far longer than the episode.
        self.graded = not self.fresh if grade is None else grade
        if self.graded and (self.fresh or not self.task.fresh_reference):
            check_solvable(self.task.network.size, self.task.horizon)


def final_info(task: SupplyTask, cost: Any, score: Any, answers: tuple[Any, Any] | None) -> dict[str, Any]:
    """What an episode's last step reports, given its optimum and lazy cost. The numbers may be batches."""
    grade = {"cost": cost} if score is None else {"cost": cost, "score": score}
    if answers:
        rho = np.vectorize(rho_of)(cost, *answers, task.network.cost_floor)[()]
        grade |= {
            "reward": np.vectorize(reward_of)(rho)[()],
            "rho": rho,
            "optimum": answers[0],
            "lazy": answers[1],
        }
    return {"grade": grade}


class SupplyEnv(gymnasium.Env[Any, Any]):
    """One step is one day, and its reward is minus that day's cost.

    `weather="task"` replays the task's own rain and demand, and `"fresh"` draws them anew for each episode.
    `grade` says whether the last `info` measures the episode against its bound; by default, on the task's
    own weather only. `task` is a task or its id, or a set's name, a list or `GeneratedTasks`, from which
    each `reset` draws one.
    """

    def __init__(
        self,
        task: Tasks = DEFAULT_TASK,
        weather: Weather = "task",
        grade: bool | None = None,
        render_mode: None = None,
    ) -> None:
        self._tasks = tasks = supply_tasks(task)
        self._setting_of = partial(Setting, weather=weather, grade=grade)
        self._listed = [] if isinstance(tasks, GeneratedTasks) else [*map(self._setting_of, tasks)]
        # The newest format has the widest space.
        self._setting = max(self._listed or [self._setting_of(tasks[0])], key=lambda each: each.task.format)
        self.observation_space, self.action_space = (
            self._setting.spaces.observation,
            self._setting.spaces.action,
        )
        self._episode: SupplySimulation | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if len(self._tasks) > 1:
            index = int(self.np_random.integers(len(self._tasks)))
            self._setting = self._listed[index] if self._listed else self._setting_of(self._tasks[index])
        task = self._setting.task
        if self._setting.fresh:
            task = task.with_weather(task.climate.draw(self.np_random))
        self._episode = SupplySimulation(task)
        return self._observe(self._episode), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episode = self._running()
        cost = episode.step(self._setting.spaces.transfers(action))
        info = {}
        if episode.done:
            answers = supply_answers(episode.task) if self._setting.graded else None
            info = final_info(
                episode.task, episode.cost, episode_score(episode.task, episode.outcome()), answers
            )
        return self._observe(episode), -cost.total, episode.done, False, info

    def submission(self) -> dict[str, Any]:
        """The episode so far, for `floodgate grade`. On fresh weather its digest is not the task's."""
        return self._running().submission()

    def _running(self) -> SupplySimulation:
        if self._episode is None:
            raise ResetNeeded("call reset first")
        return self._episode

    def _observe(self, episode: SupplySimulation) -> Any:
        return self._setting.spaces.observe(episode.days, episode.last, episode.rain, episode.demand)
