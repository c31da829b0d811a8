"""The `floodgate` command. Each module here holds one subcommand, named `command`."""

from __future__ import annotations

import pkgutil
from importlib import import_module

import click


class _Subcommands(click.Group):
    """Imports only the subcommand that is asked for, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(__path__)
        return [module.name for module in modules if not (module.ispkg or module.name.startswith("_"))]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=_Subcommands)
@click.version_option(package_name="floodgate-bench")
def main() -> None:
    """Operate reservoirs, and be graded against linear programs."""
