"""The code track's sandboxes: naming one, starting it, and checking that it hides the future."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

import anyio
from inspect_ai._eval.task.sandbox import sandboxenv_context
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.dataset import Sample
from inspect_ai.tool import python
from inspect_ai.util import SandboxEnvironmentSpec
from inspect_ai.util._sandbox.lifecycle import sandbox_lifecycle_scope
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv

from sim.errors import InputError

COMPOSE_FILE = Path(__file__).with_name("image") / "compose.yaml"

_NAME = "floodgate"  # Inspect names its containers after this.
_THE_FLAG = (
    "To run the model's code there anyway, and have the run marked, add --unisolated "
    "(under `inspect eval`, -T unisolated=true)"
)

# This runs in the sandbox. It reads the routing tables, and makes no connection.
_SURVEY = """
import json
from importlib.util import find_spec
from os.path import exists

def routes(table):
    return open(table).read().splitlines() if exists(table) else []

ipv6 = [route for route in routes("/proc/net/ipv6_route") if route.split()[-1] != "lo"]
print(json.dumps({{
    "lacks": [name for name in ("numpy", "scipy", "highspy") if not find_spec(name)],
    "exposes": {{
        "FloodGate": bool(find_spec("floodgate_tasks")) or exists({source!r}),
        "the task file": exists({tasks!r}),
        "a network": bool(routes("/proc/net/route")[1:] or ipv6),
    }},
}}))
"""


class UnfitSandbox(InputError):
    """No episode can be played in such a sandbox, so the run stops."""


def choose_sandbox(name: str, *, unisolated: bool) -> SandboxEnvironmentSpec:
    """Read Inspect's `TYPE` or `TYPE:CONFIG`. A type that reads Compose files gets ours by default."""
    kind, _, config = name.partition(":")
    try:
        provider = registry_find_sandboxenv(kind)
    except ValueError as error:
        raise InputError(f"sandbox: {error}") from None
    if kind == "local" and not unisolated:
        raise InputError(
            "sandbox: 'local' does not isolate: the model's code would run as you, and could read your "
            f"files, your keys and the tasks' true flows. {_THE_FLAG}"
        )
    if config and not Path(config).is_file():
        raise InputError(f"sandbox: {config}: no such file")
    default = str(COMPOSE_FILE) if provider.is_docker_compatible() else None
    return SandboxEnvironmentSpec(kind, str(Path(config).resolve()) if config else default)


async def check_sandbox(task_file: Path, *, unisolated: bool) -> None:
    """Look around the current sandbox as the model's code would, since its name proves nothing."""
    said = str(await python(timeout=120)(code=_SURVEY.format(source=__file__, tasks=str(task_file))))
    try:
        found = json.loads(said.strip().rpartition("\n")[2])
    except ValueError:
        raise UnfitSandbox(f"sandbox: cannot run python3 from a login shell: {said.strip()}") from None
    exposed = [what for what, is_there in found["exposes"].items() if is_there]
    if exposed and not unisolated:
        raise UnfitSandbox(f"sandbox: does not isolate: code can reach {' and '.join(exposed)}. {_THE_FLAG}")
    if found["lacks"]:
        raise UnfitSandbox(f"sandbox: the python3 of its login shell lacks {', '.join(found['lacks'])}")


# `inspect eval` starts and stops sandboxes itself. Inspect has no public way to do so without it.


@asynccontextmanager
async def providing(spec: SandboxEnvironmentSpec) -> AsyncIterator[None]:
    """Build the image. At the end, remove whatever an interruption left running."""
    provider = registry_find_sandboxenv(spec.type)
    with sandbox_lifecycle_scope():
        try:
            await provider.task_init(_NAME, spec.config)
        except (PrerequisiteError, RuntimeError) as error:
            raise UnfitSandbox(f"sandbox: {' '.join(str(error).removeprefix('ERROR:').split())}") from None
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                await provider.task_cleanup(_NAME, spec.config, True)


def new_sandbox(spec: SandboxEnvironmentSpec) -> AbstractAsyncContextManager[None]:
    """Start a sandbox, which is the current one inside the block. Use it inside `providing`."""
    return sandboxenv_context(_NAME, spec, None, True, Sample(input="", id=_NAME), str(Path.cwd()))
