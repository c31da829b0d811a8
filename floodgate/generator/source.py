"""Task i of a seed, on demand."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from typing import Literal, Self, get_args, overload

from floodgate.agents.yardstick import YardstickName
from floodgate.basins import Basin, load_basin
from floodgate.generator.floods import SEVERITIES, Floods
from floodgate.generator.redraws import Redraw
from floodgate.generator.rivers import MAX_DAMS, random_basin
from floodgate.generator.seeds import Key
from floodgate.generator.supplies import draw_supply
from floodgate.generator.weather import HONEST, Faults
from sim.errors import InputError
from sim.flood.task import FloodTask
from sim.io.files import PathLike, shipped_data
from sim.schema import Meta
from sim.tasks import Task

Kind = Literal["flood", "supply"]
Split = Literal["train", "validation", "test"]
Difficulty = Literal["easy", "medium", "hard", "mixed"]

UNLIMITED = 10**12
MAX_DRAWS = 100
DAYS, MAX_DAYS = 10, 30
MAX_FORECAST_ERROR = 3

_NOTES = {
    "flood": "The storms are drawn at random. None of them happened.",
    "supply": "The reservoirs and their weather are drawn at random, and are of no real basin.",
}


@dataclass(frozen=True, eq=False)
class GeneratedTasks(Sequence[Task]):
    """A list of tasks, each made when it is asked for. Task i depends on i and the settings alone.

    `size`, `name` and `solved` change no task's flows. It holds the seed, so it is not for agents.
    """

    kind: Kind = "flood"
    seed: int | str = field(default=0, repr=False)
    _: KW_ONLY
    split: Split = "train"
    difficulty: Difficulty = "mixed"
    """`mixed` takes the other three in turn."""
    basin: Basin | PathLike | None = field(default=None, repr=False)
    """The river to flood; by default the Cumberland."""
    dams: int | tuple[int, int] | None = None
    """Generate basins with this many dams or reservoirs, or any number from the first to the second."""
    basins: int | None = None
    """Take this many generated basins in turn, the same in every split. By default, one for each task."""
    days: int = DAYS
    """A flood task's horizon. It has steps of 12 hours, and a decision each day."""
    forecast_error: float | None = None
    """Scales a flood task's forecast errors: 0 is none, and 1 is real ones'. By default, the difficulty's."""
    draw_prices: bool = False
    """Whether each flood task has prices of its own, in place of its basin's."""
    raw_forecasts: bool = False
    """Whether each basin's forecasts have faults of their own, and its tasks are ranked by the outcome."""
    yardstick: YardstickName = "blind"
    """What stands for ρ = 1 in a flood task. `hold` needs no search, so it is much the quickest."""
    size: int = UNLIMITED
    name: str | None = None
    """How ids begin."""
    solved: bool = True
    """Whether tasks come with their references. Without, a grade solves what it needs."""

    def __post_init__(self) -> None:
        named = {"kind": Kind, "split": Split, "difficulty": Difficulty, "yardstick": YardstickName}
        for name, choices in named.items():
            if (given := getattr(self, name)) not in get_args(choices):
                raise InputError(f"{name}: should be one of {', '.join(get_args(choices))}, not {given!r}")
        if isinstance(self.seed, bool) or not isinstance(self.seed, int | str) or self.seed == "":
            raise InputError("seed: should be a whole number or some text")
        for name, value in ("size", self.size), ("basins", 1 if self.basins is None else self.basins):
            if not isinstance(value, int) or not 1 <= value <= UNLIMITED:
                raise InputError(f"{name}: should be a whole number from 1 to {UNLIMITED:,}")
        if self.name is not None and not 1 <= len(self.name) <= 150:
            raise InputError("name: should have 1 to 150 characters")
        if self.basin is not None and (self.kind == "supply" or self.dams is not None):
            raise InputError("basin: is for flood tasks, and in place of dams")
        if self.basins and (self.kind == "supply" or self.dams is None):
            raise InputError("basins: counts generated flood basins, so it needs dams")
        self._check_weather()
        _ = self.prefix  # reads the basin and checks the dams, so that a fault shows now

    def _check_weather(self) -> None:
        if type(self.days) is not int or not 2 <= self.days <= MAX_DAYS:
            raise InputError(f"days: should be a whole number from 2 to {MAX_DAYS}")
        error = 1 if self.forecast_error is None else self.forecast_error
        if not isinstance(error, int | float) or not 0 <= error <= MAX_FORECAST_ERROR:
            raise InputError(f"forecast_error: should be a number from 0 to {MAX_FORECAST_ERROR}")
        if self.kind == "supply":
            for name in self._flood_settings:
                raise InputError(f"{name}: is for flood tasks")

    @cached_property
    def _flood_settings(self) -> dict[str, float]:
        """Those that are not at their defaults."""
        names = "days", "forecast_error", "draw_prices", "raw_forecasts"
        given = {name: getattr(self, name) for name in names}
        return {name: float(value) for name, value in given.items() if value != getattr(type(self), name)}

    @cached_property
    def _dams(self) -> tuple[int, int] | None:
        if self.dams is None:
            return None
        fewest = 1 if self.kind == "flood" else 2
        match (self.dams, self.dams) if isinstance(self.dams, int) else self.dams:
            case int(low), int(high) if fewest <= low <= high <= MAX_DAMS:
                return low, high
        raise InputError(f"dams: should be a number or a range from {fewest} to {MAX_DAMS}")

    @cached_property
    def _basin(self) -> Basin | None:
        if self.kind == "supply" or self.dams is not None:
            return None
        if isinstance(self.basin, Basin):
            return self.basin
        return load_basin(shipped_data() / "basin.json" if self.basin is None else self.basin)

    @cached_property
    def _settings(self) -> tuple[object, ...]:
        """All that the storms depend on, except the seed."""
        basin = self._basin and self._basin.id
        river = basin, self._dams, self.basins
        return self.kind, self.split, self.difficulty, *river, *self._flood_settings.items()

    @cached_property
    def _key(self) -> Key:
        return Key(str(self.seed)).child(*self._settings)

    @cached_property
    def prefix(self) -> str:
        """What every id begins with. Agents see ids, so its tag hashes the settings and never the seed."""
        place = self._basin.id if self._basin else "river" if self.kind == "flood" else "supply"
        tag = Key("tag").child(*self._settings, self.yardstick).secret[:8]
        return f"{self.name or f'{place}-{self.split}-{tag}'}-"

    def __len__(self) -> int:
        return self.size

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> list[Task]: ...
    def __getitem__(self, index: int | slice) -> Task | list[Task]:
        if isinstance(index, slice):
            return [self[each] for each in range(self.size)[index]]
        return self._task(range(self.size)[operator.index(index)])

    def of_one_shape(self, kind: Kind) -> Self:
        """Refuse tasks that could not share the spaces of one environment for that kind."""
        if self.kind != kind:
            raise InputError(f"task: the generator makes {self.kind} tasks, and this needs {kind} tasks")
        if kind == "flood" and self._dams and self.basins != 1:
            raise InputError("task: generated basins differ in shape, so give the generator basins=1")
        if kind == "supply" and (len({*self._dams}) > 1 if self._dams else self.difficulty == "mixed"):
            raise InputError(
                "task: the systems differ in size, so give the generator one difficulty, or dams=N"
            )
        return self

    def first_draw(self, index: int) -> FloodTask:
        """The first storm drawn for flood task `index`: with no yardstick and no redraw, it needs no LP."""
        task = self.floods(index).unsolved(self._key.child(index).child(0), self._tier(index))
        return task.unchecked_copy(id=f"{self.prefix}{index}-first-draw")

    def _tier(self, index: int) -> str:
        return list(SEVERITIES)[index % 3] if self.difficulty == "mixed" else self.difficulty

    def _task(self, index: int) -> Task:
        key, task_id, tier = self._key.child(index), f"{self.prefix}{index}", self._tier(index)
        draw, facts = self._drawer(index)
        redraws: Counter[str] = Counter()
        for attempt in range(MAX_DRAWS):
            try:
                task = draw(key.child(attempt), tier, solved=self.solved)
            except Redraw as reason:
                redraws[str(reason)] += 1
                continue
            provenance = {"label": "assumed", "note": _NOTES[self.kind]}
            meta = facts | {"tier": tier, "storm": task_id, "split": self.split, "provenance": provenance}
            meta = (task.meta or {}) | meta | {"redraws": dict(redraws)}
            return task.model_copy(update={"id": task_id, "meta": meta})
        reasons = ", ".join(f"{reason} in {times}" for reason, times in redraws.most_common())
        raise InputError(f"none of {MAX_DRAWS} draws was worth playing: {reasons}")

    def _drawer(self, index: int) -> tuple[Callable[..., Task], Meta]:
        """The function that draws task `index`, and what its `meta` says of the basin."""
        if self.kind == "supply":
            return partial(draw_supply, self._size(self._basin_key(index))), {}
        floods = self.floods(index)
        facts = {"basin": floods.basin.name or floods.basin.id}
        return floods.draw, facts | ({"ranked_by": "outcome"} if self.raw_forecasts else {})

    def floods(self, index: int) -> Floods:
        """What draws the floods of task `index`'s basin."""
        key = self._basin_key(index)
        basin = self._basin or random_basin(self._size(key) or 1, key.number("basin"))
        faults = HONEST
        if self.raw_forecasts:
            faults = Faults.drawn((Key(str(self.seed)) if self._basin else key).rng("faults"))
        return Floods(basin, self.days, self.forecast_error, self.draw_prices, self.yardstick, faults)

    def _basin_key(self, index: int) -> Key:
        return Key(str(self.seed)).child(index % self.basins) if self.basins else self._key.child(index)

    def _size(self, key: Key) -> int | None:
        return int(key.rng("dams").integers(*self._dams, endpoint=True)) if self._dams else None
