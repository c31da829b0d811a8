"""`floodgate serve` as a process of its own, on loopback."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def serving(*options: object) -> Iterator[tuple[int, str]]:
    """Its process id and its address."""
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0", "--public", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.pid, server.stderr.readline().split(" at ")[1].strip()
        finally:
            server.terminate()
            sys.stderr.write(server.stderr.read())
