"""Playing a flood: the boxes of a decision, what they would lead to, and what the oracle would have done."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from floodgate.episodes import FloodEpisode
from floodgate.plots.flood import FloodScene, Outlook, outlook
from floodgate.review import places
from floodgate.review.explanations import describe_decision
from floodgate.review.reviews import review_of
from floodgate.review.traces import read_releases
from floodgate.room import flood_words
from floodgate.room.forms import Field, Form, Group, check_size, exact, lasting_field, rounded
from floodgate.room.views import Effect, Lesson, Table, View
from sim.flood.observation import Observation
from sim.flood.physics import hold
from sim.flood.rules import holding, make_legal, ramp_origin, tolerance_cfs
from sim.flood.task import FloodTask
from sim.schema import Array
from sim.units import figure, units_of

_MANY_DECISIONS = 20  # a longer episode lets one release stand for several of them


def form(episode: FloodEpisode, typed: Mapping[str, str]) -> Form:
    """A box for each dam and step, in the task's units. An empty one repeats the release before it."""
    task, state, steps = episode.task, episode.state, episode.observe().commit_steps
    check_size(len(task.dams) * steps)
    unit, labels = units_of(task.meta).flow, _labels(task, range(state.step, state.step + steps))
    groups = [_dam_group(episode, d, lake.name, labels, typed) for d, lake in enumerate(places.lakes(task))]
    choice = np.array([[field.value for field in group.fields] for group in groups]) * unit.size
    lasting, hours = _lasting(episode, typed), steps * task.step_hours
    span = f"{figure(hours / 24)} days" if hours > 48 else f"{figure(hours)} hours"
    prompt = f"Set the releases for the next {span}, in {unit.label}."
    made = Form(prompt + " An empty box repeats the one before it." * (steps > 1), groups, choice, lasting)
    if made.faults:
        return made._replace(choice=make_legal(task.network, state.last_release_cfs, choice))
    if episode.mode == "plan":
        # Only each dam's first breach is marked, as its later ones follow from it.
        for broken in {each["dam"]: each for each in reversed(episode.plan_breaches(choice))}.values():
            field = groups[task.network.place[broken["dam"]]].fields[broken["step"]]
            field.fault = flood_words.plan_fault(task, broken)
    return made


def _lasting(episode: FloodEpisode, typed: Mapping[str, str]) -> Field | None:
    task = episode.task
    if episode.decisions <= _MANY_DECISIONS or task.commit_steps(episode.mode) > 1:
        return None
    return lasting_field(
        "days" if task.step_hours == 24 else "steps", typed, episode.decisions - episode.decision
    )


def _labels(task: FloodTask, steps: range) -> list[tuple[str, str]]:
    """Each step's time in full, and in short: with its date if the steps last more than a day."""
    labels = [places.time_label(task, step) for step in steps]
    if task.step_hours % 24 == 0:
        return [(label, label.partition(",")[0]) for label in labels]
    is_dated = len(steps) * task.step_hours > 24
    return [(label, label if is_dated else label.partition(", ")[2]) for label in labels]


def _dam_group(
    episode: FloodEpisode, d: int, name: str, labels: list[tuple[str, str]], typed: Mapping[str, str]
) -> Group:
    network, unit = episode.network, units_of(episode.task.meta).flow
    least, most, up, down = (
        network.limits[limit][d, 0] / unit.size
        for limit in ("release_min_cfs", "release_max_cfs", "ramp_up_cfs", "ramp_down_cfs")
    )
    tolerance = tolerance_cfs(network)[d, 0] / unit.size
    held = ramp_origin(network, episode.state.last_release_cfs)[d, 0] / unit.size
    # A small dam's release keeps its decimals, as rounding them away would have a cost.
    value = rounded(held, tolerance if most * unit.size >= 1000 else 1e-9)
    fields, low, high = [], held, held
    for step, (label, short) in enumerate(labels):
        low, high = max(least, low - down), min(most, high + up)
        text = typed.get(key := f"r{d}-{step}", "" if step else exact(value))
        field = Field(key, f"{name}, {label}", short, text, low, high, value)
        field.read(most, tolerance, unit)
        fields.append(field)
        value = field.value
        if not field.fault:  # after a fault, the next box takes whatever a mended one could lead to
            low = high = value
    hint = f"{figure(least)} to {figure(most)} {unit.label}"
    ramps = [f"{way} {figure(limit)}" for way, limit in (("up", up), ("down", down)) if limit < most - least]
    return Group(name, hint + f"; {' or '.join(ramps)} a step" * bool(ramps), fields, least, most)


