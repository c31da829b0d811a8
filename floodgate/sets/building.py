"""Building a named set: from its pins, as users do, or by searching afresh, which gives new pins."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version

from floodgate.agents.yardstick import best_operators, with_operators
from floodgate.records.downloads import fetch_files
from floodgate.sets.named import PinnedSet, say
from floodgate.sets.pins import Pins, TaskPin, set_digest, write_pins
from floodgate.sets.recipe import Recipe, load_recipe, water_year
from oracle.cli.batch import FAULTS, Progress, Workers, run_jobs
from oracle.solution import with_reference
from sim.errors import InputError, counted, located
from sim.flood.task import FloodTask
from sim.io.files import together, writing
from sim.tasks import task_line

_REQUIRED_META = ("provenance", "forecast_provenance", "operator", "storm")


def build(named: PinnedSet, jobs: Workers = 1) -> None:
    """Write the set and its splits to the cache, or nothing if any task differs from its pin."""
    recipe, pins = load_recipe(named.recipe), named.pins.tasks
    say(f"{named.recipe} is built on first use: {recipe.summary}")
    files = fetch_files(recipe.downloads, say)
    say(f"building {counted(len(pins), 'task')} in {named.path.parent}")
    tasks = _labelled(recipe, recipe.tasks(files, named.pins.choices))
    lines = {}
    with located(named.recipe), Progress("tasks", lambda: len(pins)) as progress:
        for task_id, line in run_jobs(_as_pinned, ((t, pins[t.id]) for t in tasks if t.id in pins), jobs):
            lines[task_id] = line
            progress.advance()
        for task_id in sorted(pins.keys() - lines.keys()):
            raise _not_as_pinned(f"{task_id} was not made")
    _store(named, lines)


def _as_pinned(job: tuple[FloodTask, TaskPin]) -> tuple[str, bytes]:
    task, pin = job
    task = with_operators(task, "blind", pin.yardstick)
    if task.digest != pin.digest:
        raise _not_as_pinned(f"{task.id} has the digest {task.digest}, not the pinned {pin.digest}")
    return task.id, task_line(with_reference(task))


def _not_as_pinned(cause: str) -> InputError:
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("floodgate-bench", "numpy", "scipy", "pandas")
    )
    return InputError(
        f"{cause}, so the set is not kept: it would not be the one that others have. If you changed the "
        f"code, run `python -m floodgate.sets`. If not, please report it, with these versions: {versions}"
    )


def pin(name: str, jobs: Workers = 1) -> PinnedSet:
    """Search again, write the pins, and leave the set in the cache. A task with no mode is left out."""
    recipe = load_recipe(name)
    files = fetch_files(recipe.downloads, say)
    choices = json.loads(json.dumps(recipe.choose(files)))  # as a user's build will read them
    tasks = _labelled(recipe, recipe.tasks(files, choices))
    pins, lines = {}, {}
    with Progress("tasks", lambda: None) as progress:
        for task_id, found in run_jobs(_searched, tasks, jobs):
            assert task_id.startswith(f"{name}-") and task_id not in pins, f"{name}: a bad id, {task_id}"
            if isinstance(found, str):
                progress.echo(f"note: left out: {task_id}: {found}", err=True)
            else:
                pins[task_id], lines[task_id] = found
            progress.advance()
    if not pins:
        raise InputError(f"{name}: not pinned, as it has no task that can be played")
    named = PinnedSet(name, Pins(digest=set_digest(pins), choices=choices, tasks=pins))
    with named.locked():
        _store(named, lines)
    write_pins(name, named.pins)
    return named


def _searched(task: FloodTask) -> tuple[str, tuple[TaskPin, bytes] | str]:
    """The task's pin and line, or why it is refused."""
    try:
        operators = best_operators(task)
        task = with_reference(with_operators(task, "blind", operators))
    except FAULTS as fault:
        return task.id, str(fault)
    pin = TaskPin(digest=task.digest, split=(task.meta or {})["split"], yardstick=operators)
    return task.id, (pin, task_line(task))


def _labelled(recipe: Recipe, tasks: Iterable[FloodTask]) -> Iterator[FloodTask]:
    """Add the credit and the split. A storm's first task decides its year, so no storm is in both splits."""
    years: dict[str, int] = {}
    for task in tasks:
        meta = task.meta or {}
        assert all(key in meta for key in _REQUIRED_META), f"{task.id}: meta needs {_REQUIRED_META}"
        year = years.setdefault(meta["storm"], water_year(task.start))
        split = "test" if recipe.is_held_out(year) else "train"
        labels = {"credit": list(recipe.credit), "water_year": year, "split": split}
        yield task.model_copy(update={"meta": meta | labels})


def _store(named: PinnedSet, lines: Mapping[str, bytes]) -> None:
    with together(*(part.path for part in named.parts)):
        for part in named.parts:
            with writing(part.path) as file:
                file.writelines(lines[task_id] for task_id in part.task_ids)
