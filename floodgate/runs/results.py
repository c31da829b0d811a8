"""The public table of results: runs that anyone adds, each graded again from its own releases.

An entry is `SET/NAME.json.gz`, a run's index. The table is the folder's README, and is written from them.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from floodgate.runs.agents import baselines
from floodgate.runs.board import describe_player, filled_table, player_label, standing_row
from floodgate.runs.comparison import compare
from floodgate.runs.folder import Run, load_run
from floodgate.runs.selection import Selection, select
from oracle.cli.batch import Progress
from oracle.cli.table import plain_text
from scoring.grading import grade_each
from sim.errors import InputError, located
from sim.runs import EpisodeRecord, RunIndex, has_outcome, parse_index, read_document, write_index
from sim.schema import Mode
from sim.tasks import parse_task, published_sets

TABLE = "README.md"
MAX_ENTRY_BYTES = 2 << 20
SAMPLED_TASKS = 4  # of a baseline's entry, since all of them would take minutes

_SUFFIX = ".json.gz"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}")
_FIGURES = ("reward", "rho", "score", "outcome_reward")
_TOLERANCE = 1e-5  # for the solver's rounding on another machine

_HEAD = """# Results

`floodgate results` writes this page from the entries beside it, and CI grades them again, a baseline's on
a sample. That proves that a score belongs to its releases. Who made them, and the tokens and cost, are the
contributor's word. [Add yours](../docs/guides/results.md)."""


class Results:
    """The entries of a folder. Making one checks all but their grades, which `regrade` does."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: dict[Path, Run] = {}
        self._sets: dict[tuple[str, Mode], Selection] = {}
        for path in sorted(folder.rglob("*")):
            if path.is_file() and path != folder / TABLE and not path.name.startswith("."):
                self.entries[path] = self._read(path)

    def add(self, source: Path, name: str | None = None) -> Path:
        """Grade a run again, and make it an entry. Its name is by default its folder's."""
        run = load_run(source)
        index = run.index.model_copy(update={"episodes": tuple(run.episodes)})
        with located(source):
            path = self._path(index, name or run.folder.resolve().name)
            entry = self._admit(path, index)
            if path.exists():
                raise InputError(f"{path} is there already; choose another --name")
        self._regrade({source: entry})
        path.parent.mkdir(parents=True, exist_ok=True)
        write_index(path, entry.index)
        try:
            self.entries[path] = self._read(path)
        except InputError:
            path.unlink()
            raise
        return path

    def regrade(self, *, whole_baselines: bool = False) -> None:
        """Refuse the first stated figure that is not the grader's. Baselines are by default only sampled."""
        self._regrade(self.entries, None if whole_baselines else SAMPLED_TASKS)

    def table(self) -> str:
        blocks, by_set = [_HEAD], defaultdict(list)
        for run in self.entries.values():
            by_set[run.index.task_set.name, run.index.settings.mode].append(run)
        for (name, mode), runs in sorted(by_set.items()):
            blocks += [f"## {plain_text(name)}, {mode} mode", *_tables(runs)]
        return "\n\n".join(blocks) + "\n"

    def _path(self, index: RunIndex, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r}: a name has up to 100 letters, digits and _.@-; see --name")
        return self.folder / index.task_set.name / f"{name}{_SUFFIX}"

    def _read(self, path: Path) -> Run:
        if not path.name.endswith(_SUFFIX):
            raise InputError(f"{path}: is not an entry; add a run with `floodgate results --add RUN`")
        if path.stat().st_size > MAX_ENTRY_BYTES:
            raise InputError(f"{path}: is over the limit of {MAX_ENTRY_BYTES >> 20} MiB; play fewer repeats")
        index = parse_index(read_document(path))
        with located(path):
            if path != (right := self._path(index, path.name.removesuffix(_SUFFIX))):
                raise InputError(f"belongs at {right}")
            return self._admit(path, index)

    def _admit(self, path: Path, index: RunIndex) -> Run:
        """The set is described afresh, so that an entry cannot choose its own tiers, storms or measure."""
        name, mode = index.task_set.name, index.settings.mode
        if index.task_set.file or name not in (shipped := published_sets()):
            raise InputError("was not played on a shipped set, so others could not grade it again")
        if index.settings.unisolated:
            raise InputError("was played in a sandbox that does not isolate")
        if (name, mode) not in self._sets:
            self._sets[name, mode] = select(str(shipped[name]), mode)
        whole = self._sets[name, mode].describe()
        if [(t.id, t.digest) for t in index.task_set.tasks] != [(t.id, t.digest) for t in whole.tasks]:
            raise InputError(f"was not played on all {len(whole.tasks)} of today's tasks of {name}")
        run = Run(
            path.with_name(path.name.removesuffix(_SUFFIX)),
            index.model_copy(update={"task_set": whole}),
            {episode.key: episode for episode in index.episodes},
        )
        if left := len(run.remaining()):
            raise InputError(f"has episodes without a grade: {left}; resume the run")
        return run

    def _regrade(self, entries: dict[Path, Run], baseline_tasks: int | None = None) -> None:
        """All entries' episodes of one task are graded together, so that they share its model."""
        episodes = defaultdict(list)
        for path, run in entries.items():
            task_set, settings = run.index.task_set, run.index.settings
            built_in = baselines(self._sets[task_set.name, settings.mode])
            is_baseline = (
                not settings.model and settings.agent in built_in and run.folder.name == settings.agent
            )
            chosen = {task.id for task in task_set.tasks[: baseline_tasks if is_baseline else None]}
            for episode in run.episodes:
                if episode.task_id in chosen:
                    episodes[task_set.name, settings.mode, episode.task_id].append((path, episode))
        with Progress("episodes", lambda: sum(map(len, episodes.values()))) as progress:
            for (name, mode, task_id), stated in episodes.items():
                task = parse_task(self._sets[name, mode].tasks[task_id].document)
                grades = grade_each(task, [each.submission for _, each in stated])
                for (path, episode), grade in zip(stated, grades, strict=True):
                    with located(f"{path}: {task_id}, repeat {episode.repeat}"):
                        if isinstance(grade, Exception):
                            raise InputError(str(grade))
                        _check(episode, mode, grade.to_dict())
                progress.advance(len(stated))


