"""What `make real` does, on the shipped record served in the agencies' formats."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from floodgate import grade, load_tasks
from floodgate.agents.baselines import with_baselines
from floodgate.basins import load_basin
from floodgate.builder.narrowing import passable_share
from floodgate.cli import main
from floodgate.cumberland.real import real_tasks
from floodgate.cumberland.sample import sample_tasks
from floodgate.records.record import read_record
from sim.errors import InputError
from sim.io.files import shipped_data


@pytest.mark.slow
def test_fetch_curate_and_build_give_the_record_back(agencies, cumberland):
    agencies.serve(*cumberland)
    agencies.page_size = 1500
    days = ["--from", "2025-02-05", "--to", "2025-04-20", "--out", "real"]
    result = CliRunner().invoke(main, ["fetch", "--basin", str(shipped_data() / "basin.json"), *days])
    assert result.exit_code == 0, result.output

    basin, known = load_basin("real/basin.json"), cumberland[1]
    record, first = read_record("real/record.csv.gz", basin), known.row_at(known.times[35 * 4])
    assert record.times == known.times[first : first + 75 * 4]
    for name, values in record.columns.items():
        if name.endswith("_cfs"):
            assert values.sum() == pytest.approx(known.columns[name][first : first + 300].sum(), rel=1e-3), (
                name
            )
    assert basin.gauges[3].stages_ft == {"action": 30.5, "minor": 40.5, "moderate": 42.5, "major": 45.5}
    assert basin.gauges[3].stages["minor"] == pytest.approx(60 * 40.5**2, rel=1e-3)
    report = Path("real/report.md").read_text()
    assert "CWMS LRN CETT1-CENTER_HILL.Flow.Ave.1Hour.1Hour.man-rev" in report and "balance error" in report

    tasks, samples = list(real_tasks(Path("real"))), list(sample_tasks(shipped_data()))
    assert len(tasks) == 24 and not {task.id for task in tasks} & {
        t.id for t in load_tasks("flood-v1-sample")
    }
    for task, sample in zip(tasks, samples, strict=True):
        np.testing.assert_allclose(task.truth.inflow_cfs.sum(1), sample.truth.inflow_cfs.sum(1), rtol=1e-3)
        np.testing.assert_allclose(task.initial_state.storage_af, sample.initial_state.storage_af, rtol=1e-3)
        assert (
            task.meta["provenance"]["label"] == "derived"
            and "agencies' record" in task.meta["provenance"]["note"]
        )
        assert [len(issues) for issues in task.meta["forecasts_issued"]] == [4] * 10
        assert passable_share(task).min() == 1

    base, operator = with_baselines(tasks[0]), tasks[0].meta["operator"]
    assert (operator["source"], operator["label"]) == ("record", "real")
    assert operator["releases_cfs"] == samples[0].meta["operator"]["releases_cfs"]
    assert 0.2 < grade(base, {"releases_cfs": operator["releases_cfs"]}).reward < 1
    assert json.loads(Path("real/basin.json").read_text())["id"] == "cumberland-real"


def test_the_reconstruction_never_becomes_the_real_set():
    with pytest.raises(InputError, match="is reconstructed, not the agencies' record"):
        real_tasks(shipped_data())
