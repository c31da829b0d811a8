import pytest

from floodgate.server import FloodGateClient

STILL = [[0, 0], [0, 0]]


@pytest.mark.slow
def test_a_supply_answer_stands_for_its_days_as_an_action_and_as_a_tool(url):
    with FloodGateClient(url) as env:
        env.reset(task_id="pair")
        assert env.step({"transfers": STILL, "days": 2}).observation.decision == 2
        with pytest.raises(RuntimeError, match="days goes with transfers"):
            env.step({"text": "[[0, 0], [0, 0]]", "days": 2})
        last = env.call_tool("commit", transfers=STILL, days=99)
        assert (last.done, last.reward) == (True, pytest.approx(0.214653, abs=1e-6))
