"""When doing nothing counts as already best."""


def is_negligible(gain: float, lazy: float) -> bool:
    """Whether what can be gained over the `lazy` cost is too small to divide by."""
    return gain <= 1e-6 * max(1.0, lazy)
