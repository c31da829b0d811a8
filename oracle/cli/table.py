"""Tables for people, which read well both on a terminal and as Markdown.

`floodgate grade` prints these, and importing a table library would slow its start. The escaping, which is
most of this module, would still be needed.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

_MARKUP = re.compile(
    r"""
    [\\|<>\[\]`*&~$]                   # Markup wherever it stands; GitHub reads $ as mathematics.
    | (?<![^\W_])_ | _(?![^\W_])       # An underscore is emphasis unless it is inside a word.
    | (?<!\S)\#                        # This opens or closes a heading.
    | :(?=//) | (?<=www)\.             # GitHub turns a bare address into a link.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"^( *(?:\d+(?=[.)] ))?)([-+.)] )")


def printable(text: str) -> str:
    """Spell out control characters, so that a name in a file cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def plain_text(text: str) -> str:
    """Escape whatever Markdown would read as markup, and leave the rest readable on a terminal."""
    return _LIST_MARKER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", printable(text)))


def format_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> str:
    """Align `columns` of `rows`, numbers to the right. An absent value is a blank."""
    header, rule, body = [], [], []
    for name in columns:
        values = [row.get(name) for row in rows]
        title, cells = plain_text(name), [_cell(value) for value in values]
        width = max(3, len(title), *map(len, cells))
        numeric = not any(isinstance(value, str) for value in values)
        align = str.rjust if numeric else str.ljust
        header.append(align(title, width))
        rule.append("-" * (width - 1) + (":" if numeric else "-"))
        body.append([align(cell, width) for cell in cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *zip(*body, strict=True)))


def format_number(value: float) -> str:
    if abs(value) < 1e3:
        return f"{value:.3f}"
    return f"{value:,.0f}" if abs(value) < 1e15 else f"{value:.3g}"


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return format_number(value) if isinstance(value, float) else plain_text(str(value))
