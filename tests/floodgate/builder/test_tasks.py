import subprocess
import sys
from dataclasses import replace
from datetime import UTC, date, datetime

import numpy as np
import pytest

from floodgate.basins import Basin
from floodgate.builder.history import recorded_tasks
from floodgate.builder.tasks import Builder, Window
from floodgate.builder.tiers import TIERS
from floodgate.records.record import read_record
from sim.errors import InputError


@pytest.fixture
def builder(description):
    return Builder(Basin.model_validate(description), step_hours=6)


@pytest.fixture
def build(tmp_path, builder):
    def build(lines, days, tiers=("base",)):
        (tmp_path / "r.csv").write_text("\n".join(lines))
        record = read_record(tmp_path / "r.csv", builder.basin)
        return list(
            recorded_tasks(builder, record, [date(2020, 1, d) for d in days], [TIERS[t] for t in tiers])
        )

    return build


def window(size=1000.4, steps=42):
    flows = np.full((2, steps), size)
    return Window(
        datetime(2020, 1, 1, tzinfo=UTC), flows, flows, np.array([3e4, 2e4]), np.array([[9e3], [0.0]])
    )


def test_arrays_make_a_task_in_whole_cfs_on_the_shared_network(builder):
    task, other = builder.task("a", window()), builder.task("b", window(7000))
    assert task.network.digest == other.network.digest == builder.network.digest
    assert task.dams[0].inflow_cfs == (1000,) * 40
    assert [dam.past_releases_cfs for dam in task.dams] == [(5000,), (50,)]
    assert (task.commit_steps("live"), len(task.scenarios), len(task.scenarios[0])) == (4, 10, 8)
    assert (task.scenarios[3].inflow_cfs % 1 == 0).all()


def test_only_the_seed_changes_the_forecasts(builder):
    digests = [builder.task("a", window(), seed=seed).digest for seed in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]


def test_places_carry_static_facts_only(builder):
    task, other = builder.task("a", window()), builder.task("b", window(7000))
    assert [p.meta for p in task.dams + task.gauges] == [p.meta for p in other.dams + other.gauges]
    assert task.dams[0].meta["pools_ft"]["flood_top"] == 130
    assert task.gauges[1].meta["stages_ft"] == {"minor": 15, "major": 20}


def test_shapes_and_limits(builder):
    assert Builder(builder.basin, 6, scenarios=0).task("a", window()).live is None
    uneven = Builder(builder.basin, 6, steps=10, commit_steps=4).task("a", window())
    assert [flows.inflow_cfs.shape[-1] for flows in uneven.scenarios] == [10, 6, 2]
    with pytest.raises(InputError, match=r"local_cfs: .* needs 2 series of 42 steps"):
        builder.task("a", window(steps=41))
    with pytest.raises(InputError, match="fewer steps"):
        Builder(builder.basin, 6, steps=5000)


def test_building_needs_neither_pandas_nor_a_solver():
    code = "import sys, floodgate.builder.tasks; assert not {'pandas', 'pyomo'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_tiers(build, record_lines):
    base, storm, half = build(record_lines, [7], TIERS)
    assert [task.id for task in (base, half)] == ["creek-2020-01-07-base", "creek-2020-01-07-half-full"]
    assert base.start.isoformat() == "2020-01-07T00:00:00-08:00"
    assert base.initial_state.storage_af.tolist() == [40_000, 21_024]
    assert base.dams[0].past_releases_cfs == (422, 423)
    assert half.initial_state.storage_af.tolist() == [60_000, 50_000]
    np.testing.assert_allclose(storm.truth.local_cfs, 1.5 * base.truth.local_cfs, atol=1.5)
    five_days = sum(float(line.split(",")[1]) for line in record_lines[5:25]) * 6 * 3600 / 43560
    assert storm.dams[0].storage_af == round(40_000 + five_days / 2)


def test_a_rules_releases_are_never_called_the_operators(build, record_lines):
    lines = [record_lines[0] + ",label"] + [line + ",real" for line in record_lines[1:]]
    base, storm, half = (task.meta for task in build(lines, [7], TIERS))
    assert [meta["provenance"]["label"] for meta in (base, storm, half)] == ["real", "derived", "real"]
    assert [meta["operator"]["label"] for meta in (base, storm, half)] == ["real", "assumed", "assumed"]
    assert base["operator"]["releases_cfs"]["upper"] == list(range(424, 464))
    lines[40] = lines[40].replace("real", "reconstructed")
    assert build(lines, [7])[0].meta["provenance"]["label"] == "reconstructed"


def test_overlapping_windows_share_a_storm(build, record_lines):
    assert [task.meta["storm"] for task in build(record_lines, [9, 2, 2])] == ["creek-2020-01-08"] * 2


def test_inflows_alone_are_enough(build, record_lines):
    (task,) = build([",".join(line.split(",")[:5]) for line in record_lines], [1])
    assert task.initial_state.storage_af.tolist() == [30_000, 20_000]
    assert task.initial_state.last_release_cfs.ravel().tolist() == [400, 700]
    assert task.meta["operator"]["source"] == "rule-curve"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inflow_cfs": np.full((2, 42), np.nan)}, r"inflow_cfs\[0\]\[0\]: is nan"),
        ({"storage_af": np.array([3e4])}, "storage_af: has the shape"),
        ({"past_releases_cfs": np.empty((2, 0))}, "past_releases_cfs: has the shape"),
    ],
)
def test_a_bad_window_is_refused(builder, change, message):
    with pytest.raises(InputError, match=message):
        builder.task("a", replace(window(), **change))


@pytest.mark.parametrize(
    ("price", "message"), [(1e-300, "too far apart"), (1e12, "prices: they give a rate")]
)
def test_prices_that_make_no_task_are_refused(description, price, message):
    with pytest.raises(InputError, match=f"basin 'creek' makes no task in steps of 6 h: .*{message}"):
        Builder(Basin.model_validate(description | {"prices": {"change_per_cfs": price}}), 6)
