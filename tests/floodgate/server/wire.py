"""Talking to the server without a client in between."""

import json

from websockets.sync.client import connect


def open_socket(url, route="/ws", **options):
    return connect(url.replace("http", "ws", 1) + route, proxy=None, compression=None, **options)


def exchange(socket, message):
    """The reply's text."""
    socket.send(message if isinstance(message, str | bytes) else json.dumps(message))
    return socket.recv(30)


def ask(socket, kind, **data):
    return json.loads(exchange(socket, {"type": kind, "data": data} if kind != "state" else {"type": kind}))
