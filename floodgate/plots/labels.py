"""Names, made fit to be drawn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import count

from oracle.cli.table import printable


def literal(text: str, most: int = 200) -> str:
    """Text that Matplotlib draws as it is, and does not read as a formula."""
    return _shortened(printable(_shortened(text, most)), most).replace("$", r"\$")


def abbreviated(names: Sequence[str], most: int) -> list[str]:
    """Each name in at most `most` characters. Names that differ still do."""
    labels = {name: _shortened(name, most) for name in names}
    for label, sharing in Counter(labels.values()).items():
        if sharing > 1:
            alike = [name for name in labels if labels[name] == label]
            parting = next(n for n in count() if len({name[n : n + 1] for name in alike}) > 1)
            start = max(0, parting - 3)
            told = [f"{name[: most // 4]}…{_shortened(name[start:], most - most // 4 - 1)}" for name in alike]
            if len({*told, *labels.values()}) < len(told) + len(set(labels.values())):
                told = [f"{_shortened(each, most - 5)} ({n})" for n, each in enumerate(alike, 1)]
            labels |= zip(alike, told, strict=True)
    return [labels[name] for name in names]


def _shortened(text: str, most: int) -> str:
    """The middle goes, as the end often holds a version or a label, such as "(reconstructed)"."""
    head = (most - 1) // 2
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"
