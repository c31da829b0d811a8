"""What to say when a framework that FloodGate does not install by default is absent."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sim.errors import InputError


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    """Put around the imports that only the extra `name` provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs the extra {name!r} ({error}): run pip install '.[{name}]' in a checkout of FloodGate"
        ) from error
