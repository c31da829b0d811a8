"""What the words on the pages mean. A template shows one in place with `term`, or several with `meanings`."""

from __future__ import annotations

from markupsafe import Markup

TERMS = {
    "reward": "The grade, from 0 to 1. Playing as well as the oracle earns 1, and as well as the yardstick "
    "about 0.2. An illegal or unfinished answer earns less than 0.2.",
    "cost": "The harm done, in points. Each task puts its own prices on flooded towns, lakes that are too "
    "high or low, and water that is spilled or lacking. Points are not money, and differ between tasks.",
    "regret": "How many more points a decision is expected to cost than the best one, on the same forecast. "
    "Bad luck with the weather adds none.",
    "oracle": "A linear program that finds the best decision. In a live flood it reads the same forecast as "
    "you. In plan mode and in supply tasks it knows the true weather.",
    "yardstick": "A simple way to play, such as doing nothing, that sets the scale of the reward. Losing as "
    "much as it does earns about 0.2.",
    "outcome": "A second grade for a live flood: its cost on the flows that really came, against the least "
    "that was possible in hindsight. It carries luck, so nobody can expect 1.",
    "score": "A second measure for some supply tasks, from 0 to 1, of how seldom reservoirs overflowed or "
    "ran short. It ignores the cost of pumping, so compare rewards.",
    "commit": "The releases or transfers that one decision fixes. The weather then comes.",
    "scenario": "One of the possible futures in a forecast.",
    "control flow": "The flow that the dams try to keep a gauge under.",
    "guide": "The storage at which a lake is normally kept. It may move through the year.",
    "flood stages": "Action, minor, moderate and major: the flows at which a gauge's flooding gets worse.",
    "flood pool": "The room that a lake keeps for floods, shaded yellow. Above it lies room for emergencies.",
    "outlets": "A dam's gates and spillway. They pass more as the lake rises.",
    "baseline": "A built-in player that needs no model, to compare others with.",
    "ρ": "Regret as a share of the yardstick's: 0 is the oracle's play, and 1 the yardstick's. The reward "
    "falls as it rises. A board gives the middle episode's, and counts an illegal one as the worst.",
    "interval": "The range in which the mean over many more storms like these would lie, with 95% "
    "confidence. It is given from ten storms up.",
    "storm": "One weather event. Several tasks may be made from it, so they count as one piece of evidence.",
    "tier": "A group of a set's tasks, such as the easy ones. A board gives each tier's mean.",
    "paired difference": "One run's mean minus another's, on the tasks that both completed. If its interval "
    "holds 0, these tasks do not tell the two apart.",
    "completed": "How many episodes have a grade, of all that the run is to play. Failed ones have none.",
    "refusal": "An answer that could not be read, or that broke a rule. The player is told why and tries "
    "again. Three in a row end the episode, which then earns less than 0.2.",
    "ending": "An episode is graded if it finished, or was ended by refusals. It failed if the provider or "
    "the player's code had an error, and is then tried again when the run is resumed.",
    "tokens": "The text that a model read and wrote, as its provider counts it. Part of what it read may "
    "have been read from a cache, or written to one. The cost is in US dollars, at the run's prices.",
    "digest": "A fingerprint of the tasks. Boards that have the same one were played on the very same tasks.",
    "blind": "A yardstick: the best of several simple operators who read no forecast.",
    "solver": "A yardstick: the best of several simple operators and solvers, some of which read forecasts.",
    "given": "A yardstick: releases that come with the task.",
}

BASELINES = {
    "hold": "Leaves every gate as it is.",
    "rule-curve": "Follows an operator's rules: brings each lake back to its guide, as far as the control "
    "flows allow.",
    "one-scenario": "Plans perfectly, but trusts only the likeliest scenario.",
    "mean-forecast": "Plans perfectly, but trusts only the mean of the scenarios.",
    "quantile-forecast": "Plans perfectly for one forecast that is somewhat wetter than the middle one.",
    "wettest-forecast": "Plans perfectly for the wettest flow of any scenario at each gauge and time.",
    "scenario-optimal": "Makes the best decision over all the scenarios. It is the oracle.",
    "ensemble-operations": "Releases enough that the chance of passing the guide stays tolerable on each day "
    "of the forecast.",
    "archive-optimal": "Corrects each forecast by the errors of past ones, then plays as the oracle does.",
    "operator": "Replays the releases that come with the task. Their label says where they are from.",
    "no-transfers": "Moves no water.",
    "random": "Pumps at random.",
    "greedy": "Lowers today's expected cost, and looks no further.",
    "rolling-lp": "Plans 45 days of mean weather each day, and makes the first day's transfers.",
}

GLOSSARY = TERMS | BASELINES


def anchor(name: str) -> str:
    """The id of the element that holds a term's meaning."""
    return f"term-{name.replace(' ', '-')}"


def term(name: str, text: str | None = None) -> Markup:
    """A word that opens its meaning when it is pressed. It needs no script."""
    button = Markup('<button type="button" class="term" popovertarget="{}" title="{}">{}</button>')
    return button.format(anchor(name), GLOSSARY[name], text or name)


def meanings(*names: str) -> Markup:
    """A list of terms, each with its meaning."""
    entries = (Markup("<dt>{}</dt><dd>{}</dd>").format(name, GLOSSARY[name]) for name in names)
    return Markup('<dl class="meanings">{}</dl>').format(Markup().join(entries))
