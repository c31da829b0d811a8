"""The wheel, used away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.commands import json_lines, run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
SHIPPED = {name: name for name in ("sim", "oracle", "scoring", "floodgate", "floodgate_taskset")}
SHIPPED |= {"data": "floodgate_data", "tasks": "floodgate_tasks"}
FRAMEWORKS = "openenv", "inspect_ai", "gymnasium", "matplotlib", "distributed", "cwms", "openpyxl"


def test_the_wheel_holds_every_file_and_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in SHIPPED:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {
        str(Path(SHIPPED[p.relative_to(source).parts[0]], *p.relative_to(source).parts[1:]))
        for p in source.rglob("*")
        if p.is_file()
    }
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == wanted
        wheel.extractall(site)

    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = subprocess.check_output(
        [sys.executable, "-c", "import sim.io.files as f; print(f.shipped_data())"], **away
    )
    assert where.decode().startswith(str(site))
    solved = run("oracle.solve", "flood-v1-sample", "--task", "cumberland-2025-04-02-base", "--json", **away)
    [grade] = json_lines(run("scoring.grade", "-", "--json", input=solved.stdout, **away).stdout)
    assert grade["reward"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("server", "serve"),
        ("eval", "run --tasks supply-v1 --model mockllm/model"),
        ("cluster", "solve supply-v1 --scheduler tcp://127.0.0.1:1"),
        ("plot", "plot --task cumberland-2025-04-02-base --out a.png"),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(tmp_path, extra, command):
    without = (
        f"import sys; sys.modules |= dict.fromkeys({FRAMEWORKS}); from floodgate.cli import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", without, *command.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, f"pip install '.[{extra}]'" in done.stderr) == (2, True), done.stderr
