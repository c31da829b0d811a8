"""How short the live briefing is, and what a solver gets from it: `python -m benchmarks.briefing`."""

from __future__ import annotations

import json
from unittest.mock import patch

import click
import numpy as np
from tokenizers import CompiledTokenizer, Tokenizer

import floodgate
from benchmarks.briefing_reader import answer
from floodgate.episodes import outlook, start_episode
from oracle.cli.table import format_table

TOKENIZERS = {"GPT-2": "openai-community/gpt2", "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct"}


def measure(tasks: list[floodgate.Task], tokenizers: dict[str, CompiledTokenizer]) -> dict[str, object]:
    rewards, texts = [], {"first briefing": [], "whole episode": [], "first observation as JSON": []}
    for task in tasks:
        episode = start_episode(task, "live")
        texts["first observation as JSON"].append(json.dumps(episode.observation(), separators=(",", ":")))
        told = [episode.briefing()]
        while not episode.done:
            told.append(episode.reply_to(episode.commit(answer(episode.briefing()))))
        texts["first briefing"].append(told[0])
        texts["whole episode"].append("\n".join(told))
        rewards.append(episode.grade().reward)
    lengths = {
        name: " / ".join(
            f"{np.mean([len(t.encode(text)) for text in each]):,.0f}" for t in tokenizers.values()
        )
        for name, each in texts.items()
    }
    return {"mean reward": float(np.mean(rewards)), "least": min(rewards), **lengths}


@click.command()
@click.option("--tasks", "name", default="flood-v1-sample")
@click.option("--count", type=int, help="Only the first so many tasks.")
@click.option(
    "--looser", multiple=True, type=float, default=(1, 1.3), help="Scale the errors that are allowed."
)
def main(name: str, count: int | None, looser: tuple[float, ...]) -> None:
    tokenizers = {label: Tokenizer.from_pretrained(model).compile() for label, model in TOKENIZERS.items()}
    tasks, rows = floodgate.load_tasks(name)[:count], []
    for factor in looser:
        errors = {n: getattr(outlook, n) * factor for n in ("GAUGE_ERROR", "LATE_GAUGE_ERROR", "LAKE_ERROR")}
        with patch.multiple(outlook, **errors):
            rows.append({"errors allowed": f"×{factor:g}", **measure(tasks, tokenizers)})
    click.echo(f"Mean lengths in tokens: {' / '.join(tokenizers)}\n\n{format_table(rows, list(rows[0]))}")


if __name__ == "__main__":
    main()
