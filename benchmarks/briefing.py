"""How short the live briefing is, and what a solver gets from it: `python -m benchmarks.briefing`."""

from __future__ import annotations

import json

import click
import numpy as np
from tokenizers import CompiledTokenizer, Tokenizer

import floodgate
from benchmarks.briefing_reader import answer
from floodgate.episodes import start_episode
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
@click.option("--tasks", "name", default="flood-v2-test")
@click.option("--count", default=24, help="Only the first so many tasks.")
def main(name: str, count: int) -> None:
    tokenizers = {label: Tokenizer.from_pretrained(model).compile() for label, model in TOKENIZERS.items()}
    tiers: dict[str, list[floodgate.Task]] = {}
    for task in floodgate.load_tasks(name)[:count]:
        tiers.setdefault((task.meta or {}).get("tier", "all"), []).append(task)
    rows = [
        {"tier": tier, "tasks": len(tasks), **measure(tasks, tokenizers)} for tier, tasks in tiers.items()
    ]
    click.echo(f"Mean lengths in tokens: {' / '.join(tokenizers)}\n\n{format_table(rows, list(rows[0]))}")


if __name__ == "__main__":
    main()
