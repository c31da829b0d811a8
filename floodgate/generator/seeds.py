"""Seeds, and the random streams that they give."""

from __future__ import annotations

import hashlib
import json
import secrets
from dataclasses import dataclass, field

import numpy as np

from sim.errors import InputError
from sim.io.files import PathLike, reading, without_bom

PRIVATE_LENGTH = 32  # characters; a shorter seed may be found by trying them all
MAX_SEED_BYTES = 4096


@dataclass(frozen=True)
class Key:
    """A seed, or a one-way hash of a seed and some names.

    NumPy's generators are not cryptographic. So what an agent sees and what it must not foresee come from
    different keys, and neither says anything of the other, of another task's, or of the seed.
    """

    secret: str = field(repr=False)

    def child(self, *names: object) -> Key:
        return Key(hashlib.sha256(json.dumps([self.secret, *names]).encode()).hexdigest())

    def number(self, name: str) -> int:
        return int(self.child(name).secret, 16)

    def rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.number(name)))


def new_seed() -> str:
    """256 random bits, which nobody can guess."""
    return secrets.token_hex(32)


def read_seed(path: PathLike) -> str:
    with reading(path) as file:
        text = file.read(MAX_SEED_BYTES + 1)
    seed = without_bom(text).decode(errors="replace").strip()
    if not seed or not seed.isprintable() or "\ufffd" in seed or len(text) > MAX_SEED_BYTES:
        raise InputError(
            f"{path}: should hold a seed: one line of UTF-8 text, of up to {MAX_SEED_BYTES} bytes"
        )
    return seed
