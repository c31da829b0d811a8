"""When a drawn task is not worth playing."""

MIN_GAIN = 0.05  # what acting must save over doing nothing, as a share of the optimum


class Redraw(Exception):
    """The task is to be drawn again, for this reason."""


def require_gain(optimum: float, lazy: float) -> None:
    if lazy <= (1 + MIN_GAIN) * optimum:
        raise Redraw("doing nothing is nearly best")
