"""`python -m scripts.readme_boards`: write the README's table of real sets from the live boards in runs/."""

from __future__ import annotations

import re
from pathlib import Path

from sim.io.files import write_text

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PLAYERS = "hold", "operator", "rule-curve", "mean-forecast", "scenario-optimal"
TABLE = re.compile(r"(?m)(?<=^<!-- written by runs/real-sets\.sh -->\n)(?:\|.*\n)*")


def _row(board: Path) -> str:
    text = board.read_text(encoding="utf-8")
    # A player's first row is in the table of all the tasks that it played, and begins with its mean reward.
    means = [re.findall(rf"(?m)^\| {player}(?: \(\w+\))? +\| +([\d.]+)", text)[0] for player in PLAYERS]
    tasks = re.findall(r"(\d+) flood tasks", text)[0]
    link = f"[`{board.name.removesuffix('-live.md')}`](docs/guides/real-sets.md)"
    return f"| {link} | {tasks} | {' | '.join(means)} |\n"


def with_boards(readme: str) -> str:
    head = f"| Set | Tasks | {' | '.join(f'`{player}`' for player in PLAYERS)} |\n"
    rows = map(_row, sorted(ROOT.glob("runs/*-live.md")))
    return TABLE.sub("".join([head, f"|---|--:|{'--:|' * len(PLAYERS)}\n", *rows]), readme)


if __name__ == "__main__":
    write_text(README, with_boards(README.read_text(encoding="utf-8")))
