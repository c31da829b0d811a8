"""A plot is made of panels. A figure lays them out in a grid, and the control room takes each as an SVG.

Margins are set in inches, as Matplotlib's layout engines take longer than the drawing.
"""

from __future__ import annotations

import math
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.figure
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from floodgate.plots.labels import abbreviated, literal
from oracle.cli.table import printable

# Okabe and Ito's colours. Lines also differ in their dashes, and bands in their lightness.
BLUE, SKY, GREEN, PURPLE, RED, ORANGE = "#0072B2", "#56B4E9", "#009E73", "#CC79A7", "#D55E00", "#E69F00"
INK, GREY, PALE = "#1c2630", "#5b6770", "#d5dbe0"

WIDTH, HEIGHT = 3.6, 2.1  # of a panel, in inches
SMALL = 7.5

_MAX_WIDTH = 4 * WIDTH
_LEAST_SIZE = 6.5  # of a title
_BOLD_WIDTH = 0.66  # of an average letter, as a share of the font's size
_RC: Any = {
    "font.size": 8.5,
    "text.color": INK,
    "text.usetex": False,
    "text.hinting": "no_hinting",  # It takes a tenth of a picture's time, and does not show at this size.
    "axes.edgecolor": "#9aa5ad",
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.grid": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "floodgate",
}
_drawing = threading.RLock()  # Matplotlib's settings and font caches are shared by all threads


class Mark(NamedTuple):
    """How a series is drawn, and what a legend calls it."""

    label: str
    colour: str
    dashes: tuple[float, ...] = ()
    width: float = 1.5
    """0 for an area."""

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linewidth": self.width, "linestyle": (0, self.dashes or None)}


class Panel(NamedTuple):
    title: str
    draw: Callable[[Axes], None]
    unit: str = ""
    width: float = WIDTH
    height: float = HEIGHT
    left: float = 0.48
    """The room for the labels of the y axis."""


class Figure(matplotlib.figure.Figure):
    """Shows itself in Jupyter, although pyplot does not know of it and so never keeps it alive."""

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=100)


def marks(labels: Iterable[str]) -> list[Mark]:
    """The player's first, then the oracle's, then any others."""
    styles = [(BLUE, (), 2.0), (INK, (4, 2), 1.1), (PURPLE, (1, 1.2), 1.7), (GREEN, (5, 1.5, 1, 1.5), 1.3)]
    styles += [(RED, (2, 2), 1.3), (SKY, (7, 2), 1.3)]
    return [Mark(label, *styles[index % len(styles)]) for index, label in enumerate(labels)]


def sheet(title: str, caption: str, groups: Sequence[Sequence[Panel]], legend: Sequence[Mark] = ()) -> Figure:
    """Each group of panels begins a new row."""
    narrowest = min(panel.width for group in groups for panel in group)
    longest, most = max(map(len, groups)), max(1, round(_MAX_WIDTH / narrowest))
    columns = math.ceil(longest / math.ceil(longest / most))
    rows = [group[first : first + columns] for group in groups for first in range(0, len(group), columns)]
    width = max(2 * WIDTH, *(sum(panel.width for panel in row) for row in rows))
    stretch = width / (columns * narrowest)
    lines = textwrap.wrap(printable(caption[:600]), int(width * 15))
    across = max(1, min(len(legend), int(width / 2.1)))
    top = 0.45 + 0.22 * math.ceil(len(legend) / across)
    height = top + sum(row[0].height for row in rows) + 0.15 * len(lines) + 0.15
    with _drawing, mpl.rc_context(_RC):
        figure = Figure(figsize=(width, height), facecolor="white")
        inches = figure.dpi_scale_trans
        size = min(12, max(8, 100 * width / max(1, len(title))))
        figure.text(
            0.12 / width, 1 - 0.28 / height, literal(title, int(width * 13)), size=size, weight="bold"
        )
        figure.text(0.12 / width, 0.08 / height, "\n".join(map(literal, lines)), size=8, color=GREY)
        if legend:
            handles: list[Artist] = [
                Line2D([], [], **mark.line) if mark.width else Patch(color=mark.colour) for mark in legend
            ]
            where: dict[str, Any] = {
                "loc": "upper left",
                "bbox_to_anchor": (0.03, height - 0.32),
                "bbox_transform": inches,
            }
            labels = map(literal, abbreviated([mark.label for mark in legend], 40))
            figure.legend(handles, list(labels), ncols=across, frameon=False, handlelength=2.6, **where)
        bottom = height - top
        for group in groups:
            each = group[0].width * stretch
            # A place has a panel in several groups, and is called the same in each.
            room = min(
                _title_room(row[0]._replace(width=each)) for row in rows if row[0].width == group[0].width
            )
            titles = abbreviated([panel.title for panel in group], int(room / (_BOLD_WIDTH * _LEAST_SIZE)))
            for number, (panel, short) in enumerate(zip(group, titles, strict=True)):
                bottom -= 0 if number % columns else panel.height
                _add(figure, panel._replace(width=each), number % columns * each, bottom, short)
    return figure


def svg(panel: Panel) -> bytes:
    with _drawing, mpl.rc_context(_RC):
        figure = Figure(figsize=(panel.width, panel.height), facecolor="white")
        _add(figure, panel, 0, 0, panel.title)
        return render(figure, "svg")


def render(figure: matplotlib.figure.Figure, kind: str, dpi: int = 130) -> bytes:
    """The same figure gives the same bytes."""
    undated: Mapping[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
    with _drawing, mpl.rc_context(_RC), warnings.catch_warnings(), BytesIO() as file:
        if kind == "svg":  # its text is set by the viewer, which has more fonts
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file, format=kind, dpi=dpi, metadata=undated.get(kind))
        return file.getvalue()


def _title_room(panel: Panel) -> float:
    """In points, beside the unit."""
    return 72 * (panel.width - 0.3) - 0.55 * SMALL * len(panel.unit)


def _add(figure: Figure, panel: Panel, x: float, y: float, title: str) -> None:
    width, height = figure.get_size_inches()
    inner = panel.width - panel.left - 0.5, panel.height - 0.68
    axes = figure.add_axes(
        ((x + panel.left) / width, (y + 0.36) / height, inner[0] / width, inner[1] / height)
    )
    # Left to themselves, even empty axis labels are placed by measuring every tick.
    axes.xaxis.set_label_coords(0.5, 0)
    axes.yaxis.set_label_coords(0, 0.5)
    room = _title_room(panel)
    size = min(9, max(_LEAST_SIZE, room / (_BOLD_WIDTH * max(1, len(title)))))
    title = literal(title, round(room / (_BOLD_WIDTH * size)))
    top = (y + panel.height - 0.22) / height
    figure.text((x + 0.12) / width, top, title, size=size, weight="bold")
    figure.text((x + panel.width - 0.1) / width, top, panel.unit, size=SMALL, color=GREY, ha="right")
    axes.set_label(panel.title)
    panel.draw(axes)
