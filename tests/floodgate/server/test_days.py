import pytest

from floodgate.server import FloodGateClient

STILL = [[0, 0], [0, 0]]


def test_a_supply_answer_stands_for_its_days_as_an_action_and_as_a_tool(url):
    with FloodGateClient(url) as env:
        env.reset(task_id="task1_easy-0")
        assert env.step({"transfers": STILL, "days": 3}).observation.decision == 3
        assert env.call_tool("commit", transfers=STILL, days=4).observation.decision == 7
        with pytest.raises(RuntimeError, match="days goes with transfers"):
            env.step({"text": "[[0, 0], [0, 0]]", "days": 2})
        last = env.step({"transfers": STILL, "days": 99})
        assert (last.done, last.reward) == (True, pytest.approx(0.214653, abs=1e-6))
