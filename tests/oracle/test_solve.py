import json
import subprocess
import sys

import pytest

import floodgate
from tests.basins import one_dam, random_fields
from tests.commands import json_lines, run, write_lines

pytestmark = pytest.mark.slow


def test_out_fills_in_the_references_and_copies_the_rest(tmp_path):
    impossible = json.dumps(one_dam(inflow_cfs=[9000] * 4) | {"id": "impossible"})
    unselected = json.dumps(random_fields(0), separators=(" , ", " : "))
    file = write_lines(tmp_path / "tasks.jsonl", impossible, one_dam(), '{"id": "cut", "dams": [', unselected)
    selection = [f"--task={name}" for name in ("one-dam", "impossible", "cut")]
    done = run("oracle.solve", file, *selection, "--json", "--out", file)

    assert done.returncode == 2
    refused, solved, cut = json_lines(done.stdout)
    assert refused["error"].startswith(f"{file}:1: dams[0].storage_max_af: no plan is legal")
    assert cut == {"task_id": "cut", "error": f"{file}:3: after dams: not valid JSON: it is cut off"}
    assert (solved["optimum"], solved["lazy"]) == pytest.approx((360, 900))
    lines = file.read_text().splitlines()
    assert [lines[0], *lines[2:]] == [impossible, '{"id": "cut", "dams": [', unselected]
    reference = floodgate.load_task("one-dam", file).reference
    assert (reference.digest, reference.lazy_regret) == (solved["task_digest"], pytest.approx(540))


@pytest.mark.parametrize("mode", ["plan", "live"])
def test_its_lines_are_perfect_submissions_with_any_number_of_workers(tmp_path, mode):
    file = write_lines(tmp_path / "tasks.jsonl", *(random_fields(seed, dams=3) for seed in range(4)))
    alone = run("oracle.solve", file, "--mode", mode, "--json")
    assert run("floodgate", "solve", file, "--mode", mode, "--json", "--jobs", 2).stdout == alone.stdout
    graded = run("scoring.grade", "-", "--tasks", file, "--json", input=alone.stdout)
    assert (alone.returncode, graded.returncode, graded.stderr) == (0, 0, "")
    assert [line["reward"] for line in json_lines(graded.stdout)] == pytest.approx([1] * 4, abs=1e-6)


def test_unknown_and_repeated_ids_are_named(tmp_path):
    file = write_lines(tmp_path / "tasks.jsonl", one_dam(), one_dam())
    done = run("oracle.solve", file, "--task", "one-dam", "--task", "one_dam")
    assert done.returncode == 2
    assert "unknown task 'one_dam'; did you mean 'one-dam'?" in done.stderr
    assert f"{file}:2: id: 'one-dam' is already the id of line 1" in done.stderr
    assert "| one-dam | plan | 360.000 | 900.000 |" in done.stdout


def test_out_copies_a_task_whose_id_is_repeated(tmp_path):
    file = write_lines(tmp_path / "tasks.jsonl", one_dam(), one_dam(storage_af=400))
    repeated = file.read_text().splitlines()[1]
    assert run("oracle.solve", file, "--out", file).returncode == 2
    first, second = file.read_text().splitlines()
    assert ("reference" in first, second) == (True, repeated)


def test_a_missing_file_lists_the_shipped_sets():
    done = run("oracle.solve", "flood-v1")
    assert (done.returncode, done.stdout) == (2, "")
    assert "flood-v1-sample" in done.stderr


def test_pyomo_comes_without_scipys_statistics_which_still_work():
    code = (
        "import sys, floodgate; floodgate.solve(floodgate.load_task('task1_easy-0'))\n"
        "assert 'pyomo.core' in sys.modules and 'scipy.stats' not in sys.modules\n"
        "from pyomo.common.dependencies import scipy; assert scipy.integrate.quad(abs, 0, 2)[0] == 2"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
