import subprocess
import sys

import pytest


@pytest.mark.parametrize("file", ["sim.py", "oracle.py", "scoring/__init__.py"])
def test_a_module_that_hides_a_package_is_named_and_not_run(tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("print('it ran')")
    done = subprocess.run(
        [sys.executable, "-c", "import floodgate"], cwd=tmp_path, capture_output=True, text=True
    )
    assert f"{tmp_path / file.split('/')[0]} hides FloodGate's own package" in done.stderr
    assert done.stdout == ""


def test_a_plain_folder_hides_nothing(tmp_path):
    (tmp_path / "scoring").mkdir()
    subprocess.run([sys.executable, "-c", "import floodgate"], cwd=tmp_path, check=True)
