"""Reading the manual's pages, and running their code."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?ms)^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```")
REACHES_OUT = re.compile(r"(?m)^(make|pip|docker|dask|inspect|floodgate (fetch|serve))\b|--model|--scheduler")
SERVER = "http://127.0.0.1:7860"


@contextmanager
def server():
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://[\d.]+:\d+", process.stderr.readline())[0]
        finally:
            process.terminate()


def run_blocks(page, folder):
    """Run a page's `sh` blocks in `folder`, then its `python` blocks, and return what they print."""
    blocks = []
    for skipped, kind, text in BLOCK.findall(page.read_text()):
        if saved := re.match(r"# (\w+\.py)\n", text):
            (folder / saved[1]).write_text(text)
        elif not skipped and kind in ("sh", "python"):
            blocks.append((kind, text))
    blocks.sort(key=lambda block: block[0] == "python")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "hf")}
    printed = ""
    with ExitStack() as stack:
        url = stack.enter_context(server()) if any(SERVER in text for _, text in blocks) else SERVER
        for kind, alike in groupby(blocks, lambda block: block[0]):
            text = "".join(text for _, text in alike).replace(SERVER, url)
            assert kind == "python" or not REACHES_OUT.search(text), "this needs a `not run` mark"
            command = ["bash", "-euo", "pipefail"] if kind == "sh" else [sys.executable]
            done = subprocess.run(
                [*command, "-c", text], capture_output=True, text=True, cwd=folder, env=env, timeout=300
            )
            assert done.returncode == 0, done.stderr
            printed += done.stdout
    return printed
