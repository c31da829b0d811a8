import subprocess
import sys
from pathlib import Path


def test_the_training_example_names_the_extra_that_it_lacks():
    example = Path(__file__).parents[1] / "examples" / "train_supply.py"
    without = "import runpy, sys; sys.modules['gymnasium'] = None; runpy.run_path(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", without, example], capture_output=True, text=True)
    [error] = done.stderr.splitlines()
    assert (done.returncode, "pip install '.[gym]'" in error) == (2, True)
