"""Kept apart from the solver, so that catching them does not load it."""


class SolverError(RuntimeError):
    """A solve ended without an optimum. It never yields a number."""


class InfeasibleError(SolverError):
    """No point keeps all the LP's limits."""
