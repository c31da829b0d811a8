"""`floodgate run`"""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click
from click.core import ParameterSource

from oracle.cli.batch import REFUSED, Workers, exit_on_fault, jobs_option
from oracle.cli.table import printable
from sim.errors import InputError, located
from sim.extras import needs_extra
from sim.runs import INDEX, MAX_REPEATS, Prices, Settings
from sim.schema import MODES, Mode

if TYPE_CHECKING:
    from floodgate.runs.running import PendingEpisode, Player
    from floodgate.runs.selection import Selection

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

_Entrants: TypeAlias = "dict[str, tuple[Selection, dict[str, Any]]]"
"""For each agent or model, by name: the tasks that it plays, and its own settings."""


def _model_args(context: click.Context, _: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    arguments = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter("should be NAME=VALUE")
        arguments[name] = {"True": True, "False": False}.get(value, value)
        with suppress(ValueError):
            arguments[name] = json.loads(value)
    return arguments


class _Dollars(click.ParamType[float]):
    name = "dollars"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        amount: float = click.FLOAT.convert(value, param, ctx)
        if not 0 <= amount < math.inf:  # Click's own range lets NaN through, and no cost would reach it.
            self.fail(f"{value} is not an amount of 0 or more", param, ctx)
        return amount


def _prices(context: click.Context, _: click.Parameter, given: tuple[float, ...] | None) -> Prices | None:
    return Prices(**dict(zip(Prices.model_fields, given, strict=True))) if given else None


@click.command()
@click.option("--tasks", "source", required=True, metavar="SET", help="A task file or shipped set.")
@click.option(
    "--mode",
    type=click.Choice(MODES, case_sensitive=False),
    help="[default: live, if the tasks have forecasts]",
)
@click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME",
    help="A baseline, 'baselines' for all of them, or your own module:function. May be repeated.",
)
@click.option("--model", metavar="PROVIDER/NAME", help="A model, as Inspect AI names it.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="The run's folder; with several agents, a folder of runs.  [default: runs/SET-MODE/PLAYER]",
)
@click.option("--task", "ids", multiple=True, metavar="ID", help="Play only this task. May be repeated.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Play only the first N tasks.")
@click.option(
    "--repeats", type=click.IntRange(1, MAX_REPEATS), default=1, metavar="N", help="Episodes of each task."
)
@jobs_option
@click.option("--tools/--no-tools", help="Give the model the simulate and commit tools.  [default: no]")
@click.option(
    "--sandbox",
    metavar="TYPE[:CONFIG]",
    help="The code track: let the model run Python in this Inspect sandbox, such as docker.",
)
@click.option("--unisolated", is_flag=True, help="Accept a sandbox that does not isolate, and mark the run.")
@click.option(
    "--prices",
    type=_Dollars(),
    nargs=4,
    callback=_prices,
    metavar="IN OUT READ WRITE",
    help="US dollars for a million tokens: input, output, cache read and cache write.",
)
@click.option(
    "--max-cost",
    type=_Dollars(),
    metavar="DOLLARS",
    help="Send no more requests once the run has cost this much. A higher cap resumes it.",
)
@click.option("--reasoning-effort", type=click.Choice(_EFFORTS, case_sensitive=False))
@click.option("--temperature", type=click.FloatRange(0), metavar="T", help="[default: the provider's]")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="The token limit of each reply.")
@click.option("--base-url", metavar="URL", help="The provider's endpoint. It is not stored.")
@click.option(
    "-M",
    "--model-arg",
    "model_args",
    multiple=True,
    callback=_model_args,
    metavar="NAME=VALUE",
    help="An argument for Inspect's provider. May be repeated.",
)
@click.option(
    "--max-connections",
    type=click.IntRange(1, 1024),
    default=8,
    metavar="N",
    help="Episodes that the model plays at once.  [default: 8]",
)
@click.option(
    "--max-retries",
    type=click.IntRange(0),
    default=6,
    metavar="N",
    help="Retries of a request that the provider fails.  [default: 6]",
)
@exit_on_fault()
def command(
    source: str,
    mode: Mode | None,
    agents: tuple[str, ...],
    model: str | None,
    out: Path | None,
    ids: tuple[str, ...],
    limit: int | None,
    repeats: int,
    jobs: Workers,
    **model_options: Any,
) -> None:
    """Let an agent or a model play a set, and print its board. The same command resumes an unfinished run."""
    from floodgate.episodes import PROMPT_VERSION
    from floodgate.runs import compare, format_board
    from floodgate.runs.agents import BASELINES
    from floodgate.runs.placing import in_default_folder, still_to_play
    from floodgate.runs.running import PlannedRun, make_runs
    from floodgate.runs.selection import select

    if bool(agents) == bool(model):
        raise click.UsageError("give either --agent or --model")
    if model:
        _check_unused({"jobs", "scheduler"}, "--agent; a model has --max-connections")
        if model_options["sandbox"] is None:
            _check_unused({"unisolated"}, "--sandbox")
    else:
        _check_unused(set(model_options), "--model")

    selection = select(source, mode, ids, limit)
    for reason in selection.left_out:
        click.echo(f"note: left out: {printable(reason)}", err=True)
    entrants, player = (
        _model(model, selection, **model_options) if model else _agents(agents, selection, jobs)
    )
    by_default = out is None
    folder_for_each = by_default or len(agents) > 1 or BASELINES in agents
    out = out or Path("runs", _slug(f"{selection.name}-{selection.mode}"))
    if folder_for_each and (out / INDEX).exists():
        raise InputError(f"{out}: holds a run, so it cannot hold one of each agent; choose another --out")
    common: dict[str, Any] = {
        "mode": selection.mode,
        "prompt_version": PROMPT_VERSION,
        "repeats": repeats,
    }
    with located("settings"):
        plans = [
            PlannedRun(out / _slug(name) if folder_for_each else out, tasks, Settings(**common, **own))
            for name, (tasks, own) in entrants.items()
        ]
    to_play = list(map(in_default_folder, plans)) if by_default else still_to_play(plans)
    runs = make_runs(to_play, player)
    click.echo(format_board(compare(runs)), nl=False)

    if left_off := len(plans) - len(to_play):
        message = (
            f"runs that had finished earlier are left off: {left_off}; `floodgate board {out}` shows all"
        )
        click.echo(f"note: {printable(message)}", err=True)
    for run in runs:
        if left := len(run.remaining()):
            message = f"{run.folder}: episodes without a grade: {left}; the same command takes them up again"
            click.echo(f"error: {printable(message)}", err=True)
    click.echo(printable(f"Saved in {runs[0].folder if len(runs) == 1 else out}"), err=True)
    if any(run.remaining() for run in runs):
        sys.exit(REFUSED)


def _check_unused(names: set[str], owner: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[-1]} is for {owner}")


def _agents(names: tuple[str, ...], selection: Selection, jobs: Workers) -> tuple[_Entrants, Player]:
    from floodgate.runs.agents import BASELINES, baselines, play_agents, prepare_agent

    each = (agent for name in names for agent in (baselines(selection) if name == BASELINES else [name]))
    return {name: prepare_agent(name, selection) for name in each}, partial(play_agents, workers=jobs)


def _model(name: str, selection: Selection, **options: Any) -> tuple[_Entrants, Player]:
    with needs_extra("eval"):
        from floodgate.evals.player import ModelPlayer

    player = ModelPlayer(name, selection.path, **options)

    def play(pending: Sequence[PendingEpisode]) -> None:
        player(pending)
        if player.meter.stop and any(each.run.remaining() for each in pending[:1]):
            click.echo(f"note: stopped: {player.meter.stop}", err=True)

    return {f"{name}-code" if options["sandbox"] else name: (selection, player.settings)}, play


def _slug(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:200]
