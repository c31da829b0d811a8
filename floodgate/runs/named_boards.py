"""The baselines' runs on a named set. They are played once, and kept in the cache beside the set."""

from __future__ import annotations

from functools import partial

from floodgate.episodes import PROMPT_VERSION
from floodgate.runs.agents import baselines, play_agents, prepare_agent
from floodgate.runs.folder import Run, load_run
from floodgate.runs.running import PlannedRun, make_runs
from floodgate.runs.selection import select
from floodgate.sets.named import PinnedSet, say
from oracle.cli.batch import Workers
from sim.io.files import write_text
from sim.runs import INDEX, Settings, indexes_under
from sim.schema import Mode


def baseline_runs(named: PinnedSet, mode: Mode, jobs: Workers = 1) -> list[Run]:
    """A run of every built-in agent and of the operator. Play that was interrupted is taken up again."""
    tasks = named.built(jobs)
    folder = tasks.with_name(f"{named.name}-{mode}")
    done = folder / "done"
    with named.locked():
        if not done.exists():
            say(f"playing the baselines in {folder}")
            selection, plans = select(str(tasks), mode), []
            for agent in baselines(selection):
                own_tasks, own = prepare_agent(agent, selection)
                if not ((folder / agent / INDEX).exists() and load_run(folder / agent).finished):
                    settings = Settings(mode=mode, prompt_version=PROMPT_VERSION, **own)
                    plans.append(PlannedRun(folder / agent, own_tasks, settings))
            if all(not run.remaining() for run in make_runs(plans, partial(play_agents, workers=jobs))):
                write_text(done, "")
        return [load_run(index) for index in indexes_under(folder)]
