import shutil
import subprocess

import pytest

import floodgate
from oracle.mps import mps_files
from sim.tasks import validate_task
from tests.basins import random_fields, with_additions
from tests.commands import json_lines, run, write_lines

pytestmark = pytest.mark.skipif(not shutil.which("glpsol"), reason="needs GLPK's glpsol")


def glpk(path):
    subprocess.run(["glpsol", "--freemps", path, "-w", f"{path}.out"], check=True, capture_output=True)
    [status] = (
        line.split() for line in path.with_suffix(".mps.out").read_text().splitlines() if line[0] == "s"
    )
    assert status[4:-1] in (["f", "f"], ["o"])  # primal and dual feasible; for a MILP, optimal
    return float(status[-1])


@pytest.mark.slow
def test_glpk_agrees_on_a_shipped_plan_and_a_supply_bound(tmp_path):
    tasks = [floodgate.load_tasks("flood-v1-sample")[1], floodgate.load_task("task1_easy-1")]
    floodgate.write_tasks(tmp_path / "tasks.jsonl", tasks)
    flood, supply = json_lines(
        run("oracle.solve", tmp_path / "tasks.jsonl", "--exact", "--json", "--mps", tmp_path).stdout
    )
    assert glpk(tmp_path / f"{flood['task_id']}.plan.mps") == pytest.approx(flood["optimum"], rel=1e-9)
    assert glpk(tmp_path / "task1_easy-1.bound.mps") == pytest.approx(supply["optimum"], rel=1e-9)
    assert glpk(tmp_path / "task1_easy-1.exact.mps") == pytest.approx(supply["exact"], rel=1e-6)


@pytest.mark.slow
def test_glpk_agrees_on_the_lazy_regret_and_an_id_stays_inside_the_folder(tmp_path):
    file = write_lines(tmp_path / "tasks.jsonl", random_fields(3, dams=4) | {"id": "../x"})
    [live] = json_lines(
        run("oracle.solve", file, "--mode", "live", "--json", "--mps", tmp_path / "lps").stdout
    )
    held, best = (
        sum(map(glpk, (tmp_path / "lps").glob(f"%2E.%2Fx.lazy-*-{lp}.mps"))) for lp in ("held", "best")
    )
    assert held - best == pytest.approx(live["lazy_regret"], rel=1e-8)


def test_glpk_agrees_on_format_2_with_spillways(tmp_path):
    task = floodgate.with_reference(validate_task(with_additions(random_fields(2, dams=2, steps=6), seed=2)))
    for mode in "plan", "live":
        for name, text in mps_files(task, floodgate.solve(task, mode)).items():
            (tmp_path / name.removeprefix(f"{task.id}.")).write_bytes(text)
    assert all(b"reached" in (tmp_path / f"{name}.mps").read_bytes() for name in ("plan", "hindsight"))
    assert glpk(tmp_path / "plan.mps") == pytest.approx(task.reference.optimum, rel=1e-7)
    assert glpk(tmp_path / "hindsight.mps") == pytest.approx(task.reference.hindsight, rel=1e-7)
    held, best = (sum(map(glpk, tmp_path.glob(f"lazy-*-{lp}.mps"))) for lp in ("held", "best"))
    assert held - best == pytest.approx(task.reference.lazy_regret, rel=1e-7)
