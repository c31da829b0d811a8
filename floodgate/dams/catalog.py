"""Finding a dam in ResOpsUS by its name or id, and fetching its file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from floodgate.records.downloads import Download, fetch_files
from floodgate.records.resops import FOLDER, dam_download, read_resops
from sim.errors import InputError, unknown
from sim.io.files import PathLike
from sim.io.tables.headers import words

DAM_LIST = Download(
    f"{FOLDER}/attributes/reservoir_attributes.csv",
    "576b4e98d2431a96c81936a587303131b547c3ebc46dab628107d5f252282b88",
)
_GENERIC = {"dam", "dike", "lake", "reservoir", "and", "the"}
_MOST_OFFERED = 8


class ListedDam(NamedTuple):
    id: int
    name: str
    state: str

    def __str__(self) -> str:
        return f"{self.name}, {self.state}"

    @property
    def download(self) -> Download:
        return dam_download(self.id)


def read_dam_list(path: PathLike) -> list[ListedDam]:
    table = pd.read_csv(path)
    return [*map(ListedDam, table.DAM_ID.tolist(), table.DAM_NAME.str.strip(), table.STATE.str.strip())]


def fetch_dam(asked: str, note: Callable[[str], None]) -> tuple[ListedDam, pd.DataFrame]:
    """The dam with this name or id, and its days as `read_resops` gives them."""
    dam = find_dam(asked, read_dam_list(fetch_files([DAM_LIST], note)[DAM_LIST]))
    return dam, read_resops(fetch_files([dam.download], note)[dam.download])


def find_dam(asked: str, dams: Sequence[ListedDam]) -> ListedDam:
    """By its id, or by words of its name and state. Where several dams fit, none is guessed."""
    if (number := asked.strip()).isdecimal():
        for dam in dams:
            if str(dam.id) == number.lstrip("0"):
                return dam
        raise InputError(f"--dam: ResOpsUS has no dam with the id {number[:20]}")
    wanted = _telling(asked)
    # "Wilson" must not quietly be Wilson, Alabama, while Kansas has a Wilson Dam.
    named = [dam for dam in dams if wanted in (_telling(dam.name), _telling(str(dam)))]
    found = named or [dam for dam in dams if wanted & _telling(dam.name) and wanted <= _telling(str(dam))]
    if not found:
        raise InputError(f"--dam: {unknown('dam', asked, [*dict.fromkeys(dam.name for dam in dams)])}")
    if len(found) > 1:
        offered = "; ".join(f"{dam.id} for {dam}" for dam in found[:_MOST_OFFERED])
        more = "; …" * (len(found) > _MOST_OFFERED)
        raise InputError(f"--dam: {len(found)} dams fit {asked[:200]!r}, so give an id: {offered}{more}")
    return found[0]


def _telling(name: str) -> set[str]:
    return set(words(name)) - _GENERIC
