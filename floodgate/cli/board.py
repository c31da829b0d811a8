"""`floodgate board`"""

from __future__ import annotations

from pathlib import Path

import click
from pydantic_core import to_json

from oracle.cli.batch import exit_on_fault
from sim.runs import indexes_under


@click.command()
@click.argument("runs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--against", metavar="NAME", help="Give differences from this run only, not for every pair.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@exit_on_fault()
def command(runs: tuple[Path, ...], against: str | None, as_json: bool) -> None:
    """Compare RUNS on the same tasks. Each is a run's folder, its index.json, or a folder of runs."""
    from floodgate.runs import compare, format_board, load_run

    board = compare([load_run(index) for path in runs for index in indexes_under(path)], against)
    click.echo(to_json(board, ensure_ascii=True).decode() if as_json else format_board(board), nl=as_json)
