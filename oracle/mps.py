"""The LPs behind a task's answers as MPS files, written by Pyomo, for any other solver to check."""

from __future__ import annotations

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from pyomo.opt import ProblemFormat, WriterFactory
from pyomo.repn.plugins import load as load_writers

from oracle.flood.answers import FloodSolution
from oracle.flood.model import two_stage_model
from oracle.solution import Solution
from oracle.supply.model import hindsight_model
from sim.flood.observation import decisions, observe
from sim.flood.task import FloodTask
from sim.io.files import unwritable
from sim.kinds import for_kind
from sim.outputs import FileKind, Output, opening
from sim.supply.task import SupplyTask
from sim.tasks import Task

MPS_FILE = FileKind("an MPS file that `solve` wrote", lambda path: b"Pyomo MPS Writer" in opening(path)[:100])

_MAX_STEM = 230  # a file's name may have 255 bytes, and the rest of it names the LP
_LP_NAME = re.compile(r"(?P<stem>.*)\.(bound|exact|plan|hindsight|optimal-\d+|lazy-\d+-(best|held))\.mps")


def mps_text(model: Any) -> bytes:
    """A Pyomo model in free MPS, its objective's constant included."""
    load_writers()
    with unwritable(f"a scratch file in {tempfile.gettempdir()}"), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.mps")
        # GLPK does not read the section that names the sense, and every reader minimises by default.
        options = {"symbolic_solver_labels": True, "skip_objective_sense": True}
        WriterFactory(ProblemFormat.mps)(model, str(path), lambda capability: True, options)
        return path.read_bytes()


def mps_files(task: Task, solution: Solution) -> dict[str, bytes]:
    """Each LP that `solution` rests on, by a file name that is safe whatever the task's id."""
    models = for_kind(_MODELS, task, "an MPS file")(task, solution)
    return {f"{_stem(task.id)}.{name}.mps": mps_text(model) for name, model in models}


def mps_outputs(folder: str, task_ids: Iterable[str]) -> list[Output]:
    """The files in `folder` that these tasks' LPs may replace, for checking before any is solved."""
    stems = set(map(_stem, task_ids))
    with unwritable(folder):
        names = [path.name for path in Path(folder).glob("*.mps")]
    at_risk = [name for name in names if (match := _LP_NAME.fullmatch(name)) and match["stem"] in stems]
    # With none at risk, one new name still has the folder itself checked.
    names = at_risk or [f"{stem}.plan.mps" for stem in sorted(stems)[:1]]
    return [(Path(folder, name), MPS_FILE) for name in names]


def _stem(task_id: str) -> str:
    """The id, percent-encoded. One that is then too long is cut, and a hash keeps it apart from others."""
    stem = re.sub(r"^\.", "%2E", quote(task_id, safe="", errors="replace"))  # a dot would hide the file
    if len(stem) <= _MAX_STEM:
        return stem
    # Encoding never leaves a plus sign, so no short id can have this stem.
    return f"{stem[: _MAX_STEM - 17]}+{hashlib.sha256(stem.encode()).hexdigest()[:16]}"


def _flood_models(task: FloodTask, solution: FloodSolution) -> Iterator[tuple[str, Any]]:
    """The plan and hindsight have binaries where an outlet table is not concave."""
    whole = observe(task, "plan", task.initial_state)
    if solution.mode == "plan":
        yield "plan", two_stage_model(whole)
        return
    yield "hindsight", two_stage_model(replace(whole, mode="live"), exact=True)
    for index, (observation, _) in enumerate(decisions(task, np.array([*solution.releases_cfs.values()]))):
        yield f"optimal-{index}", two_stage_model(observation)
    for index, (observation, commit) in enumerate(decisions(task, task.lazy_releases("live"))):
        yield f"lazy-{index}-best", two_stage_model(observation)
        yield f"lazy-{index}-held", two_stage_model(observation, commit)


def _supply_models(task: SupplyTask, solution: Solution) -> Iterator[tuple[str, Any]]:
    known = task.network, task.initial_storage, task.weather
    yield "bound", hindsight_model(*known)
    if "exact" in solution:
        yield "exact", hindsight_model(*known, exact=True)


_MODELS: dict[str, Callable[[Any, Any], Iterator[tuple[str, Any]]]] = {
    "flood": _flood_models,
    "supply": _supply_models,
}
