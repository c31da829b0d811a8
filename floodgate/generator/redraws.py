"""When a drawn task is not worth playing."""

LEAST_GAIN = 0.05  # of the optimum


class Redraw(Exception):
    """The task is to be drawn again, for this reason."""


def require_gain(optimum: float, lazy: float) -> None:
    if lazy <= (1 + LEAST_GAIN) * optimum:
        raise Redraw("doing nothing is nearly best")