def view(episode: FloodEpisode, choice: Array | None, repeats: int, settled: Array | None) -> View:
    """The choice with the best releases after it, as it is graded.

    A sketch solves nothing new: it follows the choice with the releases that were best after `settled`.
    """
    task, observation = episode.task, episode.observe()
    network, now = observation.network, observation.state.step
    steps = min(observation.commit_steps * repeats, network.steps - now)
    observation = replace(observation, commit_steps=steps)
    held = holding(network, observation.state, steps)
    commit, effect = held if choice is None else hold(choice, steps), None
    if settled is None:
        cost, ahead = _graded(observation, commit)
        effect = Effect(
            cost,
            flood_words.basis(task, observation),
            _graded(observation, held)[0],
            "keeping the last releases",
            flood_words.warnings(task, ahead),
            flood_words.crests(task, ahead),
        )
    else:
        releases = _graded(observation, hold(settled, steps))[1].releases_cfs.copy()
        releases[..., :steps] = commit
        ahead = outlook(observation, make_legal(network, observation.state.last_release_cfs, releases))
    scene = FloodScene.of_decision(task, read_releases(task, episode.submission()), ahead)
    reach = task.horizon(0) if episode.mode == "live" else task.steps
    window = (now - reach, now + ahead.flow_cfs.shape[-1]) if reach < task.steps / 2 else None
    return View(scene, places.time_label(task, now, year=True), effect, window)


def _situation(observation: Observation, commit: Array) -> Hashable:
    state, flows = observation.state, observation.scenarios
    arrays = state.storage_af, state.past_releases_cfs, state.peak_cfs, flows.inflow_cfs, flows.local_cfs
    known = hash(tuple(each.tobytes() for each in (*arrays, flows.shares)))
    return observation.network.key, observation.mode, state.step, state.cost, known, commit.tobytes()


@cached(LRUCache(32), key=_situation, lock=Lock())
def _graded(observation: Observation, commit: Array) -> tuple[float, Outlook]:
    """It takes only the observation, so it can tell nothing of the true future."""
    from oracle.flood.decision import best_after

    if observation.mode == "plan":
        ahead = outlook(observation, commit)
        return ahead.cost, ahead
    cost, releases = best_after(observation, commit)
    return cost, outlook(observation, releases)


def lesson(before: FloodEpisode, after: FloodEpisode) -> Lesson:
    """The oracle reads the same forecast, so its choice tells nothing of the future."""
    task, review = after.task, review_of(after.task, after.submission())
    spans = review.spans[before.decision :]
    decision = review.explained(max(spans, key=lambda span: span[2])[0])
    # The first sentence says which decision lost how much, and the second who paid. The table has the rest.
    sentences = describe_decision(review, decision)[len(spans) == 1 : 2]
    regret = sum(regret for _, _, regret in spans if review.is_loss(regret))
    unit, names = units_of(task.meta).flow, places.names(task)

    def listed(releases: list[float]) -> str:
        return " / ".join(figure(each / unit.size) for each in releases)

    rows = [
        [names[dam], listed(made), listed(decision["oracle"][dam])] for dam, made in decision["made"].items()
    ]
    return Lesson(sentences, Table([f"Releases, {unit.label}", "You", "The oracle"], rows), regret)
