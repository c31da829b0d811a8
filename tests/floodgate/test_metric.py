"""A basin in metric units, beside its twin in US units."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import floodgate
from floodgate import frames, plots
from floodgate.basins import Basin, load_basin
from floodgate.basins.basin import basin_text
from floodgate.cli import main
from floodgate.cli.checks.schemas import schema_text
from floodgate.episodes import start_episode
from sim.errors import InputError, located
from sim.flood.csv_plans import read_plan, write_plan

FT = 0.3048
CFS, AF = FT**3, 43560 * FT**3 / 1e6
REACH = {"id": "lake", "flows_into": "town", "travel_hours": 12}
US = {
    "id": "creek",
    "dams": [
        REACH
        | {
            "pools_ft": {"min": 500, "guide": 520, "flood_top": 560},
            "elevation_ft_af": [[500, 10_000], [520, 40_000], [560, 145_000]],
            "rule_curve_af": {"01-01": 40_000, "05-15": 70_000},
            "outlets_ft_cfs": [[500, 5000], [520, 8000], [560, 12_000]],
            "release_min_cfs": 100,
            "release_max_cfs": 4500,
            "ramp_up_cfs_per_hour": 400,
            "operating": {"release_max_cfs": {"01-01": 4000, "06-01": 3000}, "storage_max_af": 60_000},
            "prices": {"flood_pool_per_af_day": [[0.25, 0.01]], "operating_release_per_cfs_day": 0.5},
        }
    ],
    "gauges": [
        {
            "id": "town",
            "control_cfs": 6000,
            "min_flow_cfs": 900,
            "stages_ft": {"minor": 14},
            "rating_ft_cfs": [[2, 0], [14, 7000], [28, 30_000]],
        }
    ],
    "prices": {"peak_per_cfs": {"control": 3, "minor": 2}},
}
METRIC = {
    "id": "creek",
    "dams": [
        REACH
        | {
            "pools_m": {"min": 152.4, "guide": 158.496, "flood_top": 170.688},
            "elevation_m_hm3": [[152.4, 10_000 * AF], [158.496, 40_000 * AF], [170.688, 145_000 * AF]],
            "rule_curve_hm3": {"01-01": 40_000 * AF, "05-15": 70_000 * AF},
            "outlets_m_m3s": [[152.4, 5000 * CFS], [158.496, 8000 * CFS], [170.688, 12_000 * CFS]],
            "release_min_m3s": 100 * CFS,
            "release_max_m3s": 4500 * CFS,
            "ramp_up_m3s_per_hour": 400 * CFS,
            "operating": {
                "release_max_m3s": {"01-01": 4000 * CFS, "06-01": 3000 * CFS},
                "storage_max_hm3": 60_000 * AF,
            },
            "prices": {
                "flood_pool_per_hm3_day": [[0.25, 0.01 / AF]],
                "operating_release_per_m3s_day": 0.5 / CFS,
            },
        }
    ],
    "gauges": [
        {
            "id": "town",
            "control_m3s": 6000 * CFS,
            "min_flow_m3s": 900 * CFS,
            "stages_m": {"minor": 14 * FT},
            "rating_m_m3s": [[2 * FT, 0], [14 * FT, 7000 * CFS], [28 * FT, 30_000 * CFS]],
        }
    ],
    "prices": {"peak_per_m3s": {"control": 3 / CFS, "minor": 2 / CFS}},
}
US_NAME = re.compile(r"_(cfs|af|ft)(?![a-z])")


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins")
    run("init", folder)
    for name, basin in ("us", US), ("metric", METRIC):
        (folder / f"{name}.json").write_text(json.dumps(basin))
        said = run(
            *("build", "--basin", folder / f"{name}.json", "--record", folder / "record.csv"),
            *("--start", "2024-01-11", "--steps", 12, "--scenarios", 2, "--yardstick", "hold"),
            *("--out", folder / f"{name}.jsonl", "--save-basin", folder / f"{name}-fitted.json"),
        )
        (folder / f"{name}.log").write_text(said, "utf-8")
    return folder


@pytest.fixture(scope="module")
def twins(folder):
    return [floodgate.load_tasks(folder / f"{name}.jsonl")[0] for name in ("us", "metric")]


PLAN = {"releases_cfs": {"lake": [2000.0] * 12}}


def test_twins_give_the_same_tasks_grades_and_briefings(twins):
    us, metric = twins
    assert us.digest == metric.digest and "units" not in us.meta and metric.meta["units"] == "metric"
    for mode in "plan", "live":
        one, other = (floodgate.grade(task, PLAN | {"mode": mode}) for task in twins)
        assert 0 < one.reward == other.reward < 1
        assert start_episode(us, mode).instructions() == start_episode(metric, mode).instructions()


def test_a_fitted_basin_is_saved_in_metric_and_reads_back_as_its_twin(folder):
    assert not US_NAME.search((folder / "metric-fitted.json").read_text())
    assert "release_max_m3s from 127.4258 m³/s to" in (folder / "metric.log").read_text("utf-8")
    us, metric = (load_basin(folder / f"{name}-fitted.json") for name in ("us", "metric"))
    assert metric.dams[0].origins and metric.dams[0].release_max_cfs > 4500
    assert metric.dams[0].model_copy(update={"origins": us.dams[0].origins}) == us.dams[0]
    assert (metric.gauges, metric.prices) == (us.gauges, us.prices)


def test_round_figures_are_written_back_as_they_were_typed():
    dam = REACH | {"pools_hm3": {"min": 1.5, "guide": 20, "flood_top": 97.3}, "release_max_m3s": 250}
    typed = {"id": "creek", "dams": [dam], "gauges": [{"id": "town", "control_m3s": 170.1}]}
    typed["prices"] = {"end_flood_pool_per_hm3": [[0.5, 30]]}
    assert json.loads(basin_text(Basin.model_validate(typed))) == typed | {"units": "metric"}


def test_curation_writes_a_metric_basin_and_report(folder, tmp_path):
    run("curate", "--basin", folder / "metric.json", "--fit-travel", "--out", tmp_path, folder / "record.csv")
    assert not US_NAME.search((tmp_path / "basin.json").read_text())
    assert "inflow, hm³" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"release_max_m3s": "9"}, r"dams\[0\].release_max_m3s: should be a valid number"),
        ({"release_max_m3s": 1e11}, r"dams\[0\].release_max_m3s: should be less"),
        ({"release_max_cfs": 9}, "takes release_max_m3s or release_max_cfs, not both"),
        ({"pools_m": {"min": 9, "guide": 5, "flood_top": 20}}, r"pools_m: min \(9\) is above guide \(5\)"),
        ({"elevation_m_hm3": [[1, 9], [2, 5]]}, r"elevation_m_hm3: .* \[2.0, 5.0\] follows \[1.0, 9.0\]"),
        ({"elevation_m_hm3": None}, "pools_m: needs the table elevation_m_hm3"),
        ({"elevation_m_hm3": [[150, 1], [160, 9]]}, r"pools_m: 170.688 m is outside the table \(150 m to"),
        ({"release_min_m3s": 300}, r"release_min_m3s \(300 m³/s\) is above release_max_m3s"),
        ({"rule_curve_hm3": None, "rule_curve_af": {"01-01": 1}}, "rule_curve_af: 01-01: is outside"),
        ({"operating": {"storage_min_hm3": 9, "storage_max_hm3": 5}}, r"storage_min_hm3 \(9 hm³\) is above"),
        ({"prices": {"change_per_m3s": -1}}, r"dams\[0\].prices.change_per_m3s: should be greater"),
    ],
)
def test_a_fault_is_named_as_the_user_wrote_it(change, message):
    with pytest.raises(InputError, match=message), located("basin.json"):
        Basin.model_validate(METRIC | {"dams": [METRIC["dams"][0] | change]})


def test_the_json_schema_has_a_twin_for_every_field_with_a_unit():
    schema = json.loads(schema_text("basin"))
    pytest.importorskip("jsonschema").validate(METRIC, schema)
    for part in schema["$defs"].values():
        for name in part["properties"]:
            twin = US_NAME.sub(lambda unit: {"cfs": "_m3s", "af": "_hm3", "ft": "_m"}[unit[1]], name)
            assert twin in part["properties"]


def test_a_csv_plan_is_in_the_tasks_units_unless_its_header_says_otherwise(twins, tmp_path):
    path, (us, metric) = tmp_path / "plan.csv", twins
    write_plan(path, metric, PLAN)
    text = path.read_text()
    assert text.startswith("time,lake_release_m3s\n2024-01-11T00:00:00+00:00,56.63369318\n")
    for header, task, cfs in [
        ("lake_release_m3s", us, 2000),
        ("lake", metric, 2000),
        ("lake", us, 2000 * CFS),
        ("lake_release_cfs", metric, 2000 * CFS),
        ("Lake (cfs)", metric, 2000 * CFS),
    ]:
        path.write_text(text.replace("lake_release_m3s", header))
        np.testing.assert_allclose(read_plan(path, task)["lake"], cfs)


def test_explanations_and_frames_are_metric(folder, twins, tmp_path):
    metric, tasks = twins[1], ("--tasks", folder / "metric.jsonl")
    Path(plan := tmp_path / "plan.json").write_text(json.dumps(PLAN | {"task_id": metric.id}))
    assert re.search(r"it released 56.6( / 56.6)* m³/s", run("explain", plan, *tasks))
    assert "worth of 1 hm³" in run("explain", "--task", metric.id, *tasks)
    in_us, in_metric = (frames.outcome(task, PLAN) for task in twins)
    np.testing.assert_allclose(in_metric["storage_hm3"], in_us["storage_af"] * AF)
    np.testing.assert_allclose(in_metric["stage_m"], in_us["stage_ft"] * FT)
    in_us, in_metric = map(frames.levels, twins)
    assert set(in_metric["unit"]) == {"m3s", "hm3"}
    np.testing.assert_allclose(in_metric["level"] * in_metric["rate"], in_us["level"] * in_us["rate"])


def test_plots_are_metric(twins):
    figure = plots.hydrographs(twins[1], {"plan": PLAN})
    assert {"flow, m³/s", "storage, hm³", "release, m³/s"} <= {text.get_text() for text in figure.texts}
    for axes, size in zip(figure.axes, (CFS, AF, CFS), strict=True):
        labels = [float(label.get_text()) for label in axes.get_yticklabels()]
        np.testing.assert_allclose(axes.get_yticks() * size, labels)
    stages = [label.get_text() for label in figure.axes[0].get_yticklabels(minor=True)]
    assert stages and all(stage.endswith(" m") for stage in stages)


def test_the_rooms_pages_and_boxes_are_metric(folder, twins):
    pytest.importorskip("openenv")
    from tests.floodgate.room.visiting import client_of, submitted

    client, chosen = client_of(folder / "metric.jsonl"), {"task": twins[1].id, "do": "commit"}
    refused = client.post("/play", data=chosen | {"r0-0": "1"}).text
    assert "hours, in m³/s." in refused and "Type a number from 2.83 to " in refused
    assert not re.search(r"\b(cfs|af|ft)\b", refused)
    typed = {"mode": "plan", "r0-0": "50", "r0-2": f"{50 / CFS} cfs", "r0-4": "50 m³/s"}
    done = client.post("/play", data=chosen | typed)
    np.testing.assert_allclose(submitted(done)["releases_cfs"]["lake"], 50 / CFS)
    assert "<td>50</td>" in client.get(f"{done.url}&go=1").text
