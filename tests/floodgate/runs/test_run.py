"""`floodgate run --agent`"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from floodgate import InputError
from floodgate.agents import baseline_rewards
from floodgate.runs import load_run
from sim.tasks import load_tasks, write_tasks
from tests.basins import one_dam, random_task
from tests.commands import json_lines, write_lines
from tests.floodgate.runs.commands import BEST, floodgate, small_set
from tests.reservoirs import pair

TASKS = Path("tasks.jsonl")


def run(agent, *options, out="run"):
    return floodgate("run", "--tasks", TASKS, "--agent", agent, "--out", out, *options)


def mine(source):
    Path("mine.py").write_text(source)
    sys.modules.pop("mine", None)
    return "mine:act"


def rewards(folder="run"):
    return [episode.grade and episode.grade.reward for episode in load_run(folder).index.episodes]


@pytest.mark.slow
@pytest.mark.parametrize(("make", "mode"), [(pair, "live"), (None, "live"), (None, "plan")])
def test_baselines_score_as_in_python_and_regrade_to_the_same(make, mode):
    write_tasks(TASKS, [make() if make else random_task(3, dams=2)])
    assert run("baselines", "--mode", mode).exit_code == 0
    for agent, reward in baseline_rewards(load_tasks(TASKS)[0])[mode].items():
        assert rewards(f"run/{agent}") == pytest.approx([reward], abs=1e-9)
        [line] = json_lines(floodgate("grade", f"run/{agent}/index.json", "--json").stdout)
        assert line["reward"] == pytest.approx(reward, abs=1e-9)


def test_a_run_prints_the_board_that_it_keeps():
    small_set(TASKS)
    done = floodgate("run", "--tasks", TASKS, "--agent", "hold")
    [folder] = Path("runs").glob("*-live/hold")
    assert done.stdout == (folder / "board.md").read_text() == floodgate("board", folder).stdout


@pytest.mark.parametrize(
    "answer",
    ["np.array([BEST])", "{'dam': BEST}", "{'releases_cfs': {'dam': BEST}}", "f'So: {dict(dam=BEST)}'"],
)
def test_a_flood_agent_may_answer_in_any_form(answer):
    small_set(TASKS, 1)
    source = f"import numpy as np\nBEST = {BEST}\ndef act(seen):\n print('hm', seen.mode)\n return {answer}"
    done = run(mine(source), "--mode", "plan")
    assert rewards() == [1]
    assert "hm plan" in done.stderr and "hm plan" not in done.stdout


def test_a_supply_agent_gets_the_config_without_its_seed_and_may_answer_with_an_action():
    write_tasks(TASKS, [pair()])
    source = """
from floodgate.supply import Action
def act(observation, config):
    assert config.seed is None
    return Action(transfers=[[0, 1], [0, 0]])
"""
    run(mine(source))
    assert rewards() == pytest.approx([1])


def test_an_agent_that_is_always_refused_scores_0_and_is_told_why():
    small_set(TASKS, 2)
    done = run(mine("def act(seen): return {'dam': 9000}"))
    assert (done.exit_code, rewards()) == (0, [0, 0])
    assert done.stderr.count("more than its maximum") == 1
    assert [turn.reply for turn in load_run("run").transcript("t1").turns] == ["{'dam': 9000}"] * 3


@pytest.mark.parametrize("fault", ["raise KeyError(os.environ['MY_API_KEY'])", "raise SystemExit(0)"])
def test_an_exception_fails_its_episode_alone_and_the_same_command_tries_it_again(fault, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789")
    small_set(TASKS)
    source = f"""import os
from pathlib import Path
def act(seen):
    with open('calls', 'a') as calls: calls.write('.')
    if Path('calls').read_text() == '..':
        {fault}
    return {{'dam': {BEST}}}
"""
    done = run(mine(source), "--mode", "plan")
    assert (done.exit_code, rewards()) == (2, [1, None, 1])
    assert "t1, repeat 1" in done.stderr and "(mine.py:6)" in done.stderr and "2/3" in done.stdout
    assert "sk-0123" not in done.output + Path("run/index.json").read_text()
    regraded = floodgate("grade", "run", "--json")
    assert regraded.exit_code == 2
    assert [(line["task_id"], line.get("reward")) for line in json_lines(regraded.stdout)] == [
        ("t0", 1),
        ("t1", None),
        ("t2", 1),
    ]

    assert run("mine:act", "--mode", "plan").exit_code == 0
    assert rewards() == [1, 1, 1] and Path("calls").read_text() == "...."


@pytest.mark.slow
def test_a_run_killed_with_sigkill_resumes_without_losing_or_repeating_an_episode():
    small_set(TASKS, 4)
    source = f"""
