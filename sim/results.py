"""The shape of what `solve` and `grade` return."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from sim.schema import Mode


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(Mapping[str, Any]):
    """A record whose fields read as attributes or as keys. `dict(result)` is the command's JSON line."""

    OPTIONAL: ClassVar[tuple[str, ...]] = ()
    """Fields that the line leaves out when they are None."""

    task_id: str
    task_digest: str
    mode: Mode

    def to_dict(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if v is not None or name not in self.OPTIONAL}

    def _repr_html_(self) -> str:
        from sim.display import html_card

        return html_card(type(self).__name__, self.to_dict() | {"task_digest": None})

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    def __len__(self) -> int:
        return len(self.to_dict())
