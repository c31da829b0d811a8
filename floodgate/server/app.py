"""The FastAPI app: OpenEnv's routes, behind the guards."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from functools import partial

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from openenv.core.env_server import ConcurrencyConfig, HTTPEnvServer
from starlette.requests import HTTPConnection

from floodgate.server.access import Access, TokenNeeded, TokenReader
from floodgate.server.catalog import Catalog
from floodgate.server.environment import NAME, FloodGateEnvironment
from floodgate.server.limits import MAX_MESSAGE_SIZE, check_rpc_request, read_message
from floodgate.server.messages import FloodGateAction, FloodGateObservation, FloodGateState
from floodgate.server.origins import OriginGuard
from floodgate.server.sockets import SocketGuard, rpc_error
from scoring.workers import Graders
from sim.errors import InputError
from sim.io.files import PathLike, without_bom

MAX_SESSIONS = 256
IDLE_SECONDS = 1800.0  # a model may think for a long time


def create_app(
    tasks: Catalog | PathLike | Iterable[PathLike] = (),
    *,
    max_sessions: int = MAX_SESSIONS,
    idle_seconds: float = IDLE_SECONDS,
    allowed_hosts: Iterable[str] = (),
    public: bool = False,
    token: str | None = None,
    public_tasks: bool = False,
    jobs: int = 1,
) -> FastAPI:
    """Serve task files or shipped sets, by default all shipped sets.

    Tasks that do not ship need a token, unless `public_tasks` is set. It is `token`, or FLOODGATE_TOKEN, or
    else a random one; `app.state.token` has it. `public` only lets programs call the server by any host name.
    With `jobs` above 1, that many processes grade live floods. They import the main script, so keep its
    work under `if __name__ == "__main__"`.

    `/` is left free, and what is added to the app is behind the same check of hosts and origins.
    `app.state.catalog` has the tasks.
    """
    if not isinstance(tasks, Catalog):
        tasks = Catalog([tasks] if isinstance(tasks, str | os.PathLike) else tasks)
    app = FastAPI(
        title="FloodGate",
        version="1.0.0",  # OpenEnv reads this as the version of its protocol
        docs_url=None,  # both pages would load their scripts from another site
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=MAX_MESSAGE_SIZE,
        exception_handlers={
            InputError: _refuse,
            RequestValidationError: _refuse,
            TypeError: _refuse_rpc,
        },
    )
    access = Access(token, public=public_tasks)
    app.state.catalog, app.state.access, app.state.token = tasks, access, access.token
    app.state.in_play = {}
    if graders := Graders(jobs) if jobs > 1 else None:
        app.router.on_shutdown.append(graders.close)
    server = HTTPEnvServer(
        partial(FloodGateEnvironment, tasks, access, app.state.in_play, graders),
        FloodGateAction,
        FloodGateObservation,
        concurrency_config=ConcurrencyConfig(max_concurrent_envs=max_sessions, session_timeout=idle_seconds),
        env_name=NAME,
        state_cls=FloodGateState,
    )
    app.post("/step", include_in_schema=False)(_step_over_http)  # added first, so it hides OpenEnv's own
    app.router.dependencies = [Depends(_check_body)]
    server.register_routes(app)
    app.router.dependencies = []  # routes that users add may take other bodies
    app.add_middleware(SocketGuard, idle_seconds=idle_seconds)
    space_hosts = os.environ.get("SPACE_HOST", "").split(",")  # a Hugging Face Space's own names
    app.add_middleware(OriginGuard, hosts=[*allowed_hosts, *space_hosts], public=public)
    app.add_middleware(TokenReader, access=access)  # outermost, so that no refused request logs its token
    return app


async def _step_over_http() -> None:
    raise InputError(
        "HTTP keeps no episode between requests: play on the WebSocket /ws, as OpenEnv's clients do"
    )


async def _check_body(request: HTTPConnection) -> None:
    """Hold an HTTP request to the limits of a WebSocket message."""
    if isinstance(request, Request) and (body := await request.body()):
        message = read_message(without_bom(body).decode(errors="replace"))
        if _is_rpc(request):
            check_rpc_request(message)


async def _refuse(request: Request, fault: Exception) -> Response:
    """Answer bad input with its cause. FastAPI's own answer quotes the input, and fails on a NaN in it."""
    if isinstance(fault, InputError) and _is_rpc(request):
        return Response(rpc_error(fault), media_type="application/json")
    detail = str(fault)
    if isinstance(fault, RequestValidationError):
        detail = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in fault.errors()[:3])
    status = 403 if isinstance(fault, TokenNeeded) else 422
    return Response(json.dumps({"detail": detail}), status, media_type="application/json")


async def _refuse_rpc(request: Request, fault: Exception) -> Response:
    """OpenEnv raises a TypeError when a session id is a list or an object."""
    if not _is_rpc(request):
        raise fault
    return await _refuse(request, InputError("Invalid Request"))


def _is_rpc(request: Request) -> bool:
    return request.url.path.endswith("/mcp")
