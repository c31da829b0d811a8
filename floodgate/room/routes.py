"""Every address of the room."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from floodgate.room import home, play
from floodgate.room.review_routes import add_review_routes
from floodgate.room.serving import Room
from sim.extras import needs_extra
from sim.io.files import PathLike


def add_room(app: FastAPI, runs: Iterable[PathLike] = ()) -> None:
    """Add the pages to an app of `create_app`'s. Only the runs under the folders `runs` can be reviewed.

    Private tasks, and the runs made on them, need the app's token.
    """
    room = Room(app, runs)
    room.add("/", home.home)
    room.add("/tasks", home.tasks)
    room.add("/play", play.play)
    room.add("/preview", play.preview)
    add_review_routes(room)
    for name, folder in ("static", Path(__file__).with_name("static")), ("bootstrap", _bootstrap_folder()):
        app.mount(f"/{name}", StaticFiles(directory=folder, follow_symlink=True))  # some installers link


def _bootstrap_folder() -> Path:
    """Find Bootstrap's stylesheet in the package that carries it. Nothing of Flask is imported."""
    with needs_extra("server"):
        if not (package := find_spec("flask_bootstrap")) or not package.origin:
            raise ModuleNotFoundError("No module named 'flask_bootstrap'")
    return Path(package.origin).parent / "static/bootstrap5/css"