import os, pathlib, signal
def act(seen):
    with open('calls', 'a') as calls:
        calls.write('.')
    if pathlib.Path('calls').read_text() == '.' * 6:
        os.kill(os.getpid(), signal.SIGKILL)
    return {{'dam': {BEST}}}
"""
    options = ["--tasks", TASKS, "--mode", "plan", "--agent", mine(source), "--repeats", "2", "--out", "run"]
    assert subprocess.run([sys.executable, "-m", "floodgate", "run", *options]).returncode == -9
    assert "5/8" in floodgate("board", "run").stdout
    Path("run/transcripts/.half-written.json.00.part").write_text("{")
    assert floodgate("run", *options).exit_code == 0
    assert rewards() == [1] * 8 and len(Path("calls").read_text()) == 8 + 1
    assert len(list(Path("run/transcripts").iterdir())) == 8


RETRAINED = """import json
weights = json.load(open('weights.json'))
def act(seen):
    return {'dam': weights}
"""


def test_a_retrained_agent_gets_its_new_score_in_a_new_folder():
    """The module stays imported between the commands, as it does on a cluster's worker."""
    small_set(TASKS, 1)
    agent = mine(RETRAINED)
    for weights in 50, BEST, 50:
        Path("weights.json").write_text(str(weights))
        done = floodgate("run", "--tasks", TASKS, "--mode", "plan", "--agent", agent, "--agent", "hold")
        assert done.exit_code == 0 and bool(re.search(r"mine-act\S* +\| 1.000", done.stdout)) == (
            weights == BEST
        )
    [home] = Path("runs").iterdir()
    first, second, third = (rewards(home / f"mine-act{number}") for number in ("", "@2", "@3"))
    assert second == [1] and first == third != second and rewards(home / "hold@3")


@pytest.mark.parametrize(
    ("first", "then"), [("hold", ["hold"]), ("baselines", ["mine:act", "--agent", "hold"])]
)
def test_a_finished_run_in_a_named_folder_is_refused_and_nothing_is_written(first, then):
    small_set(TASKS, 1)
    mine("def act(seen): return {'dam': 50}")
    run(first)
    before = {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}
    done = run(*then)
    assert (done.exit_code, done.stdout) == (2, "") and "holds a finished run" in done.stderr
    assert before == {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}


@pytest.mark.parametrize("out", [[], ["--out", "runs/named"]])
def test_of_several_agents_the_unfinished_resumes_and_no_finished_run_is_shown(out):
    small_set(TASKS, 2)
    source = """import os
def act(seen):
    if not os.path.exists('once'):
        os.mkdir('once')
        raise OSError
    return {'dam': 50}
"""
    command = "run", "--tasks", TASKS, "--mode", "plan", "--agent", "hold", "--agent", mine(source), *out
    assert floodgate(*command).exit_code == 2
    done = floodgate(*command)
    assert done.exit_code == 0 and "mine-act: keeping 1 of 2" in done.stderr
    assert "| hold " not in done.stdout and ("| hold@2 " in done.stdout) == (not out)


@pytest.mark.slow
def test_workers_change_no_result():
    write_tasks(TASKS, [random_task(seed, dams=2) for seed in (3, 4)])
    agent = mine("from floodgate.agents.flood import mean_forecast as act")
    run(agent, "--jobs", 2)
    run(agent, out="alone")
    assert rewards() == pytest.approx(rewards("alone"), abs=1e-9) and len(rewards()) == 2


def test_other_settings_tasks_or_code_are_refused_and_nothing_is_touched():
    small_set(TASKS)
    agent = mine("def act(seen): return {'dam': 50}")
    run(agent)
    before = Path("run/index.json").read_bytes()

    def refusal(*arguments):
        done = run(*arguments)
        assert done.exit_code == 2 and Path("run/index.json").read_bytes() == before
        return done.stderr

    assert "mode was 'live', and is now 'plan'" in refusal(agent, "--mode", "plan")
    assert "repeats was 1" in refusal(agent, "--repeats", 2)
    assert "agent was 'mine:act'" in refusal("hold")
    assert "its 3 tasks" in refusal(agent, "--limit", 2)
    assert "holds a run" in refusal("baselines")
    small_set(TASKS, storage_af=510)
    assert "its 3 tasks" in refusal(agent)
    assert floodgate("grade", "run").exit_code == 0  # from its own copy of the tasks
    assert "another version" in floodgate("grade", "run", "--tasks", TASKS).stderr
    write_tasks("run/played-tasks.jsonl.gz", load_tasks(small_set(TASKS, storage_af=510)))
    with pytest.raises(InputError, match="this version"):
        load_run("run").task("t0")
    small_set(TASKS)
    assert "the agent has changed" in refusal(mine("def act(seen): return {'dam': 60}"))