def _check(episode: EpisodeRecord, mode: Mode, right: dict[str, Any]) -> None:
    if episode.submission.get("mode") != mode:
        raise InputError(f"its submission is not in the run's mode, {mode}")
    if (episode.ending == "refused") != (right["rho"] is None):
        raise InputError(f"its ending is {episode.ending!r}, which its submission does not bear out")
    for name in _FIGURES:
        stated, true = getattr(episode.grade, name), right.get(name)
        if stated is None or true is None:
            agree = stated is true
        else:
            agree = math.isclose(stated, true, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
        if not agree:
            raise InputError(f"states {name} {stated}, but the grader gives {true}")


def _tables(runs: Sequence[Run]) -> Iterator[str]:
    """Players that run code, which includes anyone's own agent, are ranked apart. Baselines stand in both."""
    task_set, mode = runs[0].index.task_set, runs[0].index.settings.mode
    with_code = [run for run in runs if run.index.settings.sandbox or ":" in (run.index.settings.agent or "")]
    others = [run for run in runs if run not in with_code]
    built_in = [run for run in others if not run.index.settings.model]
    yield "\n".join(
        f"- Data: **{plain_text(each.label)}**. {plain_text(each.note)}".rstrip()
        for each in task_set.provenance
    )
    if others:
        yield from _ranked("Models without code, and baselines", others, task_set.ranked_by == "outcome")
    if with_code:
        yield from _ranked("The code track", with_code + built_in, has_outcome(task_set.kind, mode))
    players = [run for run in runs if run not in built_in]
    if players:
        yield "\n".join(
            f"- Run {plain_text(run.folder.name)}: {describe_player(run.index.settings)}" for run in players
        )


def _ranked(title: str, runs: Sequence[Run], by_outcome: bool) -> Iterator[str]:
    rows = []
    for run in runs:  # One at a time, since a board refuses models that read different prompts.
        settings, [standing] = run.index.settings, compare([run]).sections[0].standings
        row = standing_row(player_label(run.folder.name, settings), standing)
        row = {name: value for name, value in row.items() if not name.startswith(("tier ", "completed"))}
        rows.append(row | {"prompt version": settings.prompt_version if settings.model else None})
    measure = "outcome" if by_outcome else "mean"
    yield f"### {title}, by the {measure}"
    yield filled_table(sorted(rows, key=lambda row: (-(row[measure] or 0), row["run"])))
