"""A small neural network that turns `FloodGate/Flood-v0`'s observations into actions. It solves no LP."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from floodgate.gym.flood_spaces import gauge_scale
from sim.flood.network import Network
from sim.flood.physics import arriving
from sim.flood.rules import legal_range

HIDDEN = 96
NEAR = 8  # the lead times that are read one by one; later ones are averaged


class Gates:
    """What the policy reads from an observation, and how its releases become an action, on one river."""

    def __init__(self, network: Network, commit_steps: int) -> None:
        self.network, self.commit_steps = network, commit_steps
        self.most, self.control = network.limits["release_max_cfs"], gauge_scale(network)
        self.unit = self.most.mean()  # of every flow that the policy reads or sets

    def parts(self, observations: Any) -> list[Any]:
        """Progress, storages, past releases, peaks, inflows and local flows, with episodes first."""
        network, dams, gauges = self.network, len(self.most), len(self.control)
        ahead = (3, dams, network.steps), (3, *network.costed.shape)
        shapes = (1,), (dams,), (dams, network.memory), (gauges,), *ahead
        pieces = np.split(observations, np.cumsum([np.prod(shape) for shape in shapes]), axis=1)
        return [piece.reshape(-1, *shape) for piece, shape in zip(pieces, shapes, strict=False)]

    def features(self, observations: Any) -> Any:
        """Mostly the room that each gauge has left, in the mean and the wettest forecast."""
        progress, storage, past, peak, inflow, local = self.parts(observations)
        network, past, dams = self.network, past * self.most, len(self.most)
        on_its_way = arriving(network, np.pad(past, [(0, 0), (0, 0), (0, NEAR)]))[:, None, dams:]
        room = (((1 - local[:, 1:, :, :NEAR]) * self.control - on_its_way) / self.unit).clip(-0.2, 2)
        tightest = np.full((len(room), 2, dams, self.commit_steps), 2.0)  # where a release would arrive
        for route in network.routes:
            if (gauge := network.place[route.to] - dams) >= 0:
                for lag in np.flatnonzero(route.weights[: NEAR - self.commit_steps + 1]):
                    own = tightest[:, :, network.place[route.source]]
                    np.minimum(own, room[:, :, gauge, lag : lag + self.commit_steps], out=own)
        later = np.minimum(local[:, 1, :, NEAR:], 1).mean(axis=-1)
        last, coming = past[..., -1] / self.unit, inflow[:, 1].mean(axis=-1)
        parts = progress, progress**8, storage, last, peak.clip(0, 2), coming, room, tightest.clip(0), later
        return np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float32)

    def actions(self, observations: Any, wanted: Any) -> Any:
        """The actions that come nearest to the `wanted` releases, which are in units."""
        last, moves = self.parts(observations)[2][..., -1:] * self.most, []
        for cfs in np.split(wanted.reshape(len(last), len(self.most), -1) * self.unit, self.commit_steps, -1):
            least, most = legal_range(self.network, last)
            change = cfs.clip(least, most) - last
            moves.append(change / np.maximum(np.where(change < 0, last - least, most - last), 1e-6))
            last = last + change
        return np.concatenate(moves, axis=-1).reshape(wanted.shape)


class Perceptron:
    """Two hidden layers of rectified units, which take inputs scaled as the `sample`'s are."""

    def __init__(self, sample: Any, outputs: int, rng: np.random.Generator) -> None:
        self.centre, self.spread = sample.mean(axis=0), sample.std(axis=0) + 0.02
        sizes = pairwise([sample.shape[1], HIDDEN, HIDDEN, outputs])
        # The last row of each layer is its bias.
        self.layers = [(rng.normal(size=(n + 1, m)) / np.sqrt(n)).astype(np.float32) for n, m in sizes]
        self.layers[-1] *= 0.01
        self.layers[-1][-1] = 0.1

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