def test_a_run_in_which_nothing_was_played_gives_way_to_the_corrected_one():
    small_set(TASKS, 1)
    assert run(mine("def act(): pass")).exit_code == 2
    assert run(mine("def act(seen): return {'dam': 50}")).exit_code == 0


def test_a_folder_of_other_files_is_left_alone():
    small_set(TASKS)
    Path("run").mkdir()
    Path("run/board.md").write_text("mine")
    assert "not a run's" in run("hold").stderr
    Path("run/index.json").write_text("{}")
    assert "not the index of a run" in run("hold").stderr
    assert Path("run/board.md").read_text() == "mine"


def test_a_run_moved_with_its_tasks_and_without_its_transcripts_is_whole():
    small_set(TASKS)
    run("hold")
    shutil.rmtree("run/transcripts")
    Path("moved").mkdir()
    for each in "run", TASKS:
        shutil.move(each, "moved")
    assert load_run("moved/run").task("t1").id == "t1"
    assert floodgate("grade", "moved/run").exit_code == 0
    assert "holds a finished run" in run("hold", "--tasks", "moved/tasks.jsonl", out="moved/run").stderr


def test_any_id_stays_inside_the_folder():
    write_lines(TASKS, *(one_dam() | {"id": name} for name in ("../../a", "..|../A", "é" * 200)))
    run("hold")
    assert len(list(Path("run/transcripts").iterdir())) == 3
    assert load_run("run").transcript("../../a").episode.task_id == "../../a"


def test_only_a_records_releases_run_as_the_operator_under_the_tasks_label():
    def meta(number):
        source, label = ("rule-curve", "assumed") if number else ("record", "reconstructed")
        return {"operator": {"source": source, "label": label, "note": "N.", "releases_cfs": {"dam": BEST}}}

    small_set(TASKS, meta=meta)
    assert "operator (reconstructed)" in run("operator", out="operator").stdout
    assert rewards("operator") == pytest.approx([1])
    assert "releases of a record" in run("operator", "--task", "t1", out="other").stderr


def test_a_task_without_the_mode_is_left_out_aloud():
    write_lines(TASKS, one_dam(), one_dam() | {"id": "plan-only", "live": None})
    done = run("hold", "--mode", "live")
    assert done.exit_code == 0 and "left out: tasks.jsonl:2" in done.stderr and len(rewards()) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rule_curve"], "did you mean 'rule-curve'"),
        (["greedy"], "unknown flood agent"),
        (["absent:act"], "No module named 'absent'"),
        (["json:absent"], "no attribute 'absent'"),
        (["math:pi"], "not a function"),
        (["hold", "--task", "t9"], "unknown task"),
        (["hold", "--temperature", "1"], "--temperature is for --model"),
        (["hold", "--model", "a/b"], "either --agent or --model"),
    ],
)
def test_a_bad_command_makes_no_folder(arguments, cause):
    small_set(TASKS)
    done = run(*arguments)
    assert done.exit_code == 2 and cause in done.stderr and not Path("run").exists()


def test_supply_has_no_plan_run_and_shares_none_with_floods():
    write_tasks(TASKS, [pair()])
    assert "day by day" in run("greedy", "--mode", "plan").stderr
    TASKS.write_text(TASKS.read_text() + json.dumps(one_dam()))
    assert "flood and supply" in run("greedy").stderr


def test_a_model_without_the_extra_names_it(monkeypatch):
    small_set(TASKS)
    monkeypatch.setitem(sys.modules, "floodgate.evals.player", None)
    assert "'.[eval]'" in floodgate("run", "--tasks", TASKS, "--model", "a/b").stderr


def test_a_set_keeps_the_dots_in_its_name():
    assert (
        floodgate("run", "--tasks", small_set(Path("storms.v2.jsonl"), 1), "--agent", "hold").exit_code == 0
    )
    [index] = Path("runs").glob("*/hold/index.json")
    assert load_run(index).index.task_set.name == "storms.v2"


def test_a_users_own_folder_among_the_shipped_sets_is_copied_into_its_run(monkeypatch):
    Path("shipped/own").mkdir(parents=True)
    file = small_set(Path("shipped/own/tasks.jsonl"), 1)
    monkeypatch.setattr("sim.io.files._shipped", lambda package: Path("shipped").resolve())
    assert floodgate("run", "--tasks", "own", "--agent", "hold", "--out", "run").exit_code == 0
    Path(file).unlink()
    assert floodgate("grade", "run").exit_code == 0
