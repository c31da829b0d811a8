"""For verl: rows in its columns, and its `custom_reward_function`. Neither needs verl itself."""

from __future__ import annotations

import json
from typing import Any

from floodgate.training.rewards import DecisionReward, PlanReward
from floodgate.training.rows import Row

_DECISION = "floodgate/decision"


def verl_row(row: Row, index: int) -> Row:
    """A decision or plan row. A demonstration also gets the `messages` that verl's SFT trainer reads."""
    truth = row.get("decision") or json.dumps({name: row[name] for name in ("task_id", "task_digest")})
    columns = {
        "data_source": f"floodgate/{row['mode']}",
        "prompt": row["prompt"],
        "reward_model": {"style": "rule", "ground_truth": truth},
        "extra_info": {"index": index, "task_id": row["task_id"]},
    }
    return columns | ({"messages": row["prompt"] + row["completion"]} if "completion" in row else {})


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: Any = None,
    *,
    tasks: str | None = None,
    dense: bool = False,
    **_: Any,
) -> float:
    """`tasks` and `dense` come from verl's `reward_kwargs`."""
    if data_source == _DECISION:
        return DecisionReward(tasks, dense=dense)([solution_str], [ground_truth])[0]
    columns = {name: [value] for name, value in json.loads(ground_truth).items()}
    return PlanReward(tasks, dense=dense)([solution_str], **columns)[0]
