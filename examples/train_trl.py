"""Teach a language model flood decisions with TRL: SFT on demonstrations, and then GRPO.

    pip install 'trl>=1.21' && python examples/train_trl.py

The defaults suit one CPU core: a tiny model, whose top layers alone learn, on floods of one dam. For real
work, give `--model`, `--train` and `--test`, with `--layers 0` and far more steps.
"""

from __future__ import annotations

import time

import click
import numpy as np
import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

import floodgate
from floodgate.training import DecisionReward, demonstrations
from sim.tasks import validate_task

LEGAL = 0.2  # any legal answer earns at least this, and any other less


def tiny_flood(seed: int) -> floodgate.Task:
    """An invented dam above a town, for two decisions. In a step, 1 cfs fills 1 af."""
    rng = np.random.default_rng(seed)
    inflow, local = 10 * rng.integers(2, 7, (2, 1)).repeat(4, 1), 10 * rng.integers(1, 9, (2, 4))
    dam = {
        "id": "dam",
        "storage_af": 10 * int(rng.integers(50, 70)),
        "storage_min_af": 0,
        "storage_max_af": 1000,
        "release_min_cfs": 0,
        "release_max_cfs": 100,
        "ramp_up_cfs": 100,
        "ramp_down_cfs": 100,
        "past_releases_cfs": [10],
        "inflow_cfs": inflow[0].tolist(),
        "storage_cost": [{"below": 0, "rate": 9}, {"above": 1000, "rate": 9}],
        "end_storage_cost": [{"above": 300, "rate": 1}],
    }
    town = {"id": "town", "local_cfs": local[0].tolist(), "flow_cost": [{"above": 100, "rate": 3}]}
    forecasts = [
        {"inflow_cfs": {"dam": inflow[:, step:].tolist()}, "local_cfs": {"town": local[:, step:].tolist()}}
        for step in (0, 2)
    ]
    return validate_task(
        {
            "format": 1,
            "kind": "flood",
            "id": f"tiny-{seed}",
            "start": "2025-01-01T00:00:00Z",
            "step_hours": 12.1,
            "steps": 4,
            "dams": [dam],
            "gauges": [town],
            "routes": [{"from": "dam", "to": "town", "weights": [1]}],
            "live": {"commit_steps": 2, "forecasts": forecasts},
        }
    )


def evaluate(stage: str, model, tokenizer, tasks, rows, max_tokens: int) -> None:
    """Print how the model's likeliest reply to each row scores."""
    model.eval()
    replies, tokens = [], []
    for first in range(0, len(rows), 16):
        chats = [row["prompt"] for row in rows[first : first + 16]]
        batch = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_dict=True, return_tensors="pt"
        ).to(model.device)
        generated = model.generate(**batch, max_new_tokens=max_tokens, do_sample=False, use_cache=True)
        generated = generated[:, batch["input_ids"].shape[1] :]
        replies += tokenizer.batch_decode(generated, skip_special_tokens=True)
        tokens += generated.tolist()
    columns = {"decision": [row["decision"] for row in rows], "completion_ids": tokens}
    stops = {tokenizer.eos_token_id, tokenizer.pad_token_id}
    reward, dense = (
        np.array(DecisionReward(tasks, dense=dense, stop_tokens=stops)(replies, **columns))
        for dense in (False, True)
    )
    click.echo(
        f"{stage}: {(reward >= LEGAL).sum()} of {len(rows)} legal, reward {reward.mean():.3f}, "
        f"dense {dense.mean():.3f}, after {time.process_time():.0f} CPU s. One reply: {replies[0]!r}"
    )


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", "name", default="HuggingFaceTB/SmolLM2-135M-Instruct")
@click.option("--train", help="A task file.  [default: tiny floods]")
@click.option("--test", help="Other tasks, to measure on.  [default: tiny floods]")
@click.option("--layers", default=6, help="Train only this many top layers; 0 trains the whole model.")
@click.option("--sft-steps", default=40, help="Each is one demonstration.")
@click.option("--sft-rate", default=5e-4, help="The learning rate.")
@click.option("--grpo-steps", default=6, help="Each is one group of replies to one row.")
@click.option("--grpo-rate", default=2e-5)
@click.option("--group", default=4, help="How many replies to a row.")
@click.option("--out", default="trl-model", help="The folder for the trained model.")
def main(name, train, test, layers, sft_steps, sft_rate, grpo_steps, grpo_rate, group, out) -> None:
    set_seed(0)
    train = train or [tiny_flood(seed) for seed in range(12)]
    test = test or [tiny_flood(seed) for seed in range(1000, 1003)]
    rows, unseen = Dataset.from_list(demonstrations(train)), demonstrations(test)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    if layers:
        model.requires_grad_(False).model.layers[-layers:].requires_grad_(True)

    # TRL's default lengths would cut off a real task's answer, and leave nothing to learn from.
    longest_prompt, longest_reply = (
        max(len(tokenizer.encode(message["content"])) for [message] in rows[column])
        for column in ("prompt", "completion")
    )
    max_tokens = longest_reply * 5 // 4
    click.echo(f"{len(rows)} rows: prompts of up to {longest_prompt} tokens, replies of {longest_reply}")
    shared = {
        "output_dir": out,
        "use_cpu": not torch.cuda.is_available(),
        "bf16": torch.cuda.is_available(),
        "gradient_checkpointing": not layers,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    evaluate("Before", model, tokenizer, test, unseen, max_tokens)

    sft = SFTConfig(
        max_steps=sft_steps, learning_rate=sft_rate, per_device_train_batch_size=1, max_length=None, **shared
    )
    SFTTrainer(model, sft, train_dataset=rows, processing_class=tokenizer).train()
    evaluate("After SFT", model, tokenizer, test, unseen, max_tokens)

    grpo = GRPOConfig(
        max_steps=grpo_steps,
        learning_rate=grpo_rate,
        num_generations=group,
        per_device_train_batch_size=group,
        max_completion_length=max_tokens,
        temperature=0.8,
        **shared,
    )
    reward, prompts = DecisionReward(train, dense=True), rows.remove_columns("completion")
    trainer = GRPOTrainer(model, reward, grpo, train_dataset=prompts, processing_class=tokenizer)
    trainer.train()
    evaluate("After GRPO", model, tokenizer, test, unseen, max_tokens)
    trainer.save_model()


if __name__ == "__main__":
    main()
