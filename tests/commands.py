"""Running the commands as a user does."""

import json
import subprocess
import sys


def run(module, *arguments, **options):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(text):
    def refuse(constant):
        raise AssertionError(f"the output holds {constant}")

    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]


def write_lines(path, *items):
    path.write_text("".join((item if isinstance(item, str) else json.dumps(item)) + "\n" for item in items))
    return path
