import copy
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("matplotlib")

from matplotlib.transforms import Bbox

import floodgate
from floodgate import plots
from floodgate.plots.labels import abbreviated
from floodgate.plots.panels import render
from floodgate.plots.river import reaches
from floodgate.review import places
from floodgate.runs import compare, load_run
from sim.tasks import validate_task
from tests import basins, reservoirs
from tests.commands import write_lines
from tests.floodgate.runs.commands import BEST, small_set
from tests.floodgate.runs.commands import floodgate as command
from tests.floodgate.runs.test_board import stored

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

SAMPLE = "cumberland-2025-04-02-base"
HOLD = {"mode": "live", "releases_cfs": {"dam": [50] * 4}}


def texts(figure):
    """What a reader sees, from the drawn picture."""
    return [
        "".join(each.itertext())
        for each in ElementTree.fromstring(render(figure, "svg")).findall(".//{*}text")
    ]


def panel(figure, title):
    return next(axes for axes in figure.axes if axes.get_label() == title)


def test_an_episode_shows_flows_regrets_baselines_and_labels():
    operator = {"source": "rule-curve", "label": "derived", "releases_cfs": {"dam": [60] * 4}}
    task = validate_task(
        basins.one_dam() | {"meta": {"provenance": {"label": "assumed"}, "operator": operator}}
    )
    figure = plots.episode(task, HOLD, name="mine")
    mine, oracle, rule = (line.get_ydata().tolist() for line in panel(figure, "town").lines[:3])
    assert (mine, rule) == ([70, 170, 70, 70], [80, 180, 80, 80])
    assert oracle == pytest.approx([100, 120, 100, 100])
    bars = [bar.get_height() for bar in panel(figure, "Regret by decision").patches]
    assert bars == floodgate.grade(task, HOLD)["regrets"]
    seen = texts(figure)
    assert {"one-dam, live mode: mine scores 0.215", "rule curve (derived)", "scenario-optimal"} <= set(seen)
    assert "operator" not in " ".join(seen)
    assert any(text.startswith("Data: assumed.") for text in seen)


def test_axes_have_the_tasks_own_dates_and_feet_where_there_is_a_rating():
    task = floodgate.load_task(SAMPLE)
    figure = plots.forecast(task, 2, only=["nashville"])
    [axes], gauge = figure.axes, places.gauges(task)[-1]
    assert {tick.get_position()[0]: tick.get_text() for tick in axes.get_xticklabels()}[0] == "2 Apr"
    feet = {tick.get_text(): tick.get_position()[1] for tick in axes.get_yticklabels(minor=True)}
    assert feet["40 ft"] == gauge.levels["minor"]
    assert "Data: reconstructed." in " ".join(texts(figure))

    late = validate_task(basins.one_dam() | {"start": "2025-02-13T22:00:00-06:00", "step_hours": 24})
    first = plots.forecast(late).axes[0].get_xticklabels()[0]
    assert (first.get_text(), first.get_position()[0]) == ("14 Feb", pytest.approx(2 / 24))


