"""A small neural network that plays `FloodGate/Flood-v0`. It solves no LP.

The best releases hug sharp limits, which a network would only blur. So it chooses each dam's pace, and how
near each gauge's control flow the dam may go. The gates then release what fits, from upstream down.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from floodgate.gym.flood_spaces import gauge_scale
from sim.flood.network import Network
from sim.flood.physics import arriving
from sim.flood.rules import legal_range

HIDDEN = 96
NEAR = 8  # the lead times that are read one by one; later ones are averaged
REACH = 0.3  # how far an output of 1 moves a flow, as a share of a dam's largest release


class View(NamedTuple):
    """An observation, as the policy reads it. Episodes are on the first axis."""

    features: Any
    last: Any
    """The releases of the step before."""
    pace: Any
    """The even releases that would bring each lake down to its goal, in the mean forecast."""
    room: Any
    """What each gauge can still take at each lead time, in the wettest forecast."""
    owed: Any
    """A guess at the last step's charges: for the peaks so far or foreseen, and for the lakes as they are."""


class Gates:
    """What the policy reads, and how its outputs become an action, on a river with no dams in series."""

    def __init__(self, network: Network, commit_steps: int) -> None:
        self.network, self.commit_steps, dams = network, commit_steps, len(network.dams)
        self.most, self.scale = network.limits["release_max_cfs"], gauge_scale(network)
        self.unit, self.outputs = self.most.mean(), dams + len(network.routes)
        self.goal = np.array([[min(hinge.level for hinge in dam.end_storage_cost)] for dam in network.dams])
        self.control = np.array([[max(g.flow_cost, key=lambda h: h.rate).level] for g in network.gauges])
        # Where each dam's water goes: an output, a gauge, a lag, and the shares there at that lag and by it.
        self.paths = [
            [
                (dams + index, network.place[route.to] - dams, lag, weight, sum(route.weights[: lag + 1]))
                for index, route in enumerate(network.routes)
                for lag, weight in enumerate(route.weights)
                if weight and route.source == dam
            ]
            for dam in network.dam_ids
        ]

    def view(self, observations: Any) -> View:
        network, dams = self.network, len(self.most)
        ahead = (3, dams, network.steps), (3, *network.costed.shape)  # the least, mean and most
        shapes = (1, 1), (dams, 1), (dams, network.memory), (len(self.scale), 1), *ahead
        pieces = np.split(observations, np.cumsum([np.prod(shape) for shape in shapes]), axis=1)
        progress, fill, past, peak, inflow, local = (
            piece.reshape(-1, *shape) for piece, shape in zip(pieces, shapes, strict=False)
        )
        low, high = network.limits["storage_min_af"], network.limits["storage_max_af"]
        storage, coming = low + fill * (high - low), inflow.sum(axis=-1).swapaxes(1, 2) * self.most
        pace = ((storage - self.goal) / network.af_per_cfs + coming) / ((1 - progress) * network.steps)
        on_its_way = arriving(network, np.pad(past * self.most, [(0, 0), (0, 0), (0, NEAR)]))[:, None, dams:]
        room = self.control - local[:, 1:, :, :NEAR] * self.scale - on_its_way

        near, later = (room / self.unit).clip(-0.5, 2), np.minimum(local[:, 1, :, NEAR:], 1).mean(axis=-1)
        tightest = [np.min([near[:, :, g, lag] for _, g, lag, *_ in path], axis=0) for path in self.paths]
        unreleased = fill + coming[..., 1:2] * network.af_per_cfs / (high - low)
        lakes = fill, unreleased, (pace / self.most).clip(-0.2, 1.5)
        parts = progress, progress**8, *lakes, past[..., -1], peak.clip(0, 2), near, *tightest, later
        features = np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float32)

        peaks = np.maximum(peak, local[:, 1].max(axis=-1, keepdims=True)) * self.scale
        charges = network.curves["peak_cost"](peaks), network.curves["end_storage_cost"](storage)
        owed = sum(each.sum(axis=(1, 2)) for each in charges)
        return View(features, past[..., -1:] * self.most, pace[..., 1:2], room[:, 1], owed)

    def act(self, view: View, outputs: Any) -> tuple[Any, Any]:
        """The actions, and the flow that they would add above the control flows in the wettest forecast."""
        pace = view.pace.clip(-0.2 * self.most, self.most)
        pace += REACH * self.most * outputs[:, : len(self.most), None]
        last, room, leeway, moves = view.last, view.room.copy(), REACH * self.unit * outputs, []
        for step in range(self.commit_steps):
            (least, most), cfs = legal_range(self.network, last), pace.copy()
            for dam, path in enumerate(self.paths):
                fits = [(room[:, g, step + lag] + leeway[:, out]) / share for out, g, lag, _, share in path]
                wanted = np.min([pace[:, dam, 0], *fits], axis=0)
                cfs[:, dam, 0] = wanted.clip(least[:, dam, 0], most[:, dam, 0])
                for _, gauge, lag, weight, _ in path:
                    room[:, gauge, step + lag] -= weight * cfs[:, dam, 0]
            moves.append((cfs - last) / np.maximum(np.where(cfs < last, last - least, most - last), 1e-6))
            last = cfs
        flooding = (np.minimum(view.room, 0) - np.minimum(room, 0)).sum(axis=(1, 2))
        return np.concatenate(moves, axis=-1).reshape(len(outputs), -1), flooding


class Perceptron:
    """Two hidden layers of rectified units, which take inputs scaled as the `sample`'s are."""

    def __init__(self, sample: Any, outputs: int, rng: np.random.Generator) -> None:
        self.centre, self.spread = sample.mean(axis=0), sample.std(axis=0) + 0.02
        sizes = pairwise([sample.shape[1], HIDDEN, HIDDEN, outputs])
        # The last row of each layer is its bias.
        self.layers = [(rng.normal(size=(n + 1, m)) / np.sqrt(n)).astype(np.float32) for n, m in sizes]
        self.layers[-1] *= 0.01

    def __call__(self, features: Any) -> Any:
        self._inputs = [(features - self.centre) / self.spread]
        for layer in self.layers[:-1]:
            self._inputs.append(np.maximum(self._inputs[-1] @ layer[:-1] + layer[-1], 0))
        return self._inputs[-1] @ self.layers[-1][:-1] + self.layers[-1][-1]

    def gradients(self, slopes: Any) -> list[Any]:
        """A gain's gradient in each layer, given its `slopes` in the outputs of the last call."""
        gradients = []
        for layer, inputs in zip(self.layers[::-1], self._inputs[::-1], strict=True):
            gradients.append(np.vstack([inputs.T @ slopes, slopes.sum(axis=0)]))
            if layer is not self.layers[0]:
                slopes = slopes @ layer[:-1].T * (inputs > 0)
        return gradients[::-1]
