"""The FastAPI app: OpenEnv's routes, behind the guards."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from functools import partial

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from openenv.core.env_server import ConcurrencyConfig, HTTPEnvServer, JsonRpcErrorCode, JsonRpcResponse
from pydantic_core import PydanticSerializationError

from floodgate.server.catalog import Catalog
from floodgate.server.environment import NAME, FloodGateEnvironment
from floodgate.server.messages import FloodGateAction, FloodGateObservation, FloodGateState
from floodgate.server.origins import OriginGuard
from floodgate.server.sockets import MAX_MESSAGE_SIZE, SocketGuard
from sim.errors import InputError
from sim.io.files import PathLike

MAX_SESSIONS = 256
IDLE_SECONDS = 1800.0  # a model may think for a long time


def create_app(
    tasks: Catalog | PathLike | Iterable[PathLike] = (),
    *,
    max_sessions: int = MAX_SESSIONS,
    idle_seconds: float = IDLE_SECONDS,
    allowed_hosts: Iterable[str] = (),
    public: bool = False,
) -> FastAPI:
    """Serve task files or shipped sets, by default all shipped sets.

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
            PydanticSerializationError: _refuse_rpc,
        },
    )
    app.state.catalog = tasks
    server = HTTPEnvServer(
        partial(FloodGateEnvironment, tasks),
        FloodGateAction,
        FloodGateObservation,
        concurrency_config=ConcurrencyConfig(max_concurrent_envs=max_sessions, session_timeout=idle_seconds),
        env_name=NAME,
        state_cls=FloodGateState,
    )
    app.post("/step", include_in_schema=False)(_step_over_http)  # ahead of OpenEnv's own
    server.register_routes(app)
    app.add_middleware(SocketGuard, idle_seconds=idle_seconds, end_session=server._destroy_session)
    space_hosts = os.environ.get("SPACE_HOST", "").split(",")  # a Hugging Face Space's own names
    app.add_middleware(OriginGuard, hosts=[*allowed_hosts, *space_hosts], public=public)
    return app


async def _step_over_http() -> None:
    raise InputError(
        "HTTP keeps no episode between requests: play on the WebSocket /ws, as OpenEnv's clients do"
    )


async def _refuse(_: Request, fault: Exception) -> Response:
    """FastAPI's own answer quotes the input, and fails on a NaN in it."""
    detail = str(fault)
    if isinstance(fault, RequestValidationError):
        detail = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in fault.errors()[:3])
    return Response(json.dumps({"detail": detail}), 422, media_type="application/json")


async def _refuse_rpc(request: Request, fault: Exception) -> Response:
    """OpenEnv fails on a session id that is a list, and on echoing a lone surrogate."""
    if not request.url.path.endswith("/mcp"):
        raise fault
    error = JsonRpcResponse.error_response(JsonRpcErrorCode.INVALID_REQUEST)
    return Response(error.model_dump_json(), media_type="application/json")
