"""`floodgate generate`"""

from __future__ import annotations

import os
import re
import sys
from typing import Any

import click

from floodgate.cli._options import note, yardstick_option
from oracle.cli.batch import REFUSED, Workers, exit_on_fault, force_option, jobs_option
from sim.errors import InputError, counted
from sim.io.files import together, writing
from sim.outputs import TASK_FILE, check_outputs


def number_or_range(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–]\s*(\d{1,9})\s*)?", text)):
        raise ValueError(f"{text!r} is not a number or a range such as 4 or 1-30")
    return int(match[1]), int(match[2] or match[1])


def _one_of(*choices: str) -> dict[str, Any]:
    return {"type": click.Choice(choices, case_sensitive=False), "default": choices[0], "show_default": True}


@click.command()
@click.option("--kind", **_one_of("flood", "supply"))
@click.option("--count", type=click.IntRange(1, 10**9), required=True, metavar="N", help="How many tasks.")
@click.option("--first", type=click.IntRange(0, 10**11), default=0, metavar="I", help="Begin with task I.")
@click.option("--seed", metavar="S", help="A number, or any text.  [default: 0]")
@click.option("--seed-file", metavar="FILE", help="Read the seed from a file, to keep it private.")
@click.option("--new-seed", metavar="FILE", help="Use a new private seed, and keep it in this file.")
@click.option("--split", **_one_of("train", "validation", "test"), help="No two splits share a storm.")
@click.option("--difficulty", **_one_of("mixed", "easy", "medium", "hard"))
@click.option("--basin", metavar="BASIN.json", help="The river to flood.  [default: the Cumberland]")
@click.option(
    "--dams",
    "--reservoirs",
    type=number_or_range,
    metavar="N[-M]",
    help="Generate basins with this many dams or reservoirs, up to 30.",
)
@click.option(
    "--basins",
    type=click.IntRange(1),
    metavar="N",
    help="Generate only N basins.  [default: one for each task]",
)
@click.option("--days", type=int, default=10, show_default=True, metavar="N", help="A flood's horizon.")
@click.option(
    "--forecast-error",
    type=float,
    metavar="X",
    help="0 for perfect forecasts, 1 for errors like real ones.  [default: by difficulty]",
)
@click.option("--draw-prices", is_flag=True, help="Give each flood task prices of its own.")
@click.option("--raw-forecasts", is_flag=True, help="Make forecasts too narrow, and too low in great storms.")
@yardstick_option
@click.option("--name", help="Make the ids NAME-0, NAME-1 and so on.")
@click.option("--baselines", is_flag=True, help="Also store the baselines' rewards, which is much slower.")
@click.option(
    "--out", required=True, metavar="TASKS.jsonl", help="The file to write; gzipped if it ends in .gz."
)
@force_option
@jobs_option
@exit_on_fault()
def command(
    count: int,
    first: int,
    seed: str | None,
    seed_file: str | None,
    new_seed: str | None,
    baselines: bool,
    out: str,
    force: bool,
    jobs: Workers,
    **settings: Any,
) -> None:
    """Generate solved tasks from a seed."""
    from dataclasses import replace

    from floodgate.generator import GeneratedTasks, seeds
    from floodgate.generator.sets import write_generated

    if sum(each is not None for each in (seed, seed_file, new_seed)) > 1:
        raise InputError("give only one of --seed, --seed-file and --new-seed")
    if new_seed is not None and os.path.lexists(new_seed):
        raise InputError(f"{new_seed}: exists already: use it with --seed-file, or name another")
    check_outputs([(out, TASK_FILE)], inputs=[settings["basin"], seed_file, new_seed], force=force)
    tasks = GeneratedTasks(seed=0 if seed is None else seed, **settings)
    if new_seed is not None:
        tasks = replace(tasks, seed=seeds.new_seed())
    elif seed_file is not None:
        tasks = replace(tasks, seed=seeds.read_seed(seed_file))
    if tasks.split == "test" and len(str(tasks.seed)) < seeds.PRIVATE_LENGTH:
        note("so short a seed can be guessed, and these tasks made again; --new-seed makes a private one")
    indices = range(first, first + count)
    with together(new_seed, out):
        if new_seed:
            with writing(new_seed, secret=True) as file:
                file.write(f"{tasks.seed}\n".encode())
        written, redraws = write_generated(tasks, indices, out, baselines=baselines, jobs=jobs)
    reasons = "".join(f"; {reason}: {times:,}" for reason, times in redraws.most_common())
    click.echo(f"Wrote {counted(written, 'task')} to {out}, of {written + redraws.total():,} drawn{reasons}")
    if written < count:
        sys.exit(REFUSED)
