"""Importing this checks that no module of the user's hides one of FloodGate's other packages.

A process has only one module of each name, so the two cannot both be used. The check comes before the
import, which would run the user's file and then fail with a message that points elsewhere.
"""

from importlib.util import find_spec
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]

for _name in "sim", "oracle", "scoring":
    _spec = find_spec(_name)
    if _spec and _spec.origin and (_file := Path(_spec.origin).resolve()) != _ROOT / _name / "__init__.py":
        raise ImportError(
            f"{_file.parent if _spec.submodule_search_locations else _file} hides FloodGate's own package "
            f"{_name!r}: rename it, or move it out of the folder that Python searches first"
        )
