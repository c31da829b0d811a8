"""Choosing the releases that stand for ρ = 1: the best of the operators who lack the skill being tested.

Every blind operator is simulated on the true flows, which settles plan mode. Regret takes LPs, so in live
mode only the cheapest few are graded, and the constant share is searched by its regret.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import Literal, NamedTuple, get_args

import numpy as np

from floodgate.agents.blind import GUARDS, RULES, TWO_SETTINGS, BlindOperator, blind_releases, rounded
from floodgate.agents.flood import FLOOD_AGENTS
from floodgate.agents.levels import operating_limits
from sim.errors import InputError, unknown
from sim.flood.observation import decisions, play
from sim.flood.physics import simulate
from sim.flood.rules import breaches
from sim.flood.task import FloodTask
from sim.schema import Array, Mode

YardstickName = Literal["blind", "hold", "solver"]
YARDSTICKS: tuple[YardstickName, ...] = get_args(YardstickName)

# With the true flows in hand, `mean-forecast` would be the optimum.
SOLVERS: dict[Mode, tuple[str, ...]] = {"plan": ("rule-curve",), "live": ("rule-curve", "mean-forecast")}

_GRID = 0.1  # between the square roots of the first shares tried, since small shares matter most
_REFINEMENTS = 4  # each makes the grid four times finer around the best of each family
_LIVE_FINALISTS = 2
_MAX_LIVE_STRIDES = 20
_CLEARLY_LESS = 1 - 1e-4  # a later candidate must win by more than a solver's rounding
_BATCH_VALUES = 2**19


class _Simulated(NamedTuple):
    illegal: bool
    cost: float


def with_yardstick(task: FloodTask, name: YardstickName = "blind") -> FloodTask:
    """The task with that yardstick, and without the answers that belonged to the one before.

    `meta.yardstick` has the name, and `meta.yardstick_operators` the winner in each mode.
    """
    if name not in YARDSTICKS:
        raise InputError(f"yardstick: {unknown('yardstick', str(name), YARDSTICKS)}")
    operators = {} if name == "hold" else best_operators(task, solvers=name == "solver")
    return with_operators(task, name, operators)


def with_operators(task: FloodTask, name: YardstickName, operators: Mapping[Mode, str]) -> FloodTask:
    """The same from the winners' names, with no search. Only `mean-forecast` needs an LP for this."""
    releases = {mode: task.network.by_dam(_releases(task, mode, each)) for mode, each in operators.items()}
    outdated = ("baselines", "yardstick_operators")
    meta = {key: value for key, value in (task.meta or {}).items() if key not in outdated}
    meta["yardstick"] = name
    changes: dict[str, object] = {"lazy_releases_cfs": None, "reference": None, "meta": meta}
    if operators:
        meta["yardstick_operators"] = dict(operators)
        changes |= {"format": 2, "lazy_releases_cfs": releases}
    return task.model_copy(update=changes)


def _releases(task: FloodTask, mode: Mode, operator: str) -> Array:
    if operator in SOLVERS[mode]:
        return rounded(task.network, play(task, mode, FLOOD_AGENTS[operator]))
    releases: Array = blind_releases(task, [BlindOperator.named(operator)])[0]
    return releases


def best_operators(task: FloodTask, *, solvers: bool = False) -> dict[Mode, str]:
    """The name of the best operator in plan mode, and in live mode if the task has it."""
    screened = _screen(task)
    best: dict[Mode, str] = {"plan": _best_plan(task, screened, SOLVERS["plan"] if solvers else ())}
    if _has_live_mode(task):
        best["live"] = _least_regret(task, screened, SOLVERS["live"] if solvers else ())
    return best


def _has_live_mode(task: FloodTask) -> bool:
    try:
        return bool(task.commit_steps("live"))
    except InputError:
        return False


