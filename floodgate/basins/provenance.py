"""Where a series of flows comes from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

Label = Literal["real", "derived", "assumed", "reconstructed"]

# From the most real to the least.
NOTES: dict[Label, str] = {
    "real": "The flows were observed.",
    "derived": "The flows are derived from observations.",
    "assumed": "The flows are assumed: the record does not say that they were observed.",
    "reconstructed": "The flows are a reconstruction, not observations.",
}


def least_real(labels: Iterable[Label]) -> Label:
    """A mixture of series takes the least real of their labels."""
    return max(labels, key=list(NOTES).index)
