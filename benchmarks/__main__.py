"""Every speed benchmark in turn, as `make bench` runs them. Name some to run only those."""

import subprocess
import sys

ALL = (
    "live",
    "commands",
    "scale",
    "cores",
    "server",
    "refusals",
    "supply",
    "flood_vector",
    "training",
    "generate",
    "room",
)

failed = []
for name in sys.argv[1:] or ALL:
    print(f"## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
