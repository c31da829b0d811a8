import inspect
import json
import logging

import numpy as np
import pytest

import floodgate
from floodgate.training import FloodTools, PlanReward, SupplyTools, dense_reward, prompts
from sim.errors import InputError
from sim.io.files import shipped_sets
from sim.tasks import validate_task
from tests.basins import one_dam, random_fields, with_additions

TASK = validate_task(one_dam())
BEST = '{"releases_cfs": {"dam": [80, 0, 80, 80]}}'


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return lambda path: datasets.load_dataset(
        "json", data_files=str(path), split="train", cache_dir=tmp_path / "cache"
    )


def test_the_reward_function_scores_every_kind_of_completion_and_never_raises(caplog):
    completions = [
        BEST,
        [{"role": "assistant", "content": f"<think>Hmm.</think> {BEST}"}],
        [{"role": "assistant", "content": [{"type": "text", "text": '{"dam": 50}'}]}],
        BEST.replace("80]", "-9]"),
        *(BEST[:-2], "", None, [], [{"content": None}], 7, BEST),
    ]
    ids = ["one-dam"] * (len(completions) - 1) + ["elsewhere"]
    with caplog.at_level(logging.ERROR):
        rewards = PlanReward([TASK])(prompts=ids, completions=completions, task_id=ids, trainer_state=None)
    assert rewards == pytest.approx([1, 1, 0.214653, 0.15, *[0] * 7], abs=1e-6)
    [logged] = caplog.messages
    assert "unknown task 'elsewhere'" in logged
    assert PlanReward([TASK])([BEST]) == PlanReward([TASK])([BEST], ["one-dam"], ["live"]) == [0]


def test_the_dense_reward_keeps_the_order_and_separates_poor_plans():
    floods = [{"dam": [80, 54 * rho, 80, 80 - 54 * rho / 9]} for rho in (0, 0.1, 1, 2, 5, 10)]
    task = validate_task(one_dam(storage_min_af=-1e4, storage_cost=[]))
    plans = [*floods, {"dam": [80, 1100, 0, 0]}, {"dam": [80, 0, 80, -9]}, {}]
    grades = floodgate.grade_each(task, [{"releases_cfs": plan} for plan in plans])
    assert grades[6].rho == pytest.approx(20, abs=0.5)
    assert np.diff([grade.reward for grade in grades]).max() <= 0
    assert np.diff([dense_reward(grade) for grade in grades]).max() < -0.03
    assert PlanReward([TASK], dense=True)(['{"dam": 50}'], ["one-dam"]) == pytest.approx([0.6])


@pytest.mark.parametrize("tools", [FloodTools, SupplyTools])
def test_only_the_tools_are_public_as_trl_finds_them(tools):
    public = {
        name: f for name, f in inspect.getmembers(tools, inspect.isfunction) if not name.startswith("_")
    }
    assert public.keys() == {"reset", "get_reward", "simulate", "commit"}
    for name in "simulate", "commit":
        _, *arguments = inspect.signature(public[name]).parameters
        documented = inspect.getdoc(public[name]).partition("Args:\n")[2].splitlines()
        assert [line.partition(":")[0].strip() for line in documented] == arguments


@pytest.mark.parametrize("tools", [FloodTools, SupplyTools])
def test_the_tools_can_be_listed_on_an_environment_that_was_never_reset(tools):
    env = tools([TASK])
    public = {name for name, _ in inspect.getmembers(env, inspect.ismethod) if not name.startswith("_")}
    assert public == {"reset", "get_reward", "simulate", "commit"}
    with pytest.raises(InputError, match="call reset first"):
        env.get_reward()


def test_a_pooled_environment_starts_afresh_and_rewards_an_unfinished_episode():
    env, [row] = FloodTools([TASK]), prompts([TASK], "live")
    assert env.reset(**row) is None
    assert json.loads(env.simulate(releases_cfs={"dam": [80, 0, 80]}))["mean_cost"] == 360
    assert "Commit steps 2-3" in env.commit(releases_cfs={"dam": [80, 0]})
    assert env.get_reward() == 0.1
    env.commit({"dam": [80, 80]})
    assert (env.get_reward(), env.commit({"dam": 0})) == (
        1,
        "Refused: the episode is over; start another to play again",
    )
    assert (
        env.reset(**row | {"prompt": [{"role": "user", "content": "Play."}]}).strip()
        == row["prompt"][0]["content"]
    )
    assert env.get_reward() == 0


