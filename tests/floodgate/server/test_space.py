"""`make space` gives a folder that `openenv push` accepts. Nothing is pushed."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from openenv.cli._cli_utils import validate_env_structure

ROOT = Path(__file__).parents[3]


@pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("make"), reason="needs git and make")
def test_the_space_passes_openenvs_check_and_holds_only_committed_files(tmp_path):
    subprocess.run(["git", "clone", "--quiet", "--shared", ROOT, tmp_path], check=True)
    (tmp_path / "tasks/private.seed").write_text("123456")
    subprocess.run(["make", "--quiet", "space"], cwd=tmp_path, check=True)
    space = tmp_path / "build/space"

    assert validate_env_structure(space) == ["Recommended directory missing: outputs/"]
    assert not (space / "tasks/private.seed").exists()
    assert "\nbase_path: /\n" in (space / "README.md").read_text()  # or the push would set it to /web
    setup = tomllib.loads((space / "pyproject.toml").read_text())["tool"]["setuptools"]
    for package in setup["packages"]:
        assert (space / setup["package-dir"].get(package, package.replace(".", "/"))).is_dir()
