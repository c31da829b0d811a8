"""What the commands that work on a basin share."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from oracle.cli.table import printable

Command = TypeVar("Command", bound=Callable[..., None])

yardstick_option = click.option(
    "--yardstick",
    type=click.Choice(["blind", "hold", "solver"], case_sensitive=False),
    default="blind",
    show_default=True,
    help="What stands for a rho of 1 in a flood task: the best operator who reads no forecast, holding, "
    "or the best of those and two simple forecast agents.",
)
basin_option = click.option(
    "--basin", "basin_file", required=True, metavar="BASIN.json", help="The dams and gauges."
)


def day_or_time(text: str) -> date | datetime:
    with suppress(ValueError):
        return date.fromisoformat(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    raise ValueError(f"{text!r} is not a day or time such as 2025-02-13 or 2025-02-13T06:00Z")


def curation_options(*, dates_required: bool) -> Callable[[Command], Command]:
    """The options of `curate` and `fetch`. All but `--out` are fields of `CurationSettings`."""
    day: dict[str, Any] = {"type": day_or_time, "required": dates_required, "metavar": "DATE"}
    options = [
        click.option("--from", "first", help="The first day, in UTC, or a time.", **day),
        click.option("--to", "last", help="The last day, which is included, or a time.", **day),
        click.option("--out", required=True, type=Path, metavar="DIR", help="The folder to write to."),
        click.option(
            "--step-hours",
            type=click.IntRange(1, 24),
            metavar="N",
            help="The record's step.  [default: 6, or the flows' interval if that is longer]",
        ),
        click.option(
            "--fill-hours",
            type=click.IntRange(0, 24 * 31),
            metavar="N",
            help="The longest gap to fill.  [default: 12, or one value]",
        ),
        click.option("--keep-gaps", is_flag=True, help="Leave long gaps empty, in place of refusing them."),
        click.option("--fit-travel", is_flag=True, help="Fit the travel times to the record."),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def note(text: str) -> None:
    click.echo(f"note: {printable(text)}", err=True)
