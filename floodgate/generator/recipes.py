"""A generator's settings as a JSON file, for a server to read."""

from __future__ import annotations

from pathlib import Path

from pydantic import StrictBool, StrictInt

from floodgate.agents.yardstick import YardstickName
from floodgate.generator.seeds import read_seed
from floodgate.generator.source import Difficulty, GeneratedTasks, Kind, Split
from sim.errors import InputError, located
from sim.io.documents import read_documents
from sim.io.files import PathLike
from sim.schema import Amount, Count, Name, Schema


class Recipe(Schema):
    """The arguments of `GeneratedTasks`. Files are named from the recipe's own folder."""

    kind: Kind | None = None
    seed: StrictInt | Name | None = None
    seed_file: str | None = None
    split: Split | None = None
    difficulty: Difficulty | None = None
    basin: str | None = None
    dams: Count | tuple[Count, Count] | None = None
    basins: Count | None = None
    days: Count | None = None
    forecast_error: Amount | None = None
    draw_prices: StrictBool | None = None
    raw_forecasts: StrictBool | None = None
    yardstick: YardstickName | None = None
    size: Count | None = None
    name: Name | None = None


def read_recipe(path: PathLike) -> GeneratedTasks:
    documents, folder = list(read_documents(path)), Path(path).parent
    with located(path):
        if len(documents) != 1:
            raise InputError("a recipe is one JSON object")
        settings = Recipe.model_validate(documents[0].parse()).model_dump(exclude_none=True)
        if "seed_file" in settings:
            if "seed" in settings:
                raise InputError("takes seed or seed_file, not both")
            settings["seed"] = read_seed(folder / settings.pop("seed_file"))
        if "basin" in settings:
            settings["basin"] = folder / settings["basin"]
        return GeneratedTasks(**settings)
