"""The flood LP, and the fast ways to solve it."""
