"""Kept apart from the solver, so that catching them does not load it."""


class SolverError(RuntimeError):
    """A solve ended without an optimum. It never yields a number."""


class UnprovenError(SolverError):
    """A search among binaries reached its limit of nodes. No solution costs less than `bound`."""

    def __init__(self, bound: float) -> None:
        super().__init__(bound)
        self.bound = bound

    def __str__(self) -> str:
        return "the outlet tables' kinks leave too many choices to prove which plan is best"


class InfeasibleError(SolverError):
    """No point keeps all the LP's limits."""
