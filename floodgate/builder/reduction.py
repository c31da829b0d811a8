"""Thin an ensemble to a few members with probabilities, keeping its wettest."""

from __future__ import annotations

import numpy as np

from sim.schema import Array, Indices


def reduce_ensemble(members: Array, count: int) -> tuple[Indices, Array]:
    """Choose `count` of the equally likely `(member, place, step)` flows, and give their probabilities.

    This is Heitsch and Römisch's fast forward selection (2003). Each pick is the member that most shortens
    the distances from all members to their nearest picked one, and every member left out gives its
    probability to that one. The first picks are the members with the highest flow and the largest volume,
    as they decide how much room a lake needs, but one pick is always left for the bulk of the ensemble.
    """
    flows = members.round()  # sums of whole numbers are exact, so ties fall alike on every machine
    volumes = flows.cumsum(axis=-1)  # a lake feels the water so far, more than the flow of one step
    distances = np.array([np.abs(volumes - member).sum(axis=(1, 2)) for member in volumes])
    # Squared distances keep the mean of the ensemble better than plain ones.
    distances = (distances / max(distances.max(), 1) * 1e6).round() ** 2

    wettest = flows.max(axis=(1, 2)).argmax(), flows.sum(axis=(1, 2)).argmax()
    picked = list(dict.fromkeys(wettest))[: count - 1]
    while len(picked) < count:
        nearest = distances[picked].min(axis=0, initial=np.inf)
        remaining = np.minimum(distances, nearest).sum(axis=1)
        remaining[picked] = np.inf
        picked.append(remaining.argmin())

    kept = np.sort(picked)
    heirs = distances[kept].argmin(axis=0)
    heirs[kept] = np.arange(count)  # even a member that equals another keeps its own probability
    return kept, np.bincount(heirs) / len(members)
