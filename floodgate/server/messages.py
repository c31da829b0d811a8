"""The messages that clients and the server exchange."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from openenv.core.env_server import Action, Observation, State
from pydantic import ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from floodgate.episodes.tools import ANSWER_SCHEMAS, OPTION_SCHEMAS
from sim.errors import InputError, describe
from sim.schema import Mode, Name, Schema
from sim.tasks import Kind


class Start(Schema):
    """The arguments of `reset`, apart from the token, which is never kept."""

    task_id: Name | None = None
    mode: Mode | None = None
    split: Name | None = None
    seed: Annotated[int, Field(strict=True, ge=0)] | None = None
    episode_id: Annotated[str, Field(max_length=255)] | None = None
    briefings: bool = True


class FloodGateAction(Action):
    """A commit, as `releases_cfs`, `transfers` or `text`; or one of OpenEnv's two tool actions."""

    # Any value passes here, so that it is the episode that refuses a bad one, and says why.
    releases_cfs: Any = Field(None, description=ANSWER_SCHEMAS["releases_cfs"]["description"])
    transfers: Any = Field(None, description=ANSWER_SCHEMAS["transfers"]["description"])
    days: Any = Field(None, description=OPTION_SCHEMAS["transfers"]["days"]["description"])
    text: str | None = Field(None, description="A model's reply, as it wrote it.")
    type: Literal["list_tools", "call_tool"] | None = None
    tool_name: str | None = None
    arguments: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _has_one_purpose(self) -> Self:
        absent = self.releases_cfs is None, self.transfers is None, self.text is None, self.type is None
        if absent.count(False) != 1:
            raise PydanticCustomError("action", "should have exactly one of releases_cfs, transfers and text")
        if self.days is not None and self.transfers is None:
            raise PydanticCustomError("action", "days goes with transfers")
        if (self.type == "call_tool") != (self.tool_name is not None):
            raise PydanticCustomError("action", "tool_name and the type 'call_tool' go together")
        return self

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        """Raise an error that names the field. For pydantic's own, clients show only "Invalid message"."""
        try:
            return super().model_validate(obj, **options)
        except ValidationError as error:
            raise InputError(f"action: {describe(error)}") from None

    @property
    def answer(self) -> Any:
        """The commit, as an episode takes it."""
        if self.text is not None:
            return self.text
        if self.transfers is None:
            return {"releases_cfs": self.releases_cfs}
        return {"transfers": self.transfers} | ({} if self.days is None else {"days": self.days})


class FloodGateObservation(Observation):
    """An episode's observation. The fields of a flood or a supply task come beside those named here."""

    model_config = ConfigDict(extra="allow")

    text: str = Field(description="What a model reads: the briefing, and later the reply to its action.")
    accepted: bool | None = Field(None, description="Whether this step's commit stands, if it made one.")
    grade: dict[str, Any] | None = Field(None, description="Null until the episode is over.")
    task_id: str
    kind: Kind
    mode: Mode
    decision: int = Field(description="How many decisions have been made.")
    decisions: int
    refusals_left: int
    simulations_left: int


class FloodGateState(State):
    """Where a session stands. Before the first `reset` it has no task."""

    task_id: str | None = None
    mode: Mode | None = None
    decision: int = 0
    decisions: int = 0
    done: bool = False
    grade: dict[str, Any] | None = None
