import numpy as np
import pytest

from floodgate import InputError, grade
from floodgate.agents.archives import ArchiveAgent, archive_file, load_archive
from floodgate.generator import GeneratedTasks
from floodgate.generator.seeds import Key
from sim.flood.observation import play

RAW = GeneratedTasks(seed=3, dams=2, basins=1, days=3, raw_forecasts=True, yardstick="hold")


@pytest.fixture(scope="module")
def archive():
    return RAW.floods(0).archive(Key("past"), "hard", 80)


def test_corrected_forecasts_cover_storms_that_were_not_learned_from(archive):
    later, agent = RAW.floods(0).archive(Key("later"), "hard", 60), ArchiveAgent(archive)

    def above_all(forecasts):
        return (later.observed_cfs > forecasts.max(axis=1)).mean()

    assert above_all(later.forecast_cfs) > 0.3
    assert above_all(np.array([agent.corrected(each) for each in later.forecast_cfs])) < 0.2  # 1/9 is due


def test_the_agent_plays_its_own_basin_and_no_other(archive):
    agent, task = ArchiveAgent(archive), RAW[0]
    for mode in "live", "plan":
        played = grade(task, {"mode": mode, "releases_cfs": task.network.by_dam(play(task, mode, agent))})
        assert not played.violations and (played.rho < 1e-6) == (mode == "plan")
    with pytest.raises(InputError, match="another basin"):
        play(GeneratedTasks(days=2, yardstick="hold")[0], "live", agent)


def test_a_file_gives_the_archive_back_or_says_what_is_wrong(archive, tmp_path):
    archive.write(path := tmp_path / "past.npz")
    loaded = load_archive(path)
    assert (loaded.places, loaded.step_hours) == (archive.places, 12)
    assert np.array_equal(loaded.forecast_cfs, archive.forecast_cfs.round())
    for spoilt in path.read_bytes()[:500], b"", b"places,flows":
        path.write_bytes(spoilt)
        with pytest.raises(InputError, match=r"past\.npz: cannot be read as an archive"):
            load_archive(path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda flows: flows * np.nan, "not a number"),
        (lambda flows: flows + 1e300, "beyond"),
        (lambda flows: flows[:, :0], "do not fit"),
        (lambda flows: flows[:, :, 1:], "do not fit"),
    ],
)
def test_forecasts_that_nothing_can_be_learned_from_are_refused(archive, tmp_path, spoil, cause):
    np.savez(tmp_path / "past.npz", **vars(archive) | {"forecast_cfs": spoil(archive.forecast_cfs)})
    with pytest.raises(InputError, match=cause):
        load_archive(tmp_path / "past.npz")


def test_a_task_cannot_name_a_file_of_its_choice(archive, tmp_path):
    archive.write(tmp_path / "past.npz")
    task = RAW[0].model_copy(update={"meta": {"archive": str(tmp_path / "past")}})
    assert archive_file(task) is None
    with pytest.raises(InputError, match="names no shipped archive"):
        load_archive(task)
