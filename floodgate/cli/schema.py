"""`floodgate schema`"""

from __future__ import annotations

import click


@click.command()
@click.argument("name", type=click.Choice(["basin", "task", "submission"]))
def command(name: str) -> None:
    """Print the JSON Schema of a basin, a task or a submission."""
    from floodgate.checks.schemas import schema_text

    click.echo(schema_text(name), nl=False)
