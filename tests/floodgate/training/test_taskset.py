import asyncio
from types import SimpleNamespace

import pytest

from floodgate import InputError
from floodgate.training import demonstrations
from floodgate.training.files import write_rows
from tests.basins import one_dam
from tests.commands import write_lines

loaders = pytest.importorskip("verifiers.v1.utils.loaders")


@pytest.mark.parametrize("mode", ["decision", "plan"])
def test_verifiers_finds_the_taskset_and_scores_its_rows(tmp_path, mode):
    from floodgate_taskset import FloodGateConfig

    taskset = loaders.taskset_class("floodgate-taskset")
    assert not loaders.harness_class(loaders.default_harness_id("floodgate-taskset")).EXECUTES_CODE
    tasks = str(write_lines(tmp_path / "tasks.jsonl", one_dam()))
    rows = demonstrations(tasks, mode)
    for task, row in zip(taskset(FloodGateConfig(tasks=tasks, mode=mode)), rows, strict=True):
        assert task.data.prompt == row["prompt"][0]["content"]
        for cut_off in False, True:
            trace = SimpleNamespace(last_reply=row["completion"][0]["content"], is_truncated=cut_off)
            assert asyncio.run(task.floodgate(trace)) == pytest.approx(1 - cut_off, abs=0.03)
    write_rows(tmp_path / "other.jsonl", demonstrations([one_dam(storage_af=501)], mode))
    with pytest.raises(InputError, match="another task"):
        list(taskset(FloodGateConfig(tasks=tasks, rows=str(tmp_path / "other.jsonl"))))
