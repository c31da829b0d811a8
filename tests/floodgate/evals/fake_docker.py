"""Stands in for the `docker` command, so that Inspect's own Docker provider runs without an engine.

It isolates nothing: a container is a folder, and commands run on this machine.
"""

import json
import os
import shutil
import sys
from pathlib import Path

home, words = Path(os.environ["HOME"]), sys.argv[1:]
with (home / "docker.log").open("a") as log:
    print(json.dumps(words), file=log)

if words[0] == "version":
    print('{"Server": {"Version": "27.0.0"}}')
elif words[:2] == ["compose", "version"]:
    print('{"version": "v2.30.0"}')
elif "-f" in words:
    container = home / "containers" / words[words.index("--project-name") + 1]
    file, verb, *rest = words[words.index("-f") + 1 :]
    if verb == "config":
        print("floodgate-code" if rest else Path(file).read_text())
    elif verb == "up":
        container.mkdir(parents=True)
    elif verb == "down":
        shutil.rmtree(container)
    elif verb == "ps" and "exited" not in rest:
        print('{"Service": "default", "Name": "default", "State": "running"}')
    elif verb == "exec":
        os.chdir(container)
        command = rest[rest.index("default") + 1 :]
        os.execvp(command[0], command)
