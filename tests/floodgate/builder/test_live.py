"""The look-ahead and the provenance of drawn forecasts."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from floodgate import load_tasks
from floodgate.basins import Basin
from floodgate.basins.basin import write_basin
from floodgate.builder.tasks import Builder, Window
from floodgate.cli import main
from sim.errors import InputError
from sim.tasks import task_line


def season(description, days, **options):
    builder = Builder(Basin.model_validate(description), 6, steps=4 * days, **options)
    flows = np.tile(1500 + 1000 * np.sin(np.arange(builder.span) / 9), (2, 1))
    start, storage = datetime(2020, 1, 1, tzinfo=UTC), np.array([3e4, 2e4])
    return builder.task("season", Window(start, 2 * flows, flows, storage, np.full((2, 1), 500.0)))


def test_a_seasons_size_grows_in_step_with_its_days(description):
    short, long = (season(description, days, lookahead_steps=56) for days in (60, 120))
    assert (long.format, long.live.lookahead_steps) == (2, 56)
    assert [flows.inflow_cfs.shape[-1] for flows in long.scenarios] == [56] * 107 + list(range(52, 0, -4))
    assert len(task_line(long)) < 2.2 * len(task_line(short))


def test_a_look_ahead_as_long_as_the_task_changes_nothing(description):
    task = season(description, 5, lookahead_steps=99)
    assert task == season(description, 5) and task.live.lookahead_steps is None
    assert task.meta["forecast_provenance"]["label"] == "assumed"


def test_a_look_ahead_shorter_than_the_commit_is_refused(description):
    with pytest.raises(InputError, match=r"lookahead_steps: is 3, and should be at least commit_steps \(4\)"):
        season(description, 5, lookahead_steps=3)


def test_the_command_takes_a_look_ahead(description, record_lines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_basin("basin.json", description)
    Path("record.csv").write_text("\n".join(record_lines))
    command = "build --basin basin.json --record record.csv --start 2020-01-06 --steps 16 --out t.jsonl"
    result = CliRunner().invoke(main, [*command.split(), "--scenarios", "3", "--lookahead-steps", "8"])
    assert result.exit_code == 0, result.output
    assert load_tasks("t.jsonl")[0].live.lookahead_steps == 8
    assert "needs --forecasts" in CliRunner().invoke(main, [*command.split(), "--fill-forecasts"]).output
