"""Named sets: real floods, whose records may not ship, built on the user's machine.

A set is a module in `recipes`, and the pins that `python -m floodgate.sets` writes beside it.
"""

from floodgate.sets.named import PinnedSet, pinned_sets
from floodgate.sets.recipe import Recipe, water_year

__all__ = ["PinnedSet", "Recipe", "pinned_sets", "water_year"]
