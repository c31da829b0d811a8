"""`floodgate serve`"""

from __future__ import annotations

import gc
import logging
import sys
from contextlib import suppress
from typing import Any

import click

from oracle.cli.batch import exit_on_fault
from sim.errors import counted


@click.command()
@click.option(
    "--tasks",
    multiple=True,
    metavar="TASKS",
    help="A task file or shipped set. May be repeated.  [default: every shipped set]",
)
@click.option(
    "--generator",
    "recipes",
    multiple=True,
    metavar="RECIPE.json",
    help="Serve generated tasks in place of files. May be repeated.",
)
@click.option(
    "--runs", multiple=True, metavar="FOLDER", help="Let visitors review the runs in it. May be repeated."
)
@click.option("--room/--no-room", default=True, help="Serve the control room at /.  [default: room]")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    "ports",
    type=click.IntRange(0, 65535),
    multiple=True,
    default=[7860],
    metavar="PORT",
    help="0 takes any free one. May be repeated.  [default: 7860]",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A name by which a proxy or a browser reaches the server. May be repeated.",
)
@click.option("--public", is_flag=True, help="Ask for no token, even for tasks that do not ship.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 8),
    metavar="N",
    help="Grade live floods in N processes; 1 is the server's own.  [default: one a core, up to 2]",
)
@click.option("--max-sessions", type=click.IntRange(1), metavar="N", help="At one time.  [default: 256]")
@click.option(
    "--idle-seconds",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Close a session that is silent for this long.  [default: 1800]",
)
def command(
    tasks: tuple[str, ...],
    recipes: tuple[str, ...],
    runs: tuple[str, ...],
    room: bool,
    host: str,
    ports: tuple[int, ...],
    allowed_hosts: tuple[str, ...],
    public: bool,
    **limits: Any,
) -> None:
    """Serve the control room to browsers, and episodes to OpenEnv and MCP clients.

    Tasks that do not ship are private, and need a token. It is FLOODGATE_TOKEN, or else is made and printed.
    """
    if tasks and recipes:
        raise click.UsageError("give --tasks or --generator, not both")
    if runs and not room:
        raise click.UsageError("--runs are reviewed in the control room, which --no-room leaves out")
    # OpenEnv does without Gradio if it cannot import it, which halves the time to start.
    sys.modules.setdefault("gradio", None)  # type: ignore[arg-type]
    with exit_on_fault():
        from floodgate.generator.recipes import read_recipe
        from floodgate.server import create_app
        from floodgate.server.generated import GeneratedCatalog
        from floodgate.server.listening import is_loopback, listen, run, url_of
        from floodgate.server.threads import default_jobs

        listeners = [listen(host, port) for port in dict.fromkeys(ports)]
        on_network = not is_loopback(listeners[0])
        limits["jobs"] = limits["jobs"] or default_jobs()
        given = {name: limit for name, limit in limits.items() if limit is not None}
        served = GeneratedCatalog(map(read_recipe, recipes)) if recipes else tasks
        app = create_app(served, allowed_hosts=allowed_hosts, public=on_network, public_tasks=public, **given)
        if room:
            # Scripts read the address from the first line, which a note on the font cache would take.
            logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
            from floodgate.room import add_room

            add_room(app, runs)
    urls = " and ".join(map(url_of, listeners))
    click.echo(f"Serving {counted(len(app.state.catalog), 'task')} at {urls}", err=True)
    if not public and (runs or app.state.catalog.has_private_tasks):
        if app.state.access.is_generated:
            link = f"{url_of(listeners[0])}/?token=" if room else ""
            click.echo(f"Private tasks need this token: {link}{app.state.token}", err=True)
        else:
            click.echo("Private tasks need the token in FLOODGATE_TOKEN", err=True)
    if on_network:
        open_tasks = "every task" if public else "the shipped tasks that are served"
        click.echo(f"note: anybody who can reach this machine can play {open_tasks}", err=True)
    gc.freeze()  # keeps the garbage collector from stalling every session to scan the loaded modules
    with suppress(KeyboardInterrupt):
        run(app, listeners)
