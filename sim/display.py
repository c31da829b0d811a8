"""How tasks, results and runs show themselves in Jupyter. Whatever they hold stays text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from html import escape
from itertools import islice
from typing import Any

_MAX_ITEMS = 10
_MAX_ROWS = 40
_MAX_CHARACTERS = 400
_CELL = ' style="text-align:left;vertical-align:top"'


def html_card(title: str, facts: Mapping[str, Any]) -> str:
    """A table of facts under a title, with long lists cut short. Facts that are None are left out."""
    # The classes keep MathJax from reading what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore"><strong>{_html(title)}</strong>{_html(facts)}</div>'


def task_card(title: str, meta: Mapping[str, Any] | None, facts: Mapping[str, Any]) -> str:
    told = meta or {}
    origin = {"data": told.get("provenance") or "unstated", "baselines": told.get("baselines")}
    return html_card(title, {"basin": told.get("basin"), "tier": told.get("tier"), **facts, **origin})


def _html(value: Any) -> str:
    if isinstance(value, Mapping):
        known = [(name, item) for name, item in value.items() if item is not None]
        rows = (
            f"<tr><th{_CELL}>{_html(k)}</th><td{_CELL}>{_html(v)}</td></tr>" for k, v in known[:_MAX_ROWS]
        )
        more = f"<tr><td>… {len(known):,} in all</td></tr>" * (len(known) > _MAX_ROWS)
        return f"<table>{''.join(rows)}{more}</table>"
    text = _text(value)
    return escape(text[:_MAX_CHARACTERS] + "…" * (len(text) > _MAX_CHARACTERS))


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return f"({_listed((f'{name} {_text(item)}' for name, item in value.items()), len(value))})"
    if isinstance(value, list | tuple):
        nested = (f"[{_text(item)}]" if isinstance(item, list | tuple) else _text(item) for item in value)
        return _listed(nested, len(value)) or "none"
    return str(value)


def _listed(items: Iterable[str], count: int) -> str:
    return ", ".join(islice(items, _MAX_ITEMS)) + f", … {count:,} in all" * (count > _MAX_ITEMS)