def _screen(task: FloodTask) -> dict[BlindOperator, _Simulated]:
    """Simulate a grid of operators, and then finer grids around the best of each family."""
    shares = [_share(root) for root in np.arange(0, 1 + _GRID / 2, _GRID)]
    stride = -(-task.steps // 8)
    limited = any(
        operating_limits(dam, range(task.steps), task.network.af_per_cfs).exist for dam in task.dams
    )
    operators = [
        BlindOperator(rule, share, switch, guard, restrained=restrained)
        for restrained, guard, rule in product([False, True] if limited else [False], GUARDS, RULES)
        for share in ([0.0] if rule == "hold" else shares if rule == "constant" else shares[1:])
        for switch in (range(stride, task.steps, stride) if rule in TWO_SETTINGS else [0])
    ]
    screened, spacing = _simulate_operators(task, operators), _GRID
    for _ in range(_REFINEMENTS):
        spacing, stride = spacing / 4, -(-stride // 2)
        near = (each for best in _best_of_families(screened) for each in _near(best, spacing, stride))
        screened |= _simulate_operators(task, [each for each in dict.fromkeys(near) if each not in screened])
    return screened


def _share(root: float) -> float:
    return round(min(1.0, max(0.0, float(root))) ** 2, 6)


def _best_of_families(screened: Mapping[BlindOperator, _Simulated]) -> list[BlindOperator]:
    """For each rule, guard and restraint, the cheapest operator and the cheapest legal one."""
    best: dict[tuple[str, str, bool, bool], BlindOperator] = {}
    for operator in sorted(screened, key=lambda each: screened[each].cost):
        best.setdefault((operator.rule, operator.guard, operator.restrained, False), operator)
        if not screened[operator].illegal:
            best.setdefault((operator.rule, operator.guard, operator.restrained, True), operator)
    return list(dict.fromkeys(best.values()))


def _near(operator: BlindOperator, spacing: float, stride: int) -> Iterator[BlindOperator]:
    if operator.rule != "hold":
        for shift in -3, -2, -1, 1, 2, 3:
            yield operator._replace(share=_share(operator.share**0.5 + shift * spacing))
    if operator.rule in TWO_SETTINGS:
        for shift in -stride, stride:
            yield operator._replace(switch=max(1, operator.switch + shift))


def _simulate_operators(
    task: FloodTask, operators: Sequence[BlindOperator]
) -> dict[BlindOperator, _Simulated]:
    size = max(1, _BATCH_VALUES // (len(task.network.place) * task.steps))
    batches = (
        blind_releases(task, operators[first : first + size]) for first in range(0, len(operators), size)
    )
    return dict(zip(operators, (each for batch in batches for each in simulated(task, batch)), strict=True))


def simulated(task: FloodTask, plans: Array) -> list[_Simulated]:
    """Costs keep nine digits, so that among equal plans the first and simplest wins on every machine."""
    outcome = simulate(task.network, task.initial_state, task.truth, plans)
    illegal = np.any([each.any(axis=(1, 2)) for each in breaches(task.network, outcome).values()], axis=0)
    return [
        _Simulated(*each)
        for each in zip(illegal.tolist(), (float(f"{cost:.9g}") for cost in outcome.cost), strict=True)
    ]


def yardstick_is_legal(task: FloodTask) -> bool:
    """Whether plan mode's yardstick, which is holding unless the task gives another, keeps every limit."""
    return not simulated(task, task.lazy_releases("plan")[None])[0].illegal


def _best_plan(task: FloodTask, screened: Mapping[BlindOperator, _Simulated], solvers: Sequence[str]) -> str:
    """The cheapest legal plan. An illegal one is no measure, as its cost may lie far to either side."""
    best = min(screened, key=lambda each: screened[each])
    plans = {str(best): screened[best]}
    if screened[best].illegal:
        guarded = [each for each in _best_of_families(screened) if each.guard][:3]
        mended = _simulate_operators(task, [each._replace(mended=True) for each in guarded])
        plans |= {str(operator): result for operator, result in mended.items()}
    for name in solvers:
        [plans[name]] = simulated(task, _releases(task, "plan", name)[None])
    return min(plans, key=lambda name: plans[name])


class _Contest:
    """Grades operators in live mode, and remembers the one with the least regret."""

    def __init__(self, task: FloodTask) -> None:
        self.task, self.winner, self.least = task, "", np.inf
        self._releases = cache(partial(_releases, task, "live"))
        self._regrets: dict[bytes, Array] = {}  # of each plan's decisions; NaN for those not yet graded
        self._worst_first = np.arange(len(task.scenarios))

    def regret(self, operator: str, give_up_at: float = np.inf) -> float:
        """The operator's total regret, or only as much of it as passes `give_up_at`."""
        from oracle.flood.decision import value_commit

        releases = self._releases(operator)
        regrets = self._regrets.setdefault(releases.tobytes(), np.full(len(self._worst_first), np.nan))
        made = cache(lambda: list(decisions(self.task, releases)))
        for decision in self._worst_first[np.isnan(regrets[self._worst_first])]:
            if (so_far := float(np.nansum(regrets))) > give_up_at:
                return so_far
            regrets[decision] = value_commit(*made()[decision]).regret
        if (total := float(regrets.sum())) < _CLEARLY_LESS * self.least:
            self.winner, self.least, self._worst_first = operator, total, np.argsort(-regrets, kind="stable")
        return total


def _least_regret(
    task: FloodTask, screened: Mapping[BlindOperator, _Simulated], solvers: Sequence[str]
) -> str:
    contest = _Contest(task)
    for solver in reversed(solvers):  # the likeliest winner goes first, so that the others are given up early
        contest.regret(solver, give_up_at=contest.least)
    cheapest = sorted(screened, key=lambda each: screened[each].cost)
    by_rule = {rule: next((each for each in cheapest if each.rule == rule), None) for rule in RULES}
    finalists = [each for each in cheapest if each == by_rule[each.rule]][:_LIVE_FINALISTS]
    for operator in *map(str, finalists), "hold":
        contest.regret(operator, give_up_at=contest.least)
    constants = (each for each in cheapest if each.rule == "constant" and not (each.guard or each.restrained))
    _search_constants(contest, next(constants))
    return contest.winner


def _search_constants(contest: _Contest, start: BlindOperator) -> None:
    """Walk downhill from the share that suits the true flows, which forecasts far from them may not suit.

    Regret is nearly convex in the share. So between two neighbours that are worse, no share gains more on
    the middle than the worse neighbour loses, and the walk ends when that could not halve the best regret.
    """

    def regret(root: float, give_up_at: float = np.inf) -> float:
        return contest.regret(str(start._replace(share=_share(root))), give_up_at)

    # Every share under the least release gives the same plan, and a walk among those would find no slope.
    shares = (dam.release_min_cfs / dam.release_max_cfs for dam in contest.task.dams if dam.release_max_cfs)
    lowest = min(shares, default=0.0) ** 0.5
    root, stride = start.share**0.5, -_GRID
    for _ in range(_MAX_LIVE_STRIDES):
        root = min(1.0, max(lowest, root))
        middle = regret(root)
        steep = 2 * middle - contest.least / 2
        if regret(root + stride, middle) < _CLEARLY_LESS * middle:
            root += stride
        elif regret(root - stride, middle) < _CLEARLY_LESS * middle:
            root, stride = root - stride, -stride
        elif any(regret(root + each, steep) > steep for each in (stride, -stride)):
            stride /= 2
        else:
            return
