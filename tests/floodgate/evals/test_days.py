import pytest

from floodgate.episodes import start_episode

model = pytest.importorskip("inspect_ai.model")


def test_a_tool_call_commits_for_its_days():
    from floodgate.evals.tools import respond, tool_infos

    episode = start_episode("task1_easy-0")
    assert tool_infos(episode)[1].parameters.required == ["transfers", "days"]  # as strict modes demand
    call = model.ModelOutput.for_tool_call("m", "commit", {"transfers": [[0, 0], [0, 0]], "days": 7})
    assert (respond(episode, call, ["commit"], {}).turn.accepted, episode.decision) == (True, 7)
