"""How a page is served: the sign-in, the security headers and the limit on waiting requests."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

from fastapi import FastAPI
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from floodgate.room.catalog import InPlay, NotBuilt, RealSet, RoomCatalog, real_sets
from floodgate.room.forms import MAX_FIELDS
from floodgate.room.pages import Page, Visit
from floodgate.room.upload import MAX_BYTES
from floodgate.server.access import TokenNeeded, request_has_token
from floodgate.sets.recipe import load_recipe
from sim.errors import InputError
from sim.io.files import PathLike

MAX_WAITING = 32

View = Callable[[Visit], Page | Response]

# The browser runs only the room's own script files, and loads nothing from elsewhere.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self' data:; "
    "form-action 'self'; base-uri 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private",  # a proxy must not keep a private page for the next visitor
}

_log = logging.getLogger(__name__)


class Room:
    def __init__(self, app: FastAPI, runs: Iterable[PathLike]) -> None:
        self.app, self._access = app, app.state.access
        self._folders, served = list(dict.fromkeys(map(_folder, runs))), app.state.catalog
        real, self._has_private_tasks = real_sets(served), served.has_private_tasks
        self._with_token = RoomCatalog(served, real, {})
        self._without_token = RoomCatalog(served.without_token, real, app.state.in_play)
        # The room has threads of its own, so that no agent's step waits while a plot is drawn.
        self._threads, self._waiting = ThreadPoolExecutor(2, "room"), 0
        self._preparer = ThreadPoolExecutor(1, "room-ahead")
        self._preparing: Future[object] = Future()

    def add(self, path: str, view: View) -> None:
        self.app.add_route(path, self.endpoint(view), ["GET", "POST"], include_in_schema=False)

    def endpoint(self, view: View) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            visit = await self._visit(request)
            if (token := visit.fields.get("token", request.state.query_token)) is not None:
                return self._sign_in(request, token)
            if self._waiting >= MAX_WAITING:
                return respond(_fault("The room is busy. Reload this page in a moment.", 503))
            self._waiting += 1
            try:
                return await asyncio.wrap_future(
                    self._threads.submit(self._show, view, visit, _address(request))
                )
            finally:
                self._waiting -= 1

        return answer

    def _sign_in(self, request: Request, token: str) -> Response:
        """Trade the token for a cookie, and send the browser to the same page without the token."""
        if not self._access.accepts(token):
            return respond(_fault("That is not this server's token.", 403), ask_for_token=True)
        response = RedirectResponse(_address(request), 303)
        name, value = self._access.cookie_name, self._access.cookie_value
        response.set_cookie(name, value, httponly=True, secure=request.url.scheme == "https")
        return response

    async def _visit(self, request: Request) -> Visit:
        fields, file = dict(request.query_params), None
        async with request.form(max_files=1, max_fields=MAX_FIELDS + 20, max_part_size=MAX_BYTES) as form:
            for name, value in form.multi_items():
                if not isinstance(value, UploadFile):
                    fields[name] = value
                elif value.filename:
                    file = value.filename, await value.read()
        has_token = request_has_token.get()
        catalog = self._with_token if has_token else self._without_token
        return Visit(catalog, self._folders, fields, file, has_token, request.method == "POST")

    def _show(self, view: View, visit: Visit, address: str) -> Response:
        try:
            page = view(visit)
            if isinstance(page, Response):
                page.headers.update(_HEADERS)
                return page
            response = respond(page, ask_for_token=self._has_private_tasks and not visit.has_token)
        except NotBuilt as fault:
            return _build(fault.real, visit, address)
        except InPlay as fault:
            return respond(_fault(str(fault), 409), ask_for_token=True)
        except TokenNeeded:
            return respond(_fault("This is private, or is not served here.", 403), ask_for_token=True)
        except InputError as fault:
            return respond(_fault(str(fault), 422))
        except Exception:
            _log.exception("a page of the control room failed")  # its text might tell of the future
            return respond(_fault("The server failed; its log says why.", 500))
        if page.prepare:
            self._prepare(page.prepare)
        return response

    def _prepare(self, work: Callable[[], object]) -> None:
        """Do the work on a thread that no page waits for, and drop earlier work that has not begun."""
        self._preparing, earlier = self._preparer.submit(work), self._preparing
        earlier.cancel()


def _address(request: Request) -> str:
    """That of the page itself, without any token. A relative address also works behind a proxy."""
    query = urlencode(request.query_params.multi_items())
    return f"./{request.url.path.rpartition('/')[2]}?{query}".removesuffix("?")


def _build(real: RealSet, visit: Visit, address: str) -> Response:
    """Stand in for a page until its task's set is built. Following a link downloads nothing."""
    if visit.is_posted and visit.get("build"):
        real.build()
        return RedirectResponse(address, 303)
    seconds, recipe = real.seconds_building, load_recipe(real.pinned.recipe)
    values = {"title": "Real floods", "section": "play", "real": real, "recipe": recipe, "address": address}
    # A build that has just ended leaves no seconds, and the page is then asked for once more.
    is_waiting = seconds is not None or real.is_built
    refresh = {"Refresh": f"2; url={address}"} if is_waiting else {}
    return respond(
        Page("build", values | {"seconds": (seconds or 0) if is_waiting else None}, headers=refresh)
    )


def _folder(path: PathLike) -> Path:
    if not Path(path).is_dir():
        raise InputError(f"{path}: is not a folder, so it holds no runs to review")
    return Path(path).resolve()


def _fault(message: str, status: int) -> Page:
    return Page("fault", {"title": "This cannot be shown", "message": message}, status)


def respond(page: Page, *, ask_for_token: bool = False) -> Response:
    page = page._replace(values={"ask_for_token": ask_for_token} | page.values)
    return HTMLResponse(page.html().encode(errors="replace"), page.status, {**_HEADERS, **page.headers})
