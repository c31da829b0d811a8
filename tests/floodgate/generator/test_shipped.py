"""The generated sets are fit to rank models on."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from floodgate import grade, load_tasks
from floodgate.agents.archives import load_archive
from floodgate.agents.baselines import play_baseline
from floodgate.audit import audit
from floodgate.audit.ranks import flatness, rank_shares
from floodgate.generator.shipped import SETS, Edition
from floodgate.runs import load_run
from sim.io.files import shipped_sets, shipped_tasks
from sim.tasks import as_task

RESULTS = Path(__file__).parents[3] / "results" / "flood-v2-raw"
tasks_of = cache(load_tasks)


def half_interval(values):
    return 1.98 * np.std(values, ddof=1) / len(values) ** 0.5


def test_the_new_sets_are_small_and_carry_a_canary():
    files = [file for name in SETS for file in shipped_sets()[name].parent.rglob("*")]
    assert sum(file.stat().st_size for file in files) < 25e6
    for name, recipe in SETS.items():
        tasks = tasks_of(name)
        [canary] = {task.meta["canary"] for task in tasks}
        assert canary.split()[-1] in (shipped_sets()[name].parents[1] / "README.md").read_text()
        assert len({task.dams[0].inflow_cfs for task in tasks}) == len(tasks) == recipe.tasks


@pytest.mark.slow
@pytest.mark.parametrize("name", SETS)
def test_the_card_loads_a_set_through_datasets_with_its_digests(name, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    rows = datasets.load_dataset(str(shipped_tasks()), name, split="test", cache_dir=tmp_path)
    assert len(rows) == SETS[name].tasks
    for index in range(0, len(rows), 7):
        loaded, task = as_task(rows[index]), tasks_of(name)[index]
        assert (loaded.digest, loaded.meta) == (task.digest, task.meta) and loaded.fresh_reference


@pytest.mark.parametrize("name", ["flood-v1-test", "flood-v2-test"])
def test_intervals_are_narrow_and_the_truths_rank_is_flat(name):
    tasks = tasks_of(name)
    for mode, agents in tasks[0].meta["baselines"].items():
        for agent in agents:
            assert half_interval([task.meta["baselines"][mode][agent] for task in tasks]) <= 0.03
    assert flatness(np.array([rank_shares(task) for task in tasks])) > 0.01


def test_trusting_one_forecast_earns_little_and_no_scenario_is_impossible():
    tasks = tasks_of("flood-v2-test")
    for agent in "one-scenario", "mean-forecast", "quantile-forecast", "wettest-forecast":
        assert np.mean([task.meta["baselines"]["live"][agent] for task in tasks]) <= 0.45
    for task in (task for task in tasks if task.meta["tier"] == "cumberland"):
        assert max(np.max(forecast.local_cfs["nashville"]) for forecast in task.live.forecasts) < 400_000


@pytest.mark.slow
def test_a_short_audit_finds_no_hole():
    found = audit(tasks_of("flood-v2-test")[:20], live=0, rounds=3)
    # The truth's ranks are tested above, on the whole set.
    assert not [each for each in found.failed if "ranks" not in each.check]
    assert {"plan", "live"} == {row["mode"] for row in found.baselines}


def test_on_raw_forecasts_the_archive_is_worth_learning_from():
    """`floodgate results` checks that these entries belong to the set."""
    learned, trusting = (
        {each.task_id: each.grade.outcome_reward for each in load_run(RESULTS / f"{agent}.json.gz").episodes}
        for agent in ("archive-optimal", "scenario-optimal")
    )
    gains = [learned[name] - trusting[name] for name in learned]
    assert np.mean(gains) > half_interval(gains)
    tasks = tasks_of("flood-v2-raw")[:40]
    played = grade(tasks[0], play_baseline(tasks[0], "archive-optimal"))
    assert played.outcome_reward == pytest.approx(learned[tasks[0].id], abs=0.01)
    assert flatness(np.array([rank_shares(task) for task in tasks])) < 1e-6


def test_an_archive_shares_no_storm_with_its_set():
    tasks = tasks_of("flood-v2-raw")
    for first in tasks[:4]:
        past = {tuple(flows[0, :6]) for flows in load_archive(first).observed_cfs}
        assert len(past) > 200 and past.isdisjoint(task.dams[0].inflow_cfs[:6] for task in tasks)


@pytest.mark.parametrize("name", SETS)
def test_the_recipe_still_makes_such_tasks(name):
    made, shipped = Edition(name, "any seed", "0" * 36).task(0), tasks_of(name)[0]
    assert (made.id, made.steps) == (shipped.id, shipped.steps) and made.digest != shipped.digest
    assert made.meta.keys() == shipped.meta.keys() - {"baselines"}