def test_a_prompt_in_parts_is_not_told_its_briefing_twice():
    [row] = prompts([TASK], "live")
    parts = [{"type": "text", "text": row["prompt"][0]["content"]}]
    assert FloodTools([TASK]).reset(**row | {"prompt": [{"role": "user", "content": parts}]}) is None


def test_supply_tools_play_a_shipped_task():
    env = SupplyTools()
    assert "Day 1" in env.reset(task_id="task1_easy-0")
    replies = [env.commit([[0, 0], [0, 0]]) for _ in range(30)]
    assert (replies[-1], env.get_reward()) == (
        "Accepted. The episode is over.",
        pytest.approx(0.214653, abs=1e-6),
    )


@pytest.mark.filterwarnings("error:reference")
@pytest.mark.parametrize("name", ["flood-v1-sample", "supply-v1"])
def test_a_row_loaded_by_datasets_grades_unchanged(load_dataset, name):
    for row, task in list(zip(load_dataset(shipped_sets()[name]), floodgate.load_tasks(name), strict=True))[
        ::7
    ]:
        answer = task.reference.model_dump(include={"releases_cfs", "transfers"})
        loaded, direct = floodgate.grade(row, answer), floodgate.grade(task, answer)
        assert (loaded.task_digest, loaded.reward) == (direct.task_digest, pytest.approx(direct.reward))


def test_datasets_loads_a_mixed_file_and_its_prompts(load_dataset, tmp_path):
    tasks = [
        validate_task(one_dam(end_storage_cost=[{"above": 500, "rate": 0.009}])),
        floodgate.load_task("task1_easy-0"),
    ]
    floodgate.write_tasks(tmp_path / "mixed.jsonl", tasks)
    loaded = load_dataset(tmp_path / "mixed.jsonl")
    assert [floodgate.solve(row).task_digest for row in loaded] == [task.digest for task in tasks]
    assert loaded[0]["start"].hour == 6  # Arrow turns a time with an offset into UTC
    rows = prompts(loaded)
    assert rows == prompts(tasks) == type(loaded).from_list(rows).to_list()


@pytest.mark.filterwarnings("error:reference")
@pytest.mark.parametrize("order", [1, -1])
def test_datasets_keeps_levels_that_are_numbers_in_one_task_and_lists_in_another(
    load_dataset, tmp_path, order
):
    text = json.dumps(with_additions(random_fields(2, dams=2, steps=6), seed=2))
    # `datasets` keeps ten decimals, and may round the last one otherwise than a digest does.
    added = validate_task(json.loads(text, parse_float=lambda number: round(float(number), 7)))
    tasks = [floodgate.with_reference(each) for each in (validate_task(one_dam()), added)][::order]
    floodgate.write_tasks(tmp_path / "both.jsonl", tasks)
    loaded = load_dataset(tmp_path / "both.jsonl")
    assert [floodgate.solve(row, "live").task_digest for row in loaded] == [task.digest for task in tasks]
    assert prompts(loaded) == prompts(tasks)
    env, best = FloodTools(loaded), floodgate.solve(added, "live")
    env.reset(added.id)
    while not env.episode.done:
        assert env.commit(env.episode.recorded_commit(best)).startswith("Accepted")
    assert env.get_reward() == pytest.approx(1, abs=1e-6)


def test_an_unfinished_floods_dense_reward_follows_its_commits():
    def reward(*commits):
        env = FloodTools([TASK], dense=True)
        env.reset(TASK.id)
        for commit in commits:
            assert env.commit({"dam": commit}).startswith("Accepted")
        return env.get_reward()

    rising = [reward(), reward(200), reward(50), reward([80, 0]), reward(200, 0), reward([80, 0], 80)]
    assert rising == sorted(set(rising))
    assert (rising[0], rising[3], rising[5]) == pytest.approx((0, 0.1, 1))


def test_an_unfinished_supplys_dense_reward_follows_its_commits():
    task = floodgate.load_task("task1_easy-0")
    best = np.array(task.reference.transfers)

    def reward(plan):
        env = SupplyTools(dense=True)
        env.reset(task.id)
        for day in plan:
            env.commit(day.tolist())
        return env.get_reward()

    backwards = best.swapaxes(1, 2)
    rising = [reward(plan) for plan in ([], backwards[:20], 0 * best[:20], best[:20], backwards)]
    assert rising == sorted(set(rising))
