"""`floodgate board`"""

from __future__ import annotations

from pathlib import Path

import click
from pydantic_core import to_json

from oracle.cli.batch import Workers, exit_on_fault, jobs_option
from sim.runs import indexes_under
from sim.schema import MODES, Mode


@click.command()
@click.argument("runs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--against", metavar="NAME", help="Give differences from this run only, not for every pair.")
@click.option(
    "--mode",
    type=click.Choice(MODES, case_sensitive=False),
    help="The mode of a named set's baselines.  [default: that of the other runs, or live]",
)
@click.option("--json", "as_json", is_flag=True, help="Print a board's figures as one line of JSON.")
@jobs_option
@exit_on_fault()
def command(
    runs: tuple[Path, ...], against: str | None, mode: Mode | None, as_json: bool, jobs: Workers
) -> None:
    """Compare RUNS on the same tasks. Each is a run's folder, its index.json, or a folder of runs.

    One folder whose runs differ in set, mode or prompts gets a board for each.
    The name of a set that `floodgate fetch` lists stands for its baselines' runs, which are played once.
    """
    from floodgate.runs import compare, format_board, load_run
    from floodgate.runs.comparison import compare_alike
    from floodgate.runs.named_boards import baseline_runs
    from floodgate.sets import pinned_sets

    sets = pinned_sets()
    named = [path for path in runs if str(path) in sets and not path.exists()]
    if mode and not named:
        raise click.UsageError("--mode is for a named set's baselines; a run has its own")
    loaded = [load_run(index) for path in runs if path not in named for index in indexes_under(path)]
    mode = mode or (loaded[0].index.settings.mode if loaded else "live")
    loaded += [run for path in named for run in baseline_runs(sets[str(path)], mode, jobs)]
    boards = compare_alike(loaded, against) if len(runs) == 1 else [compare(loaded, against)]
    texts = (to_json(each, ensure_ascii=True).decode() if as_json else format_board(each) for each in boards)
    click.echo("\n".join(texts), nl=as_json)
