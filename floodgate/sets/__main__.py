"""`python -m floodgate.sets`: write the named sets' pins again."""

from __future__ import annotations

import click

from floodgate.sets.building import pin
from floodgate.sets.named import pinned_sets
from floodgate.sets.recipe import recipe_names
from oracle.cli.batch import Workers, exit_on_fault, jobs_option
from sim.errors import InputError, counted, unknown


@click.command()
@click.argument("names", nargs=-1, metavar="[SET]...")
@jobs_option
@exit_on_fault()
def command(names: tuple[str, ...], jobs: Workers) -> None:
    """Pin these named sets, or all of them, afresh. A released set that changes needs a new name."""
    for name in sorted({*names} - {*recipe_names()}):
        raise InputError(unknown("set", name, recipe_names()))
    before = {name: each.pins.digest for name, each in pinned_sets().items()}
    for name in names or recipe_names():
        pins = pin(name, jobs).pins
        change = "new" if name not in before else "unchanged" if before[name] == pins.digest else "changed"
        click.echo(f"{name}: {counted(len(pins.tasks), 'task')}, digest {pins.digest} ({change})")


if __name__ == "__main__":
    command()
