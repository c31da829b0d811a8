"""What all episodes share: turns, refusals, the budget of simulations, and the ending."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

from floodgate.episodes.replies import NotACommitError
from floodgate.episodes.scoring_terms import ranked_reward
from floodgate.episodes.tools import DESCRIPTIONS, OPTION_SCHEMAS, arguments_schema
from scoring.grading import grade
from scoring.reward import Grade
from sim.errors import InputError, unknown
from sim.schema import Mode
from sim.tasks import Task

PROMPT_VERSION = 2
"""Raise it in any release that changes what a model reads, here or in `floodgate.evals`."""
MAX_REFUSALS = 3
SIMULATIONS = 8

# A grade's other fields would give away the task's reference, or a fingerprint of its future.
_GRADE_FIELDS_FOR_AGENTS = (
    *("reward", "rho", "cost", "regrets", "breaches", "score"),
    *("outcome_reward", "outcome_rho"),
)


class Turn(NamedTuple):
    accepted: bool
    message: str
    """What to tell the agent: that the commit stands, or exactly why it does not."""
    done: bool


class Episode(ABC):
    """One agent's play of one task. It knows the future, so give an agent only what its methods return.

    An *answer* is a model's text, the object that the text should hold, or an array.
    """

    answer_field: ClassVar[str]
    _simulate_help: ClassVar[str]

    def __init__(self, task: Task, mode: Mode, decisions: int, simulations: int) -> None:
        self.task, self.mode, self.decisions, self.simulations = task, mode, decisions, simulations
        self.decision = 0
        """How many decisions have been made. A supply answer that stands for several days makes several."""
        self.refusals = 0
        """How many commits have been refused since the last accepted one."""
        self.simulations_left = simulations
        self._graded: tuple[int, Grade] | None = None

    @property
    def done(self) -> bool:
        return self.decision == self.decisions or self.refusals == MAX_REFUSALS

    @property
    def is_slow_to_grade(self) -> bool:
        """Whether the grade needs the solver."""
        return not self.task.fresh_reference

    def is_quick_to_commit(self, answer: Any) -> bool:
        """Whether playing the answer takes less time than handing it to another thread."""
        return False

    def ask(self, agent: Callable[..., Any]) -> Any:
        """An agent's answer to the decision at hand, given what agents of this kind of task take."""
        return agent(self.observe())

    def recorded_commit(self, submission: Mapping[str, Any]) -> Any:
        """The part of a whole submission that answers the decision at hand."""
        return submission[self.answer_field][self.decision]

    def observation(self) -> dict[str, Any]:
        """All that the agent may know, ready for JSON."""
        return {
            "task_id": self.task.id,
            "kind": self.task.kind,
            "mode": self.mode,
            "decision": self.decision,
            "decisions": self.decisions,
            "refusals_left": MAX_REFUSALS - self.refusals,
            "simulations_left": self.simulations_left,
            **self._observation(),
        }

    def briefing(self) -> str:
        """The observation in words: the `instructions`, which never change, and then the `situation`."""
        return f"{self.instructions()}\n\n{self.situation()}"

    def situation(self) -> str:
        """The decision at hand, for a conversation that already holds the instructions."""
        return "The episode is over." if self.done else self._situation()

    def commit(self, answer: Any) -> Turn:
        """Make the decision. A refused answer changes nothing, but three in a row end the episode."""
        self._check_not_over()
        try:
            made = self._commit(answer)
        except InputError as fault:
            return self.refuse(str(fault))
        self.decision, self.refusals, self.simulations_left = self.decision + made, 0, self.simulations
        return Turn(True, "Accepted. The episode is over." if self.done else "Accepted.", self.done)

    def refuse(self, reason: str) -> Turn:
        """Spend one of the decision's tries."""
        self._check_not_over()
        self.refusals += 1
        left = MAX_REFUSALS - self.refusals
        after = f"Tries left: {left}." if left else "That was the last try, so the episode is over."
        return Turn(False, f"Refused: {reason}{'' if reason.endswith('?') else '.'} {after}", self.done)

    def simulate(self, answer: Any) -> dict[str, Any]:
        """Try an answer on what the agent may know. Each call, even a refused one, uses up the budget."""
        self._check_not_over()
        if self.simulations_left <= 0:
            raise InputError(f"no simulations are left: each decision has {self.simulations}")
        self.simulations_left -= 1
        try:
            outcome = self._simulate(answer)
        except NotACommitError as call:  # the answer came wrapped in its own tool call
            outcome = self._simulate(call.arguments)
        return outcome | {"simulations_left": self.simulations_left}

    @classmethod
    def describe_simulate(cls, simulations: int | None = None) -> str:
        budget = (
            "Calls are limited."
            if simulations is None
            else f"You have {simulations} calls for each decision."
        )
        return f"{cls._simulate_help} It commits nothing. {budget}"

    def tools(self) -> dict[str, str]:
        """Each tool's name and description. Both take the answer, named by `answer_field`."""
        decide = "submit" if self.mode == "plan" else "commit"
        return {"simulate": self.describe_simulate(self.simulations), decide: DESCRIPTIONS[decide]}

    def tool_schema(self) -> dict[str, Any]:
        """The JSON Schema of both tools' arguments, as strict as this task allows."""
        return arguments_schema(self.answer_field, strict=True)

    def tool_options(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a call's arguments that qualify this kind of answer, as `days` does a supply's."""
        known = OPTION_SCHEMAS.get(self.answer_field, ())
        return {name: value for name, value in arguments.items() if name in known and value is not None}

    def tool_answer(self, argument: Any, **options: Any) -> Any:
        """A call's arguments, as `commit` and `simulate` take them."""
        is_whole = isinstance(argument, str) and not options
        return argument if is_whole else {self.answer_field: argument} | options

    def use_tool(self, name: str, argument: Any, **options: Any) -> str:
        """A tool's reply, as a model reads it. A fault of the model's is a reply too, never an exception."""
        answer = self.tool_answer(argument, **options)
        try:
            if name == "simulate":
                outcome = self._shortened(self.simulate(answer))
                return json.dumps(outcome, separators=(",", ":"), ensure_ascii=False)
            if name in ("commit", "submit"):
                return self.reply_to(self.commit(answer))
            raise InputError(unknown("tool", name, list(self.tools())))
        except InputError as fault:
            return f"Refused: {fault}"

    def reply_to(self, turn: Turn) -> str:
        """What a model reads after a commit: the verdict, and the next decision if there is a new one."""
        return f"{turn.message}\n\n{self._update()}" if turn.accepted and not turn.done else turn.message

    def grade(self, grader: Callable[[Task, dict[str, Any]], Grade] | None = None) -> Grade:
        """The verdict on the accepted commits, made once. It holds the reference: not for the agent."""
        if self._graded is None or self._graded[0] != self.decision:
            self._graded = self.decision, grader(self.task, self.submission()) if grader else self._grade()
        return self._graded[1]

    def reward(self) -> float:
        """What to pay: the grade's `reward`, or its `outcome_reward` if the task is ranked by that."""
        return ranked_reward(self.task, self.grade())

    def result(self) -> dict[str, Any] | None:
        """The part of the grade that the agent may see, once the episode is over."""
        if not self.done:
            return None
        return {
            name: value for name, value in self.grade().to_dict().items() if name in _GRADE_FIELDS_FOR_AGENTS
        }

    def submission(self) -> dict[str, Any]:
        """The accepted commits, as `floodgate grade` reads them."""
        task = self.task
        return {
            "task_id": task.id,
            "task_digest": task.digest,
            "mode": self.mode,
            self.answer_field: self._made(),
        }

    def _update(self) -> str:
        """The next decision, for a model that has seen the one before."""
        return self._situation()

    def _shortened(self, outcome: dict[str, Any]) -> dict[str, Any]:
        """A simulation's outcome in fewer tokens. A model rereads it on every later turn."""
        return {name: value for name, value in outcome.items() if value != []}

    def _grade(self) -> Grade:
        return grade(self.task, self.submission())

    def _check_not_over(self) -> None:
        if self.done:
            raise InputError("the episode is over; start another to play again")

    @classmethod
    @abstractmethod
    def start(cls, task: Any, mode: Mode | None, simulations: int) -> Self:
        """Begin a task of this kind, by default in its own mode. Refuses a mode that it lacks."""

    @abstractmethod
    def observe(self) -> Any:
        """The decision at hand, as agents take it."""

    @abstractmethod
    def instructions(self) -> str:
        """The system, its rules and costs, and the form of an answer."""

    @abstractmethod
    def _situation(self) -> str: ...

    @abstractmethod
    def _observation(self) -> dict[str, Any]: ...

    @abstractmethod
    def _commit(self, answer: Any) -> int:
        """Apply the answer and say how many decisions it made, or raise `InputError` and change nothing."""

    @abstractmethod
    def _simulate(self, answer: Any) -> dict[str, Any]: ...

    @abstractmethod
    def _made(self) -> Any:
        """The accepted commits, as the submission's `answer_field` holds them."""
