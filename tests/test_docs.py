"""Every page's `sh` and `python` blocks run, in order, in a scratch folder.

A block that cannot run here has `<!-- not run: why -->` on the line before it; its `floodgate` commands must
still parse. A Python block that starts with `# NAME.py` is saved under that name.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path

import pytest

from floodgate.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("data/*.md"), *ROOT.glob("tasks/*.md")]
BLOCK = re.compile(r"(?ms)^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```")
REACHES_OUT = re.compile(r"(?m)^(make|pip|docker|dask|inspect|floodgate (fetch|serve))\b|--model|--scheduler")
SERVER = "http://127.0.0.1:7860"

pages = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))


@contextmanager
def server():
    command = [sys.executable, "-m", "floodgate", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://[\d.]+:\d+", process.stderr.readline())[0]
        finally:
            process.terminate()


@pages
def test_the_blocks_run(page, tmp_path):
    blocks = [
        (kind, text)
        for skipped, kind, text in BLOCK.findall(page.read_text())
        if not skipped and kind in ("sh", "python")
    ]
    if not blocks:
        pytest.skip("nothing to run")
    for folder in "data", "examples", "runs", "tasks":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PATH": path, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf")},
        "timeout": 300,
    }
    for _, text in blocks:
        if saved := re.match(r"# (\w+\.py)\n", text):
            (tmp_path / saved[1]).write_text(text)
    with ExitStack() as stack:
        url = stack.enter_context(server()) if any(SERVER in text for _, text in blocks) else SERVER
        for kind, alike in groupby(blocks, lambda block: block[0]):
            text = "".join(text for _, text in alike).replace(SERVER, url)
            assert kind == "python" or not REACHES_OUT.search(text), "this needs a `not run` mark"
            command = ["bash", "-euo", "pipefail"] if kind == "sh" else [sys.executable]
            done = subprocess.run([*command, "-c", text], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stderr


@pages
def test_every_command_is_marked_as_one_and_parses(page):
    for _, kind, text in BLOCK.findall(page.read_text()):
        assert kind or not re.search(r"(?m)^(floodgate|python|make|pip) ", text), text
        for line in re.findall(r"(?m)^floodgate [^|>\n]*", text.replace("\\\n", "")):
            _, name, *arguments = shlex.split(line, comments=True)
            command = main.get_command(None, name)
            command.make_parser(command.context_class(command)).parse_args(arguments)


@pages
def test_links_lead_somewhere(page):
    for target, _, heading in re.findall(
        r"\]\((?!https?:)([^)#]*)(#([^)]+))?\)", BLOCK.sub("", page.read_text())
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.+)", linked.read_text())
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
