"""Running an app on this machine's ports."""

from __future__ import annotations

import os
import socket
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from floodgate.server.limits import MAX_FRAME_BYTES
from sim.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        listener = socket.create_server(address, family=family, backlog=2048)
    except (socket.gaierror, UnicodeError):
        raise InputError(f"--host: {host!r} is not an address or a known name") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(
            f"cannot listen on {host} port {port}: {cause}; try another --port or --host"
        ) from None
    # Connections inherit this. Without it, each HTTP reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listeners: list[socket.socket]) -> None:
    """Serve until interrupted."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,  # compressing an observation takes longer than making it
        ws_ping_timeout=100,  # an asyncio client answers no ping while its model blocks the loop
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run(listeners)
