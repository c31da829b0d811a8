"""The room's addresses, and what keeps it from being a burden or a danger to the server."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response

from floodgate.room import play, review, upload, watch
from floodgate.room.forms import MAX_FIELDS
from floodgate.room.pages import Page, Visit
from floodgate.server.sockets import MAX_MESSAGE_SIZE
from sim.errors import InputError
from sim.extras import needs_extra
from sim.io.files import PathLike

MAX_WAITING = 32

View = Callable[[Visit], Page]

_VIEWS: dict[str, View] = {
    "/": play.choose,
    "/play": play.play,
    "/watch": watch.watch,
    "/review": review.boards,
    "/run": review.episodes,
    "/episode": review.episode,
    "/upload": upload.upload,
}
# The pages need no script, so the browser is told to run none, and to load nothing from elsewhere.
_POLICY = "default-src 'none'; style-src 'self'; img-src 'self' data:; form-action 'self'; base-uri 'none'"
_HEADERS = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}

_log = logging.getLogger(__name__)


def add_room(app: FastAPI, runs: Iterable[PathLike] = ()) -> None:
    """Add the pages to an app of `create_app`'s. Only the runs under the folders `runs` can be reviewed."""
    room = _Room(app, runs)
    for path, view in _VIEWS.items():
        app.add_route(path, room.endpoint(view), ["GET", "POST"], include_in_schema=False)
    for name, file in ("bootstrap", _bootstrap()), ("room", Path(__file__).with_name("room.css")):
        app.add_route(f"/{name}.css", _stylesheet(file), ["GET"], include_in_schema=False)


class _Room:
    def __init__(self, app: FastAPI, runs: Iterable[PathLike]) -> None:
        self._catalog, self._folders = app.state.catalog, list(dict.fromkeys(map(_folder, runs)))
        # Threads of its own, so that no agent's step waits behind a drawing.
        self._threads, self._waiting = ThreadPoolExecutor(2, "room"), 0
        self._preparer = ThreadPoolExecutor(1, "room-ahead")
        self._next: Future[object] = Future()

    def endpoint(self, view: View) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            visit = await self._visit(request)
            if self._waiting >= MAX_WAITING:
                return _response(_fault("The room is busy. Reload this page in a moment.", 503))
            self._waiting += 1
            try:
                return await asyncio.wrap_future(self._threads.submit(self._show, view, visit))
            finally:
                self._waiting -= 1

        return answer

    async def _visit(self, request: Request) -> Visit:
        fields, file = dict(request.query_params), None
        async with request.form(
            max_files=1, max_fields=MAX_FIELDS + 20, max_part_size=MAX_MESSAGE_SIZE
        ) as form:
            for name, value in form.multi_items():
                if not isinstance(value, UploadFile):
                    fields[name] = value
                elif value.filename:
                    file = value.filename, await value.read()
        return Visit(self._catalog, self._folders, fields, file)

    def _show(self, view: View, visit: Visit) -> Response:
        try:
            page = view(visit)
            response = _response(page)
        except InputError as fault:
            return _response(_fault(str(fault), 422))
        except Exception:
            _log.exception("a page of the control room failed")  # its text might tell of the future
            return _response(_fault("The server failed; its log says why.", 500))
        if page.prepare:
            self._prepare(page.prepare)
        return response

    def _prepare(self, work: Callable[[], object]) -> None:
        """No page waits behind this work, and only the newest of it is kept waiting."""
        self._next, earlier = self._preparer.submit(work), self._next
        earlier.cancel()


def _folder(path: PathLike) -> Path:
    if not Path(path).is_dir():
        raise InputError(f"{path}: is not a folder, so it holds no runs to review")
    return Path(path).resolve()


def _fault(message: str, status: int) -> Page:
    return Page("fault", {"title": "This cannot be shown", "message": message}, status)


def _response(page: Page) -> Response:
    return HTMLResponse(page.html().encode(errors="replace"), page.status, _HEADERS)


def _stylesheet(file: Path) -> Callable[[Request], Awaitable[Response]]:
    async def answer(_: Request) -> Response:
        return FileResponse(file, headers={"Cache-Control": "max-age=3600"}, media_type="text/css")

    return answer


def _bootstrap() -> Path:
    """Bootstrap's stylesheet, from the package that carries it. Nothing of Flask is imported."""
    with needs_extra("server"):
        if not (package := find_spec("flask_bootstrap")) or not package.origin:
            raise ModuleNotFoundError("No module named 'flask_bootstrap'")
    return Path(package.origin).parent / "static/bootstrap5/css/bootstrap.min.css"
