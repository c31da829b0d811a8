"""`floodgate schema`"""

from __future__ import annotations

import click

from oracle.cli.batch import exit_on_fault


@click.command()
@click.argument("name", type=click.Choice(["basin", "task", "submission"]))
@exit_on_fault()
def command(name: str) -> None:
    """Print the JSON Schema of a basin, a task or a submission."""
    from floodgate.cli.checks.schemas import schema_text

    click.echo(schema_text(name), nl=False)
