"""Train a small flood policy by PPO, and grade it beside the baselines on storms that it never saw.

    python examples/flood_policy/train.py --plot curve.png

It needs the `gym` extra, and `plot` for the picture. Only making the test storms and grading solve LPs.
"""

from __future__ import annotations

import copy
import time
from typing import Any

import click
import numpy as np
from scipy import stats

import floodgate
from floodgate.agents.baselines import play_baseline
from floodgate.generator import GeneratedTasks
from oracle.cli.batch import exit_on_fault
from sim.extras import needs_extra

with exit_on_fault(), needs_extra("gym"):
    import gymnasium
    from policy import Gates, Perceptron
    from ppo import learn

ENV = "floodgate.gym:FloodGate/Flood-v0"
ENVS = 1024
BASELINES = "rule-curve", "mean-forecast", "quantile-forecast"
CHECKPOINTS = 0, 0.05, 0.25, 1  # as shares of the rounds


def train(storms: GeneratedTasks, gates: Gates, rounds: int) -> dict[float, Perceptron]:
    """The policy at each checkpoint, by the CPU seconds spent until then, drawing the storms included."""
    start, checkpoints = time.process_time(), {}
    envs = gymnasium.make_vec(ENV, ENVS, task=storms, reward="cost")
    for done, policy in enumerate(learn(envs, gates, rounds, np.random.default_rng(0))):
        if any(done == round(share * rounds) for share in CHECKPOINTS):
            checkpoints[seconds := time.process_time() - start] = copy.deepcopy(policy)
            click.echo(f"round {done} after {seconds:.0f} s", err=True)
    return checkpoints


def played(task: floodgate.FloodTask, gates: Gates, policy: Perceptron) -> dict[str, Any]:
    """The policy's submission."""
    env = gymnasium.make(ENV, task=task, reward="cost")
    observation, done = env.reset()[0], False
    while not done:
        view = gates.view(observation[None])
        [action], _ = gates.act(view, policy(view.features))
        observation, _, done, _, _ = env.step(action)
    return env.unwrapped.submission()


def margin(rewards: Any) -> Any:
    """Half of the 95% interval of the mean over the first axis."""
    return stats.t.ppf(0.975, len(rewards) - 1) * stats.sem(rewards)


def draw_curve(path: str, minutes: Any, learned: Any, baselines: Any) -> None:
    from matplotlib.figure import Figure

    figure = Figure((5.6, 3), layout="constrained")
    axes, mean = figure.subplots(), learned.mean(axis=0)
    axes.plot(minutes, mean, "o-", label="policy")
    axes.fill_between(minutes, mean - margin(learned), mean + margin(learned), alpha=0.2)
    for name, reward, style in zip(BASELINES, baselines.mean(axis=0), (":", "--", "-."), strict=True):
        axes.axhline(reward, color="0.3", linestyle=style, linewidth=1, label=name)
    axes.set(xlabel="CPU minutes of training", ylabel=f"Live reward, {len(learned)} unseen storms", xlim=0)
    axes.autoscale(axis="y")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize="small")
    figure.savefig(path)


@click.command()
@click.option(
    "--storms", default=6000, show_default=True, type=click.IntRange(1), help="How many to train on."
)
@click.option(
    "--rounds", default=1600, show_default=True, type=click.IntRange(1), help=f"Each plays {ENVS} episodes."
)
@click.option("--tests", default=100, show_default=True, type=click.IntRange(2), help="Storms to grade on.")
@click.option("--plot", type=click.Path(dir_okay=False), help="Draw the learning curve in this file.")
def main(storms: int, rounds: int, tests: int, plot: str | None) -> None:
    if plot:
        with exit_on_fault(), needs_extra("plot"):
            import matplotlib  # noqa: F401
    training = GeneratedTasks(split="train", size=storms)
    first = training.first_draw(0)
    gates = Gates(first.network, first.commit_steps("live"))
    checkpoints = train(training, gates, rounds)

    rewards = []
    for task in GeneratedTasks(seed=1, split="test", size=tests):
        submissions = [played(task, gates, policy) for policy in checkpoints.values()]
        submissions += [play_baseline(task, name) for name in BASELINES]
        rewards.append([floodgate.grade(task, each).reward for each in submissions])
    learned, baselines = np.split(np.array(rewards), [len(checkpoints)], axis=1)

    click.echo(f"mean live reward on {tests} unseen storms, with 95% intervals")
    for seconds, each in zip(checkpoints, learned.T, strict=True):
        click.echo(f"  policy after {seconds:.0f} s: {each.mean():.3f} ± {margin(each):.3f}")
    for name, each in zip(BASELINES, baselines.T, strict=True):
        lead = learned[:, -1] - each
        click.echo(
            f"  {name}: {each.mean():.3f} ± {margin(each):.3f}; the policy leads by "
            f"{lead.mean():.3f} ± {margin(lead):.3f}, and wins on {(lead > 0).sum()}"
        )
    if plot:
        draw_curve(plot, np.array([*checkpoints]) / 60, learned, baselines)


if __name__ == "__main__":
    main()
