import pytest

from floodgate.agents.yardstick import with_operators
from floodgate.dams.catalog import DAM_LIST
from floodgate.dams.operation import derive
from floodgate.dams.trial import MAX_LEVEL_ERROR, level_error
from floodgate.records.downloads import fetch_files
from floodgate.records.resops import dam_download
from floodgate.sets.pins import read_pins
from floodgate.sets.recipes import us_dams


def test_the_set_has_120_floods_or_more_in_both_splits():
    pins = read_pins("us-dams")
    assert len(pins.tasks) >= 120
    assert {pin.split for pin in pins.tasks.values()} == {"train", "test"}


@pytest.mark.slow
def test_three_dams_give_their_pinned_tasks_and_their_levels_back(shared, monkeypatch):
    # One has no inflow in many years, one's levels are of noon, and one's are of the day's start.
    monkeypatch.setattr(us_dams, "DAMS", dams := (114, 1699, 1872))
    files, pins = fetch_files([DAM_LIST, *map(dam_download, dams)]), read_pins("us-dams")
    records = {basin.name: record for basin, record in (derive(*each) for each in us_dams._dams(files))}
    tasks = [task for task in us_dams.tasks(files, pins.choices) if task.id in pins.tasks]
    assert len(tasks) >= 9
    for task in tasks:
        pin = pins.tasks[task.id]
        assert with_operators(task, "blind", pin.yardstick).digest == pin.digest
        assert task.meta["operator"]["label"] == "real"
        assert level_error(task, records[task.meta["basin"]]) <= MAX_LEVEL_ERROR
