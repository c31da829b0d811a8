import pytest

from sim.errors import InputError
from sim.flood.task import FloodTask
from sim.kinds import for_kind, require_kind
from sim.tasks import load_task, validate_task
from tests.basins import one_dam


def test_a_table_and_a_requirement_refuse_another_kind_in_the_same_words():
    flood, supply = validate_task(one_dam()), load_task("task1_easy-0")
    assert for_kind({"flood": 1, "supply": 2}, supply, "a plot") == 2
    assert require_kind(FloodTask, flood, "a plot") is flood
    for ask, wanted in (for_kind, {"flood": 1}), (require_kind, FloodTask):
        with pytest.raises(InputError) as refusal:
            ask(wanted, supply, "a plot")
        assert str(refusal.value) == "'task1_easy-0' is a supply task, and a plot needs a flood task"
