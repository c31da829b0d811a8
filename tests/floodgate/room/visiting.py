"""The room without a browser."""

import base64
import html
import json
import re

from starlette.testclient import TestClient

from floodgate.room import add_room
from floodgate.server import create_app


def client_of(tasks=(), public_tasks=True):
    add_room(app := create_app(tasks, public_tasks=public_tasks))
    return TestClient(app, "http://127.0.0.1")


def found(pattern, response):
    return html.unescape(re.search(pattern, response.text, re.DOTALL)[1])


def state(response):
    """The hidden fields of a page's form."""
    fields = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', response.text)
    return {name: html.unescape(value) for name, value in fields}


def commit(client, page, typed=()):
    return client.post("/play", data=state(page) | dict(typed) | {"do": "commit"})


def reward(response):
    return float(found(r'id="reward" value="([^"]*)"', response))


def submitted(response):
    """The submission that a grade's page offers to download."""
    return json.loads(base64.b64decode(found(r'href="data:application/json;base64,([^"]*)"', response)))
