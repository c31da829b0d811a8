import importlib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner

from floodgate.generator import GeneratedTasks


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples" / "flood_policy")
    module = importlib.import_module("train")
    monkeypatch.setattr(module, "ENVS", 64)
    return module


def test_the_policy_learns_to_lower_the_cost(example):
    storms = GeneratedTasks(size=8, days=5)
    gates = example.Gates(storms.first_draw(0).network, 2)
    envs = gymnasium.make_vec(example.ENV, 16, task=storms, reward="cost")

    def costs(policy):
        observations, info = envs.reset(seed=0)
        while "cost" not in info:
            view = gates.view(observations)
            actions, _ = gates.act(view, policy(view.features))
            observations, *_, info = envs.step(actions)
        return info["cost"]

    first, *_, last = map(costs, example.train(storms, gates, rounds=30).values())
    assert np.median(last / first) < 0.9


def test_the_example_grades_beside_the_baselines_and_draws_its_curve(example, tmp_path):
    options = ["--storms", "2", "--rounds", "1", "--tests", "2", "--plot", tmp_path / "curve.png"]
    output = CliRunner().invoke(example.main, options, catch_exceptions=False).output
    assert output.count("policy after") == 2 and "mean-forecast: 0." in output
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