def test_a_forecast_is_the_same_whatever_the_future():
    fields = basins.one_dam()
    other = copy.deepcopy(fields)
    other["dams"][0]["inflow_cfs"], other["gauges"][0]["local_cfs"] = [100, 100, 900, 5], [20, 120, 700, 0]
    pictures = [render(plots.forecast(validate_task(each), 1, HOLD), "svg") for each in (fields, other)]
    assert pictures[0] == pictures[1]
    other["gauges"][0]["local_cfs"][1] = 150  # the past does show
    assert render(plots.forecast(validate_task(other), 1, HOLD), "svg") != pictures[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", [r"$\frac{1$ <b>&", "$x^2$", r"_a \$ b"])
def test_names_stay_text(name):
    meta = {"provenance": {"label": name}}
    task = validate_task(basins.one_dam(meta={"name": name}) | {"id": name, "meta": meta})
    assert texts(plots.hydrographs(task, {name: HOLD})).count(name) == 4  # title, legend, lake and release
    assert texts(plots.network(task)).count(name) == 2


@pytest.mark.slow
def test_any_task_can_be_plotted():
    nonsense = {
        "name": 7,
        "pools_af": {"guide": "high", "flood_top": 900},
        "elevation_ft_af": [[2, 1], [1, 2]],
    }
    alone = basins.one_dam(meta=nonsense) | {"gauges": [], "routes": [], "live": None}
    task = validate_task(
        alone | {"meta": {"provenance": 3, "operator": {"releases_cfs": 1}, "baselines": []}}
    )
    for made in BEST, [80, None], [], [1e300] * 4:
        assert "Data: unstated." in " ".join(texts(plots.episode(task, {"releases_cfs": {"dam": made}})))
    assert len(plots.forecast(task).axes) == 2

    large = basins.random_task(5, dams=30, steps=4)
    assert set(large.network.place) <= set(texts(plots.network(large)))
    figure = plots.forecast(large)
    assert len(figure.axes) == 60 + len(large.gauges)
    boxes = [axes.get_position() for axes in figure.axes]
    assert all(box.count_overlaps(boxes) == 1 and box.y0 > 0 and box.x1 < 1 for box in boxes)


def test_the_river_is_found_from_the_routes():
    task = floodgate.load_task(SAMPLE)
    told = {
        (each.id, each.meta["flows_into"]) for each in (*task.dams, *task.gauges) if "flows_into" in each.meta
    }
    assert set(reaches(task)) == told


def three_dams(*names):
    fields = basins.one_dam() | {"live": None}
    fields["dams"] = [fields["dams"][0] | {"id": f"d{n}", "meta": {"name": x}} for n, x in enumerate(names)]
    fields["routes"] = [{"from": dam["id"], "to": "town", "weights": [1]} for dam in fields["dams"]]
    return validate_task(fields)


def test_the_water_of_dams_side_by_side_passes_no_other_dam():
    [axes] = plots.network(three_dams("a", "b", "c")).axes
    dams = [
        Bbox(np.add(line.get_xydata(), [[-0.1], [0.1]])) for line in axes.lines if line.get_marker() == "v"
    ]
    rivers = [line.get_path() for line in axes.lines if len(line.get_xdata()) > 1]
    assert [sum(river.intersects_bbox(dam, filled=False) for dam in dams) for river in rivers] == [1, 1, 1]


@pytest.mark.parametrize(
    "names",
    [
        ["Blue Mountain Upper Dam", "Blue Mountain Lower Dam"],
        [f"The Blue Mountain Irrigation District's {n} Dam and its Reservoir at Long Creek" for n in "AB"],
        ["Twin", "Twin"],
    ],
)
def test_alike_names_get_different_titles_that_fit(names):
    task = three_dams(*names)
    figure = plots.hydrographs(task, {"hold": {"releases_cfs": {"d0": [50] * 4, "d1": [50] * 4}}})
    titles, units = figure.texts[2::2], figure.texts[3::2]
    assert len({title.get_text() for title in titles}) == 3
    assert all(
        t.get_window_extent().x1 < u.get_window_extent().x0 for t, u in zip(titles, units, strict=True)
    )


@given(st.lists(st.text("ab", min_size=28, max_size=40).map(lambda middle: f"{'x' * 20}{middle}{'y' * 20}")))
def test_abbreviated_names_stay_apart(names):
    labels = abbreviated(names, 26)
    assert len(set(labels)) == len(set(names)) and all(len(label) <= 26 for label in labels)


def test_a_board_tells_long_names_apart_counts_failures_and_draws_unlike_runs(tmp_path):
    long = tmp_path / "qwen3-235b-a22b-instruct-2507"
    runs = (
        stored(f"{long}-fp8", ["401", "401"]),
        stored(f"{long}-awq", [1, 1]),
        stored(f"{long}-q4", [1], mode="plan"),
    )
    live, plan = plots.board([load_run(run) for run in runs]).axes
    assert [label.get_text() for label in (*live.get_yticklabels(), *plan.get_yticklabels())] == [
        f"{long.name}-awq",
        f"{long.name}-fp8\n0 of 2 graded, 2 failed",
        f"{long.name}-q4",
    ]


def test_a_supply_episode_marks_its_losses():
    task = reservoirs.pair()
    nothing = {"transfers": np.zeros((4, 2, 2))}
    figure = plots.episode(task, nothing)
    marked = {
        line.get_marker(): line.get_xdata().tolist() for line in panel(figure, "Reservoir 0").lines[2:4]
    }
    assert marked == {"^": [1, 2, 3, 4], "v": []}
    assert panel(figure, "Cost so far").lines[0].get_ydata()[-1] == floodgate.grade(task, nothing).cost
    assert "as it is unfinished" in " ".join(texts(plots.episode(task, {"transfers": []})))


def test_a_board_draws_the_boards_own_interval(tmp_path):
    fields = [basins.one_dam(inflow_cfs=[100 + 5 * n] * 4) | {"id": f"t{n}"} for n in range(10)]
    tasks = write_lines(tmp_path / "set.jsonl", *fields)
    command("run", "--tasks", tasks, "--agent", "rule-curve", "--out", tmp_path / "$rule$")
    board = compare([load_run(tmp_path / "$rule$")])
    figure = plots.board(board)
    interval = board.sections[0].standings[0].reward.interval
    assert interval in [tuple(line.get_xdata()) for line in figure.axes[0].lines]
    assert "$rule$" in texts(figure)
    episode = "--tasks", tasks, "--task", "t3", "--place", "town", "--out", tmp_path / "t3.svg"
    assert command("plot", tmp_path / "$rule$", *episode).exit_code == 0
    assert "t3, live mode: $rule$ scores" in (tmp_path / "t3.svg").read_text()
    assert command("plot", tmp_path, "--board", "--out", tmp_path / "board.svg").exit_code == 0
    assert (tmp_path / "board.svg").read_bytes() == render(figure, "svg")


def test_the_command_draws_agents_and_files_and_names_what_is_wrong(tmp_path):
    tasks, out = small_set(tmp_path / "set.jsonl"), tmp_path / "out.svg"
    plans = write_lines(tmp_path / "plans.jsonl", *({"task_id": f"t{n}"} | HOLD for n in (0, 1)))

    def plot(*arguments, out=out):
        return command("plot", "--tasks", tasks, "--out", out, *arguments)

    assert plot("--task", "t0", "--agent", "hold", "--place", "town", out=tmp_path / "a.PNG").exit_code == 0
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    assert plot(plans, "--task", "t1").exit_code == 0
    for arguments, message in [
        ([plans], "holds 2 submissions"),
        ([plans, "--task", "t2"], "no submission to 't2'"),
        (["--task", "t0", "--agent", "hodl"], "did you mean 'hold'"),
        (["--task", "t0", "--place", "twon"], "did you mean 'town'"),
        (["--task", "t0", "--decision", "2"], "from 0 to 1"),
    ]:
        result = plot(*arguments)
        assert result.exit_code == 2 and message in result.stderr
    assert "t1, live mode: plans.jsonl scores 0.215" in out.read_text()
    assert "should end in .png" in plot("--task", "t0", out=tmp_path / "a.gif").stderr
