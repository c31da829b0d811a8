"""What oversized messages cost the server: `python -m benchmarks.refusals`.

Each case has a new server on loopback. Its clients stay connected until the memory has been read.
"""

from __future__ import annotations

import json
import logging
import re
from contextlib import ExitStack
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.serving import serving


def with_unknown_keys(count: int) -> str:
    return json.dumps({"type": "step", "data": {}} | {f"k{n}": 0 for n in range(count)})


def memory_mb(pid: int, name: str) -> float:
    """Linux's figure for a process: VmRSS is its memory now, and VmHWM the most that it has had."""
    return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def measure(label: str, message: str, clients: int) -> None:
    with serving("--tasks", "supply-v1", "--no-room") as (pid, url), ExitStack() as stack:
        address = url.replace("http", "ws", 1) + "/ws"
        sockets = [stack.enter_context(connect(address, proxy=None, max_size=None)) for _ in range(clients)]
        before = memory_mb(pid, "VmRSS")
        for socket in sockets:
            try:
                socket.send(message)
                reply = f"{len(socket.recv(120)):,} bytes"
            except ConnectionClosed:
                reply = "closed"
        after, peak = memory_mb(pid, "VmRSS"), memory_mb(pid, "VmHWM")
        print(f"| {label} | {reply} | {before:,.0f} | {after:,.0f} | {peak:,.0f} |", flush=True)


def main() -> None:
    logging.getLogger("websockets").setLevel(logging.CRITICAL)  # the client logs being cut off as it sends
    print("| Messages | Reply | MB before | MB after | Peak MB |\n|---|---:|---:|---:|---:|")
    measure("One with 300,000 unknown keys", with_unknown_keys(300_000), 1)
    measure("Eight of 60 MiB", " " * (60 * 2**20), 8)
    measure("Eight of 8 MiB", " " * (8 * 2**20), 8)
    lists = '{"type": "step", "data": {"transfers": [' + "[]," * 1_300_000 + "[]]}}"
    measure("Eight with 1.3 million empty lists", lists, 8)


if __name__ == "__main__":
    main()
