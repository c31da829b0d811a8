"""How much a short horizon borrows from the next storm: `python -m benchmarks.horizon SHORT LONG`.

SHORT and LONG are task files with the same ids, built with a short and a long `--steps`. Each short task's
optimum is followed by the best releases for the rest of the long one, and compared with the long optimum.
Storage limits and outlets are priced here, not enforced, so that a lake left too full still has a plan.
"""

from __future__ import annotations

import sys

from benchmarks.measuring import show
from floodgate import FloodTask, load_tasks
from oracle.flood.decision import BestCommit, best_decision
from sim.flood.observation import Observation, advance_on_true_flows
from sim.flood.physics import State


def best_from(task: FloodTask, state: State) -> BestCommit:
    flows = task.truth.after(state.step)[None]
    return best_decision(Observation("live", task.network, state, flows, task.steps - state.step), exact=True)


def costs(short: FloodTask, long: FloodTask) -> tuple[float, float]:
    """The long task's least cost, and what is lost by beginning with the short one's optimum."""
    least = best_from(long, long.initial_state).value
    state = advance_on_true_flows(long, long.initial_state, best_from(short, short.initial_state).commit)
    return least, best_from(long, state).value - least


if __name__ == "__main__":
    shorts, longs = ({task.id: task for task in load_tasks(path)} for path in sys.argv[1:])
    found = {task_id: costs(task, longs[task_id]) for task_id, task in shorts.items()}
    found["all"] = sum(least for least, _ in found.values()), sum(loss for _, loss in found.values())
    show(
        [
            {
                "task": task_id,
                "long optimum": round(least),
                "loss": round(loss),
                "share": f"{loss / least:.1%}",
            }
            for task_id, (least, loss) in found.items()
        ]
    )
