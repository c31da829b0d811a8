"""FloodGate's one-reply rows as a `verifiers` taskset: `vf-eval floodgate-taskset`.

It is a package of its own, since `verifiers` finds a taskset only by a top-level name.
"""

import asyncio
from collections.abc import Iterator
from typing import Literal

import verifiers.v1 as vf
from verifiers.v1.harnesses.null.harness import NullHarness

from floodgate.training import DecisionReward, PlanReward
from floodgate.training.files import read_rows
from floodgate.training.rows import rows_of
from floodgate.training.sources import TaskFinder, each_task
from sim.errors import InputError

# Naming a harness here makes it the default. With the usual one, a model would have a shell, in which it
# could run a solver or read the task file.
__all__ = ["FloodGateTaskset", "NullHarness"]


class FloodGateConfig(vf.TasksetConfig):
    tasks: str = "flood-v1-sample"
    """A task file, or the name of a set."""
    mode: Literal["decision", "plan"] = "decision"
    rows: str | None = None
    """What `floodgate export` wrote from those tasks. Without it, rows of `mode` are made as needed."""
    dense: bool = False


class FloodGateData(vf.TaskData):
    tasks: str
    dense: bool
    columns: dict[str, str]


class FloodGateTask(vf.Task[FloodGateData]):
    @vf.reward(weight=1.0)
    async def floodgate(self, trace: vf.Trace) -> float:
        # Any answer in a reply that was cut off may be a draft.
        return 0.0 if trace.is_truncated else await asyncio.to_thread(self._score, trace.last_reply)

    def _score(self, reply: str) -> float:
        data = self.data
        reward = (DecisionReward if "decision" in data.columns else PlanReward)(data.tasks, dense=data.dense)
        return reward([reply], **{name: [value] for name, value in data.columns.items()})[0]


class FloodGateTaskset(vf.Taskset[FloodGateTask, FloodGateConfig]):
    def load(self) -> Iterator[FloodGateTask]:
        config, find = self.config, TaskFinder(self.config.tasks)
        made = (row for task in each_task(config.tasks) for row in rows_of(task, config.mode))
        for row in read_rows(config.rows) if config.rows else made:
            if row.get("mode") not in ("decision", "plan"):
                raise InputError(f"{config.rows}: should hold decision or plan rows, written without --verl")
            find(row["task_id"], row["task_digest"])  # refuse rows of other tasks before a model is paid
            data = FloodGateData(
                name=row["task_id"],
                prompt=row["prompt"][0]["content"],
                tasks=config.tasks,
                dense=config.dense,
                columns={name: row[name] for name in ("task_id", "task_digest", "decision") if name in row},
            )
            yield FloodGateTask(data, config.task)
