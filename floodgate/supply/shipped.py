"""The recipe of the set `supply-v1`."""

from __future__ import annotations

from floodgate.agents.baselines import with_baselines
from floodgate.supply import task1_easy, task2_medium, task3_hard
from sim.supply.task import SupplyTask

SEEDS = range(5)
FAMILIES = {
    module.TASK_ID: (module, config)
    for module, config in (
        (task1_easy, task1_easy.get_task1_config),
        (task2_medium, task2_medium.get_task2_config),
        (task3_hard, task3_hard.get_task3_config),
    )
}

PROVENANCE = {
    "label": "assumed",
    "note": "The parameters are FloodGate's own, of no real basin, and the weather is drawn at random.",
}


def family_task(family: str, seed: int, number: int = 0) -> SupplyTask:
    """One of the three tasks on any seed, not yet solved.

    Agents see the id, so only the shipped seeds, which are public, appear in it. Others go by their `number`.
    """
    module, config = FAMILIES[family]
    return SupplyTask(
        format=1,
        kind="supply",
        id=f"{family}-{seed}" if seed in SEEDS else f"{family}-own-{number}",
        horizon=module.TASK_HORIZON,
        config=config(seed),
        grader=module.GRADER,
        meta={"tier": family, "provenance": PROVENANCE},
    )


def as_shipped(task: SupplyTask) -> SupplyTask:
    """The task as it is shipped: with its draws, its reference and the agents' rewards."""
    task = task.with_draws()
    if task.config.seed not in SEEDS:  # the draws are all that a grade needs
        task = task.model_copy(update={"config": task.config.with_seed(None)})
    return with_baselines(task)
