"""An upload is read as `grade` reads a file, but its tasks come from the server alone."""

import gzip
import json

import pytest

import floodgate
from sim.flood.csv_plans import write_plan
from tests.floodgate.room import test_pages
from tests.floodgate.room.test_pages import fault, reward

client = test_pages.client


def upload(client, name, content, **fields):
    return client.post("/upload", data=fields, files={"file": (name, content)})


@pytest.mark.slow
def test_a_gzipped_plan_is_graded_within_the_limit_of_any_upload(client, tasks, tmp_path):
    solution = floodgate.solve(tasks["one-dam"])
    write_plan(tmp_path / "plan.csv", tasks["one-dam"], solution)
    for content in (tmp_path / "plan.csv").read_bytes(), json.dumps(solution.to_dict()).encode():
        zipped = gzip.compress(b"\xef\xbb\xbf" + content)
        assert reward(upload(client, "plan.gz", zipped, task="one-dam")) == pytest.approx(1)
    assert "unzips to more than" in fault(upload(client, "a.gz", gzip.compress(b" " * 2**23)))
    assert "cannot be read" in fault(upload(client, "a.gz", zipped[:-9]))


def test_a_run_shows_its_episode_of_the_chosen_task(client, folder):
    index = json.loads((folder / "runs/talker/index.json").read_bytes())
    [episode] = [each for each in index["episodes"] if (each["task_id"], each["repeat"]) == ("one-dam", 1)]
    index["episodes"], index["settings"]["repeats"], index["task_set"]["file"] = [episode], 1, "absent.jsonl"
    page = upload(client, "index.json", json.dumps(index).encode(), task="one-dam")
    assert reward(page) == pytest.approx(episode["grade"]["reward"], abs=1e-3)

    index["settings"]["repeats"] = 1000
    index["task_set"]["tasks"] *= 101
    page = upload(client, "index.json", json.dumps(index).encode(), task="one-dam")
    assert "limit of 100,000 episodes" in fault(page)


def test_the_name_of_an_upload_leads_to_no_file(client, folder):
    assert "is empty" in fault(upload(client, str(folder / "runs/talker"), b" ", task="one-dam"))
