"""Live floods graded in worker processes."""

import multiprocessing

import pytest

from floodgate import grade, with_reference, write_tasks
from floodgate.episodes import start_episode
from floodgate.server import FloodGateClient
from scoring.workers import Graders
from sim.tasks import as_task
from tests import basins

pytestmark = pytest.mark.slow


def test_workers_pay_what_python_pays_even_when_one_dies(serve, tmp_path, caplog):
    task = basins.random_task(1, dams=2, steps=8).model_copy(update={"meta": {"ranked_by": "outcome"}})
    write_tasks(path := tmp_path / "set.jsonl", [task := with_reference(task)])
    plan, size = basins.random_plans(task, 0, 1, noise=0.2)[0], task.live.commit_steps
    legal = [{"releases_cfs": task.network.by_dam(plan[:, t : t + size])} for t in range(0, 8, size)]
    whole = grade(task, {"mode": "live", "releases_cfs": task.network.by_dam(plan)})
    assert abs(whole.outcome_reward - whole.reward) > 1e-3
    others = set(multiprocessing.active_children())

    def play(actions):
        env.reset(task_id=task.id)
        episode = start_episode(task)
        for action in actions:
            episode.commit(action)
            last = env.step(action)
        assert last.observation.grade["regrets"] == pytest.approx(episode.grade().regrets, abs=1e-6)
        assert last.reward == pytest.approx(episode.reward())
        return last.reward, set(multiprocessing.active_children()) - others

    with FloodGateClient(serve(path, jobs=2)) as env:
        reward, [worker] = play(legal)
        assert reward == pytest.approx(whole.outcome_reward)
        for made in 0, 1:
            play(legal[:made] + ["No."] * 3)
        worker.kill()
        worker.join()
        assert play(legal)[1] == set()
        assert "grading without a worker" in caplog.text
        assert len(play(legal)[1]) == 1


def test_a_machine_without_semaphores_still_grades(monkeypatch, caplog):
    def refuse(*_):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr("oracle.cli.workers.ProcessPoolExecutor", refuse)
    held = {"mode": "live", "releases_cfs": {"dam": [50] * 4}}
    assert Graders(2).grade(as_task(basins.one_dam()), held).rho == pytest.approx(1)
    assert "Function not implemented" in caplog.text
