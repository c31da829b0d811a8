"""The river network, drawn from the routes alone."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

from matplotlib.axes import Axes

from floodgate.plots.labels import abbreviated, literal
from floodgate.plots.panels import BLUE, GREY, ORANGE, SKY, SMALL, Panel
from floodgate.review import places
from sim.flood.task import FloodTask


def reaches(task: FloodTask) -> dict[tuple[str, str], float]:
    """The hours from each place to the next. A dam's water passes places in the order of their mean lags."""
    passed: dict[str, list[tuple[float, bool, int, str]]] = {dam.id: [] for dam in task.dams}
    network = task.network
    for route in task.routes:
        if share := sum(route.weights):
            lag = sum(step * weight for step, weight in enumerate(route.weights)) / share
            # A dam ends the way, and of two gauges as near, the one that more dams feed is further down.
            passed[route.source].append((lag, route.to in passed, len(network.routes_to[route.to]), route.to))
    hours: dict[tuple[str, str], float] = {}
    for dam, stops in passed.items():
        way = [(0.0, dam), *((stop[0], stop[-1]) for stop in sorted(stops))]
        for (before, upper), (after, lower) in pairwise(way):
            if (lower, upper) not in hours:
                hours.setdefault((upper, lower), (after - before) * task.step_hours)
    return hours


def river_panel(task: FloodTask) -> Panel:
    """A row for each place, from the headwaters down, with each tributary in a lane beside its river."""
    hours, rows = reaches(task), dict[str, tuple[int, int]]()
    feeders = {place: [upper for upper, lower in hours if lower == place] for place in task.network.place}
    seen: set[str] = set()

    def lay_out(place: str, lane: int) -> None:
        seen.add(place)
        main = True
        for upper in sorted(feeders[place], key=lambda each: not feeders[each]):
            if upper not in seen:
                lay_out(upper, lane + (not main))
                main = False
        rows[place] = lane, len(rows)

    uppers = {upper for upper, _ in hours}
    for place in sorted(feeders, key=uppers.__contains__):
        if place not in seen:
            lay_out(place, 0)
    return Panel(
        "The river",
        partial(_draw, task, hours, rows),
        "headwaters first",
        height=0.75 + 0.32 * len(rows),
        left=0.15,
    )


def _draw(
    task: FloodTask, hours: dict[tuple[str, str], float], at: dict[str, tuple[int, int]], axes: Axes
) -> None:
    dams, inches = task.network.dam_ids, axes.bbox.width / axes.figure.dpi
    called = places.names(task)
    names = dict(
        zip(called, map(literal, abbreviated(list(called.values()), int(10.5 * inches))), strict=True)
    )
    for upper, lower in hours:
        # A tributary turns into its river at once. Further down its lane lie others, which it does not pass.
        (x, y), (to_x, to_y) = at[upper], at[lower]
        axes.plot(
            [x, to_x, to_x], [y, min(y + 0.6, to_y), to_y], color=SKY, linewidth=2.2, solid_capstyle="round"
        )
    lanes = max(lane for lane, _ in at.values())
    for place, (x, y) in at.items():
        is_dam = place in dams
        axes.plot(
            x, y, "v" if is_dam else "o", color=BLUE if is_dam else ORANGE, markersize=8 if is_dam else 6
        )
        axes.text(lanes + 0.9, y, names[place], weight="bold" if is_dam else None)
        onward = [f"{time:.3g} h to {names[to]}" for (upper, to), time in hours.items() if upper == place]
        told = ", ".join(["dam" if is_dam else "gauge", *onward[:1]])
        axes.text(lanes + 0.9, y + 0.08, told, size=SMALL, color=GREY, va="top")
    axes.set(xlim=(-0.6, max(4.5 * inches, 6 * lanes)), ylim=(len(at) - 0.5, -0.5))
    axes.set_axis_off()
